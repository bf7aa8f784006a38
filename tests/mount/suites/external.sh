# SPDX-License-Identifier: MIT
# Suites from elsewhere, which are skipped unless their paths are given: PJDFSTEST is a
# built pjdfstest tree, and FSX the fsx program of xfstests.
# shellcheck shell=bash

mount_kind() {
	if [[ $1 == scratch ]]; then mount_scratch "$2"; else mount_fs "$2"; fi
}

pjdfstest_on() {
	local tree=${PJDFSTEST-}

	[[ $tree ]] || skip "needs PJDFSTEST, the path of a built pjdfstest tree"
	need_root
	need_commands prove
	[[ -d $tree ]] || tree=${tree%/*}
	mount_kind "$1" allow_other,dev,suid
	(cd "$MNT" && prove -rQ "$tree/tests")
}

fsx_on() {
	local options=cache_size=16M

	[[ ${FSX-} ]] || skip "needs FSX, the path of xfstests' fsx"
	[[ $1 == scratch ]] || options+=,truncate=$1
	mount_kind "$1" "$options"
	"$FSX" -q -S $((SEED % 1000000 + 1)) -N "$operations" -l $((24 * MIB)) -P "$T" "$MNT/file"
}

operations=${FSX_OPERATIONS:-20000}
for_each pjdfstest_on source scratch
time_limit pjdfstest_on_source 1800
time_limit pjdfstest_on_scratch 1800
plain_only pjdfstest_on_{source,scratch}
for_each fsx_on trim batch entry scratch
for name in trim batch entry scratch; do
	time_limit "fsx_on_$name" $((60 + operations / 100))
done
