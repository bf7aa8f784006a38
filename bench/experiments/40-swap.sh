# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Scratch mounts and their swap, and the 2011 thread's search.

suite swap --mounts fio
setting swapoff 500M 500M 'the file to swap off; the large row is ten times this'
setting sample 10 1 'the slow searches time one swap slot in this many'
setting swapped 1G 4G 'the file that goes through swap'

# mount_scratch ROW [OPTION...]
mount_scratch() {
	mkdir "$cell/swap"
	mount_strategy "$1" none "swap_dir=$cell/swap" "${@:2}"
}

# swap_out BYTES: writes $dir/data, and leaves all of it in swap.
swap_out() {
	run_fio "$dir/data" "$1" --name=fill --rw=write
	pagefsctl reclaim "$dir"
	record swapped "$(counter swapped_pages)"
	expect 'pages in swap' "$(counter swapped_pages)" == $(($1 / page))
}

experiment swap-search '(size[swapoff] / mib) ** 2 / 4000 / size[sample]' \
	"swapoff's search for every swap entry in a file's tree, with no I/O"
rows gang locate walk
legend gang 'a gang lookup for each swap slot, as Linux before 2011'
legend locate 'xa_locate for each swap slot, as Linux after'
legend walk 'one walk of the tree, as pagefs'

cell_swap_search() {
	record_output swap-search "$1" $((size[swapoff] / page)) "${size[sample]}"
}

table_swap_search() {
	column entries entries count
	column search search ns
	versus search vs locate
	ratio 'gang over locate (the 2011 thread measured 2)' gang:search locate:search
	chart search
	((size[sample] == 1)) ||
		note "gang and locate are scaled up from one slot in ${size[sample]}; sample=1 searches for all."
}

experiment swapoff '2 + 40 * size[swapoff] / gib' 'pagefsctl swapoff of one file, into RAM'
rows small large
legend small 'pagefs, with a file of the size that was searched'
legend large 'the same, with ten times the data'

cell_swapoff() {
	local bytes=$((size[swapoff] / mib * mib))

	[[ $1 == small ]] || bytes=$((10 * bytes))
	((bytes < ram / 2)) || skip 'it needs over half of RAM'
	mount_scratch pagefs "cache_size=$((bytes * 5 / 4 + 64 * mib))"
	swap_out "$bytes"
	record_output time_command -- pagefsctl swapoff "$dir" "$cell/swap"
	expect 'pages left in swap' "$(counter swapped_pages)" == 0
	check_data "$dir/data" "$bytes"
}

table_swapoff() {
	column swapped 'swapped pages' count
	column command swapoff ns
	column cpu 'daemon CPU' ns
	ratio 'large over small (10 is linear)' large:command small:command
}

experiment swap-truncate '1 + 6 * size[swapped] / gib' 'truncate -s 0 of a file that is all in swap'
rows pagefs trim batch entry

cell_swap_truncate() {
	mount_scratch "$1" cache_size=64M
	swap_out "${size[swapped]}"
	rehearse truncate -s 0
	check_size "${size[swapped]}" "$dir/data"
	record_output time_command -- truncate -s 0 "$dir/data"
	check_size 0 "$dir/data"
	expect 'pages left in swap' "$(counter swapped_pages)" == 0
}

table_swap_truncate() {
	column swapped 'swapped pages' count
	invalidation_columns
	column command 'whole command' ns
	versus settled vs batch
	chart settled
}

experiment swap-io '2 + 8 * size[swapped] / gib' 'a sequential write through swap, then a read'
rows pagefs disk disk-1 floor

cell_swap_io() {
	if [[ $1 == pagefs ]]; then
		mount_scratch pagefs cache_size=64M
	else
		mount_row "$1"
	fi
	run_fio "$dir/data" "${size[swapped]}" --name=write --rw=write
	[[ $kind != pagefs ]] || pagefsctl reclaim "$dir"
	run_fio "$dir/data" "${size[swapped]}" --readonly --name=read --rw=read
	if [[ $kind == pagefs ]]; then
		expect 'pages swapped in' "$(counter swapins)" '>=' $((size[swapped] / page))
		check_data "$dir/data" "${size[swapped]}"
	fi
}

table_swap_io() {
	local metric disk

	column write write bytes/s
	column read read bytes/s
	for disk in disk disk-1; do
		for metric in write read; do
			ratio "$metric: pagefs over the slower of $disk and floor" \
				"pagefs:$metric" "$disk,floor:$metric"
		done
	done
	chart write
	chart read
	note "The file is $(iec "${size[swapped]}"). The cache is 64 MiB, and is emptied, untimed, between the two."
}
