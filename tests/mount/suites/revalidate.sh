# SPDX-License-Identifier: MIT
# revalidate=, pagefsctl refresh, and what an open costs without them.
# shellcheck shell=bash

make_tree() {
	mkdir -p "$1/dir/sub"
	echo one >"$1/dir/a"
	echo two >"$1/dir/sub/b"
	write_pattern "$1/dir/large" 2M
	ln -s sub/b "$1/dir/link"
}

first_hole() {
	python3 -Sc 'import os, sys; print(os.lseek(os.open(sys.argv[1], 0), 0, os.SEEK_HOLE))' "$1"
}

use_tree() {
	ls -lR "$MNT" >/dev/null
	assert_eq "$(cat "$MNT"/dir/{a,link} | xargs)" 'one two'
	verify_pattern "$MNT/dir/large" 2M
	test ! -e "$MNT/dir/missing"
	fileio "open $MNT/dir/a rdwr" close
}

# With the kernel's timeouts at 0, the daemon's own memory has to answer.
trusted_tree_needs_no_source_with_timeouts() {
	local options=revalidate=never

	[[ $1 == default ]] || options+=,attr_timeout=0,entry_timeout=0
	make_tree "$SRC"
	enable_faults
	mount_fs "$options"
	use_tree
	assert_source_is_unused use_tree
}
for_each trusted_tree_needs_no_source_with_timeouts default zero

test_trusted_tree_is_read_while_sshfs_is_stopped() {
	use_source sshfs
	make_tree "$OUTSIDE"
	mount_fs revalidate=never
	use_tree
	pagefsctl settle "$MNT"
	stop_sshfs
	use_tree
}

test_own_changes_show_at_once() {
	make_tree "$SRC"
	mount_fs revalidate=never,attr_timeout=0,entry_timeout=0
	use_tree
	(
		cd "$MNT/dir" || exit
		echo new >missing
		echo more >>a
		chmod 600 a
		ln a hard
		mv sub moved
		mkdir sub
		rm link
		ln -s a link
		truncate -s 5 large
		setfattr -n user.a -v 1 a || true
	)
	diff <(describe "$SRC") <(describe "$MNT")
	rm "$MNT/dir/hard"
	diff <(describe "$SRC") <(describe "$MNT")
}

describe() {
	(cd "$1" && find . -printf '%p %y %m %n %s %T@ %l\n' | sort && getfattr -Rd . && cat dir/a)
}

change_outside() {
	echo changed >"$OUTSIDE/dir/a"
	echo appeared >"$OUTSIDE/dir/missing"
	echo replaced >"$OUTSIDE/new"
	mv "$OUTSIDE/new" "$OUTSIDE/dir/sub/b"
	rm "$OUTSIDE/dir/large"
}

sees_the_changes() {
	[[ $(cat "$MNT"/dir/{a,missing,link} 2>&1 | xargs) == 'changed appeared replaced' &&
		$(cd "$MNT/dir" && echo *) == 'a link missing sub' ]]
}

refresh_ends_the_trust_in_a_tree() {
	use_source "$1"
	make_tree "$OUTSIDE"
	mount_fs revalidate=never
	use_tree
	change_outside
	use_tree
	pagefsctl refresh "$MNT/dir"
	sees_the_changes
}
for_each refresh_ends_the_trust_in_a_tree local sshfs

test_refresh_takes_files_and_names_that_came_or_went() {
	use_source local
	make_tree "$SRC"
	mount_fs revalidate=never
	use_tree
	change_outside
	pagefsctl refresh "$MNT/dir/a"
	assert_eq "$(cat "$MNT"/dir/{a,link} | xargs)" 'changed two'
	pagefsctl refresh "$MNT"/dir/{missing,large,sub/b}
	sees_the_changes
}

test_refresh_reaches_an_open_file_and_spares_a_working_directory() {
	make_tree "$SRC"
	mount_fs revalidate=never
	hold "$MNT/dir/a" rdonly
	held "expect 0 one"
	cd "$MNT/dir/sub" || exit
	echo new >"$SRC/dir/a"
	pagefsctl refresh "$MNT"
	held "expect 0 new"
	assert_eq "$(/bin/pwd -P)" "$MNT/dir/sub"
}

test_trust_ends_by_itself() {
	use_source local
	make_tree "$SRC"
	mount_fs revalidate=0.5
	use_tree
	change_outside
	sleep 0.6
	sees_the_changes
}

test_trust_can_be_set_and_ended_on_a_live_mount() {
	use_source local
	make_tree "$SRC"
	mount_fs
	pagefsctl set "$MNT" revalidate=never
	assert_match "$(pagefsctl get "$MNT")" revalidate=never
	use_tree
	change_outside
	use_tree
	pagefsctl set "$MNT" revalidate=0
	sees_the_changes
}

test_first_miss_mixes_no_old_data_with_new() {
	write_pattern "$SRC/file" 2M
	mount_fs revalidate=never,readahead=0
	fileio "open $MNT/file rdonly" "verify 0 1M"
	pagefsctl settle "$MNT"
	fileio "open $SRC/file wronly" "pattern other" "write 0 2M"
	fileio "open $MNT/file rdonly" "verify 0 1M" "pattern other" "verify 1M 1M" "verify 0 1M"
}

test_first_write_undoes_no_outside_change() {
	echo one >"$SRC/file"
	mount_fs revalidate=never
	cat "$MNT/file"
	echo two >>"$SRC/file"
	echo three >>"$MNT/file"
	assert_eq "$(xargs <"$SRC/file")" 'one two three'
}

# Each takes 300 bytes, so all of them would take 18 MiB.
test_missing_names_stay_within_their_budget() {
	local before

	mount_fs cache_size=16M,revalidate=never
	before=$(memory_kib VmRSS)
	seq -f "$MNT/%0180g" 60000 | xargs stat 2>/dev/null || true
	assert_le "$(($(memory_kib VmRSS) - before))" 10000 "growth in KiB"
}
plain_only missing_names_stay_within_their_budget

test_open_of_a_cached_file_is_one_request_to_the_server() {
	local before server=${SFTP_SERVER:-/usr/lib/openssh/sftp-server}

	printf '#!/bin/sh\nexec %s -e -l DEBUG3 2>>%s\n' "$server" "$T/requests" >"$STATE/connect"
	chmod +x "$STATE/connect"
	use_source sshfs
	echo data >"$OUTSIDE/file"
	touch -d 2001-01-01 "$OUTSIDE/file"
	mount_fs entry_timeout=600,attr_timeout=600
	cat "$MNT/file"
	pagefsctl settle "$MNT"

	before=$(wc -l <requests)
	fileio "open $MNT/file rdonly" "expect 0 data" close
	assert_eq "$(tail -n "+$((before + 1))" requests | grep -cE 'request [0-9]+: (open|[lf]?stat|read)')" \
		1 "the number of requests"

	echo newer >"$OUTSIDE/file"
	assert_eq "$(<"$MNT/file")" newer
}

test_removal_ends_a_name_whose_file_was_replaced_outside() {
	local name

	mount_fs revalidate=never
	for name in removed renamed gone; do
		echo old >"$SRC/$name"
		cat "$MNT/$name"
		mv "$SRC/$name" "$SRC/$name.old"
	done
	echo new | tee "$SRC"/{removed,renamed}
	rm "$MNT/removed"
	mv "$MNT/renamed" "$MNT/target"
	assert_fails 'No such file' unlink "$MNT/gone"
	for name in removed renamed gone; do
		test ! -e "$MNT/$name"
	done
	assert_eq "$(<"$MNT/target")" new
}

test_replaced_file_opens_while_its_old_writer_goes_on() {
	use_source sshfs
	echo old >"$OUTSIDE/log"
	mount_fs revalidate=never
	hold "$MNT/log" wronly,append
	held "line first"
	held fsync
	mv "$OUTSIDE/log" "$OUTSIDE/rotated"
	echo new >"$OUTSIDE/log"
	held "line second"
	held fsync
	assert_eq "$(<"$MNT/log")" new
}

test_hidden_name_of_a_removed_file_goes_with_it() {
	use_source sshfs
	mkdir "$OUTSIDE/dir"
	echo data >"$OUTSIDE/dir/file"
	mount_fs revalidate=never
	hold "$MNT/dir/file" rdonly
	rm "$MNT/dir/file"
	assert_match "$(ls -lA "$MNT/dir")" fuse_hidden
	held close
	wait_for is_empty "$MNT/dir"
}

is_empty() {
	[[ -z $(ls -A "$1") ]]
}

test_read_only_source_refuses_a_trusted_open_for_writing() {
	mount_tmpfs "$SRC"
	echo data >"$SRC/file"
	mount -o remount,ro "$SRC"
	mount_fs revalidate=never
	cat "$MNT/file"
	assert_fails EROFS fileio "open $MNT/file rdwr"
}

# As on ext4, the flag binds only those who open the file later.
test_trusted_writer_is_not_made_to_append() {
	use_source ext4
	echo 0123 | tee "$SRC"/{inside,outside}
	mount_fs revalidate=never
	cat "$MNT"/{inside,outside}
	hold "$MNT/inside" rdwr
	chattr +a "$MNT/inside"
	held "put 0 XX"
	held close
	hold "$MNT/outside" rdwr
	chattr +a "$SRC/outside"
	held "put 0 XX" EPERM
	held close
	assert_eq "$(cat "$SRC"/{inside,outside} | xargs)" 'XX23 0123'
}

test_search_for_holes_asks_the_source_only_about_sparse_files() {
	write_pattern "$SRC/full" 1M
	cp "$SRC"/{full,sparse}
	truncate -s 9M "$SRC/sparse"
	enable_faults
	mount_fs revalidate=never
	read_file "$MNT"/{full,sparse}
	assert_eq "$(assert_source_is_unused first_hole "$MNT/full")" "$MIB"
	assert_eq "$(first_hole "$MNT/sparse")" "$(first_hole "$SRC/sparse")"
}
