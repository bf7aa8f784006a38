# SPDX-License-Identifier: MIT
# The checker, briefly. CHECKER_SECONDS makes it run for longer.
# shellcheck shell=bash

seconds=${CHECKER_SECONDS:-3}
for name in strategy_{trim,batch,entry} changing_strategy small_folios scratch; do
	time_limit "$name" $((seconds + 150))
done

strategy() {
	mount_fs "cache_size=16M,truncate=$1"
	checker -t "$seconds" -k -s "$SRC" "$MNT"
}
for_each strategy trim batch entry

test_changing_strategy() {
	mount_fs cache_size=16M
	checker -t "$seconds" -p 12 -s "$SRC" "$MNT"
}

test_small_folios() {
	mount_fs cache_size=16M,max_folio=4k,policy=classic
	checker -t "$seconds" -s "$SRC" "$MNT"
}

test_scratch() {
	mount_scratch cache_size=16M
	checker -t "$seconds" -w "$SWAP" "$MNT"
}
