# SPDX-License-Identifier: MIT
# locks=source: locks are taken in the source, and order the data too.
# shellcheck shell=bash

mount_twice() {
	mkdir "$T/other"
	echo data >"$SRC/file"
	mount_fs "locks=source${1:+,$1}"
	mount_at "$SRC" "$T/other" locks=source
}

lock_is_seen_everywhere() {
	local path take="$1 write 0 10" give="$1 none 0 10"

	[[ $1 == flock ]] && take='flock write' give='flock none'
	[[ $1 == ofd ]] && take='ofd-lock write 0 10' give='ofd-lock none 0 10'
	mount_twice
	hold "$MNT/file" rdwr
	held "$take"
	for path in "$SRC" "$MNT" "$T/other"; do
		assert_fails EAGAIN fileio "open $path/file rdwr" "$take"
	done
	held "$give"
	fileio "open $T/other/file rdwr" "$take"

	wait_for fileio "open $MNT/file rdwr" "$take" 2>/dev/null
	held "$take"
	held close
	fileio "open $MNT/file rdwr" "$take"
	wait_for fileio "open $SRC/file rdwr" "$take" 2>/dev/null
}
for_each lock_is_seen_everywhere lock ofd flock

test_locks_are_local_by_default_on_a_local_source() {
	touch "$SRC/file"
	mount_fs
	flock "$MNT/file" flock -n "$SRC/file" true
	assert_fails '' flock "$MNT/file" flock -n "$MNT/file" true
}

test_posix_locks_keep_their_rules() {
	mount_twice
	hold "$MNT/file" rdonly
	held "lock read 0 10"
	hold "$MNT/file" rdwr 1
	held "lock write 5 10"
	fileio "open $MNT/file rdwr" "lock read 0 5" "lock write 15 0" "blocker read 0 5 0"
	assert_fails EAGAIN fileio "open $SRC/file rdwr" "lock read 5 1"
	# Only since Linux 6.6 can the daemon tell which of its callers has a lock.
	if printf '6.6\n%s\n' "$(uname -r)" | sort -CV; then
		fileio "open $MNT/file rdwr" "blocker read 5 1 $HOLDER"
	fi
	# Closing any descriptor releases them all.
	held_in 0 close
	fileio "open $SRC/file rdwr" "lock write 0 0"
}

test_lock_revalidates_and_unlock_writes_back() {
	mount_twice revalidate=never,dirty_age=600
	hold "$MNT/file" rdwr
	held "expect 0 data"
	fileio "open $T/other/file rdwr" "put 0 longer"
	held "lock write 0 0"
	held "size 6"
	held "expect 0 longer"
	held "put 0 LONGER"
	held "lock none 0 0"
	assert_eq "$(<"$SRC/file")" LONGER
}

test_lock_refreshes_a_mapping_after_a_stat_has_seen_the_change() {
	mount_twice
	assert_eq "$(python3 -c 'import fcntl, mmap, os, subprocess, sys
fd = os.open(sys.argv[1], os.O_RDONLY)
view = mmap.mmap(fd, 0, prot=mmap.PROT_READ)
view[0]
os.write(os.open(sys.argv[2], os.O_WRONLY), b"DATA")
subprocess.run(["stat", "--cached=never", sys.argv[1]], stdout=subprocess.DEVNULL, check=True)
fcntl.flock(fd, fcntl.LOCK_SH)
print(view[:4].decode())' "$MNT/file" "$SRC/file")" DATA
}

# stall_release: once the file is unmapped, the daemon will still have its flock,
# as it is writing the mapping back.
stall_release() {
	truncate -s 4k "$SRC/file" "$SRC/other"
	enable_faults
	mount_fs locks=source,dirty_age=600
	start_holder taskset -c "$(taskset -cp $$ | grep -o '[0-9]*$')"
	hold "$MNT/file" rdwr
	held "flock write"
	held "map 4k"
	held close
	held "store 0 1"
	fault on write stall
}

# On one CPU, the kernel gives the next open file the same lock owner.
test_late_release_spares_the_lock_of_a_later_open() {
	stall_release
	ask "unmap"$'\n'"open $MNT/file rdwr"$'\n'"flock write"
	wait_for fault was-hit
	sleep 0.1
	fault off
	hear
	hear
	hear
	pagefsctl settle "$MNT"
	assert_fails '' flock -n "$SRC/file" true
}

test_late_release_holds_up_no_other_files_locks() {
	stall_release
	held unmap
	wait_for fault was-hit
	fileio "open $MNT/other rdwr" "blocker read 0 1 0"
}

test_close_that_releases_locks_does_not_time_out() {
	touch "$SRC/file"
	enable_faults
	mount_fs locks=source,dirty_age=600
	hold "$MNT/file" rdwr
	held "lock write 0 0"
	held "put 0 data"
	fault on write stall
	ask close
	wait_for fault was-hit
	pagefsctl set "$MNT" source_timeout=0.1
	sleep 0.4
	fault off
	hear
	fileio "open $SRC/file rdwr" "lock write 0 0" "expect 0 data"
}

test_closing_a_flock_writes_other_descriptors_back() {
	mount_twice dirty_age=600
	hold "$MNT/file" rdonly 0
	held "flock write"
	hold "$MNT/file" rdwr 1
	held "put 0 DATA"
	held_in 0 close
	assert_eq "$(flock "$SRC/file" cat "$SRC/file")" DATA
}

test_waiters_use_up_no_worker_and_each_gets_its_turn() {
	local i

	mount_twice max_threads=2
	hold "$SRC/file" rdwr
	held "lock write 0 0"
	for i in {1..30}; do
		spawn fileio "open $MNT/file rdwr,append" "lock-wait write 0 0" "line $i"
	done
	# shellcheck disable=SC2154 # set by spawn
	for i in "${spawned[@]}"; do
		wait_for is_in_request "$i"
	done
	wait_for has_few_workers
	write_pattern "$MNT/new" 1M
	held close
	wait_all
	assert_eq "$(wc -l <"$SRC/file")" 31 lines
}

has_few_workers() {
	local pid

	pid=$(counter pid)
	(($(cat "/proc/$pid/task"/*/comm 2>/dev/null | grep -c fuse-worker) < 20))
}

test_wait_can_be_interrupted_and_does_not_time_out() {
	mount_twice
	hold "$SRC/file" rdwr
	held "flock write"
	assert_fails '' flock -w 0.2 "$MNT/file" true
	pagefsctl set "$MNT" source_timeout=2
	spawn flock "$MNT/file" true
	sleep 2.5
	held close
	wait_all
}

count_up() {
	local i

	for ((i = 0; i < $2; i++)); do
		echo 'BEGIN IMMEDIATE; UPDATE n SET v = v + 1; INSERT INTO t VALUES (randomblob(3000)); COMMIT;'
	done | sqlite3 -bail -cmd '.timeout 100000' "$1/db"
}

sqlite_runs_across_two_mounts_of() {
	local path rounds

	need_commands sqlite3
	rounds=$(scaled 50 10)
	use_source "$1"
	mount_twice
	sqlite3 "$MNT/db" 'CREATE TABLE t (b); CREATE TABLE n (v); INSERT INTO n VALUES (0)'
	for path in "$MNT" "$MNT" "$T/other" "$T/other"; do
		spawn count_up "$path" "$rounds"
	done
	wait_all
	assert_eq "$(sqlite3 "$SRC/db" 'PRAGMA integrity_check; SELECT v FROM n; SELECT count(*) FROM t' | xargs)" \
		"ok $((4 * rounds)) $((4 * rounds))"
}
for_each sqlite_runs_across_two_mounts_of tmpfs ramfs sshfs
