# SPDX-License-Identifier: MIT
# The memory bound, while sixteen processes move fifty times the budget.
# CACHE_MIB tries a larger cache. Sanitizers have memory of their own.
# shellcheck shell=bash

cache=${CACHE_MIB:-16}
# Each of the sixteen writes this much and reads it back.
share_mib=$((cache * 50 / 32))

for name in {sequential,page_to_a_node}_{source,scratch} slow_source; do
	plain_only "$name"
	time_limit "$name" $((cache * 10))
done
long_test page_to_a_node_{source,scratch}

# move COMMAND...: sixteen processes each run fileio on a file of their own.
move() {
	local i

	for i in {1..16}; do
		spawn fileio "open $MNT/$i rdwr,creat" "$@" close
	done
	wait_all
}

move_sequentially() {
	move "write 0 ${share_mib}M" "verify 0 ${share_mib}M"
}

move_scattered() {
	move "scatter $((share_mib * 256)) 256k" "gather $((share_mib * 256)) 256k"
}

test_sequential_source() {
	mount_fs "cache_size=${cache}M"
	move_sequentially
	assert_peak_rss "$cache"
}

test_page_to_a_node_source() {
	mount_tmpfs "$SRC"
	mount_fs "cache_size=${cache}M"
	move_scattered
	assert_peak_rss "$cache"
}

test_slow_source() {
	enable_faults
	mount_fs "cache_size=${cache}M"
	fault on transfer slow
	move_sequentially
	assert_peak_rss "$cache"
}

# A swapped page adds its slot and checksum, and when alone a whole node.
test_sequential_scratch() {
	mount_scratch "cache_size=${cache}M"
	move_sequentially
	assert_peak_rss "$cache" $(($(counter swapped_pages) * 16 / KIB))
}

test_page_to_a_node_scratch() {
	mount_tmpfs "$SWAP"
	mount_scratch "cache_size=${cache}M"
	move_scattered
	assert_peak_rss "$cache" $(($(counter swapped_pages) * 640 / KIB))
}

kernel_bytes() {
	fincore --bytes --noheadings --output RES "$@" | awk '{ n += $1 } END { print n }'
}

test_kernel_keeps_no_second_copy() {
	need_commands fincore
	[[ $(stat -f -c %T "$SRC") != tmpfs ]] || skip "the source is itself in RAM"
	mount_fs
	write_pattern "$MNT/large" $((40 * MIB + 123))
	pagefsctl sync "$MNT"
	assert_le "$(kernel_bytes "$SRC/large")" "$MIB" "the kernel's cache after writing"
	pagefsctl reclaim "$MNT"
	verify_pattern "$MNT/large" $((40 * MIB + 123))
	assert_le "$(kernel_bytes "$SRC/large" "$MNT/large")" "$MIB" \
		"the kernel's cache after reading"
}
