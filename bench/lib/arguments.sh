# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The command line of bench/run.

runs=3 full=0 json='' build='' wanted_rows='' extra_options='' charts=1
work_parent=/var/tmp
chosen=()

usage() {
	cat <<-END
		Usage: $0 [OPTION...] [SUITE|EXPERIMENT...] [SETTING=VALUE...]
		Build pagefs, measure it, and print a table for each experiment.

		Suites: ${suites[*]}. The default is threads.

		  --list          list the experiments, their rows and the settings
		  --full          use the sizes of the mailing-list threads
		  --rows A,B,...  run only these rows
		  --runs N        run each row N times (3)
		  --json FILE     save every run's raw figures
		  --no-chart      print no bar charts
		  -o OPTION,...   give these options to every pagefs mount
		  --dir DIR       keep sources and swap files in DIR ($work_parent)
		  --build DIR     use the programs built in DIR; install and build nothing

		TRUNC_BENCH may name a build of the original trunc-bench, to run in place of ours.
		See pagefs-benchmarks(7).
	END
}

die() {
	tell "$@"
	exit 1
}

usage_error() {
	tell "$@"
	exit 2
}

# contains WORD WORD...
contains() {
	local word

	for word in "${@:2}"; do
		[[ $word != "$1" ]] || return 0
	done
	return 1
}

# Prints the rows of an experiment that this run is to have.
chosen_rows() {
	local row

	for row in ${rows_of[$1]} ${full_rows_of[$1]}; do
		if [[ -n $wanted_rows ]]; then
			[[ ,$wanted_rows, == *,"$row",* ]] || continue
		elif [[ " ${full_rows_of[$1]} " == *" $row "* ]]; then
			((full)) || continue
		fi
		echo "$row"
	done
}

choose_experiments() {
	local word name found

	for word; do
		found=0
		for name in "${experiments[@]}"; do
			contains "$word" "$name" "${suite_of[$name]}" || continue
			found=1
			if [[ -n $(chosen_rows "$name") ]] && ! contains "$name" "${chosen[@]}"; then
				chosen+=("$name")
			fi
		done
		((found)) || usage_error "there is no suite or experiment ${word@Q}; see --list"
	done
}

check_rows() {
	local name row asked known=()

	for name in "${chosen[@]}"; do
		mapfile -t -O "${#known[@]}" known < <(chosen_rows "$name")
	done
	IFS=, read -ra asked <<<"$wanted_rows"
	for row in "${asked[@]}"; do
		contains "$row" "${known[@]}" ||
			usage_error "these experiments have no row ${row@Q}; see --list"
	done
}

# Takes SETTING=VALUE words, and turns every setting into a plain number.
apply_settings() {
	local word name number

	for name in "${settings[@]}"; do
		((!full)) || size[$name]=${full_size[$name]}
	done
	for word; do
		contains "${word%%=*}" "${settings[@]}" ||
			usage_error "${word@Q} names no setting; see --list"
		size[${word%%=*}]=${word#*=}
	done
	for name in "${settings[@]}"; do
		word=${size[$name]}
		number=$(LC_ALL=C numfmt --from=iec -- "${word^^}" 2>/dev/null)
		[[ $number =~ ^[1-9][0-9]*$ ]] ||
			usage_error "$name takes a number above 0, such as 8 or 512M, not ${word@Q}"
		size[$name]=$number
	done
}

check_arguments() {
	[[ $runs =~ ^[1-9][0-9]*$ ]] || usage_error "--runs takes a number above 0, not ${runs@Q}"
	[[ -d $work_parent && -w $work_parent ]] ||
		die "${work_parent@Q} is not a directory that you may write to; see --dir"
	work_parent=$(realpath -- "$work_parent")
	if [[ -n $build ]]; then
		[[ -d $build/bench ]] || die "nothing is built in ${build@Q}"
		build=$(realpath -- "$build")
	fi
	[[ -z ${TRUNC_BENCH-} || (-f $TRUNC_BENCH && -x $TRUNC_BENCH) ]] ||
		die "TRUNC_BENCH is ${TRUNC_BENCH@Q}, which is not a program"
	[[ -z $json ]] || : 2>/dev/null >>"$json" || die "cannot write to ${json@Q}"
}

parse_arguments() {
	local parsed word names=() assignments=()

	parsed=$(getopt -n "$0" -o ho: \
		-l help,list,full,rows:,runs:,json:,no-chart,dir:,build: -- "$@") || exit 2
	eval set -- "$parsed"
	while [[ $1 != -- ]]; do
		case $1 in
		-h | --help) usage; exit ;;
		--list) list_catalog; exit ;;
		--full) full=1 ;;
		--no-chart) charts=0 ;;
		--rows) wanted_rows=$2; shift ;;
		--runs) runs=$2; shift ;;
		--json) json=$2; shift ;;
		--dir) work_parent=$2; shift ;;
		--build) build=$2; shift ;;
		-o) extra_options+=,$2; shift ;;
		esac
		shift
	done
	for word in "${@:2}"; do
		case $word in
		*=*) assignments+=("$word") ;;
		*) names+=("$word") ;;
		esac
	done
	apply_settings "${assignments[@]}"
	choose_experiments "${names[@]:-threads}"
	check_rows
	check_arguments
}
