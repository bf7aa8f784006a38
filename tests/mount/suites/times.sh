# SPDX-License-Identifier: MIT
# The times that the mount shows, and those that it leaves in the source.
# shellcheck shell=bash

times_of() {
	stat --cached=never -c '%y %z' "$1"
}

writeback_moves_no_time() {
	local before

	use_source "$1"
	mount_fs
	hold "$MNT/file" wronly,creat
	held "write 0 2M"
	before=$(times_of "$MNT/file")
	sleep 0.05
	held fsync
	assert_eq "$(times_of "$MNT/file")" "$before" "the times after fsync"
	held close
	pagefsctl evict "$MNT"
	read_file "$MNT/file"
	assert_eq "$(times_of "$MNT/file")" "$before" "the times after close"
}
for_each writeback_moves_no_time local ramfs sshfs

test_writeback_does_not_restore_an_outside_writers_mtime() {
	write_pattern "$SRC/file" 2M
	mount_fs dirty_age=600
	hold "$MNT/file" rdwr
	held "put 0 first"
	held "put 1M second"
	sleep 0.02
	fileio "open $SRC/file wronly" "put 512k outside"
	touch -r "$SRC/file" outside
	wait_for clock_is_past outside
	held fsync
	[[ $SRC/file -nt outside ]] || fail "the file looks as the outside writer left it"
}

test_tar_git_and_rsync_see_no_change() {
	need_commands git rsync
	mount_fs dirty_age=0.05
	git init -q "$MNT/tree"
	hold "$MNT/tree/file" wronly,creat
	held "write 0 2M"
	git -C "$MNT/tree" add file
	rsync -a "$MNT/tree/file" copy
	tar -C "$MNT/tree" -c file | { sleep 0.2 && held close && sleep 1.1 && cat >/dev/null; }
	git -C "$MNT/tree" diff-files --quiet
	assert_eq "$(rsync -ai --modify-window=-1 "$MNT/tree/file" copy)" '' "what rsync copies"
}

long_ago=978307200

# old_file [OPTIONS]: relatime would move the access time of $MNT/file.
old_file() {
	mount_tmpfs "$SRC" strictatime
	write_pattern "$SRC/file" 1M
	touch -d "@$long_ago" "$SRC/file"
	mount_fs "${1-}"
}

atime_of() {
	stat --cached=never -c %X "$1"
}

atime_has_moved() {
	(($(atime_of "$1") > long_ago))
}

assert_atime_holds() {
	pagefsctl settle "$MNT"
	assert_eq "$(atime_of "$MNT/file") $(atime_of "$SRC/file")" "$long_ago $long_ago" "the access times"
}

test_hit_moves_atime_as_relatime_does() {
	local before changed

	old_file
	changed=$(times_of "$MNT/file")
	pagefsctl warm "$MNT/file"
	fileio "open $MNT/file noatime" "verify 0 1M"
	assert_atime_holds

	sleep 0.02
	fileio "open $MNT/file rdonly" "verify 0 4k"
	atime_has_moved "$MNT/file"
	atime_has_moved "$SRC/file"
	assert_eq "$(times_of "$MNT/file")" "$changed" "the other times"

	before=$(stat --cached=never -c %x "$MNT/file")
	sleep 0.02
	read_file "$MNT/file"
	assert_eq "$(stat --cached=never -c %x "$MNT/file")" "$before" "atime after a second read"
}

test_miss_with_noatime_leaves_the_source_alone() {
	old_file
	fileio "open $MNT/file noatime" "verify 0 1M"
	assert_atime_holds
}

atime_holds_with() {
	old_file "$1"
	read_file "$MNT/file"
	assert_atime_holds
}
for_each atime_holds_with noatime ro

test_strictatime_moves_it_at_each_read() {
	local before

	old_file strictatime
	sleep 0.02
	read_file "$MNT/file"
	before=$(stat --cached=never -c %.9X "$MNT/file")
	sleep 0.05
	read_file "$MNT/file"
	[[ $(stat --cached=never -c %.9X "$MNT/file") > $before ]] || fail "atime has not moved"
}

test_atime_can_be_set_back_after_a_hit() {
	old_file revalidate=never
	read_file "$MNT/file"
	atime_has_moved "$MNT/file"
	touch -a -d "@$long_ago" "$MNT/file"
	assert_atime_holds
}

test_strict_atime_and_unseen_ctime_outlast_the_mount() {
	local times

	need_root
	mount_fs strictatime
	hold "$MNT/file" wronly,creat
	held "write 0 4k"
	wait_for clock_is_past "$SRC/file"
	held close
	for _ in 1 2 3; do
		sleep 0.05
		read_file "$MNT/file"
	done
	times=$(stat -c '%x %z' "$MNT/file")
	unmount
	assert_eq "$(stat -c '%x %z' "$SRC/file")" "$times"
}
