# SPDX-License-Identifier: MIT
# The closing line of a test run.
# shellcheck shell=bash

# tally_print FILE...: counts the lines that start with PASS, FAIL and SKIP.
# Fails if a test failed, or if there was none.
tally_print() {
	awk '/^(PASS|FAIL|SKIP)( |$)/ { n[$1]++ }
	END {
		printf "%d passed, %d failed", n["PASS"], n["FAIL"]
		print n["SKIP"] ? ", " n["SKIP"] " skipped" : ""
		exit n["FAIL"] || !(n["PASS"] + n["SKIP"])
	}' "$@"
}
