# SPDX-License-Identifier: MIT
# Plain fadvise, heard through marker pages. MARKER_ROUNDS repeats each case.
# shellcheck shell=bash

rounds=${MARKER_ROUNDS:-10}

# Mounts, with $file wholly in the cache.
mount_with_file() {
	file=$MNT/file
	[[ -e $SRC/file ]] || random_file "$SRC/file" $((2 * MIB + 100))
	mount_fs "${1-}"
	pagefsctl warm "$file"
}

known_pages() {
	pagefsctl stat "$1" | awk '/^(resident|shadow)_pages/ { n += $2 } END { print n }'
}

drop_with_xfs_io() { xfs_io -c "fadvise -d 0 $(stat -c %s "$file")" "$file"; }
drop_with_dd() { dd if="$file" iflag=nocache count=0 status=none; }
drop_with_vmtouch() { vmtouch -qe "$file"; }

plain_drop_by() {
	local i path

	need_commands "$1"
	mount_with_file
	for ((i = 0; i < rounds; i++)); do
		read_file "$file"
		((i % 3)) || pagefsctl reclaim "$MNT" 1M
		"drop_with_$1"
		if ((i % 2)); then path=$file; else path=$MNT; fi
		assert_eq "$(known_pages "$path")" 0 "what is left in round $i"
	done
	assert_counter marker_drops "$rounds"
	cmp "$file" "$SRC/file"
}
for_each plain_drop_by xfs_io dd vmtouch

test_drop_is_heard_right_after_another_close() {
	local i steps=()

	mount_with_file
	for ((i = 0; i < 5 * rounds; i++)); do
		steps+=(load reopen dontneed reopen)
	done
	adviser "$file" "${steps[@]}"
	assert_counter marker_drops $((5 * rounds))
}

test_drop_is_heard_right_after_writing() {
	mount_with_file
	write_pattern "$file" 4M
	drop_with_dd
	assert_eq "$(known_pages "$file")" 0
	verify_pattern "$file" 4M
}

test_ordinary_use_drops_nothing() {
	local i pages

	cat /bin/true <(head -c 2M /dev/zero) >"$SRC/file"
	chmod +x "$SRC/file"
	mount_with_file
	pages=$(known_pages "$file")
	for ((i = 0; i < rounds; i++)); do
		cat "$file" >/dev/null
		cp "$file" copy
		stat "$file" >/dev/null
		head -c 1 "$file" >/dev/null
		grep -q ELF "$file"
		: <"$file"
		: <>"$file"
		"$file"
		adviser "$file" map:100 touch
		adviser "$file" map:100 reopen touch
		adviser "$file" second
		adviser "$file" willneed sequential dontneed:0:10
		assert_eq "$(known_pages "$file")" "$pages" "what is left in round $i"
	done
	assert_counter marker_drops 0
}

test_drop_is_done_before_close_returns() {
	mount_with_file
	# A copy of the descriptor stays open, so there has been no RELEASE.
	exec 7<"$file"
	dd iflag=nocache count=0 status=none <&7
	assert_counter marker_drops 1
	assert_counter resident_pages 0
	exec 7<&-
}

looking_drops_nothing_with() {
	need_commands "$1"
	mount_with_file
	case $1 in
	fincore) fincore "$file" ;;
	vmtouch) vmtouch "$file" && vmtouch -v -i '*.e' "$file" && vmtouch -t "$file" ;;
	adviser) adviser "$file" map && adviser "$file" map:100 willneed ;;
	esac >/dev/null
	assert_counter resident_pages 513 "$file"
	assert_counter marker_drops 0
}
for_each looking_drops_nothing_with fincore vmtouch adviser

test_advice_on_parts_keeps_the_rest() {
	local i

	mount_with_file
	for ((i = 0; i < rounds; i++)); do
		adviser "$file" dontneed:0:1 dontneed:512:1
		adviser "$file" dontneed:0:1 dontneed:256:1 dontneed:512:1
		adviser "$file" dontneed:0:250 dontneed:260:0
		adviser "$file" dontneed:1:0
		adviser "$file" dontneed:0:512
	done
	if command -v vmtouch >/dev/null; then vmtouch -qe -p 0-8k "$file"; fi
	assert_counter resident_pages 513 "$file"
}

test_process_under_run_gets_no_markers() {
	need_commands fincore
	mount_with_file
	adviser "$file" cached >/dev/null || skip "needs cachestat, of Linux 6.5"
	assert_eq "$(adviser "$file" cached)" 6 "the kernel's pages"
	assert_eq "$(pagefsctl run -- env -i "$(command -v adviser)" "$file" cached)" 0
	pagefsctl run -- fincore "$file" >/dev/null
	assert_counter resident_pages 513 "$file"
}

# Requests come through a pipe while a marker is being placed.
test_long_writes_pass_while_markers_are_placed() {
	local writer steps=()

	mount_with_file
	mapfile -t steps < <(yes reopen | head -n 2000)
	dd if=/dev/zero of="$MNT/other" bs=4M count=32 status=none &
	writer=$!
	adviser "$file" "${steps[@]}"
	wait "$writer"
	cmp -n $((128 * MIB)) "$SRC/other" /dev/zero
}

test_drop_is_heard_while_another_file_is_written() {
	mount_with_file
	hold "$MNT/other" rdwr,creat
	held "write 0 4M"
	drop_with_dd
	assert_eq "$(known_pages "$file")" 0
}

test_changes_drop_nothing() {
	mount_with_file
	fileio "open $file rdwr" "write 0 4096" "write 2M 100"
	fileio "open $file rdwr" "truncate 1536k"
	# The kernel learns of the new times while the markers are in place.
	touch -d 2001-01-01 "$file"
	stat - <"$file" >/dev/null
	hold "$file" rdonly
	truncate -s 1280K "$file"
	held close
	assert_counter marker_drops 0
	assert_counter resident_pages 320 "$file"
}

test_markers_leave_the_counters_alone() {
	local before

	mount_with_file
	pagefsctl reclaim "$MNT"
	pagefsctl settle "$MNT"
	before=$(pagefsctl stat "$MNT")
	: <"$file"
	assert_eq "$(pagefsctl stat "$MNT")" "$before" "the counters"
}

test_markers_are_the_files_data() {
	mount_with_file
	pagefsctl reclaim "$MNT"
	adviser "$file" splice | cmp - "$SRC/file"
	assert_eq "$(stat -c %s "$file")" $((2 * MIB + 100)) "the size"
}

test_mapped_write_survives_other_opens() {
	need_commands xfs_io
	mount_with_file
	xfs_io -c 'mmap 0 4k' -c 'mwrite -S 0x78 0 4k' -c "open $file" -c close "$file"
	pagefsctl settle "$MNT"
	cmp -n 4096 "$SRC/file" <(tr '\0' x </dev/zero)
}

test_small_files_get_no_markers() {
	random_file "$SRC/file" 1020K
	mount_with_file
	drop_with_dd
	assert_counter resident_pages 255 "$file"
}

test_write_only_opens_get_no_markers() {
	mount_with_file
	dd of="$file" oflag=nocache conv=notrunc count=0 status=none
	assert_counter resident_pages 513 "$file"
}

test_nomarkers_turns_them_off() {
	mount_with_file nomarkers
	drop_with_dd
	assert_counter resident_pages 513 "$file"
}

test_one_worker_does_not_wait_for_itself() {
	mount_with_file max_threads=1
	adviser "$file" reopen reopen reopen
	drop_with_dd
	assert_counter marker_drops 1
}

if [[ ${MARKER_ROUNDS-} ]]; then
	for name in plain_drop_by_{xfs_io,dd,vmtouch} ordinary_use_drops_nothing \
		drop_is_heard_right_after_another_close; do
		time_limit "$name" $((60 + rounds))
	done
fi
