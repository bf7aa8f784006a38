# SPDX-License-Identifier: MIT
# Latency histograms, the share that the source is spared, and the probes.
# shellcheck shell=bash

test_histograms_count_what_they_time() {
	local name total

	write_pattern "$SRC/file" 1M
	mount_fs
	read_file "$MNT/file"
	write_pattern "$MNT/new" 1M
	truncate -s 0 "$MNT/file"
	pagefsctl settle "$MNT"
	for name in source_read source_write invalidate settle; do
		total=$(pagefsctl stat "$MNT" |
			awk -v name="^${name}_latency_([0-9]+us|long)$" '$1 ~ name { n += $2 } END { print n }')
		assert_ge "$total" 1 "$name"
		assert_counter "${name}_latency_count" "$total"
		assert_ge "$(counter "${name}_latency_sum_ns")" 1 "$name"
		assert_match "$(pagefsctl stat --prometheus "$MNT")" "${name}_latency_seconds_sum"
	done
}

test_read_bytes_shows_what_the_hit_ratio_hides() {
	truncate -s 40M "$SRC/file"
	mount_fs cache_size=16M,policy=lru
	read_file "$MNT/file" "$MNT/file"
	assert_counter read_bytes $((80 * MIB))
	assert_ge "$(counter source_read_bytes)" $((78 * MIB))
	assert_match "$(pagefsctl top -d 0.01 "$MNT")" '\([0-2](\.[0-9])?% since mounting'
}

test_oldest_dirty_seconds_follows_the_data() {
	mount_fs dirty_age=3600
	hold "$MNT/file" wronly,creat
	held "write 0 4k"
	wait_for dirty_data_is_a_second_old
	held fsync
	assert_counter oldest_dirty_seconds 0
}

test_oldest_dirty_seconds_rises_while_a_sync_stalls() {
	enable_faults
	mount_fs dirty_age=600
	hold "$MNT/file" wronly,creat
	held "write 0 4k"
	fault on write stall
	ask fsync
	wait_for fault was-hit
	pagefsctl set "$MNT" dirty_age=0.05
	wait_for dirty_data_is_a_second_old
}

test_failed_reads_of_the_source_are_counted() {
	use_source sshfs
	write_pattern "$OUTSIDE/file" 1M
	mount_fs readahead=0
	hold "$MNT/file" rdonly
	held "verify 0 4k"
	assert_counter source_read_errors 0
	kill_sshfs
	held "verify 512k 4k" 'E[A-Z]+'
	assert_ge "$(counter source_read_errors)" 1
}

test_probes_are_in_the_daemon() {
	local probe

	grep -q 'define HAVE_SYS_SDT_H' "$BUILD/config.h" || skip "needs sys/sdt.h"
	need_commands readelf
	readelf -n "$BUILD/pagefs" >notes
	for probe in hit miss evict refault writeback_{start,done} \
		invalidate_{start,locked,prepared,changed,removed,return,settled}; do
		grep -q "Name: $probe$" notes || fail "there is no probe $probe"
	done
}
