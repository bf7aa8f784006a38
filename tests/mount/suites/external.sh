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
	case $1 in
	scratch) ;;
	kernel_cache) options=cache_size=64M,kernel_cache=32M ;;
	*) options+=,truncate=$1 ;;
	esac
	mount_kind "$1" "$options"
	if [[ $1 == kernel_cache ]]; then
		# fsx writes, so it takes another reader to bring the kernel's cache in.
		write_pattern "$MNT/file" 1M
		hold "$MNT/file" rdonly
		assert_ge "$(counter kernel_cache_pages)" 1
	fi
	"$FSX" -q -S $((SEED % 1000000 + 1)) -N "$operations" -l $((24 * MIB)) -P "$T" "$MNT/file"
}

operations=${FSX_OPERATIONS:-20000}
for_each pjdfstest_on source scratch
time_limit pjdfstest_on_source 1800
time_limit pjdfstest_on_scratch 1800
plain_only pjdfstest_on_{source,scratch}
for_each fsx_on trim batch entry kernel_cache scratch
for name in trim batch entry kernel_cache scratch; do
	time_limit "fsx_on_$name" $((60 + operations / 100))
done
