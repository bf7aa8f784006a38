# SPDX-License-Identifier: MIT
# The daemon's own machinery: its workers, and the lives of inodes and
# descriptors.
# shellcheck shell=bash

# The kernel then trusts what it has looked up, and the daemon gets no hints.
long_timeouts=entry_timeout=600,attr_timeout=600

count_fds() {
	find "/proc/$PID/fd" -mindepth 1 | wc -l
}

fds_at_most() {
	(($(count_fds) <= $1))
}

worker_wakeups() {
	local task

	for task in "/proc/$PID/task"/*; do
		[[ $(<"$task/comm") != fuse-worker ]] || cat "$task/status"
	done | awk '/ctxt_switches/ { n += $2 } END { print n }'
}

workers_sleep() {
	local before

	before=$(worker_wakeups)
	sleep 0.3
	[[ $before && $before == "$(worker_wakeups)" ]]
}

test_idle_workers_never_wake() {
	mount_fs
	write_pattern "$MNT/file" 4M
	wait_for workers_sleep
}

test_one_thread_is_enough() {
	mount_fs max_threads=1,cache_size=16M
	spawn write_pattern "$MNT/a" 20M
	spawn write_pattern "$MNT/b" 20M
	wait_all
	verify_pattern "$MNT/a" 20M
	verify_pattern "$SRC/b" 20M
}

test_last_worker_stays_free_while_writers_wait() {
	local i

	touch "$SRC/doomed"
	enable_faults
	mount_fs max_threads=3,cache_size=16M
	fault on write stall
	for i in {1..6}; do
		spawn fileio "open $MNT/$i wronly,creat" "write 0 8M" close
	done
	wait_for fault was-hit
	wait_for jobs_are_blocked
	timeout 10 rm "$MNT/doomed"
	fault off
	wait_all
	for i in {1..6}; do
		verify_pattern "$SRC/$i" 8M
	done
}

# Without an entry_timeout, the kernel drops a name at once when it goes away.
test_cache_outlives_the_kernels_inode() {
	write_pattern "$SRC/file" 2M
	mount_fs entry_timeout=0,nomarkers
	mkdir "$MNT/dir"
	mv "$MNT/file" "$MNT/dir"
	verify_pattern "$MNT/dir/file" 2M
	mv "$SRC/dir" "$SRC/moved"
	test ! -e "$MNT/dir"
	verify_pattern "$MNT/moved/file" 2M
	assert_counter source_read_bytes $((2 * MIB))
}

test_closed_files_keep_no_descriptor() {
	local before

	mount_fs
	ls "$MNT"
	before=$(count_fds)
	cp /bin/echo "$MNT/echo"
	write_pattern "$MNT/large" 4M
	pagefsctl evict "$MNT/large"
	verify_pattern "$MNT/large" 4M
	wait_for fds_at_most "$before"
	assert_eq "$("$SRC/echo" ran)" ran
}

test_other_link_works_once_the_newest_is_gone() {
	local i

	DAEMON_PREFIX=(prlimit --nofile=64)
	mount_fs "$long_timeouts"
	mkdir "$MNT/a"
	for i in {1..200}; do
		echo "$i" >"$MNT/a/$i"
	done
	cp -al "$MNT/a" "$MNT/b"
	rm -r "$MNT/b"
	assert_eq "$(cat "$MNT"/a/{1..200})" "$(seq 200)"
}

test_deep_tree_is_reached_with_few_descriptors() {
	local deep

	deep=$(printf 'd/%.0s' {1..1500})
	mkdir -p "$SRC/$deep" "$SRC"/wide/{1..50}
	echo found >"$SRC/$deep/file"
	DAEMON_PREFIX=(prlimit --nofile=64)
	mount_fs "$long_timeouts"
	test -f "$MNT/$deep/file"
	ls -R "$MNT/wide" >/dev/null
	assert_eq "$(<"$MNT/$deep/file")" found
}

test_working_directory_survives_an_outside_rename() {
	need_root
	mkdir -p "$SRC/dir" "$SRC"/wide/{1..50}
	echo found >"$SRC/dir/file"
	DAEMON_PREFIX=(prlimit --nofile=64)
	mount_fs
	(
		cd "$MNT/dir" || exit
		ls -R "$MNT/wide" >/dev/null
		mv "$SRC/dir" "$SRC/moved"
		assert_eq "$(<file)" found
	)
}

rename_to_and_fro() {
	local i moves=()

	for i in {1..500}; do
		moves+=("noreplace $1 $1.moved" "noreplace $1.moved $1")
	done
	fileio "${moves[@]}"
}

test_file_is_reached_while_it_is_renamed() {
	local i

	mount_fs
	echo data >"$MNT/file"
	ln "$MNT/file" "$MNT/link"
	spawn rename_to_and_fro "$MNT/file"
	for i in {1..500}; do
		assert_eq "$(<"$MNT/link")" data
	done
	wait_all
}

test_create_opens_a_file_that_appeared_outside() {
	mount_fs "$long_timeouts"
	test ! -e "$MNT/file"
	echo outside >"$SRC/file"
	echo inside >>"$MNT/file"
	assert_eq "$(xargs <"$SRC/file")" "outside inside"
}

test_open_reader_follows_outside_growth() {
	write_pattern "$SRC/file" 10000
	mount_fs attr_timeout=0
	hold "$MNT/file" rdonly
	held "verify 0 10000"
	fileio "open $SRC/file wronly" "write 10000 5000"
	assert_eq "$(stat -c %s "$MNT/file")" 15000 size
	held "verify 0 15000"
}

test_capabilities_set_on_a_dirty_file_survive() {
	need_root
	need_commands setfattr
	mount_fs dirty_age=600
	hold "$MNT/program" wronly,creat
	held "write 0 5000"
	setfattr -n security.capability -v 0x0100000200200000000000000000000000000000 \
		"$MNT/program"
	held close
	getfattr -n security.capability "$MNT/program" "$SRC/program"
	hold "$MNT/program" wronly
	held "write 0 1"
	assert_fails 'No such attribute' getfattr -n security.capability "$SRC/program"
}

test_source_refuses_what_the_kernel_still_allows() {
	need_root
	install -d -m 777 "$SRC/dir"
	install -m 666 /dev/null "$SRC/dir/file"
	mount_fs "allow_other,$long_timeouts"
	as_user 4242 cat "$MNT/dir/file"
	chmod 755 "$SRC/dir"
	chmod 600 "$SRC/dir/file"
	assert_fails 'Permission denied' as_user 4242 cat "$MNT/dir/file"
	assert_fails 'Permission denied' as_user 4242 rm -f "$MNT/dir/file"
	assert_fails 'Permission denied' as_user 4242 mkdir "$MNT/dir/new"
}

test_too_large_a_write_fails_at_once() {
	# shellcheck disable=SC2034 # the harness reads it
	DAEMON_PREFIX=(prlimit --fsize=$((8 * MIB)))
	mount_fs
	hold "$MNT/file" rdwr,creat
	held "write 7M 1M"
	held "write 8M 1" EFBIG
	held close
}

test_sigterm_saves_a_dirty_mapping() {
	need_commands xfs_io
	truncate -s 4k "$SRC/file"
	mount_fs
	mkfifo commands
	xfs_io "$MNT/file" <commands >/dev/null 2>&1 &
	exec 3>commands
	printf '%s\n' 'mmap -w 0 4k' 'mwrite -S 0x78 0 4k' "open -f $T/written" >&3
	wait_for test -e written
	kill "$PID"
	assert_eq "$(daemon_status)" 0 "the daemon's status"
	assert_eq "$(tr -d x <"$SRC/file" | wc -c)" 0 "bytes lost"
}

test_file_stays_itself_when_overlayfs_copies_it_up() {
	need_root
	mkdir lower upper work
	write_pattern lower/file 10000
	wait_for clock_is_past lower/file
	mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay "$SRC" ||
		skip "needs overlayfs"
	mount_fs entry_timeout=0,dirty_age=600
	hold "$MNT/file" rdwr
	held "write 10000 5000"
	verify_pattern "$MNT/file" 15000
	held close
	verify_pattern upper/file 15000
}
