# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Moving data with fio, and checking what was moved.

# run_fio FILE BYTES [OPTION...]: records the rate of each job, under its name.
# fio neither drops the cache nor advises it. It writes what yes(1) prints.
run_fio() {
	local engine=(--ioengine=psync --fallocate=none) rates

	case $row in
	disk) engine=(--ioengine=libaio --iodepth=8 --direct=1) ;;
	disk-1) engine=(--ioengine=psync --direct=1) ;;
	esac
	# Fields 3, 7 and 48 are the name and the KiB/s read and written.
	rates=$(fio --output-format=terse --terse-version=3 --thread --group_reporting \
		--clocksource=clock_gettime --disk_util=0 --invalidate=0 --fadvise_hint=0 \
		--buffer_pattern=0x790a --scramble_buffers=0 --bs=1M "${engine[@]}" \
		--filename="${1//:/\\:}" --size="$2" "${@:3}" |
		awk -F ';' '$1 == 3 { printf "%s %.0f\n", $3, ($7 + $48) * 1024 }')
	[[ -n $rates ]] || fail 'fio reported nothing'
	record_output echo "$rates"
}

pattern() {
	head -c "$1" < <(yes)
}

# make_data FILE BYTES: the same data, on the disk and in no cache.
make_data() {
	pattern "$2" | dd of="$1" bs=1M iflag=fullblock conv=fsync status=none
	forget "$1"
}

# Drops a file from the kernel's cache.
forget() {
	dd if="$1" iflag=nocache count=0 status=none
}

# check_data FILE BYTES
check_data() {
	cmp <(pattern "$2") <(dd if="$1" bs=1M status=none) || fail "$1 has the wrong data"
}
