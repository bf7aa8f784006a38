# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The catalog of suites, experiments, rows and settings.
#
# Each file in experiments/ declares a suite, then its experiments:
#
#	suite sorting zstd
#	setting keys 1M 64M 'keys to sort'
#
#	experiment merge-sort 'size[keys] / 500000' 'Sorting random keys'
#	rows ours theirs
#	cell_merge_sort() { record time "$(sorter "$1" "${size[keys]}")"; }
#	table_merge_sort() { column time 'per sort' ns; chart time; }
#
# A cell is one run of one row; see cell.sh. The table is described in the words
# of report.sh. prepare_NAME, if there is one, runs once before the cells, and
# may leave files for them in $shared.

suites=() experiments=() settings=()
declare -A suite_packages suite_mounts suite_of summary_of run_seconds
declare -A rows_of full_rows_of runs_once legend_of size full_size setting_help

ram=$(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE)))
page=4096 mib=$((1 << 20)) gib=$((1 << 30))

# suite NAME [--mounts] [PACKAGE...]: --mounts if it needs FUSE.
suite() {
	local name=$1
	shift

	suites+=("$name")
	suite_mounts[$name]=0
	if [[ ${1-} == --mounts ]]; then
		suite_mounts[$name]=1
		shift
	fi
	suite_packages[$name]=$*
}

# setting NAME DEFAULT FULL HELP: a number, read as ${size[NAME]}.
setting() {
	settings+=("$1")
	size[$1]=$2 full_size[$1]=$3 setting_help[$1]=$4
}

# experiment NAME SECONDS SUMMARY: SECONDS is an arithmetic expression, a guess
# at one run of every row.
experiment() {
	experiments+=("$1")
	suite_of[$1]=${suites[-1]} run_seconds[$1]=$2 summary_of[$1]=$3
	full_rows_of[$1]=
}

# The last experiment's rows.
rows() {
	rows_of[${experiments[-1]}]=$*
}

# More of them, which run only with --full or by name.
full_rows() {
	full_rows_of[${experiments[-1]}]=$*
}

# The last experiment always gives the same result, so one run is enough.
deterministic() {
	runs_once[${experiments[-1]}]=1
}

# legend ROW TEXT: printed under the first table that has the row.
legend() {
	legend_of[$1]=$2
}

runs_of() {
	echo "${runs_once[$1]-$runs}"
}

list_catalog() {
	local suite name

	for suite in "${suites[@]}"; do
		echo "$suite"
		for name in "${experiments[@]}"; do
			[[ ${suite_of[$name]} == "$suite" ]] || continue
			printf '  %-14s %s\n' "$name" "${summary_of[$name]}" \
				'' "rows: ${rows_of[$name]}${full_rows_of[$name]:+ (${full_rows_of[$name]})}"
		done
	done
	printf '\n%-16s %8s %8s\n' setting default --full
	for name in "${settings[@]}"; do
		printf '  %-14s %8s %8s  %s\n' "$name" "${size[$name]}" \
			"${full_size[$name]}" "${setting_help[$name]}"
	done
}
