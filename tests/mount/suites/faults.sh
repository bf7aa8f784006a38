# SPDX-License-Identifier: MIT
# A source that fails, stalls or transfers short, and memory that runs out.
# shellcheck shell=bash

sweep() {
	# The sweeps are many, and a disk's fsync is slow.
	[[ ${PRIVATE_MOUNTS-} && $1 != transfer ]] && mount_tmpfs "$SRC"
	setfattr -n user.test -v 1 "$SRC" || skip "needs a source with extended attributes"
	enable_faults
	mount_fs cache_size=16M
	fault sweep "$1" "$2" "$MNT" "$SRC"
}

each_source_call_meets() {
	sweep source "$1"
}
for_each each_source_call_meets EIO ENOSPC EINTR slow
plain_only each_source_call_meets_{ENOSPC,EINTR,slow}

test_each_transfer_falls_short() {
	sweep transfer short
}

test_each_allocation_fails() {
	sweep alloc ENOMEM
}

test_every_transfer_falls_short() {
	enable_faults
	mount_fs cache_size=16M
	fault on transfer short
	write_pattern "$MNT/file" 20000001
	verify_pattern "$MNT/file" 20000001
	verify_pattern "$SRC/file" 20000001
	fault was-hit
}

test_stalled_read_holds_up_only_its_caller() {
	write_pattern "$SRC/cold" 4M
	enable_faults
	mount_fs
	write_pattern "$MNT/hot" 4M
	fault on read stall
	spawn verify_pattern "$MNT/cold" 4M
	wait_for fault was-hit
	verify_pattern "$MNT/hot" 4M
	write_pattern "$MNT/new" 4M
	fault off
	wait_all
}

test_stalled_writeback_holds_up_only_writers() {
	local i

	write_pattern "$SRC/cold" 32M
	enable_faults
	mount_fs cache_size=16M
	fault on write stall
	for i in 1 2 3; do
		spawn write_pattern "$MNT/$i" 24M
	done
	wait_for fault was-hit
	verify_pattern "$MNT/cold" 32M
	assert_le "$(counter dirty_pages)" 3072 dirty_pages
	fault off
	wait_all
	for i in 1 2 3; do
		verify_pattern "$SRC/$i" 24M
	done
}

test_writeback_error_reaches_every_handle() {
	enable_faults
	mount_fs
	hold "$MNT/file" rdwr,creat
	fault on write EIO
	assert_fails 'fsync: EIO' fileio "open $MNT/file rdwr" "write 0 1M" fsync
	fault off
	held fsync EIO
	held fsync
	held close
	verify_pattern "$SRC/file" 1M
}

test_write_fails_at_the_dirty_cap_and_rm_is_served() {
	write_pattern "$SRC/other" 20M
	enable_faults
	mount_fs cache_size=16M
	fault on write ENOSPC
	assert_fails 'write: ENOSPC' write_pattern "$MNT/file" 64M
	verify_pattern "$MNT/other" 20M
	rm "$MNT/file"
	wait_for counter_is dirty_pages 0
	fault off
	write_pattern "$MNT/file" 20M
	verify_pattern "$SRC/file" 20M
}

test_failed_truncate_leaves_the_data() {
	enable_faults
	mount_fs
	hold "$MNT/file" rdwr,creat
	held "write 0 1M"
	fault on resize EIO
	held "truncate 100" EIO
	fault off
	held "verify 0 1M"
	held close
	verify_pattern "$SRC/file" 1M
}

test_failed_fsync_of_the_source_is_reported() {
	enable_faults
	mount_fs
	fault on sync EIO
	assert_fails 'fsync: EIO' fileio "open $MNT/a wronly,creat" "write 0 5" fsync
	assert_fails 'write: EIO' fileio "open $MNT/b wronly,creat,osync" "write 0 5"
	assert_fails 'write: EIO' fileio "open $MNT/c wronly,creat,dsync" "write 0 5"
}

test_lost_data_fails_the_unmount() {
	enable_faults
	mount_fs
	fault on write EIO
	assert_fails 'close: EIO' write_pattern "$MNT/precious" 100k
	kill "$PID"
	assert_eq "$(daemon_status)" 1 "the daemon's status"
	assert_match "$(<"$LOG")" precious
}
