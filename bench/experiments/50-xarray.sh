# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# libxarray by itself: the threads' experiments, and against other maps.

suite xarray libjudy-dev
setting few 1M 1M 'entries in a small map'
setting many 16M 16M 'entries in a large map'

note_units() {
	note 'In ns per entry. Where the machine counts them, rows marked /insns give instructions.'
}

experiment xarray-ladder 'size[many] / 4000000' "clearing shadow entries: the 2019 thread's fixes, one by one"
rows per-entry no-marks per-batch one-load replace cut
legend per-entry 'a new cursor for each entry, which loads it and then stores NULL'
legend no-marks 'free: marks share a cache line with the counts, and clear ones are not written'
legend per-batch 'one cursor for each batch of 15'
legend one-load 'no second load'
legend replace 'the cursor steps through the batch and calls xas_replace'
legend cut 'xa_trim, with its grace period and freeing'

cell_xarray_ladder() {
	# What Jan Kara measured for all of trunc-bench, in ms.
	local -A thread=([per-entry]=1567 [no-marks]=1484 [per-batch]=1474 [one-load]=1468)

	[[ -z ${thread[$1]-} ]] || record thread "${thread[$1]}"
	[[ $1 == no-marks ]] || record_output "$build/bench/xarray/ladder" "$1" "${size[many]}"
}

table_xarray_ladder() {
	column clear 'per entry' ns
	versus clear vs per-entry
	column thread "the thread's ms" plain
	chart clear
	note "The thread timed all of trunc-bench, which took 1431 ms before the XArray."
	note_units
}

experiment xarray-search '1 + size[many] / 10000000' "the 2011 thread's search, node width and mark test"
rows 64-slots 1024-slots

cell_xarray_search() {
	record_output "$build/bench/xarray/search-${1%-slots}" "$1" "${size[many]}"
}

table_xarray_search() {
	column gang 'gang lookup' ns
	column locate xa_locate ns
	column full-walk 'mark, full walk' ns
	column early-exit 'early exit' ns
	column dense 'bytes, dense' plain
	column sparse 'bytes, sparse' plain
	ratio 'gang lookup over xa_locate (the thread: 2)' 64-slots:gang 64-slots:locate
	ratio 'xa_locate, 64 slots over 1024 (the thread: about 1.8)' 64-slots:locate 1024-slots:locate
	ratio 'mark test, full walk over early exit' 64-slots:full-walk 64-slots:early-exit
	note 'Searches are per entry passed. The sparse tree has one index in 1024.'
	note_units
}

legend libxarray 'this library; a row that ends in -2 has two threads, on halves of one map'
legend linux "the kernel's XArray, from KERNEL_XARRAY"
legend judy 'JudyL, which has no locks: two writers share a mutex'
legend lfht "liburcu's hash table, at its final size from the start"

# map_cell ROW ENTRIES STRIDE
map_cell() {
	local threads=1

	[[ $1 != *-2 ]] || threads=2
	(($2 * ($3 + 8) * 10 < ram / 2)) || skip 'it needs over half of RAM'
	record_output "$build/bench/xarray/peers" "$1" "$2" "$3" "$threads"
}

map_table() {
	local metric

	for metric in store load random iterate erase batched destroy trim; do
		column "$metric" "$metric" ns
	done
	column bytes bytes plain
	for metric in store load random iterate erase batched destroy; do
		ratio "$metric: linux over libxarray" "linux:$metric" "libxarray:$metric"
	done
	ratio "linux's batched erase over trim" linux:batched libxarray:trim
	note_units
}

# The hash table misses the cache at each step, so a large one takes minutes.
large_map_rows() {
	rows {libxarray,linux,judy}{,-2}
	full_rows lfht{,-2}
}

experiment xarray-dense 'size[many] / 1000000' 'a large map of consecutive keys'
large_map_rows
cell_xarray_dense() { map_cell "$1" "${size[many]}" 1; }
table_xarray_dense() { map_table; }

experiment xarray-sparse 'size[many] / 700000' 'a large map of every 7th key'
large_map_rows
cell_xarray_sparse() { map_cell "$1" "${size[many]}" 7; }
table_xarray_sparse() { map_table; }

experiment xarray-small 'size[few] / 400000' 'a small map of consecutive keys'
rows {libxarray,linux,judy,lfht}{,-2}
cell_xarray_small() { map_cell "$1" "${size[few]}" 1; }
table_xarray_small() { map_table; }

experiment xarray-thin 'size[few] / 150000' 'a small map of every 61st key: one to a leaf'
rows {libxarray,linux,judy,lfht}{,-2}
cell_xarray_thin() { map_cell "$1" "${size[few]}" 61; }
table_xarray_thin() { map_table; }
