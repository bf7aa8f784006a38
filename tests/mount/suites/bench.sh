# SPDX-License-Identifier: MIT
# bench/run, at sizes too small to measure anything.
# shellcheck shell=bash

plain_only experiments_run_and_pass_their_checks wrong_workload_gives_no_figure \
	interrupt_leaves_nothing bad_arguments_get_one_line statistics_and_reports

bench() {
	"$TOP/bench/run" --build "$BUILD" --dir "$SRC" --report "$T/report.html" --runs 1 "$@"
}

assert_nothing_left() {
	assert_eq "$(ls -A "$SRC")" '' 'what is left'
	assert_eq "$(grep -c pagefs-bench <(grep -F "$SRC" /proc/self/mounts) || true)" 0 mounts
}

test_experiments_run_and_pass_their_checks() {
	need_commands xfs_io
	bench truncate fadvise rm half dirty swap-search --rows trim,fuse,locate,walk \
		huge=64M swapoff=1M --json "$T/runs.json" >"$T/out"
	assert_eq "$(grep -cE '^  trim +[0-9.]+ [num]?s ' <(grep -v '|' "$T/out"))" 5 'tables with the row'
	assert_match "$(<"$T/runs.json")" '"rm", "row": "trim", "metric": "shadow", "runs": \[16384\]'
	assert_nothing_left
}

test_wrong_workload_gives_no_figure() {
	assert_fails 'pages resident or shadow: [0-9]+, where it should be >= 65536' \
		bench truncate --rows trim,floor huge=256M -o shadow_limit=64k --json "$T/runs.json"
	assert_eq "$(grep -o '"row": "[a-z]*"' "$T/runs.json" | sort -u)" '"row": "floor"'
	assert_nothing_left
}

is_benchmark_mounted() {
	grep -qF "$SRC/pagefs-bench" /proc/self/mounts
}

test_interrupt_leaves_nothing() {
	local status=0

	env --default-signal=INT "$TOP/bench/run" --build "$BUILD" --dir "$SRC" \
		--report "$T/report.html" truncate --rows trim huge=200G &
	wait_for is_benchmark_mounted
	kill -INT $!
	wait $! || status=$?
	assert_eq "$status" 130 status
	assert_nothing_left
}

test_bad_arguments_get_one_line() {
	assert_refuses "no suite or experiment 'nonsense'" bench nonsense
	assert_refuses "no row 'nonsense'" bench rm --rows trim,nonsense
	assert_refuses 'names no setting' bench nonsense=1
	assert_refuses "huge takes a number.*'lots'" bench huge=lots
	assert_refuses 'runs takes a number' bench --runs 0
	assert_refuses 'is not a program' bench --daemon "$T"
	assert_refuses 'cannot write to' bench --json "$T/missing/runs.json"
}

test_statistics_and_reports() {
	PYTHONPATH=$TOP/bench python3 -B -m unittest discover "$TOP/tests/bench"
}
