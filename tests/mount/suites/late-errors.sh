# SPDX-License-Identifier: MIT
# Writes that fail after their caller was told that they succeeded: in the
# source's own write-back, which says so only at fsync or close, and through a
# shared mapping. Each descriptor that was open hears of it once.
# shellcheck shell=bash

# mount_losing KIND: "file" and "other" exist, and writes to "file" get lost.
mount_losing() {
	use_source "$1"
	write_pattern "$OUTSIDE/file" 64k
	write_pattern "$OUTSIDE/other" 64k
	enable_faults
	mount_fs dirty_age=600
	fault only-file "$SRC/file"
	if [[ $1 == sshfs ]]; then fault on write lose-remote; else fault on write lose; fi
}

# Once fsync succeeds again, the mount may show the bytes only if they are in
# the source. It is free to write them again, or to forget them.
assert_only_safe_bytes_are_served() {
	fileio "open $MNT/file rdwr" fsync
	assert_same "$1" "$MNT/file"
}

fsync_error_reaches_each_descriptor_once() {
	local slot

	mount_losing "$1"
	hold "$MNT/file" rdwr 0
	hold "$MNT/file" rdonly 1
	hold "$MNT/file" rdwr 2
	held "put 5000 lost"
	held_in 0 fdatasync EIO
	fault off
	held_in 1 fsync EIO
	held_in 2 fdatasync EIO
	for slot in 0 1 2; do
		held_in "$slot" fsync
		held close
	done
}
for_each fsync_error_reaches_each_descriptor_once local sshfs

fsync_error_reaches_the_writers_close() {
	mount_losing "$1"
	hold "$MNT/file" rdonly 0
	hold "$MNT/file" wronly 1
	held "put 5000 lost"
	held_in 0 fsync EIO
	fault off
	held_in 1 close EIO
	held_in 0 close
}
for_each fsync_error_reaches_the_writers_close local sshfs

test_error_at_a_remote_close_reaches_each_descriptor_once() {
	mount_losing sshfs
	hold "$MNT/file" rdwr 0
	hold "$MNT/file" rdwr 1
	hold "$MNT/file" rdwr 2
	held "put 5000 lost"
	held_in 0 close EIO
	fault off
	held_in 1 fsync EIO
	held close
	held_in 2 close EIO
	assert_only_safe_bytes_are_served "$OUTSIDE/file"
}

# An open on a network source opens and closes the source's file too.
test_remote_error_outlives_another_open() {
	mount_losing sshfs
	pagefsctl set "$MNT" dirty_age=0
	hold "$MNT/file" rdwr
	held "put 5000 lost"
	wait_for fault was-hit
	wait_for counter_is dirty_pages 0
	fault off
	read_file "$MNT/file"
	held close EIO
}

test_error_of_a_sync_write_reaches_other_descriptors() {
	mount_losing local
	hold "$MNT/file" rdwr 0
	hold "$MNT/file" rdwr,dsync 1
	held "put 5000 lost" EIO
	fault off
	held_in 0 fsync EIO
}

test_error_found_by_pagefsctl_reaches_the_writer() {
	mount_losing local
	hold "$MNT/file" rdwr
	held "put 5000 lost"
	assert_refuses 'Input/output error' pagefsctl sync "$MNT/file"
	fault off
	held fsync EIO
}

lost_bytes_are_not_served_as_safe() {
	mount_losing "$1"
	hold "$MNT/file" rdwr
	held "put 5000 lost"
	held fsync EIO
	fault off
	held fsync
	grep -q lost "$OUTSIDE/file" || held "expect 5000 lost" EILSEQ
	assert_only_safe_bytes_are_served "$OUTSIDE/file"
	assert_match "$(<"$LOG")" 'file.*Input/output error'
}
for_each lost_bytes_are_not_served_as_safe local sshfs

fsync_error_reaches_nobody_else() {
	mount_losing "$1"
	hold "$MNT/other" rdwr 0
	held "put 5000 kept"
	hold "$MNT/file" rdwr 1
	held "put 5000 lost"
	held fsync EIO
	fault off
	held_in 0 fsync
	held close
	fileio "open $OUTSIDE/other rdonly" "expect 5000 kept"
	# A descriptor opened after the error was reported has no part in it.
	fileio "open $MNT/file rdwr" fsync close
}
for_each fsync_error_reaches_nobody_else local sshfs

# The loop device's image is sparse. While the tmpfs under it is full, the device
# fails each write to a block that is new.
test_failing_device_fails_both_descriptors() {
	mount_disk "$SRC" ext4 64M -b 4096 -O ^has_journal -E nodiscard
	mount_fs dirty_age=600
	hold "$MNT/file" rdwr,creat 0
	held fsync
	hold "$MNT/file" rdwr 1
	mount -o "remount,size=$(du -k images/ext4 | cut -f 1)k" images
	held "write 0 64k"
	held_in 0 fdatasync 'EIO|ENOSPC'
	mount -o remount,size=100M images
	held_in 1 fdatasync 'EIO|ENOSPC'
	held_in 0 close
	held_in 1 close
	fileio "open $MNT/file rdwr" fsync
	# Zeros or an error are honest. The bytes themselves must be on the device.
	fileio "open $MNT/file rdonly" "verify 0 4k" || return 0
	unmount
	umount "$SRC"
	mount -o loop images/ext4 "$SRC"
	fileio "open $SRC/file rdonly" "verify 0 4k"
}

# store_through_a_mapping SIZE
store_through_a_mapping() {
	hold "$MNT/file" rdwr,creat
	held "truncate $1"
	held "map $1"
	held "store 0 $1"
}

plain_only mapped_write_to_full_scratch_fails_the_close
test_mapped_write_to_full_scratch_fails_the_close() {
	mount_scratch size=32M
	store_through_a_mapping 48M
	held unmap
	held close ENOSPC
	assert_match "$(<"$LOG")" 'file.*No space left'
	read_file "$MNT/file"
}

test_mapped_write_to_full_scratch_fails_msync() {
	mount_scratch size=2M
	store_through_a_mapping 3M
	held msync ENOSPC
}

test_mapped_write_to_full_scratch_reaches_other_descriptors() {
	mount_scratch size=2M
	touch "$MNT/file"
	hold "$MNT/other" rdwr,creat 2
	hold "$MNT/file" rdwr 1
	held "use 0"
	store_through_a_mapping 3M
	held unmap
	held close ENOSPC
	held_in 1 fsync ENOSPC
	held_in 2 fsync
	held close
}

test_mapped_write_to_a_full_source_fails_the_close() {
	mount_tmpfs "$SRC" size=1M
	mount_fs cache_size=16M,dirty_limit=1M
	store_through_a_mapping 6M
	held unmap
	held close ENOSPC
	assert_match "$(<"$LOG")" 'file.*No space left'
	rm "$MNT/file"
}

test_fsync_that_has_timed_out_leaves_its_error_for_the_next() {
	mount_losing local
	hold "$MNT/file" rdwr
	held "put 5000 lost"
	pagefsctl set "$MNT" dirty_age=0.01
	wait_for counter_is dirty_pages 0
	fault on sync stall
	pagefsctl set "$MNT" source_timeout=0.3
	held fsync ETIMEDOUT
	fault off
	wait_for grep -q 'may have lost data' "$LOG"
	pagefsctl set "$MNT" source_timeout=0
	held fsync EIO
}
