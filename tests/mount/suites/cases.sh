# SPDX-License-Identifier: MIT
# Faults that other caching filesystems have had. The applications suite has
# SQLite's, and the memory suite that of many processes on a slow source.
# shellcheck shell=bash

test_truncate_during_writeback_holds() {
	enable_faults
	mount_fs dirty_limit=16M,dirty_age=0
	hold "$MNT/file" rdwr,creat
	fault on write stall
	held "write 0 8M"
	wait_for fault was-hit
	# The truncate arrives while a write to the source is held up.
	spawn fileio "open $MNT/file wronly" "truncate 1M"
	wait_for jobs_are_blocked
	fault off
	wait_all
	held close
	verify_pattern "$MNT/file" 1M
	verify_pattern "$SRC/file" 1M
	unmount
	verify_pattern "$SRC/file" 1M
}

regrown_file_has_zeros() {
	mount_fs "truncate=$1"
	head -c 100 /dev/zero | tr '\0' x >expected
	truncate -s 10000 expected
	xfs_io -f -c 'pwrite -q -S 0x78 0 10000' -c 'truncate 100' -c 'truncate 10000' "$MNT/file"
	cmp expected "$MNT/file"
	pagefsctl reclaim "$MNT"
	assert_counter resident_pages 0
	cmp expected "$MNT/file"
	cmp expected "$SRC/file"
}
for_each regrown_file_has_zeros trim batch entry

test_copied_date_survives_writeback() {
	local date='2001-02-03 04:05:06.123456789 +0000' path

	need_commands rsync
	mount_fs
	random_file old 3000000
	touch -d "$date" old
	cp -p old "$MNT/cp"
	rsync -a old "$MNT/rsync"
	pagefsctl sync "$MNT"
	for path in {"$MNT","$SRC"}/{cp,rsync}; do
		assert_eq "$(TZ=UTC stat --cached=never -c %y "$path")" "$date" "$path"
	done
	assert_eq "$(rsync -ai --modify-window=-1 old "$MNT/rsync")" "" "what rsync copied"
}

test_stat_sees_a_write_before_close() {
	local mtime

	mount_fs
	hold "$MNT/file" wronly,creat
	held "write 0 5"
	assert_eq "$(stat -L -c %s "/proc/$HOLDER/fd/3")" 5 "the size by descriptor"
	assert_eq "$(stat --cached=never -c %s "$MNT/file")" 5 "the size by name"
	mtime=$(stat --cached=never -c %y "$MNT/file")
	assert_counter dirty_pages 1
	wait_for clock_is_past "$MNT/file"
	held close
	assert_eq "$(stat --cached=never -c %y "$MNT/file")" "$mtime" mtime
	assert_eq "$(stat -c %y "$SRC/file")" "$mtime" "the source's mtime"
}

records() {
	local i

	for ((i = 0; i < 1000; i++)); do
		printf 'writer %d record %04d %064d\n' "$1" "$i" 0
	done
}

append_records() {
	records "$1" >>"$MNT/log"
}

test_appends_stay_whole() {
	local i

	mount_fs
	for i in 1 2 3 4; do
		spawn append_records "$i"
		records "$i" >>expected
	done
	wait_all
	sort "$MNT/log" | cmp - expected
	cmp "$MNT/log" "$SRC/log"
}

# The daemon must read the rest of the page from a file that it may not read.
partial_write_to_write_only_file() {
	local user=()

	if [[ $1 == unprivileged ]]; then
		daemon_as_user 4242
		user=(as_user 4242)
	fi
	random_file expected 20000
	install -m 200 -o "$(stat -c %u "$SRC")" expected "$SRC/file"
	mount_fs
	printf 0123456789 | dd of=expected bs=10 seek=500 conv=notrunc status=none
	printf 0123456789 | "${user[@]}" dd of="$MNT/file" bs=10 seek=500 conv=notrunc status=none
	assert_eq "$(stat -c %a "$SRC/file")" 200 mode
	chmod 600 "$SRC/file"
	cmp expected "$SRC/file"
}
for_each partial_write_to_write_only_file ordinary unprivileged

source_is_empty() {
	(($(stat -f -c '%b - %f' "$SRC") == 0))
}

test_unlinked_file_lives_until_closed() {
	mount_tmpfs "$SRC"
	mount_fs
	hold "$MNT/file" rdwr,creat
	rm "$MNT/file"
	held "write 0 5M"
	held "verify 0 5M"
	held fsync
	pagefsctl reclaim "$MNT"
	held "verify 0 5M"
	assert_eq "$(find "$MNT" "$SRC" -mindepth 1)" "" "what is listed"
	held close
	wait_for source_is_empty
	wait_for counter_is resident_pages 0
	wait_for counter_is shadow_pages 0
	assert_eq "$(find "$MNT" "$SRC" -mindepth 1)" "" "what is listed"
}

test_full_source_fails_fsync_and_close() {
	mount_tmpfs "$SRC" size=8M
	write_pattern "$SRC/other" 6M
	mount_fs
	hold "$MNT/file" rdwr,creat
	held "write 0 4M"
	held fsync ENOSPC
	verify_pattern "$MNT/other" 6M
	held close ENOSPC
	assert_ge "$(counter writeback_errors)" 1 writeback_errors
	assert_match "$(<"$LOG")" 'file.*No space left'
	rm "$MNT/other"
	wait_for pagefsctl sync "$MNT"
	verify_pattern "$SRC/file" 4M
}

test_quota_fails_fsync() {
	enable_faults
	mount_fs
	fault on write EDQUOT
	hold "$MNT/file" rdwr,creat
	held "write 0 1M"
	held fsync EDQUOT
	fault off
}

test_failed_read_is_eio_and_is_retried() {
	write_pattern "$SRC/file" 24M
	enable_faults
	mount_fs
	fault on read EIO 2
	hold "$MNT/file" rdonly
	held "verify 0 24M" EIO
	held "verify 0 24M" EIO
	fault off
	held "verify 0 24M"
}

# find_needs_few_descriptors DIRECTORIES: each has a hundred files.
find_needs_few_descriptors() {
	local dirs=$1 dir

	[[ ${PRIVATE_MOUNTS-} ]] && mount_tmpfs "$SRC"
	(cd "$SRC" && seq "$dirs" | xargs mkdir)
	for ((dir = 1; dir <= dirs; dir++)); do
		printf '%s\n' "$SRC/$dir/"{1..100}
	done | xargs touch
	# shellcheck disable=SC2034 # for mount_fs
	DAEMON_PREFIX=(prlimit --nofile=1024)
	mount_fs
	find "$SRC" -printf '%P %y %m\n' | sort >expected
	find "$MNT" -printf '%P %y %m\n' | sort | cmp - expected
	assert_eq "$(wc -l <expected)" $((dirs * 101 + 1)) names
	# Cached files must not keep descriptors either.
	for ((dir = 1; dir <= 20; dir++)); do
		echo data | tee "$MNT/$dir/"{1..100} >/dev/null
	done
	assert_eq "$(cat "$MNT"/{1..20}/* | grep -c data)" 2000 "files read"
}
for_each find_needs_few_descriptors 150 2000
long_test find_needs_few_descriptors_2000
plain_only find_needs_few_descriptors_2000

test_file_is_whole_after_a_prompt_umount() {
	random_file data 40M
	mount_fs
	cp data "$MNT/file"
	if ((EUID == 0)); then umount "$MNT"; else fusermount3 -u "$MNT"; fi
	cmp data "$SRC/file"
}

test_mount_over_the_source() {
	mkdir "$SRC/dir"
	write_pattern "$SRC/dir/old" 2M
	mount_at "$SRC" "$SRC"
	verify_pattern "$SRC/dir/old" 2M
	write_pattern "$SRC/dir/new" 2M
	assert_eq "$(counter resident_pages "$SRC")" 1024 resident_pages
	unmount "$SRC"
	verify_pattern "$SRC/dir/new" 2M
}

test_mount_inside_the_source_is_refused() {
	mkdir -p "$SRC/a/b"
	ln -s "$SRC/a/b" link
	assert_refuses 'inside|within' pagefs "$SRC" "$SRC/a/b"
	assert_refuses 'inside|within' pagefs "$SRC" link
	assert_eq "$(mount_count "$SRC/a/b")" 0 mounts
}
