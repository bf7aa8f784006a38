# SPDX-License-Identifier: MIT
# The far ends: very many files, too few descriptors, the last offset that a file
# can have, and a machine with large pages.
# shellcheck shell=bash

alice=4242 bob=4243

rss_at_most() {
	(($(memory_kib VmRSS) <= $1))
}

# Too few files to reach the manual's bound, so most of their memory must go.
plain_only memory_of_removed_files_is_returned
test_memory_of_removed_files_is_returned() {
	local before peak

	mount_tmpfs "$SRC"
	mount_fs cache_size=16M
	fileio "files $MNT 100 0" "remove $MNT 100"
	before=$(memory_kib VmRSS)
	fileio "files $MNT 8000 0"
	peak=$(memory_kib VmRSS)
	fileio "remove $MNT 8000"
	poll 10 rss_at_most $(((before + peak) / 2)) ||
		fail "RSS went from $before to $peak KiB, and stays at $(memory_kib VmRSS)"
}

long_test memory_is_within_the_bound_after_100000_files
plain_only memory_is_within_the_bound_after_100000_files
time_limit memory_is_within_the_bound_after_100000_files 400
test_memory_is_within_the_bound_after_100000_files() {
	mount_tmpfs "$SRC" nr_inodes=0
	mount_fs cache_size=16M
	fileio "files $MNT 100000 1" "remove $MNT 100000"
	poll 10 rss_at_most $((65 * KIB)) || fail "RSS stays at $(memory_kib VmRSS) KiB"
}

# alice_hoards DESCRIPTORS FILES FLAGS: the daemon may have that many descriptors,
# and she keeps that many files of 1M open.
alice_hoards() {
	share_programs
	(($(ulimit -Hn) >= $1 && $(ulimit -Hn) > $2 + 100)) || skip "needs $1 descriptors"
	mount_tmpfs "$SRC" mode=1777
	install -d -o "$alice" "$SRC/hoard"
	as_user "$alice" fileio "files $SRC/hoard $2 1M"
	write_pattern "$SRC/shared" 1M
	# shellcheck disable=SC2034 # the harness reads it
	DAEMON_PREFIX=(prlimit "--nofile=$1")
	mount_fs allow_other,dirty_age=600
	start_holder as_user "$alice" prlimit "--nofile=$(($2 + 100))"
	held "hoard $MNT/hoard $2 $3"

	as_user "$bob" fileio "open $MNT/shared rdonly" "verify 0 1M" \
		"open $MNT/bob wronly,creat" "write 0 1M" fsync close
	verify_pattern "$SRC/bob" 1M
	assert_eq "$(as_user "$bob" ls "$MNT/hoard" | wc -l)" "$2" "names listed"
	pagefsctl sync "$MNT"
	assert_counter dirty_pages 0
}

test_open_files_lock_nobody_out() {
	alice_hoards 256 128 rdonly
}

test_more_open_files_than_descriptors_lock_nobody_out() {
	alice_hoards 256 600 rdonly
}

test_more_dirty_files_than_descriptors_lock_nobody_out() {
	alice_hoards 256 600 rdwr
	assert_eq "$(head -qc 1 "$SRC"/hoard/* | tr -cd x | wc -c)" 600 "files written"
}

long_test ten_thousand_open_files_lock_nobody_out
plain_only ten_thousand_open_files_lock_nobody_out
test_ten_thousand_open_files_lock_nobody_out() {
	alice_hoards 20000 10000 rdonly
}

# The daemon cannot open these again by their names.
test_open_files_outlast_a_shortage_of_descriptors() {
	local slot=0 name

	mkdir "$SRC/hoard"
	fileio "files $SRC/hoard 600 1M"
	# shellcheck disable=SC2034 # the harness reads it
	DAEMON_PREFIX=(prlimit --nofile=256)
	mount_fs
	for name in unlinked removed renamed forbidden; do
		write_pattern "$SRC/$name" 1M
		hold "$MNT/$name" rdwr $((slot++))
	done
	rm "$MNT/unlinked"
	held "hoard $MNT/hoard 50 rdonly"
	rm "$SRC/removed"
	mv "$SRC/renamed" "$SRC/elsewhere"
	chmod 0 "$MNT/forbidden"
	held "hoard $MNT/hoard 600 rdonly"
	for slot in 0 1 2 3; do
		held_in "$slot" "write 1M 1M"
		held fsync
		held "verify 0 2M"
	done
	verify_pattern_as renamed "$SRC/elsewhere" 2M
}

verify_pattern_as() {
	fileio "open $2 rdonly" "pattern $1" "verify 0 $3"
}

last_byte_of_the_largest_file() {
	local last=$(((1 << 62) - 2 + (1 << 62)))

	if [[ $1 == scratch ]]; then
		mount_scratch
	else
		use_source "$1"
		mount_fs
	fi
	fileio "open $MNT/file wronly,creat" "put $last x" close
	pagefsctl evict "$MNT/file"
	hold "$MNT/file" rdwr
	held "size $((last + 1))"
	held "expect $last x"
	held "write $((last - MIB)) 1M"
	held fsync
	pagefsctl evict "$MNT/file"
	held "put $((last - MIB - 1)) y"
	held "verify $((last - MIB)) 1M"
	held "expect $last x"
	held "put $((last + 1)) z" 'EFBIG|EINVAL'
	held "punch $((last - 10)) 11"
	held "expect $last x" EILSEQ
	held "truncate $((last - 100))"
	held "verify $((last - MIB)) $((MIB - 100))"
	held close
}
for_each last_byte_of_the_largest_file xfs tmpfs scratch

use_large_pages() {
	enable_faults
	export FAULT_PAGE_SIZE=$((${1%k} * KIB))
}

# Single pages, read at random, leave every large page partly in use.
shrinking_keeps_the_data_with_pages_of() {
	local pages="8000 48M $((SEED % 1000000))"

	mount_tmpfs "$SRC"
	write_pattern "$SRC/file" 48M
	use_large_pages "$1"
	mount_fs cache_size=64M,readahead=0
	hold "$MNT/file" rdonly
	held "verify-random $pages"
	held "verify-random 3000 48M 1"
	pagefsctl set "$MNT" cache_size=24M
	held "verify-random 3000 48M 1"
	held "verify 0 48M"
}
for_each shrinking_keeps_the_data_with_pages_of 16k 64k

shrinking_keeps_scratch_data_with_pages_of() {
	mount_tmpfs "$SWAP"
	use_large_pages "$1"
	mount_scratch cache_size=64M
	write_pattern "$MNT/file" 48M
	hold "$MNT/file" rdwr
	held "verify-random 4000 48M $((SEED % 1000000))"
	pagefsctl set "$MNT" cache_size=24M
	held "verify 0 48M"
}
for_each shrinking_keeps_scratch_data_with_pages_of 16k 64k
plain_only shrinking_keeps_{the,scratch}_data_with_pages_of_{16k,64k}

test_user_at_the_limit_blocks_no_file_by_opening_it() {
	local i

	share_programs
	mount_tmpfs "$SRC" mode=1777
	echo old | tee "$SRC/log" >"$SRC/conf"
	# shellcheck disable=SC2034 # the harness reads it
	DAEMON_PREFIX=(prlimit --nofile=128)
	mount_fs allow_other
	# shellcheck disable=SC2016 # the inner shell's variables
	coproc as_user "$alice" bash -c 'cd "$1" || exit
		for ((i = 0; i < 200; i++)); do
			exec {fd}>"$i" && rm "$i" 2>/dev/null || break
		done
		exec {log}<log {conf}<conf
		echo "$i"
		read -r' - "$MNT"
	read -r i <&"${COPROC[0]}"
	((i < 200)) || fail "alice was never refused"
	echo new >>"$MNT/log"
	rm "$MNT/conf"
	assert_eq "$(<"$SRC/log")" $'old\nnew'
	echo >&"${COPROC[1]}"
}
