# SPDX-License-Identifier: MIT
# Pins that belong to paths, ranges, and work on many files at once.
# shellcheck shell=bash

pinned_files() {
	pagefsctl ls --pinned --json "$MNT" | jq -r .path | sed "s,^$MNT/,," | xargs
}

test_pinned_directory_covers_files_that_appear() {
	mkdir "$SRC/dir"
	write_pattern "$SRC/other" 1M
	mount_fs
	pagefsctl pin "$MNT/dir"
	mkdir "$MNT/dir/sub"
	write_pattern "$MNT/dir/sub/written" 1M
	write_pattern "$MNT/moved" 1M
	mv "$MNT/moved" "$MNT/dir"
	write_pattern "$SRC/dir/outside" 1M
	head -c 1 "$MNT/dir/outside" >/dev/null
	read_file "$MNT/other"
	wait_for counter_is pinned_pages 768
	assert_eq "$(pinned_files)" 'dir/moved dir/outside dir/sub/written'

	pagefsctl unpin "$MNT/dir"
	write_pattern "$MNT/dir/later" 1M
	assert_counter pinned_pages 0
}

test_pinned_name_outlasts_its_file() {
	write_pattern "$SRC/file" 1M
	mount_fs entry_timeout=0
	pagefsctl pin "$MNT/file"
	write_pattern "$MNT/new" 2M
	mv "$MNT/new" "$MNT/file"
	wait_for counter_is pinned_pages 512

	mv "$SRC/file" "$SRC/rotated"
	write_pattern "$SRC/file" 3M
	head -c 1 "$MNT/file" >/dev/null
	wait_for counter_is pinned_pages 768

	mv "$MNT/file" "$MNT/away"
	assert_counter pinned_pages 0
	write_pattern "$MNT/file" 1M
	assert_eq "$(pinned_files)" file
}

test_pin_does_not_pass_to_another_link() {
	write_pattern "$SRC/file" 1M
	mount_fs
	pagefsctl pin "$MNT/file"
	ln "$MNT/file" "$MNT/link"
	rm "$MNT/file"
	assert_counter pinned_pages 0
}

test_unpinned_file_in_a_pinned_directory_stays_so() {
	mkdir "$SRC/dir"
	truncate -s 1M "$SRC"/dir/{a,b}
	mount_fs
	pagefsctl pin "$MNT/dir"
	pagefsctl unpin "$MNT/dir/a"
	read_file "$MNT"/dir/*
	assert_eq "$(pinned_files)" dir/b
}

test_pinned_directory_takes_only_the_room_that_there_is() {
	mkdir "$SRC/dir"
	mount_fs cache_size=16M
	pagefsctl pin "$MNT/dir"
	write_pattern "$MNT/dir/large" 30M
	verify_pattern "$MNT/dir/large" 30M
	assert_le "$(counter pinned_pages)" "$(counter pin_limit_pages)" pinned_pages
}

test_ranges_are_warmed_and_pinned_alone() {
	local range

	truncate -s 100M "$SRC/file"
	mount_fs cache_size=16M
	pagefsctl warm --range 1M:2M "$MNT/file"
	assert_counter resident_pages 512
	pagefsctl pin --range 8M:1M "$MNT/file"
	pagefsctl pin --range 99M:0 "$MNT/file"
	read_file "$MNT/file"
	assert_counter pinned_pages 512

	assert_refuses 'cannot pin 49M' pagefsctl pin --range 0:50M "$MNT/file"
	for range in {20..25}M:256k; do
		pagefsctl pin --range "$range" "$MNT/file"
	done
	assert_refuses 'has eight pinned ranges' pagefsctl pin --range 30M:4k "$MNT/file"
	assert_counter pinned_pages 896
	assert_refuses 'not OFFSET:LENGTH' pagefsctl warm --range 5 "$MNT/file"
	assert_refuses 'is for files' pagefsctl pin --range 0:1M "$MNT"
	assert_eq "$STATUS" 2 "the status"
}

many_files_are_read_at_once_by() {
	fileio "files $SRC 8 4k"
	enable_faults
	mount_fs
	fault on read stall
	spawn pagefsctl "$1" "$MNT"
	wait_for fault was-hit 8
	fault off
	wait_all
	assert_counter resident_pages 8
}
for_each many_files_are_read_at_once_by warm pin

test_lookups_in_one_directory_overlap() {
	local name

	mkdir "$SRC/dir"
	touch "$SRC"/dir/{1..8}
	enable_faults
	mount_fs attr_timeout=600,entry_timeout=600
	test ! -e "$MNT/dir/missing"
	fault on source stall
	for name in {1..8}; do
		spawn test -e "$MNT/dir/$name"
	done
	wait_for fault was-hit 8
	fault off
	wait_all
}

test_ls_lists_each_file_once_and_in_order() {
	mkdir -p "$SRC"/{a,a.d/x,b}
	touch "$SRC"/{a/{1,2},a.d/x/y,a-file,b/z}
	ln "$SRC/a/1" "$SRC/b/link"
	ln -s a "$SRC/symlink"
	mount_fs
	assert_eq "$(cd "$MNT" && pagefsctl ls --json . | jq -r .path | xargs)" \
		'./a/1 ./a/2 ./a-file ./a.d/x/y ./b/z'
}

test_walk_goes_deeper_than_a_path_can() {
	local name

	printf -v name '%0200d' 0
	(cd "$SRC" && for _ in {1..25}; do mkdir "$name" && cd "$name" || exit; done && echo >file)
	mount_fs
	pagefsctl warm "$MNT"
	assert_counter resident_pages 1
}
