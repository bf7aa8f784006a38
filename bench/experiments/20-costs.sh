# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What a whole clean file hides: partial invalidation, its effect on readers,
# and what shadows and marker pages cost.

suite costs --mounts xfsprogs
setting stride 10000 10000 'one page in this many is dirty'
setting shadows 32G 200G 'the file whose shadows are weighed'
setting opens 5000 20000 'opens to time'

strategy_seconds='1 + size[huge] / gib / 2'

partial_table() {
	invalidation_columns
	column command 'whole command' ns
	versus call vs batch
	chart call
	note "The file is $(iec "${size[huge]}")."
}

# truncate_half [STOPWATCH-OPTION...]
truncate_half() {
	local half=$((size[huge] / 2))

	rehearse truncate -s 0
	check_workload "${size[huge]}" "$file"
	record_output time_command "$@" -- truncate -s "$half" "$file"
	check_size "$half" "$file"
	count_pages
	expect 'shadow pages left' "$shadow" '<=' $(((half + page - 1) / page))
	# A large folio's shadow that straddles the cut may go whole.
	expect 'shadow pages left' "$shadow" '>=' $(((half - 2 * mib) / page))
}

experiment half "$strategy_seconds" 'truncate half of the huge file of shadows'
rows pagefs trim batch entry

cell_half() {
	mount_huge "$1"
	truncate_half
}

table_half() {
	partial_table
}

experiment dirty "$strategy_seconds" \
	'DONTNEED of it, with scattered dirty pages and their writer still open'
rows pagefs trim batch entry

cell_dirty() {
	local written

	mount_huge "$1" cache_size=256M dirty_limit=128M dirty_age=3600
	rehearse pagefsctl run -- xfs_io -r -c 'fadvise -d 0 1'
	mkfifo "$cell/written"
	scatter write "$file" "${size[stride]}" >"$cell/written" &
	read -r written <"$cell/written"
	check_workload $((size[huge] * 9 / 10)) "$file"
	record dirty "$(counter dirty_pages)"
	expect 'dirty pages' "$(counter dirty_pages)" '>=' "$written"

	record_output time_command -- \
		pagefsctl run -- xfs_io -r -c "fadvise -d 0 ${size[huge]}" "$file"

	count_pages
	expect 'shadow pages left' "$shadow" == 0
	expect 'resident pages left' "$resident" '>=' "$written"
	kill -USR1 $!
	wait $!
	scatter check "$backing/huge" "${size[stride]}"
}

table_dirty() {
	column dirty dirty count
	partial_table
}

experiment readers "$strategy_seconds + 2" \
	'4 KiB reads of another file, while half of it is truncated'
rows pagefs trim batch entry

cell_readers() {
	mount_huge "$1"
	make_data "$backing/other" $((4 * mib))
	pagefsctl warm "$dir/other"
	truncate_half --reader "$dir/other"
}

table_readers() {
	local row

	column settled settled ns
	column quiet_p99 'quiet p99' ns
	column reads reads count
	column p99 'their p99' ns
	column worst worst ns
	column long_p99 'p99 of 10,000' ns
	for row in ${rows_of[readers]}; do
		ratio "$row: p99 until settled over quiet" "$row:p99" "$row:quiet_p99"
		ratio "$row: p99 of 10,000 over quiet" "$row:long_p99" "$row:quiet_p99"
	done
	note "Reads are those from the truncate's start until settled. Where they are too few,"
	note 'the last column goes on past that, to 10,000.'
}

experiment shadow-cost '1 + size[shadows] / gib / 3' "the daemon's memory for each shadow"
rows pagefs trim limited
legend limited 'max_folio=4k, with shadow_limit=4M'

anonymous_memory() {
	echo $(($(awk '$1 == "Anonymous:" { print $2 }' "/proc/$daemon/smaps_rollup") * 1024))
}

cell_shadow_cost() {
	local before grown limit=1G

	[[ $1 != limited ]] || limit=4M
	mount_row "${1/#limited/trim}" cache_size=64M "shadow_limit=$limit"
	# Touches all of the pool first, so that what grows is the tree.
	make_shadows "$dir/first" $((128 * mib))
	before=$(anonymous_memory)
	make_shadows "$dir/file" "${size[shadows]}"
	grown=$(($(anonymous_memory) - before))
	if [[ $1 == limited ]]; then
		record shadow "$(counter shadow_pages)"
	else
		check_workload "${size[shadows]}"
		record per_page "$((grown * 1000 / (size[shadows] / page)))e-3"
	fi
	record grown "$grown"
	record nodes "$(counter tree_nodes)"
}

table_shadow_cost() {
	column shadow 'shadow pages' count
	column entries entries count
	column nodes 'tree nodes' count
	column grown 'growth in RSS' bytes
	column per_page 'bytes per page' plain
	note "The file is $(iec "${size[shadows]}"). RSS grows in steps of 2 MiB."
}

experiment open-cost '1 + size[opens] / 2000' 'open and close of a cached 4 MiB file'
rows markers nomarkers floor
legend markers 'pagefs, which places marker pages to hear a plain fadvise'
legend nomarkers 'pagefs -o nomarkers'

cell_open_cost() {
	case $1 in
	markers) mount_row pagefs ;;
	nomarkers) mount_row pagefs nomarkers ;;
	*) mount_row "$1" ;;
	esac
	truncate -s 4M "$dir/file"
	cat "$dir/file" >/dev/null
	check_workload $((4 * mib))
	record_output time_command -- reopen "$dir/file" "${size[opens]}"
	if count_pages; then
		expect 'resident pages left' "$resident" '>=' $((4 * mib / page))
	fi
}

table_open_cost() {
	column open open ns
	column cycle 'open and close' ns
	ratio 'open: markers over nomarkers' markers:open nomarkers:open
	ratio 'open and close: markers over nomarkers' markers:cycle nomarkers:cycle
	chart cycle
}
