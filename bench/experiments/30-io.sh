# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Throughput, beside the floor, the disk, the kernel's cache and two peers.

suite io --mounts fio bonnie++ mergerfs rclone
setting hot 128M 1G 'the file that is read hot'
setting hot_ms 700 3000 'milliseconds for each kind of hot read'
setting stream 512M 4G 'the file that is read cold, or written'
setting delay_us 2000 2000 'what each operation on the slow source takes'
setting names 5000 50000 'small files'
setting idle 3 30 'seconds to watch an idle daemon'

# mount_with_data ROW BYTES: mounts it, with $shared/data as $dir/data.
mount_with_data() {
	mkdir "$cell/source"
	ln "$shared/data" "$cell/source/data"
	forget "$shared/data"
	mount_row "$1"
	[[ $1 != floor* ]] || truncate -s "$2" "$dir/data"
}

experiment hot-read '4 + size[hot_ms] / 50 + 8 * size[hot] / gib' 'reads of a cached file'
rows pagefs floor floor-ram kernel mergerfs rclone
hot_reads=(1M-1 1M-2 4k-1 4k-2)

prepare_hot_read() {
	make_data "$shared/data" "${size[hot]}"
}

cell_hot_read() {
	local name order misses jobs=()

	for name in "${hot_reads[@]}"; do
		[[ $name == 4k* ]] && order=randread || order='read'
		jobs+=(--name="$name" --stonewall --rw="$order" --bs="${name%-*}" --numjobs="${name#*-}")
	done
	mount_with_data "$1" "${size[hot]}"
	[[ $1 == floor* ]] || check_data "$dir/data" "${size[hot]}"
	[[ $kind != pagefs ]] || misses=$(counter misses)
	run_fio "$dir/data" "${size[hot]}" --readonly --norandommap --time_based \
		--runtime="${size[hot_ms]}ms" "${jobs[@]}"
	[[ $kind != pagefs ]] || expect misses "$(counter misses)" == "$misses"
}

table_hot_read() {
	local name other

	column 1M-1 '1 MiB' bytes/s
	column 1M-2 'two jobs' bytes/s
	column 4k-1 '4 KiB random' bytes/s
	column 4k-2 'two jobs' bytes/s
	for other in floor floor-ram mergerfs; do
		for name in "${hot_reads[@]}"; do
			ratio "${name%-*}, jobs=${name#*-}: pagefs over $other" "pagefs:$name" "$other:$name"
		done
	done
	chart 1M-1
	chart 4k-1
	note "The file is $(iec "${size[hot]}")."
}

# stream_table METRIC HEADING
stream_table() {
	column "$1" "$2" bytes/s
	ratio 'pagefs over the slower of disk and floor' "pagefs:$1" "disk,floor:$1"
	ratio 'pagefs over the slower of disk-1 and floor' "pagefs:$1" "disk-1,floor:$1"
	chart "$1"
	note "The file is $(iec "${size[stream]}"), moved 1 MiB at a time."
}

stream_seconds='3 + 14 * size[stream] / gib'
stream_rows=(pagefs disk disk-1 floor kernel mergerfs rclone)

experiment cold-read "$stream_seconds" 'a sequential read of a file that is in no cache'
rows "${stream_rows[@]}"

prepare_cold_read() {
	make_data "$shared/data" "${size[stream]}"
}

cell_cold_read() {
	mount_with_data "$1" "${size[stream]}"
	if kind=kernel count_pages "$shared/data"; then
		expect "pages in the kernel's cache" "$resident" == 0
	fi
	run_fio "$dir/data" "${size[stream]}" --readonly --name=read --rw=read
	if [[ $kind == pagefs ]]; then
		expect 'bytes read from the source' "$(counter source_read_bytes)" '>=' "${size[stream]}"
		check_data "$dir/data" "${size[stream]}"
	fi
}

table_cold_read() {
	stream_table read 'cold read'
}

experiment write "$stream_seconds" 'a sequential write, and its fsync'
rows "${stream_rows[@]}"

cell_write() {
	mount_row "$1"
	run_fio "$dir/data" "${size[stream]}" --name=write --rw=write --end_fsync=1
	check_size "${size[stream]}" "$dir/data"
	[[ $kind != pagefs ]] || check_data "$backing/data" "${size[stream]}"
}

table_write() {
	stream_table write 'write and fsync'
	note "rclone's fsync reaches its own cache directory, not the source."
}

experiment slow-source '3 + 4 * size[stream] / gib' 'sequential 128 KiB reads from a slow source'
rows pagefs uncached local
legend uncached 'the slow source itself'
legend local 'pagefs over the disk, for its hot rate'

cell_slow_source() {
	local reads=("${size[stream]}" --readonly --rw=read --bs=128k) source=$cell/source

	if [[ $1 == local ]]; then
		mkdir "$source"
	else
		serve "$source" nullfs --delay "${size[delay_us]}" "$source"
	fi
	truncate -s "${size[stream]}" "$source/data"
	if [[ $1 == uncached ]]; then
		run_fio "$dir/data" "${reads[@]}" --name=first --runtime=1
		return
	fi
	mount_pagefs "$source"
	if [[ $1 == local ]]; then
		pagefsctl warm "$dir/data"
	else
		run_fio "$dir/data" "${reads[@]}" --name=first
	fi
	run_fio "$dir/data" "${reads[@]}" --name=rerun
	expect 'bytes read from the source' "$(counter source_read_bytes)" '<' $((size[stream] * 11 / 10))
}

table_slow_source() {
	column first 'first read' bytes/s
	column rerun rerun bytes/s
	ratio 'first read: pagefs over uncached' pagefs:first uncached:first
	ratio 'rerun: pagefs over local' pagefs:rerun local:rerun
	chart first
	note "The file is $(iec "${size[stream]}"), and each operation on the source takes ${size[delay_us]} us."
}

# record_rate METRIC COUNT START: per second, since $EPOCHREALTIME was START.
record_rate() {
	record "$1" $(($2 * 1000000 / (${EPOCHREALTIME/./} - ${3/./})))
}

# time_names METRIC COMMAND...
time_names() {
	local start=$EPOCHREALTIME

	"${@:2}" >"$cell/output"
	record_rate "$1" "${size[names]}" "$start"
}

# peer_ratios METRIC...
peer_ratios() {
	local metric peer

	for peer in mergerfs rclone; do
		for metric; do
			ratio "$metric: pagefs over $peer" "pagefs:$metric" "$peer:$metric"
		done
	done
}

experiment small-files '1 + size[names] / 400' 'untar, find and rm -r of small files'
rows pagefs kernel mergerfs rclone

# Files of 2 KiB, a hundred to a directory.
prepare_small_files() {
	local left

	for ((left = size[names]; left > 0; left -= 100)); do
		mkdir -p "$cell/tree/$left"
		pattern $(((left < 100 ? left : 100) * 2048)) | split -b 2048 - "$cell/tree/$left/"
	done
	tar -C "$cell" -cf "$shared/tree.tar" tree
}

cell_small_files() {
	mount_row "$1"
	time_names untar tar -C "$dir" --no-same-owner -xf "$shared/tree.tar"
	time_names find find "$dir/tree" -type f
	expect 'files found' "$(wc -l <"$cell/output")" == "${size[names]}"
	time_names find-size find "$dir/tree" -type f -size 2048c
	expect 'files of the right size' "$(wc -l <"$cell/output")" == "${size[names]}"
	time_names rm rm -r "$dir/tree"
	[[ ! -e $dir/tree ]] || fail 'the tree is still there'
}

table_small_files() {
	column untar untar /s
	column find find /s
	column find-size 'find -size' /s
	column rm 'rm -r' /s
	peer_ratios untar find find-size rm
	chart untar
	note "There are ${size[names]} files."
}

experiment bonnie '1 + size[names] / 400' "bonnie++'s create and delete"
rows pagefs kernel mergerfs rclone

# bonnie++ gives no rate for a phase under half a second, so this times each
# from its words: "Create files in random order...done."
time_bonnie_phases() {
	local words start phase

	while read -r -d . words; do
		if [[ $words =~ ([A-Za-z]+)\ files\ in\ ([a-z]+)\ order$ ]]; then
			start=$EPOCHREALTIME phase=${BASH_REMATCH[1],}-${BASH_REMATCH[2]}
		elif [[ $words == 'done' ]]; then
			record_rate "$phase" "$1" "$start"
		else
			echo "$words"
		fi
	done
}

cell_bonnie() {
	local kibi=$(((size[names] + 1023) / 1024))

	mount_row "$1"
	bonnie++ -d "$dir" -s 0 -n "$kibi" -u "$EUID:$(id -g)" 2>&1 >/dev/null |
		time_bonnie_phases $((kibi * 1024))
	[[ -z $(ls -A "$dir") ]] || fail 'bonnie++ left files behind'
}

table_bonnie() {
	column create-sequential create /s
	column delete-sequential delete /s
	column create-random 'random create' /s
	column delete-random 'random delete' /s
	peer_ratios {create,delete}-{sequential,random}
	chart create-sequential
}

experiment idle '1 + size[idle]' 'the CPU of a daemon that has been used, and is left alone'
rows pagefs

cell_idle() {
	local output

	mount_row "$1"
	pattern $((16 * mib)) >"$dir/data"
	check_data "$dir/data" $((16 * mib))
	output=$(stopwatch --daemon "$daemon" -- sleep "${size[idle]}")
	output=$(awk '{ print; ns[$1] = $2 } END { print "share", 100 * ns["cpu"] / ns["command"] }' <<<"$output")
	record_output echo "$output"
}

table_idle() {
	column command watched ns
	column cpu 'daemon CPU' ns
	column share 'of a core' percent
}
