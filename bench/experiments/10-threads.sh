# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The experiments of the 2019 and 2024 threads.

suite threads --mounts xfsprogs
setting files 6 $(((2 * ram + gib - 1) / gib)) "trunc-bench's files, of 1 GiB each"
setting huge 2G 200G 'the one huge file of shadows'

legend xfs-ram 'XFS again, left to fill RAM'
legend fuse-ram "the kernel's cache over FUSE again, left to fill RAM"
legend empty 'trim again, on a file that is empty already'
legend plain "trim again, without 'pagefsctl run': the work follows close"

experiment trunc-bench '10 + size[files] * (full ? 7 : 4)' \
	'truncate many 1 GiB files that were read once'
rows pagefs trim batch entry xfs kernel fuse floor
full_rows xfs-ram fuse-ram

# An eighth of the files, as the default cache is of files twice RAM.
resident_bytes() {
	local bytes=$((size[files] * gib / 8))

	echo $(((bytes < ram / 4 ? bytes : ram / 4) / mib * mib))
}

# Reads the files as stage 1 does, and leaves as much resident as pagefs has.
# That is the last of them, as some machines reclaim pages that lie idle.
fill_to_equal_mix() {
	local file keep later=$(($# * gib)) resident

	resident=$(resident_bytes)
	for file; do
		later=$((later - gib))
		keep=$((resident > later ? resident - later : 0))
		kcache fill "$file" $((keep < gib ? keep : gib))
	done
}

cell_trunc_bench() {
	local program=${TRUNC_BENCH:-trunc-bench} files output call
	local covered=$((size[files] * gib))

	[[ -z ${TRUNC_BENCH-} ]] || program=$(realpath "$program")
	mount_row "${1%-ram}" "cache_size=$(resident_bytes)"
	mapfile -t files < <(seq 0 $((size[files] - 1)))
	files=("${files[@]/#/"$dir/f"}")
	# The original has room for only a short name.
	cd "$dir" || return
	if [[ $kind == pagefs || $1 == *-ram ]]; then
		"$program" f "${size[files]}" 1
	else
		truncate -s "$gib" "${files[@]}"
		[[ $kind != kernel ]] || fill_to_equal_mix "${files[@]}"
	fi
	check_size "$gib" "${files[@]}"
	# Short of memory, the kernel drops many of its shadows too.
	[[ $1 != *-ram ]] || covered=$((covered / 2))
	check_workload "$covered" "${files[@]}"

	# Names time out, as they would have during a stage 1 of any length.
	[[ -z $daemon ]] || sleep 1.05
	output=$(time_command -- "$program" f "${size[files]}" 2)
	call=$(sed -n 's/ us$/000/p' <<<"$output")
	record call "$call"
	record_output sed -n '/^cpu /p' <<<"$output"
	if [[ $kind == pagefs ]]; then
		record settled "$(sed -n 's/^settled //p' <<<"$output")"
	else
		record settled "$call"
	fi

	check_size 0 "${files[@]}"
	check_dropped "${files[@]}"
}

table_trunc_bench() {
	local other which='our own'

	invalidation_columns
	versus call vs xfs kernel
	for other in xfs xfs-ram fuse fuse-ram; do
		ratio "return: $other over pagefs" "$other:call" pagefs:call
	done
	ratio 'return: pagefs over the floor' pagefs:call floor:call
	for other in xfs xfs-ram; do
		ratio "settled: $other over pagefs" "$other:settled" pagefs:settled
	done
	for other in fuse fuse-ram batch; do
		ratio "settled: $other over trim" "$other:settled" trim:settled
	done
	chart settled
	[[ -z ${TRUNC_BENCH-} ]] || which='the original, from TRUNC_BENCH'
	note "${size[files]} files, with $(iec "$(resident_bytes)") resident. trunc-bench is $which."
	note 'Resident and shadow are pages. Settled includes the freeing that pagefs defers.'
	note 'The kernel hands freed pages back to the system; pagefs keeps them in its pool.'
}

# The three that follow share their rows, their checks and their table.
huge_seconds='3 + 2 * size[huge] / gib'
huge_rows=(pagefs trim batch entry xfs kernel fuse floor)

# time_huge COMMAND...: it takes $file last, and drops all of its cache.
time_huge() {
	local times

	rehearse "$@"
	check_workload "$(stat -c %s "$file")" "$file"
	times=$(time_command --until-empty -- "$@" "$file")
	# That call returns before pagefs has heard of it, so its time would mislead.
	[[ $row != plain ]] || times=$(grep -v '^call ' <<<"$times")
	record_output echo "$times"
}

huge_table() {
	invalidation_columns
	column command 'whole command' ns
	versus settled vs batch
	ratio 'daemon CPU: batch over trim' batch:cpu trim:cpu
	ratio "settled: batch over entry ($1)" batch:settled entry:settled
	ratio 'ns per entry until settled, for trim' trim:settled trim:entries
	ratio 'return: trim over empty' trim:call empty:call
	ratio 'whole command: trim over empty' trim:command empty:command
	chart settled
	note "The file is $(iec "${size[huge]}"). Return is the system call alone, and settled counts from its start."
}

experiment truncate "$huge_seconds" 'truncate -s 0 of one huge file of shadows'
rows "${huge_rows[@]}" empty

cell_truncate() {
	if [[ $1 == empty ]]; then
		size[huge]=0
		mount_huge trim
	else
		mount_huge "$1"
	fi
	time_huge truncate -s 0
	check_size 0 "$file"
	check_dropped "$file"
}

table_truncate() {
	huge_table 'the 2024 thread measured 0.82'
}

experiment fadvise "$huge_seconds" "xfs_io -c 'fadvise -d 0 SIZE' of it"
rows pagefs trim plain "${huge_rows[@]:2}"

cell_fadvise() {
	local wrapper=()

	mount_huge "${1/#plain/trim}"
	[[ $kind != pagefs || $1 == plain ]] || wrapper=(pagefsctl run --)
	time_huge "${wrapper[@]}" xfs_io -c "fadvise -d 0 ${size[huge]}"
	check_size "${size[huge]}" "$file"
	check_dropped "$file"
}

table_fadvise() {
	huge_table 'the 2024 thread measured 0.82'
	note "On pagefs, xfs_io is under 'pagefsctl run'. The floor's daemon never hears the call."
}

experiment rm "$huge_seconds" 'rm of it'
rows "${huge_rows[@]}"

cell_rm() {
	mount_huge "$1"
	time_huge rm
	[[ ! -e $file && ! -e $cell/source/huge ]] || fail 'the file is still there'
	[[ $kind != pagefs ]] || check_dropped
}

table_rm() {
	huge_table 'no thread measured this'
}
