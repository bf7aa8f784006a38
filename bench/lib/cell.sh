# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Runs an experiment's cells, and takes their results.
#
# A cell is one run of one row. It has a process group of its own, "set -e", the
# built programs on its PATH, and an empty directory, $cell. What it mounts or
# starts is gone before the next begins. Rows take turns, so that a machine that
# drifts does so under all alike.
#
# If a cell fails, none of its figures count, and its row does not run again.
# The other rows go on.

cell_group=
readonly skip_status=77

# record METRIC VALUE [ROW]: a result of this cell, for its own row by default.
record() {
	[[ $2 =~ ^-?[0-9.]+(e[-+]?[0-9]+)?$ ]] || fail "$1 is '$2', not a number"
	printf '%s\t%s\t%s\t%s\n' "$current" "${3-$row}" "$1" "$2" >>"$work/pending"
}

# record_output COMMAND...: records each "METRIC VALUE [ROW]" that it prints.
record_output() {
	local output metric value other

	output=$("$@")
	[[ -n $output ]] || return 0
	while read -r metric value other; do
		record "$metric" "$value" "${other:-$row}"
	done <<<"$output"
}

fail() {
	echo "$*" >&2
	exit 1
}

# Leaves the row out, saying why.
skip() {
	echo "$*" >&2
	exit "$skip_status"
}

# expect WHAT VALUE OPERATOR WANTED: fails unless the comparison holds.
expect() {
	# shellcheck disable=SC1105,SC2086,SC2211 # the operator is an argument
	(($2 $3 $4)) || fail "$1: $2, where it should be $3 $4"
}

# One line that is rewritten on a terminal, and a line each time elsewhere.
progress() {
	if [[ -t 2 ]]; then
		printf '\r\033[K%s' "$1" >&2
	elif [[ -n $1 ]]; then
		echo "$1" >&2
	fi
}

# Ends whatever is left of a cell, finished or not.
stop_cell() {
	[[ -n $cell_group ]] || return 0
	kill -TERM -- "-$cell_group" 2>/dev/null
	unmount_all
	kill -KILL -- "-$cell_group" 2>/dev/null
	wait "$cell_group" 2>/dev/null
	cell_group=
	rm -rf --one-file-system "$cell"
}

# isolate FUNCTION ARGUMENT...: runs it as a cell, and leaves its status in
# $cell_status. Never call this in a condition, which would turn "set -e" off.
isolate() {
	cell=$work/cell
	mkdir -p "$cell"
	: >"$work/pending"
	: >"$work/log"
	set -m
	(
		set -eE +m
		export LC_ALL=C
		trap 'echo "failed: $BASH_COMMAND" >&2' ERR
		"$@"
	) </dev/null >>"$work/log" 2>&1 &
	cell_group=$!
	set +m
	wait "$cell_group"
	cell_status=$?
	cp "$work/log" "$work/said"
	stop_cell
}

# conclude WHAT: keeps the last cell's results, or says why there are none.
conclude() {
	if ((cell_status == 0)); then
		cat "$work/pending" >>"$work/results"
	elif ((cell_status == skip_status)); then
		echo "$1 was skipped: $(tail -n 1 "$work/said")" >>"$work/remarks"
	else
		progress ''
		tell "$current: $1 failed:"
		tail -n 8 "$work/said" | sed 's/^/    /' >&2
		echo "$1 FAILED; see above" >>"$work/remarks"
		echo "$current $1" >>"$work/failures"
	fi
	((cell_status == 0))
}

run_rows() {
	local run row left count

	count=$(runs_of "$current")
	left=$(chosen_rows "$current")
	for ((run = 1; run <= count; run++)); do
		for row in $left; do
			progress "[$((SECONDS / 60))m$((SECONDS % 60))s] $current, run $run of $count: $row"
			isolate "cell_${current//-/_}" "$row"
			conclude "$row" || left=$(grep -vxF -- "$row" <<<"$left")
		done
	done
}

run_experiment() {
	local prepare=prepare_${1//-/_}

	current=$1 shared=$work/shared cell_status=0
	mkdir "$shared"
	: >"$work/remarks"
	if declare -F "$prepare" >/dev/null; then
		progress "preparing $1"
		isolate "$prepare"
		conclude preparation
	fi
	((cell_status)) || run_rows
	progress ''
	rm -rf "$shared"
}
