# SPDX-License-Identifier: MIT
# A source or a swap disk that is dead, full or answers strangely. The failure
# reaches those whom it concerns, and the others go on.
# shellcheck shell=bash

alice=4242 bob=4243

kill_sshfs() {
	kill -KILL "$SSHFS_PID"
	daemon_status "$SRC" >/dev/null
}

shut_xfs_down() {
	xfs_io -x -c shutdown "$SRC"
}

# dirty_file_loses_its_source KIND
dirty_file_loses_its_source() {
	use_source "$1"
	mount_fs dirty_age=600,attr_timeout=0
	hold "$MNT/file" wronly,creat
	held "write 0 100k"
	if [[ $1 == sshfs ]]; then kill_sshfs; else shut_xfs_down; fi
	held close 'EIO|ENOTCONN'
}

umount_keeps_the_data_of_a_dead_source() {
	dirty_file_loses_its_source "$1"
	assert_refuses 'left mounted' pagefsctl umount "$MNT"
	assert_eq "$(mount_count "$MNT")" 1 mounts
	assert_counter dirty_pages 25
	assert_refuses 'did not reach the source' pagefsctl umount --force "$MNT"
	assert_eq "$(mount_count "$MNT")" 0 mounts
	assert_eq "$(daemon_status)" 1 "the daemon's status"
}
for_each umount_keeps_the_data_of_a_dead_source sshfs xfs

clean_file_loses_its_source() {
	use_source sshfs
	echo data >"$SRC/file"
	mount_fs attr_timeout=0,entry_timeout=0
	read_file "$MNT/file"
	kill_sshfs
}

test_dead_source_is_not_called_a_dead_daemon() {
	clean_file_loses_its_source
	assert_refuses 'source is disconnected|Input/output error' pagefsctl warm "$MNT/file"
}

test_umount_of_a_dead_source_succeeds_if_nothing_was_written() {
	clean_file_loses_its_source
	pagefsctl umount "$MNT"
	assert_eq "$(daemon_status)" 0 "the daemon's status"
}

# fill_and_overwrite SIZE OVERWRITES: on btrfs an overwrite needs new space.
# Overwrites repeat the pattern, so it does not matter which are accepted.
fill_and_overwrite() {
	local size round

	mount_scratch cache_size=16M
	assert_fails 'write: ENOSPC' write_pattern "$MNT/file" "$1"
	size=$(stat -c %s "$MNT/file")
	assert_ge "$size" $((24 * MIB)) "the data held"
	hold "$MNT/file" rdwr
	for round in {1..8}; do
		held "write-random $(($2 / 8)) $size $((SEED % 1000000 + round))" 'ok|ENOSPC'
	done
	held "verify 0 $size"
}

plain_only full_btrfs_swap_stays_readable
test_full_btrfs_swap_stays_readable() {
	mount_disk "$SWAP" btrfs 32M --mixed
	fill_and_overwrite 100M 8000
}

swap_that_takes_no_writes_stays_readable() {
	enable_faults
	mount_scratch cache_size=16M
	write_pattern "$MNT/file" 32M
	fault on write "$1"
	hold "$MNT/file" rdwr
	held "write 0 32M" "ENOSPC|$1"
	held "verify 0 32M"
}
for_each swap_that_takes_no_writes_stays_readable ENOSPC EIO

# The kernel rejects a reply with an errno of 512 or more, and leaves the caller
# waiting. NFS lets such numbers out; 524 is its ENOTSUPP.
time_limit enotsupp_becomes_eopnotsupp 20
test_enotsupp_becomes_eopnotsupp() {
	enable_faults
	mount_fs
	hold "$MNT/file" rdwr,creat
	fault on resize 524
	held "allocate 0 1M" EOPNOTSUPP
	held "punch 0 1M" EOPNOTSUPP
}

time_limit kernels_own_errnos_reach_the_caller_as_errors 20
test_kernels_own_errnos_reach_the_caller_as_errors() {
	local number

	write_pattern "$SRC/file" 1M
	enable_faults
	mount_fs
	for number in 512 516 521 528 1000 4095; do
		hold "$MNT/file" rdwr
		fault on read "$number"
		held "verify 512k 4k" 'E[A-Z]+'
		fault on resize "$number"
		held "truncate 2M" 'E[A-Z]+'
		fault on sync "$number"
		held fsync 'E[A-Z]+'
		fault on write "$number"
		held "write 0 4k"
		held close 'E[A-Z]+'
		fault on source "$number"
		held "open $MNT/$number rdwr,creat" 'E[A-Z]+'
		held "socket $MNT/$number" 'E[A-Z]+'
		fault off
		wait_for pagefsctl evict "$MNT/file"
	done
	verify_pattern "$MNT/file" 1M
}

mount_for_two_users() {
	share_programs
	chmod 1777 "$SRC"
	mount_fs cache_size=16M,allow_other
}

assert_bob_can_write() {
	as_user "$bob" fileio "open $MNT/bob rdwr,creat" "write 0 20M" fsync "verify 0 20M" close
	verify_pattern "$SRC/bob" 20M
}

# alice_fails_to_write DIR COUNT SIZE ERRNO: she goes on after each failure.
alice_fails_to_write() {
	local i

	start_holder as_user "$alice"
	for ((i = 0; i < $2; i++)); do
		hold "$1/alice.$i" wronly,creat
		held "write 0 $3" "ok|$4"
		held close "ok|$4"
	done
	assert_ge "$(counter writeback_errors)" 1 writeback_errors
}

# full_submount COUNT SIZE
full_submount() {
	mkdir "$SRC/small"
	mount_tmpfs "$SRC/small" size=64k,mode=1777
	mount_for_two_users
	alice_fails_to_write "$MNT/small" "$1" "$2" ENOSPC
	assert_bob_can_write
	as_user "$alice" fileio "open $MNT/elsewhere wronly,creat" "write 0 8M" close
	rm "$MNT"/small/*
}

test_file_on_a_full_submount_stops_nobody_else() {
	full_submount 1 32M
}

test_many_files_on_a_full_submount_stop_nobody_else() {
	full_submount 100 256k
}

# over_quota COUNT SIZE
over_quota() {
	enable_faults
	mount_for_two_users
	fault only-owner "$alice"
	fault on write EDQUOT
	alice_fails_to_write "$MNT" "$1" "$2" EDQUOT
	assert_bob_can_write
	rm "$MNT"/alice.*
}

test_user_over_quota_stops_nobody_else() {
	over_quota 1 32M
}

plain_only user_over_quota_with_many_files_stops_nobody_else
test_user_over_quota_with_many_files_stops_nobody_else() {
	over_quota 100 256k
}

test_failing_file_does_not_stop_its_writer_elsewhere() {
	touch "$SRC/bad"
	enable_faults
	mount_fs cache_size=16M
	fault only-file "$SRC/bad"
	fault on write EIO
	assert_fails 'write: EIO' write_pattern "$MNT/bad" 32M
	write_pattern "$MNT/good" 20M
	verify_pattern "$SRC/good" 20M
	rm "$MNT/bad"
}

test_write_that_fails_part_way_leaves_mount_and_source_agreeing() {
	mount_tmpfs "$SRC" size=1M
	head -c 256k /dev/zero >"$SRC/room"
	mount_fs dirty_limit=2M
	assert_fails 'No space' dd if=/dev/zero of="$MNT/big" bs=256k count=16 status=none
	rm "$SRC/room"
	assert_fails 'No space' dd if=/dev/urandom of="$MNT/file" bs=512k count=1 status=none
	rm "$MNT/big"
	pagefsctl sync "$MNT/file"
	assert_same "$SRC/file" "$MNT/file"
}
