# SPDX-License-Identifier: MIT
# The sentences of WHAT IS PROMISED in pagefs(1), in their order. Those on failed
# write-back and on outside changes have more tests in faults.sh, late-errors.sh
# and source-changes.sh, and those on signals and kill -9 are in startup.sh.
# shellcheck shell=bash

# mount_with_dirty_file [OPTIONS]: $HOLDER has written 100k, which is not in the
# source yet.
mount_with_dirty_file() {
	enable_faults
	mount_fs "dirty_age=600${1:+,$1}"
	hold "$MNT/file" rdwr,creat
	held "write 0 100k"
	assert_eq "$(stat -c %s "$SRC/file")" 0 "the size in the source"
}

source_has() {
	fileio "open $SRC/file rdonly" "verify 0 $1" 2>/dev/null
}

# After write(2).

test_every_process_sees_a_write() {
	local before

	write_pattern "$SRC/file" 10
	touch -d @1000000000 "$SRC/file"
	mount_fs dirty_age=600,attr_timeout=600
	before=$(stat -c %.9Z "$MNT/file")
	hold "$MNT/file" wronly
	held "write 0 5000"
	assert_ge "$(stat -c %Y "$MNT/file")" "${before%.*}" mtime
	assert_eq "$(stat -c %.9Z "$MNT/file")" "$(stat -c %.9Y "$MNT/file")" ctime
	verify_pattern "$MNT/file" 5000
	assert_counter dirty_pages 2
}

# Only the age can start write-back here, and the test would end before 600 s.
test_writeback_starts_at_dirty_age() {
	mount_with_dirty_file
	pagefsctl set "$MNT" dirty_age=0.1
	wait_for source_has 100k
}

test_writeback_does_not_move_mtime() {
	local mtime

	mount_with_dirty_file attr_timeout=0
	mtime=$(stat -c %y "$MNT/file")
	wait_for clock_is_past "$MNT/file"
	pagefsctl set "$MNT" dirty_age=0
	wait_for counter_is dirty_pages 0
	assert_eq "$(stat -c %y "$MNT/file")" "$mtime" "mtime after write-back"
	held close
	assert_eq "$(stat -c %y "$MNT/file")" "$mtime" "mtime after close"
	assert_eq "$(stat -c %y "$SRC/file")" "$mtime" "the source's mtime"
}

each_write_is_followed_by_fsync_with() {
	local count

	enable_faults
	mount_fs dirty_age=600
	hold "$MNT/file" "wronly,creat,$1"
	fault on sync slow
	for count in 1 2 3; do
		held "write 0 ${count}k"
		fault was-hit "$count"
		source_has "${count}k"
	done
}
for_each each_write_is_followed_by_fsync_with osync dsync

test_direct_io_is_cached() {
	write_pattern "$SRC/file" 1M
	mount_fs dirty_age=600
	hold "$MNT/file" rdwr,direct
	held "verify 0 1M"
	held "write 1M 8k"
	held "verify 0 1032k"
	assert_counter dirty_pages 2
	assert_counter source_read_bytes "$MIB"
}

# After close(2).

test_close_of_any_writer_puts_the_data_in_the_source() {
	mount_with_dirty_file
	fileio "open $MNT/file wronly" close
	source_has 100k
	held "write 100k 100k"
	held close
	source_has 200k
}

mount_with_mapped_file() {
	truncate -s 100k "$SRC/file"
	mount_fs dirty_age=600
	hold "$MNT/file" rdwr
	held "map 100k"
}

test_msync_puts_a_mapping_in_the_source() {
	mount_with_mapped_file
	held "store 0 100k"
	held msync
	source_has 100k
}

test_mapping_reaches_the_source_once_it_is_gone() {
	mount_with_mapped_file
	held close
	held "store 0 100k"
	held unmap
	wait_for source_has 100k
}

# After fsync(2).

# waits_for_the_sources_fsync COMMAND...
waits_for_the_sources_fsync() {
	mount_with_dirty_file
	fault on sync stall
	spawn "$@"
	wait_for fault was-hit
	source_has 100k
	wait_for jobs_are_blocked
	fault off
	wait_all
}

test_fsync_waits_for_the_sources_fsync() {
	waits_for_the_sources_fsync fileio "open $MNT/file rdonly" fsync
}

test_pagefsctl_sync_waits_for_the_sources_fsync() {
	waits_for_the_sources_fsync pagefsctl sync "$MNT"
}

test_syncfs_does_not_reach_the_daemon() {
	mount_with_dirty_file
	sync --file-system "$MNT"
	assert_counter dirty_pages 25
}

# After write-back fails.

test_failed_writeback_is_logged_and_tried_again() {
	mount_with_dirty_file
	fault on write EIO
	pagefsctl set "$MNT" dirty_age=0
	wait_for grep -q "$SRC/file.*Input/output error" "$LOG"
	held "verify 0 100k"
	assert_counter dirty_pages 25
	fault off
	wait_for source_has 100k
}

test_writeback_error_reaches_every_fsync_and_every_writers_close() {
	local slot

	mount_with_dirty_file
	hold "$MNT/file" rdonly 1
	hold "$MNT/file" rdonly 2
	hold "$MNT/file" wronly 3
	hold "$MNT/file" wronly 4
	fault on write EIO
	held_in 0 fsync EIO
	fault off
	held_in 1 fsync EIO
	held_in 2 close
	held_in 3 fsync EIO
	held_in 4 close EIO
	for slot in 1 3; do
		held_in "$slot" close
	done
	source_has 100k
}

unwritable_data_is_discarded_by() {
	mount_with_dirty_file
	fault on write EIO
	held close EIO
	assert_counter dirty_pages 25
	if [[ $1 == rm ]]; then rm "$MNT/file"; else hold "$MNT/file" wronly,trunc; fi
	wait_for counter_is dirty_pages 0
	[[ $1 == rm ]] || held close 'ok|EIO'
	unmount
}
for_each unwritable_data_is_discarded_by rm truncate

# After a crash.

# Shutting the filesystem down stops its writes where a power cut would.
test_fsynced_data_survives_a_failure_of_the_machine() {
	need_commands xfs_io
	use_source xfs
	mount_fs dirty_age=600
	hold "$MNT/small" wronly,creat 0
	held "write 0 5000"
	held fsync
	hold "$MNT/large" wronly,creat 1
	held "write 0 4000001"
	held fdatasync
	xfs_io -x -c shutdown "$SRC"
	kill -KILL "$PID" "$HOLDER"
	daemon_status
	detach
	umount "$SRC"
	mount -o loop images/xfs "$SRC"
	verify_pattern "$SRC/small" 5000
	verify_pattern "$SRC/large" 4000001
}

test_names_and_attributes_reach_the_source_at_once() {
	mount_with_dirty_file
	mkdir "$MNT/dir"
	mv "$MNT/file" "$MNT/dir/moved"
	ln "$MNT/dir/moved" "$MNT/link"
	ln -s link "$MNT/symlink"
	chmod 640 "$MNT/link"
	touch -h -d @1000000000 "$MNT/link"
	kill -KILL "$PID"
	daemon_status
	assert_eq "$(stat -L -c '%a %h %Y' "$SRC/symlink")" "640 2 1000000000" attributes
	test "$SRC/dir/moved" -ef "$SRC/link"
	test ! -e "$SRC/file"
}

test_fusermount_removes_a_dead_mount() {
	need_commands fusermount3
	mount_fs
	kill -KILL "$PID"
	daemon_status
	assert_fails 'not connected' ls "$MNT"
	fusermount3 -u "$MNT"
	assert_eq "$(mount_count "$MNT")" 0 mounts
}

# After an unmount.

# A failed close is what leaves a file dirty while nobody has it open.
test_umount_returns_and_the_daemon_then_writes_back() {
	mount_with_dirty_file
	fault on write EIO
	held close EIO
	fault on write stall
	fusermount3 -u "$MNT"
	assert_eq "$(stat -c %s "$SRC/file")" 0 "the size in the source"
	fault off
	assert_eq "$(daemon_status)" 0 "the daemon's status"
	source_has 100k
}

# After a change to the source outside the mount.

# Each change leaves the other two of identity, size and mtime as they were.
open_compares() {
	printf old >"$SRC/file"
	touch -d @1000000000 "$SRC/file"
	mount_fs attr_timeout=600,entry_timeout=600
	assert_eq "$(<"$MNT/file")" old
	case $1 in
	identity) printf new >"$SRC/new" && mv "$SRC/new" "$SRC/file" ;;
	size) printf newer >"$SRC/file" ;;
	mtime | ctime) printf new >"$SRC/file" ;;
	esac
	[[ $1 == mtime ]] || touch -d @1000000000 "$SRC/file"
	assert_eq "$(<"$MNT/file")" "$(<"$SRC/file")"
}
for_each open_compares identity size mtime ctime

has_mode() {
	[[ $(stat -c %a "$1") == "$2" ]]
}

test_names_and_attributes_are_no_older_than_their_timeouts() {
	touch "$SRC/file" "$SRC/removed"
	mount_fs attr_timeout=0.1,entry_timeout=0.1,negative_timeout=0.1
	has_mode "$MNT/file" 644
	test -e "$MNT/removed"
	test ! -e "$MNT/added"
	chmod 600 "$SRC/file"
	mv "$SRC/removed" "$SRC/added"
	sleep 0.15
	has_mode "$MNT/file" 600
	test ! -e "$MNT/removed"
	test -e "$MNT/added"
}

open_file_reads_the_new_data_once() {
	echo old >"$SRC/file"
	mount_fs attr_timeout=600
	hold "$MNT/file" rdonly
	held "expect 0 old"
	echo new >"$SRC/file"
	if [[ $1 == opened ]]; then : <"$MNT/file"; else stat --cached=never "$MNT/file"; fi
	held "expect 0 new"
}
for_each open_file_reads_the_new_data_once opened examined

test_mapping_writes_back_only_its_dirty_pages() {
	mount_with_mapped_file
	held "store 0 100k"
	held msync
	held "pattern new"
	held "store 0 10"
	fileio "open $SRC/file wronly" "put 65536 out"
	held msync
	fileio "open $SRC/file rdonly" "pattern new" "verify 0 10" "expect 65536 out"
}

test_write_during_ours_is_seen_at_the_next_change() {
	mount_with_dirty_file
	fault on write stall
	pagefsctl set "$MNT" dirty_age=0
	wait_for fault was-hit
	fileio "open $SRC/file wronly" "put 200k during"
	fault off
	held close
	wait_for clock_is_past "$SRC/file"
	fileio "open $SRC/file wronly" "put 300k after"
	fileio "open $MNT/file rdonly" "verify 0 100k" "expect 200k during" "expect 300k after"
}
