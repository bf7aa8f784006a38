# SPDX-License-Identifier: MIT
# What stays in the cache, and what shadows cost, as seen through a mount.
# shellcheck shell=bash

# Reads a file, and prints the percentage of it that was not read from the
# source. The counter of hits would take in pages that were read ahead.
percent_cached() {
	local before

	before=$(counter source_read_bytes)
	read_file "$1"
	echo $((100 - ($(counter source_read_bytes) - before) * 100 / $(stat -c %s "$1")))
}

hot_set_survives_a_scan() {
	random_file "$SRC/hot" 16M
	truncate -s 480M "$SRC/scan"
	mount_fs "cache_size=48M,policy=$1"
	read_file "$MNT"/{hot,hot,hot} "$MNT/scan"
	assert_ge "$(counter evictions)" $((432 * 256)) evictions
	assert_ge "$(percent_cached "$MNT/hot")" 96 "the percentage still cached"
}
for_each hot_set_survives_a_scan classic tuned

# Neither set fits beside the other, so the new one is evicted before its second
# use, and only its refaults can tell that it is hot.
new_working_set_takes_over() {
	random_file "$SRC/old" 30M
	random_file "$SRC/new" 30M
	mount_fs "cache_size=48M,policy=$1"
	read_file "$MNT"/{old,old,old}
	read_file "$MNT"/{new,new,new,new,new,new}
	assert_ge "$(counter refault_activations)" 1 refault_activations
	assert_ge "$(percent_cached "$MNT/new")" 96 "the percentage cached"
}
for_each new_working_set_takes_over classic tuned

# Nodes come in chunks of 2 MiB, which a smaller file would leave part empty.
plain_only shadow_costs_at_most_ten_bytes
test_shadow_costs_at_most_ten_bytes() {
	local shadows

	truncate -s 4G "$SRC/file"
	mount_fs cache_size=16M,max_folio=4k,shadow_limit=1G
	read_file "$MNT/file"
	pagefsctl reclaim "$MNT"
	pagefsctl settle "$MNT"
	shadows=$(counter shadow_entries)
	assert_eq "$shadows" $((4 * GIB / 4096)) shadow_entries
	assert_le "$(counter tree_bytes)" $((10 * shadows)) tree_bytes
}

test_shadow_limit_holds() {
	truncate -s 256M "$SRC/file"
	mount_fs cache_size=16M,max_folio=4k,shadow_limit=128k
	read_file "$MNT/file"
	pagefsctl reclaim "$MNT"
	pagefsctl settle "$MNT"
	# No shadow takes less than its slot's 8 bytes, or more than 10.
	assert_le "$(counter shadow_entries)" $((128 * KIB / 8)) shadow_entries
	assert_ge "$(counter shadow_entries)" $((64 * KIB / 10)) shadow_entries
	assert_ge "$(counter shadow_nodes_reclaimed)" 1 shadow_nodes_reclaimed
}
