# SPDX-License-Identifier: MIT
# Somebody changes a file in the source, outside the mount. The next open sees
# the change, and write-back never undoes it.
# shellcheck shell=bash

# outside COMMAND...: runs fileio on the file, past the mount.
outside() {
	fileio "open $OUTSIDE/file rdwr" "$@" close
}

# mount_with_cached_file KIND [OPTIONS]: the file has 1M, and an old date.
# "expected" starts as a copy of it.
mount_with_cached_file() {
	use_source "$1"
	write_pattern "$OUTSIDE/file" 1M
	touch -d @1000000000 "$OUTSIDE/file"
	cp "$OUTSIDE/file" expected
	mount_fs "${2-dirty_age=600}"
	verify_pattern "$MNT/file" 1M
}

# assert_source_has COMMAND...: the source's file is what these would have made
# of it on a plain filesystem.
assert_source_has() {
	fileio "open expected rdwr" "$@"
	cmp expected "$OUTSIDE/file"
}

assert_both_have() {
	assert_source_has "$@"
	assert_same expected "$MNT/file"
}

# Unlike a sync, this leaves the daemon in the middle of writing the file.
write_back_by_age() {
	pagefsctl set "$MNT" dirty_age=0
	wait_for counter_is dirty_pages 0
}

append_survives_an_outside_append() {
	use_source "$1"
	mount_fs dirty_age=600
	hold "$MNT/log" wronly,creat,append
	held "line one"
	# The line was written long ago, so its time is old enough to be trusted.
	touch -h -d @1000000000 "$MNT/log"
	write_back_by_age
	echo two >>"$OUTSIDE/log"
	held close
	assert_eq "$(xargs <"$MNT/log")" "one two" "what the next open reads"
	echo three >>"$MNT/log"
	assert_eq "$(xargs <"$OUTSIDE/log")" "one two three" "the source's file"
}
for_each append_survives_an_outside_append sshfs local

# The kernel picks the offset of an append from the size that it remembers.
append_follows_an_outside_truncate() {
	mount_with_cached_file "$1" attr_timeout=600,entry_timeout=600
	outside "truncate 100"
	printf end >>"$MNT/file"
	assert_both_have "truncate 100" "put 100 end"
}
for_each append_follows_an_outside_truncate local sshfs

# Repeats an outside write until the source's clock shows it to be the later.
outside_write_is_newer_than() {
	outside "put 900000 out"
	(($(date -r "$OUTSIDE/file" +%s%N) > $1))
}

# mtime_is_not_set_back KIND COMMAND: the command comes between our write and
# the outside one.
mtime_is_not_set_back() {
	local ours theirs

	mount_with_cached_file "$1"
	hold "$MNT/file" rdwr
	held "put 0 in"
	"${@:2}"
	ours=$(date +%s%N)
	# SFTP shows whole seconds.
	[[ $1 != sshfs ]] || ours=${ours:0:-9}999999999
	wait_for outside_write_is_newer_than "$ours"
	theirs=$(date -r "$OUTSIDE/file" +%s%N)
	held close
	[[ $1 != sshfs ]] || theirs=${theirs:0:-9}000000000
	assert_ge "$(date -r "$OUTSIDE/file" +%s%N)" "$theirs" "the source's mtime"
	assert_both_have "put 0 in" "put 900000 out"
}

mtime_is_not_set_back_by_writeback() {
	mtime_is_not_set_back "$1" true
}
for_each mtime_is_not_set_back_by_writeback local sshfs

mtime_is_not_set_back_by_close() {
	mtime_is_not_set_back "$1" write_back_by_age
}
for_each mtime_is_not_set_back_by_close local sshfs

write_during_writeback_is_not_undone() {
	enable_faults
	mount_with_cached_file "$1" dirty_age=0
	fault on write stall
	hold "$MNT/file" rdwr
	held "put 0 start"
	wait_for fault was-hit
	outside "put 900000 out" "put 100 near"
	fault off
	held close
	fileio "open $MNT/file rdwr" "put 900010 x" "put 110 y" close
	assert_source_has "put 0 start" "put 900000 out" "put 100 near" "put 900010 x" "put 110 y"
}
for_each write_during_writeback_is_not_undone local sshfs

one_byte_write_carries_no_stale_page() {
	mount_with_cached_file "$1"
	hold "$MNT/file" rdwr
	held "put 900010 x"
	outside "put 900000 out"
	held close
	assert_both_have "put 900010 x" "put 900000 out"
}
for_each one_byte_write_carries_no_stale_page local sshfs

test_bytes_between_two_writes_to_a_page_stay() {
	mount_with_cached_file local
	hold "$MNT/file" rdwr
	held "put 8200 a"
	outside "put 8300 out"
	held "put 8400 b"
	held close
	assert_both_have "put 8200 a" "put 8300 out" "put 8400 b"
}

test_bytes_between_many_writes_stay() {
	local at step ours=() theirs=()

	for ((at = 0; at < 100000; at += 333)); do
		ours+=("put $at in")
		theirs+=("put $((at + 100)) out")
	done
	mount_with_cached_file local
	hold "$MNT/file" rdwr
	outside "${theirs[@]}"
	for step in "${ours[@]}"; do
		held "$step"
	done
	held close
	assert_both_have "${ours[@]}" "${theirs[@]}"
}

test_two_mounts_write_one_page() {
	mount_with_cached_file local
	mkdir second
	mount_at "$SRC" "$T/second" dirty_age=600
	hold "$MNT/file" rdwr 0
	hold "$T/second/file" rdwr 1
	held_in 0 "put 10 first"
	held_in 1 "put 20 second"
	held_in 0 close
	held_in 1 close
	assert_both_have "put 10 first" "put 20 second"
	assert_same expected second/file
}

write_after_an_outside_truncate_revives_nothing() {
	mount_with_cached_file "$1"
	hold "$MNT/file" rdwr
	outside "truncate 100"
	held "put 5000 x"
	held close
	assert_both_have "truncate 100" "put 5000 x"
}
for_each write_after_an_outside_truncate_revives_nothing local sshfs

test_outside_truncate_of_a_dirty_file_holds() {
	mount_with_cached_file local
	hold "$MNT/file" rdwr
	held "put 10 x"
	outside "truncate 100"
	held close
	assert_both_have "put 10 x" "truncate 100"
}

open_of_a_dirty_file_sees_the_change() {
	mount_with_cached_file "$1"
	hold "$MNT/file" rdwr
	held "put 10 in"
	outside "put 20 near" "put 900000 far" "put 1M longer"
	fileio "open $MNT/file rdonly" "expect 10 in" "expect 20 near" "expect 900000 far" \
		"expect 1M longer"
	held close
	assert_both_have "put 10 in" "put 20 near" "put 900000 far" "put 1M longer"
}
for_each open_of_a_dirty_file_sees_the_change local sshfs

open_beside_another_descriptor_sees_the_change() {
	mount_with_cached_file "$1"
	hold "$MNT/file" rdwr
	held "verify 0 1M"
	outside "put 900000 out"
	assert_both_have "put 900000 out"
}
for_each open_beside_another_descriptor_sees_the_change local sshfs

# Each of these changes the source's ctime, which must not hide the other change.
own_change_hides_no_outside_write() {
	mount_with_cached_file local
	hold "$MNT/file" rdwr
	outside "put 900000 out"
	case $1 in
	chmod) chmod 600 "$MNT/file" ;;
	touch) touch -c -h "$MNT/file" ;;
	link) ln "$MNT/file" "$MNT/link" ;;
	rename) fileio "noreplace $MNT/file $MNT/moved" "noreplace $MNT/moved $MNT/file" ;;
	truncate) held "truncate 1M" ;;
	allocate) held "allocate 0 1M" ;;
	esac
	held close
	assert_both_have "put 900000 out"
}
for_each own_change_hides_no_outside_write chmod touch link rename truncate allocate

test_writeback_leaves_a_replacement_alone() {
	mount_with_cached_file local
	hold "$MNT/file" rdwr
	held "put 0 old"
	echo replacement | tee expected >"$SRC/new"
	mv "$SRC/new" "$SRC/file"
	held close
	assert_both_have
}

# sendfile and mmap read the kernel's cache, which must be dropped with ours,
# also if it was not an open that noticed the change.
kernels_cache_is_dropped() {
	use_source local
	write_pattern "$SRC/file" 4M
	mount_fs attr_timeout=0
	hold "$MNT/file" rdonly
	held "verify-$1 0 4M"
	outside "pattern new" "write 0 4M"
	held "pattern new"
	held "size 4M"
	held "verify 0 4M"
	held close
	fileio "open $MNT/file rdonly" "pattern new" "verify-$1 0 4M"
	fileio "open $MNT/file rdonly" "pattern new" "verify-$1 0 4M"
}
for_each kernels_cache_is_dropped sendfile mmap

kernels_cache_is_dropped_after_a_lookup() {
	use_source local
	write_pattern "$SRC/file" 4M
	mount_fs attr_timeout=0
	fileio "open $MNT/file rdonly" "verify-$1 0 4M"
	outside "pattern new" "write 0 4M"
	stat "$MNT/file" >/dev/null
	fileio "open $MNT/file rdonly" "pattern new" "verify-$1 0 4M"
}
for_each kernels_cache_is_dropped_after_a_lookup sendfile mmap

kernels_cache_follows_our_own_write() {
	write_pattern "$SRC/file" 4M
	mount_fs
	hold "$MNT/file" rdonly
	held "verify-$1 0 4M"
	fileio "open $MNT/file wronly" "pattern new" "write 0 4M" close
	held close
	fileio "open $MNT/file rdonly" "pattern new" "verify-$1 0 4M"
}
for_each kernels_cache_follows_our_own_write sendfile mmap

# A round takes much less than a tick, so most leave the file's times alone.
change_within_a_tick_is_seen() {
	local i

	use_source "$1"
	touch "$SRC/file"
	mount_fs
	hold "$SRC/file" wronly 1
	for i in {1000..1199}; do
		held_in 1 "put 0 $i"
		hold "$MNT/file" rdonly 0
		held "expect 0 $i"
		held close
	done
}
for_each change_within_a_tick_is_seen ramfs local

change_within_a_tick_of_our_write_is_seen() {
	local i

	use_source "$1"
	touch "$SRC/file"
	mount_fs
	hold "$SRC/file" wronly 1
	for i in {1000..1099}; do
		hold "$MNT/file" wronly 0
		held "put 0 ours"
		held close
		held_in 1 "put 0 $i"
		hold "$MNT/file" rdonly 0
		held "expect 0 $i"
		held close
	done
}
for_each change_within_a_tick_of_our_write_is_seen ramfs local

# Before Linux 6.13, a write within one tick of ours would leave no trace.
need_fine_timestamps() {
	printf '%s\n' 6.13 "$(uname -r)" | sort -CV || skip "needs Linux 6.13"
}

test_written_file_stays_cached() {
	local size

	need_fine_timestamps
	use_source ext4
	mount_fs
	for size in 10 5000 300k 4M; do
		write_pattern "$MNT/$size" "$size"
		verify_pattern "$MNT/$size" "$size"
		fileio "open $MNT/$size rdwr" "write 3 5" fsync "write 1 1" close
		verify_pattern "$MNT/$size" "$size"
	done
	assert_counter source_read_bytes 0
}

test_unchanged_file_with_coarse_times_stays_cached() {
	use_source ramfs
	write_pattern "$SRC/file" 1M
	mount_fs
	wait_for reads_without_the_source
}

reads_without_the_source() {
	local before

	before=$(counter source_read_bytes)
	read_file "$MNT/file"
	counter_is source_read_bytes "$before"
}

read_past_an_outside_truncate_is_the_end() {
	use_source "$1"
	write_pattern "$OUTSIDE/file" 8M
	mount_fs attr_timeout=600
	hold "$MNT/file" rdonly
	outside "truncate 1000001"
	held "verify 4M 4k" ENODATA
	held "verify 0 1000001"
	held "verify 1000001 1" ENODATA
}
for_each read_past_an_outside_truncate_is_the_end local sshfs

test_read_across_an_outside_truncate_is_short() {
	use_source local
	write_pattern "$SRC/file" 8M
	mount_fs attr_timeout=600
	exec 3<"$MNT/file"
	outside "truncate 1000001"
	dd bs=1M status=none <&3 | cmp - "$SRC/file"
}

test_partial_write_past_an_outside_truncate_succeeds() {
	use_source local
	write_pattern "$SRC/file" 8M
	cp "$SRC/file" expected
	mount_fs attr_timeout=600
	hold "$MNT/file" rdwr
	outside "truncate 100"
	held "put 4000001 x"
	held close
	assert_both_have "truncate 100" "put 4000001 x"
}

test_rename_hides_no_outside_append() {
	mount_fs attr_timeout=60,entry_timeout=60
	echo one >"$SRC/file"
	stat "$MNT/file" >/dev/null
	echo two >>"$SRC/file"
	fileio "noreplace $MNT/file $MNT/moved"
	echo three >>"$MNT/moved"
	assert_eq "$(<"$SRC/moved")" $'one\ntwo\nthree'
}

# These small inodes have no birth time, and their numbers are reused at once.
test_new_file_is_not_taken_for_a_removed_one() {
	mount_disk "$SRC" ext4 16M -I 128
	mount_fs
	exec 7>>"$MNT/old"
	rm "$SRC/old"
	echo lost >&7
	exec 7>&-
	pagefsctl settle "$MNT"
	: >"$SRC/new"
	echo precious >>"$MNT/new"
	assert_eq "$(<"$SRC/new")" precious
}
