# SPDX-License-Identifier: MIT
# kernel_cache=: hits that the kernel serves, and taking its copies back.
# shellcheck shell=bash

# mount_hot [OPTIONS]: $MNT/file, of 2M, is held open and in the kernel's cache.
mount_hot() {
	write_pattern "$SRC/file" 2M
	touch -d 2001-01-01 "$SRC/file"
	mount_fs "${1-kernel_cache=8M}"
	verify_pattern "$MNT/file" 2M
	hold "$MNT/file" rdonly
	held "verify 0 2M"
}

# Whether reading all of the held file reaches the daemon.
read_reaches_daemon() {
	local before

	before=$(counter read_bytes)
	held "verify 0 2M"
	(($(counter read_bytes) > before))
}

# The kernel may reclaim a page at any time, so one quiet read is enough.
kernel_serves_it() {
	! read_reaches_daemon
}

test_it_is_off_by_default() {
	mount_hot ''
	read_reaches_daemon
	assert_counter kernel_cache_pages 0
}

test_hot_file_is_served_by_the_kernel_out_of_the_budget() {
	mount_hot
	wait_for kernel_serves_it
	assert_counter kernel_cache_pages 512
	assert_counter cache_pages $((56 * 256))
	assert_match "$(pagefsctl get "$MNT")" "cache_size=$((64 * MIB))"
}

reader_sees_no_old_data_after() {
	mount_hot
	case $1 in
	write) fileio "open $MNT/file wronly" "pattern new" "write 0 2M" ;;
	truncate) truncate -s 0 "$MNT/file" && fileio "open $MNT/file wronly" "pattern new" "write 0 2M" ;;
	copy) write_pattern "$MNT/new" 2M && fileio "open $MNT/file wronly" "copy $MNT/new" ;;
	outside) fileio "open $SRC/file wronly" "pattern new" "write 0 2M" && : <"$MNT/file" ;;
	refresh) fileio "open $SRC/file wronly" "pattern new" "write 0 2M" && pagefsctl refresh "$MNT" ;;
	esac
	held "pattern new"
	held "verify 0 2M"
}
for_each reader_sees_no_old_data_after write truncate copy outside refresh

test_reader_follows_a_writer_that_stays_open() {
	local round

	mount_hot
	hold "$MNT/file" wronly 1
	for round in {10..60}; do
		held_in 1 "put 5000 $round"
		held_in 0 "expect 5000 $round"
	done
}

copy_is_taken_back_by() {
	mount_hot
	case $1 in
	evict | reclaim) pagefsctl "$1" "$MNT" ;;
	advice) pagefsctl advise "$MNT/file" dontneed ;;
	setting) pagefsctl set "$MNT" kernel_cache=0 ;;
	esac
	read_reaches_daemon
}
for_each copy_is_taken_back_by evict reclaim advice setting

test_plain_fadvise_still_drops_the_file() {
	mount_hot
	held close
	wait_for dropped_by_dd
}

dropped_by_dd() {
	dd if="$MNT/file" iflag=nocache count=0 status=none
	counter_is resident_pages 0
}

test_copies_stay_within_the_limit() {
	local name

	for name in {1..6}; do
		write_pattern "$SRC/$name" 3M
	done
	mount_fs kernel_cache=8M
	for name in {1..6}{,,,}; do
		verify_pattern "$MNT/$name" 3M
		assert_le "$(counter kernel_cache_pages)" 2048 kernel_cache_pages
	done
	assert_ge "$(counter kernel_cache_pages)" 768 kernel_cache_pages
	assert_le "$(kernel_pages "$MNT"/{1..6})" 2048 "pages in the kernel"
}

kernel_pages() {
	fincore --noheadings --output PAGES "$@" | awk '{ sum += $1 } END { print sum }'
}

test_scan_does_not_evict_what_the_kernel_serves() {
	truncate -s 200M "$SRC/scan"
	mount_hot kernel_cache=8M,cache_size=32M,policy=classic
	read_file "$MNT/scan"
	assert_counter resident_pages 512 "$MNT/file"
}

test_too_large_a_share_is_refused() {
	assert_refuses 'more than half of cache_size' pagefs -o cache_size=16M,kernel_cache=9M "$SRC" "$MNT"
	mount_fs kernel_cache=32M
	assert_refuses 'more than half of cache_size' pagefsctl set "$MNT" cache_size=32M
}
