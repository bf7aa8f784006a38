# SPDX-License-Identifier: MIT
# Truncate, DONTNEED and unlink drop what they should, under each strategy.
# shellcheck shell=bash

# Pages that are resident or shadows.
span() {
	pagefsctl stat "$1" | awk '/^(resident|shadow)_pages / { n += $2 } END { print n }'
}

assert_nothing_is_cached() {
	local name

	pagefsctl settle "$MNT"
	for name in {resident,shadow}_{pages,entries} pending_free tree_nodes; do
		assert_counter "$name" 0
	done
}

trunc_bench() {
	local bench=${TRUNC_BENCH:-$BUILD/bench/trunc-bench}

	mount_fs "$1,shadow_limit=16M"
	"$bench" "$MNT/file" 2 1
	assert_eq "$(span "$MNT")" $((2 * GIB / 4096)) "resident and shadow pages"
	assert_le "$(counter resident_pages)" "$(counter cache_pages)" resident_pages
	"$bench" "$MNT/file" 2 2
	assert_nothing_is_cached
	assert_eq "$(stat -c %s "$SRC"/file{0,1} "$MNT"/file{0,1} | sort -u)" 0 sizes
}

plain_only trunc_bench trunc_bench_with_small_folios
test_trunc_bench() {
	trunc_bench truncate=trim
}

test_trunc_bench_with_small_folios() {
	trunc_bench max_folio=4k
}

# Leaves the first half of a 32M file as shadows and the second resident.
mount_with_half_evicted_file() {
	write_pattern "$SRC/file" 32M
	mount_fs "readahead=0,dirty_age=600,$1"
	fileio "open $MNT/file rdonly" "verify 0 16M"
	pagefsctl reclaim "$MNT"
	fileio "open $MNT/file rdonly" "verify 16M 16M"
	assert_counter shadow_pages 4096 "$MNT/file"
	assert_counter resident_pages 4096 "$MNT/file"
}

truncate_drops_the_tail() {
	mount_with_half_evicted_file "truncate=$1"
	truncate -s $((20 * MIB + 1)) "$MNT/file"
	assert_counter resident_pages 1025 "$MNT/file"
	assert_counter shadow_pages 4096 "$MNT/file"
	truncate -s 4M "$MNT/file"
	assert_counter resident_pages 0 "$MNT/file"
	assert_counter shadow_pages 1024 "$MNT/file"
	verify_pattern "$MNT/file" 4M
	truncate -s 0 "$MNT/file"
	assert_nothing_is_cached
}
for_each truncate_drops_the_tail trim batch entry

unlink_drops_everything() {
	mount_with_half_evicted_file "truncate=$1"
	rm "$MNT/file"
	wait_for counter_is resident_pages 0
	assert_nothing_is_cached
}
for_each unlink_drops_everything trim batch entry

fadvise() {
	pagefsctl run -- xfs_io -r -c "fadvise -d $1 $2" "$MNT/file"
}

# From within page 4000 to within page 5000: 95 shadows and 904 pages lie whole
# in the range, the shadows and pages both in the middle of large folios.
fadvise_drops_exactly_the_range() {
	local misses

	mount_with_half_evicted_file "truncate=$1"
	fadvise $((4000 * 4096 + 1)) $((1000 * 4096))
	assert_counter shadow_pages $((4096 - 95)) "$MNT/file"
	assert_counter resident_pages $((4096 - 904)) "$MNT/file"
	misses=$(counter misses)
	fileio "open $MNT/file rdonly" "verify $((5000 * 4096)) $((3192 * 4096))"
	assert_counter misses "$misses"
	verify_pattern "$MNT/file" 32M
}
for_each fadvise_drops_exactly_the_range trim batch entry

# Closing any handle may write the file back, so the source refuses meanwhile.
fadvise_keeps_dirty_data() {
	enable_faults
	truncate -s 8M "$SRC/file"
	mount_fs "truncate=$1,max_folio=4k"
	read_file "$MNT/file"
	fault on write EIO
	hold "$MNT/file" rdwr
	held "scatter 8 1M"
	pagefsctl advise "$MNT/file" dontneed
	assert_counter resident_pages 8 "$MNT/file"
	assert_counter shadow_pages 0 "$MNT/file"
	held "gather 8 1M"
	fault off
	held close 'ok|EIO'
	fileio "open $SRC/file rdonly" "gather 8 1M"
}
for_each fadvise_keeps_dirty_data trim batch entry

churn() {
	local size

	for size in 20M 7000001 13M; do
		random_file "$1" 20M
		cp "$1" "$MNT/$1"
		truncate -s "$size" "$1" "$MNT/$1"
		truncate -s 20M "$1" "$MNT/$1"
		assert_same "$1" "$MNT/$1"
	done
}

test_ten_times_the_budget_compares_equal() {
	local name

	mount_fs cache_size=16M
	for name in {1..8}; do
		spawn churn "$name"
	done
	wait_all
	for name in {1..8}; do
		assert_same "$name" "$MNT/$name"
		cmp "$name" "$SRC/$name"
	done
}
