# SPDX-License-Identifier: MIT
# A source that stalls: callers can leave, and all else goes on.
# shellcheck shell=bash

# mount_stalling [OPTIONS]: "cold" is uncached, and "hot" is held open and cached.
mount_stalling() {
	use_source sshfs
	write_pattern "$OUTSIDE/cold" 1M
	write_pattern "$OUTSIDE/hot" 1M
	mount_fs "${1-}"
	hold "$MNT/hot" rdwr
	held "verify 0 1M"
}

# kill_waiter SIGNAL PID: once it waits for the mount, the signal ends it.
kill_waiter() {
	wait_for is_in_request "$2"
	kill "-$1" "$2"
	wait_for has_ended "$2"
}

reader_is_ended_by() {
	mount_stalling
	stop_sshfs
	env --default-signal cat "$MNT/cold" >/dev/null &
	kill_waiter "$1" $!
	resume_sshfs
	verify_pattern "$MNT/cold" 1M
}
for_each reader_is_ended_by INT KILL

test_caught_signal_interrupts_a_read_and_the_file_can_be_closed() {
	mount_stalling
	held catch-sigint
	hold "$MNT/cold" rdonly 1
	stop_sshfs
	ask "verify 0 1M"
	wait_for is_in_request "$HOLDER"
	kill -INT "$HOLDER"
	hear EINTR
	held close
	resume_sshfs
	verify_pattern "$MNT/cold" 1M
}

test_end_of_a_child_interrupts_nothing() {
	mount_stalling
	stop_sshfs
	# shellcheck disable=SC2016 # the inner shell expands it
	spawn bash -c 'sleep 0.3 & read -r -N 1 <"$0"' "$MNT/cold"
	sleep 1.5
	resume_sshfs
	wait_all
}

test_killed_writer_loses_nothing() {
	mount_stalling
	held "pattern new"
	held "write 0 1M"
	stop_sshfs
	ask fsync
	kill_waiter KILL "$HOLDER"
	resume_sshfs
	wait_for fileio "open $OUTSIDE/hot rdonly" "pattern new" "verify 0 1M" 2>/dev/null
}

test_timeout_bounds_each_wait_and_loses_no_write() {
	mount_stalling
	held "put 0 accepted"
	pagefsctl set "$MNT" source_timeout=0.3
	stop_sshfs
	assert_fails 'timed out' cat "$MNT/cold"
	held fsync ETIMEDOUT
	resume_sshfs
	pagefsctl set "$MNT" source_timeout=0
	held fsync
	fileio "open $OUTSIDE/hot rdonly" "expect 0 accepted"
}

# With trust, the kernel sends each change without a lookup before it.
test_change_that_has_timed_out_never_happens() {
	local before

	mount_stalling revalidate=never
	hold "$MNT/cold" rdwr 1
	test ! -e "$MNT/new"
	before=$(ls -l --full-time "$OUTSIDE" && cksum "$OUTSIDE"/*)
	pagefsctl set "$MNT" source_timeout=0.2
	stop_sshfs
	assert_fails 'timed out' mkdir "$MNT/new"
	assert_fails 'timed out' chmod 600 "$MNT/hot"
	assert_fails 'timed out' unlink "$MNT/hot"
	held "put 5 refused" ETIMEDOUT
	held "truncate 0" ETIMEDOUT
	resume_sshfs
	pagefsctl set "$MNT" source_timeout=0
	held close
	held_in 0 close
	unmount
	assert_eq "$(ls -l --full-time "$OUTSIDE" && cksum "$OUTSIDE"/*)" "$before" "the source"
}

test_change_that_has_begun_is_waited_for() {
	write_pattern "$SRC/file" 1M
	enable_faults
	mount_fs
	hold "$MNT/file" rdwr
	held catch-sigint
	fault on resize stall
	ask "truncate 1"
	wait_for fault was-hit
	pagefsctl set "$MNT" source_timeout=0.1
	kill -INT "$HOLDER"
	sleep 1.3
	fault off
	hear ok
}

test_change_of_a_killed_caller_shows_when_it_lands() {
	write_pattern "$SRC/file" 1M
	enable_faults
	mount_fs revalidate=never
	fault on resize stall
	truncate -s 1 "$MNT/file" &
	wait_for fault was-hit
	kill_waiter KILL $!
	fault off
	wait_for size_is 1 "$MNT/file"
}

size_is() {
	[[ $(stat -c %s "$2") == "$1" ]]
}

# The first page is cached, and the second has to be read before it is changed.
test_write_that_times_out_says_how_far_it_came() {
	write_pattern "$SRC/file" 8k
	enable_faults
	mount_fs readahead=0
	hold "$MNT/file" rdwr
	held "verify 0 4k"
	fault on read stall
	pagefsctl set "$MNT" source_timeout=0.5
	assert_match "$(xfs_io -c 'pwrite -O 4000 200' "$MNT/file")" 'wrote 96/200'
	fault off
	pagefsctl set "$MNT" source_timeout=0
	held "verify 4k 4k"
}

hits_and_monitoring_go_on_beside_waiters() {
	local i

	mount_stalling
	held "put 0 dirty"
	stop_sshfs
	for ((i = 0; i < $1; i++)); do
		spawn test ! -e "$MNT/missing-$i"
	done
	# shellcheck disable=SC2154 # set by spawn
	for i in "${spawned[@]}"; do
		wait_for is_in_request "$i"
	done
	held "verify 4k 1000k"
	held "eof 1M"
	assert_ge "$(counter hits)" 250 hits
	assert_match "$(pagefsctl top -d 0.01 "$MNT")" 'cache .* of 64M'
	resume_sshfs
	wait_all
}
for_each hits_and_monitoring_go_on_beside_waiters 40 700
plain_only hits_and_monitoring_go_on_beside_waiters_700
long_test hits_and_monitoring_go_on_beside_waiters_700

test_reader_at_the_end_of_a_file_does_not_wait() {
	mount_stalling attr_timeout=0
	stop_sshfs
	held "eof 1M"
}

test_stalled_file_holds_up_no_other() {
	local i

	touch "$SRC/stalled"
	write_pattern "$SRC/cold" 1M
	enable_faults
	mount_fs dirty_age=0.01
	fault only-file "$SRC/stalled"
	fault on transfer stall
	# It takes all of dirty_limit, and all the threads that it may.
	spawn write_pattern "$MNT/stalled" 40M
	wait_for dirty_is_at_least 3500
	for i in {1..20}; do
		spawn fileio "open $MNT/stalled rdonly" fsync
	done

	verify_pattern "$MNT/cold" 1M
	write_pattern "$MNT/closed" 2M
	verify_pattern "$SRC/closed" 2M
	hold "$MNT/open" wronly,creat
	held "write 0 4k"
	wait_for size_is 4096 "$SRC/open"
	wait_for dirty_data_is_a_second_old
	fault off
	wait_all
	verify_pattern "$SRC/stalled" 40M
}

dirty_is_at_least() {
	(($(counter dirty_pages) >= $1))
}

test_sigterm_ends_the_daemon_and_names_what_is_lost() {
	mount_stalling dirty_age=600
	held "put 0 lost"
	pagefsctl set "$MNT" source_timeout=1
	stop_sshfs
	kill -TERM "$PID"
	assert_eq "$(daemon_status)" 1 "the daemon's status"
	assert_match "$(<"$LOG")" "data written to $SRC/hot is lost"
	! is_mounted || fail "the mount is still there"
}

test_forced_unmount_ends_a_stalled_mount() {
	mount_stalling dirty_age=600
	held "put 0 lost"
	stop_sshfs
	assert_refuses 'did not reach the source' pagefsctl umount --force "$MNT"
	! is_mounted || fail "the mount is still there"
	assert_eq "$(daemon_status)" 1 "the daemon's status"
}

test_unmount_keeps_dirty_data_until_the_source_is_back() {
	mount_stalling dirty_age=600
	held "put 0 kept"
	pagefsctl set "$MNT" source_timeout=0.3
	stop_sshfs
	held close ETIMEDOUT
	detach
	sleep 1.5
	resume_sshfs
	assert_eq "$(daemon_status)" 0 "the daemon's status"
	fileio "open $OUTSIDE/hot rdonly" "expect 0 kept"
}

test_root_shows_its_latest_mode() {
	enable_faults
	mount_fs attr_timeout=0
	python3 -c 'import os, sys; os.chmod(sys.argv[1], 0o700)' "$MNT"
	fault on source stall
	assert_eq "$(stat -c %a "$MNT")" 700 "the mode"
}

test_sigterm_saves_other_files_while_one_stalls() {
	write_pattern "$SRC/stalled" 1M
	enable_faults
	mount_fs dirty_age=600
	hold "$MNT/healthy" wronly,creat
	held "put 0 kept"
	fault only-file "$SRC/stalled"
	fault on read stall
	cat "$MNT/stalled" >/dev/null 2>&1 &
	wait_for fault was-hit
	kill -TERM "$PID"
	wait_for grep -q kept "$SRC/healthy"
}

# The daemon asks the kernel for the mapping's pages, and the fault has one locked.
test_sigterm_ends_the_daemon_while_a_page_fault_stalls() {
	write_pattern "$SRC/file" 1M
	enable_faults
	mount_fs
	# Should the test fail, only this mount can abort the connection.
	need_root
	mkdir other
	mount --bind "$MNT" other
	hold "$MNT/file" rdwr
	held "map 1M"
	fault on read stall
	ask "store 0 1"
	wait_for fault was-hit
	kill -TERM "$PID"
	daemon_status >/dev/null
	wait_for has_ended "$HOLDER"
}
plain_only sigterm_ends_the_daemon_while_a_page_fault_stalls

test_write_that_has_timed_out_leaves_setuid_alone() {
	share_programs
	install -m 4777 /dev/null "$SRC/file"
	enable_faults
	mount_fs allow_other,attr_timeout=600
	start_holder as_user 4242
	hold "$MNT/file" wronly
	pagefsctl set "$MNT" source_timeout=0.3
	fault on source stall
	held "put 0 refused" ETIMEDOUT
	fault off
	pagefsctl set "$MNT" source_timeout=0
	held close
	unmount
	assert_eq "$(stat -c '%a %s' "$SRC/file")" '4777 0' "the mode and size"
}
