# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Filling a mounted row's cache, checking what it holds, and timing a command.

# counter NAME: one of the pagefs mount's.
counter() {
	pagefsctl stat "$dir" | awk -v name="$1" '$1 == name { print $2; found = 1 } END { exit !found }'
}

# count_pages FILE...: sets resident and shadow, in pages. A pagefs mount is
# counted whole. Returns false where nothing can count, as before Linux 6.5.
count_pages() {
	local counts

	case $kind in
	pagefs)
		pagefsctl settle "$dir" || fail 'cannot settle'
		resident=$(counter resident_pages) || fail 'cannot count resident pages'
		shadow=$(counter shadow_pages) || fail 'cannot count shadow pages'
		;;
	kernel)
		counts=$(kcache count "$@") || fail "cannot count the kernel's pages"
		[[ -n $counts ]] && read -r resident shadow <<<"$counts"
		;;
	*)
		return 1
		;;
	esac
}

# check_workload BYTES FILE...: records what is cached, which must cover BYTES.
check_workload() {
	local pages=$(($1 / page))

	count_pages "${@:2}" || return 0
	record resident "$resident"
	record shadow "$shadow"
	if [[ $kind == pagefs ]]; then
		record entries $(($(counter resident_entries) + $(counter shadow_entries)))
	else
		# The kernel's shrinker may take a few shadows at any time.
		pages=$((pages * 9 / 10))
	fi
	expect 'pages resident or shadow' $((resident + shadow)) '>=' "$pages"
}

# check_dropped FILE...
check_dropped() {
	count_pages "$@" || return 0
	expect 'pages left resident or shadow' $((resident + shadow)) == 0
}

# check_size BYTES FILE...: in the mount, and in the source if there is one.
check_size() {
	local bytes=$1 files=("${@:2}") sizes

	[[ ! -d $backing ]] || files+=("${files[@]/#"$dir"/"$backing"}")
	sizes=$(stat -c %s "${files[@]}" | sort -u | paste -sd ' ')
	[[ $sizes == "$bytes" ]] || fail "sizes should be $bytes, and are $sizes"
}

# make_shadows FILE BYTES: a file of holes, read once and wholly evicted.
make_shadows() {
	truncate -s "$2" "$1"
	case $kind in
	pagefs)
		pagefsctl warm "$1"
		pagefsctl reclaim "$dir"
		;;
	kernel)
		kcache fill "$1" 0
		;;
	esac
}

# time_command [STOPWATCH-OPTION...] -- COMMAND...: prints what stopwatch does.
time_command() {
	local options=()

	[[ -z $daemon ]] || options+=(--daemon "$daemon")
	[[ $kind != pagefs ]] || options+=(--mount "$dir")
	stopwatch --preload "$build/bench/.libs/calltime.so" "${options[@]}" "$@"
}

# mount_huge ROW [PAGEFS-OPTION...]: mounts, and makes $file, all shadows.
# A small cache fills fastest, and none of it is in use when the clock starts.
mount_huge() {
	mount_row "$1" cache_size=64M shadow_limit=1G "${@:2}"
	file=$dir/huge
	make_shadows "$file" "${size[huge]}"
}

# rehearse COMMAND...: runs it on an empty file, so that the timed run does not
# also pay for loading the program, or for the daemon's first such request.
rehearse() {
	: >"$dir/rehearsal"
	"$@" "$dir/rehearsal"
	rm -f "$dir/rehearsal"
}

# The columns of a table of invalidations.
invalidation_columns() {
	column resident resident count
	column shadow shadow count
	column entries entries count
	column call return ns
	column settled settled ns
	column cpu 'daemon CPU' ns
}
