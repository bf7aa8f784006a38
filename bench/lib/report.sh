# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The words in which table_NAME describes a table, and the JSON of raw runs.
# Whatever refers to a row or metric that did not run is left out.

declare -A legend_shown

describe() {
	local IFS=$'\t'

	echo "$*"
}

# column METRIC HEADING UNIT: the median, and the spread if the unit has one.
# With a spread: ns, bytes/s, /s, number. Without: count, bytes, percent, plain.
column() {
	describe column "$@"
}

# versus METRIC HEADING ROW...: a column of how many times better each row is
# than the first ROW that ran. Less is better for ns, and more for the rest.
versus() {
	describe versus "$@"
}

# ratio TEXT A B: a line with A over B. Each is ROW:METRIC, or ROW,ROW:METRIC
# for the smaller of two.
ratio() {
	describe ratio "$@"
}

# chart METRIC: draws a column as bars.
chart() {
	((!charts)) || describe chart "$@"
}

note() {
	describe note "$*"
}

iec() {
	LC_ALL=C numfmt --to=iec-i --suffix=B -- "$1" | sed 's/\.0//; s/[KMGT]*i*B/ &/'
}

describe_machine() {
	echo "Linux $(uname -r), $(nproc) CPUs, $(iec "$ram") of RAM, files on $(findmnt -fno FSTYPE -T "$work")."
	((runs == 1)) ||
		echo "A figure is the median of $runs runs; +- is half their range."
	[[ -z $extra_options ]] || echo "Every pagefs mount also has -o ${extra_options#,}."
}

print_legend() {
	local row

	while read -r row; do
		[[ -v legend_of[$row] && ! -v legend_shown[$row] ]] || continue
		legend_shown[$row]=1
		printf '  %-10s %s\n' "$row" "${legend_of[$row]}"
	done < <(awk -F '\t' -v name="$1" '$1 == name { print $2 }' "$work/results")
}

print_table() {
	local utf8=0

	[[ $(locale charmap 2>/dev/null) != UTF-8 ]] || utf8=1
	printf '\n%s: %s\n\n' "$1" "${summary_of[$1]}"
	"table_${1//-/_}" >"$work/layout"
	LC_ALL=C awk -F '\t' -v experiment="$1" -v utf8="$utf8" \
		-f "$top_dir/bench/lib/table.awk" "$work/layout" "$work/results" ||
		echo "$1's table" >>"$work/failures"
	print_legend "$1"
	sed 's/^/  /' "$work/remarks"
}

write_json() {
	local name

	{
		describe about kernel "$(uname -r)"
		describe about cpus "$(nproc)"
		describe about ram "$ram"
		describe about pagefs_options "${extra_options#,}"
		for name in "${settings[@]}"; do
			describe settings "$name" "${size[$name]}"
		done
	} | LC_ALL=C awk -F '\t' -f "$top_dir/bench/lib/json.awk" - "$work/results"
}
