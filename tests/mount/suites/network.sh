# SPDX-License-Identifier: MIT
# Close-to-open consistency: with changes made in the source, and between two
# mounts over two sshfs mounts of one directory, which stand for two machines.
# shellcheck shell=bash

test_outside_change_is_seen_at_the_next_open() {
	local i

	mount_fs
	# In quick succession and of one size, so that only the times tell.
	for i in {100..150}; do
		echo "$i" >"$SRC/file"
		assert_eq "$(<"$MNT/file")" "$i"
	done
	echo replaced >"$SRC/new"
	mv "$SRC/new" "$SRC/file"
	assert_eq "$(<"$MNT/file")" replaced
	rm "$SRC/file"
	assert_fails 'No such file' cat "$MNT/file"
}

test_reused_inode_number_brings_no_old_data() {
	local i

	mount_fs
	for i in {100..150}; do
		echo "$i" >"$SRC/$i"
		touch -d @1000000000 "$SRC/$i"
		assert_eq "$(<"$MNT/$i")" "$i"
		rm "$SRC/$i"
	done
}

test_own_writes_do_not_make_the_cache_stale() {
	mount_fs
	write_pattern "$MNT/file" 4M
	chmod 600 "$MNT/file"
	mkdir "$MNT/dir"
	mv "$MNT/file" "$MNT/dir"
	verify_pattern "$MNT/dir/file" 4M
	assert_counter source_read_bytes 0
}

# machine NAME: $SRC through sshfs, with no ssh, and then pagefs on $T/NAME.
machine() {
	mkdir "$1" "$1.sshfs"
	mount_sshfs "$SRC" "$T/$1.sshfs"
	mount_at "$T/$1.sshfs" "$T/$1" cache_size=16M
}

# SFTP's times are whole seconds, so most of these turns leave them the same.
test_two_machines_take_turns() {
	local turn writer=a reader=b

	machine a
	machine b
	for turn in {1..12}; do
		random_file data $((turn <= 6 ? 2000000 : turn * 100001))
		cp data "$writer/file"
		cmp data "$SRC/file"
		assert_same data "$reader/file"
		((turn % 3)) || read -r writer reader <<<"$reader $writer"
	done
}

test_two_machines_append_in_turn() {
	local turn

	machine a
	machine b
	for turn in {1..10}; do
		echo "a $turn" | tee -a expected >>a/log
		echo "b $turn" | tee -a expected >>b/log
	done
	cmp expected a/log
	cmp expected "$SRC/log"
}

test_names_reach_the_other_machine() {
	machine a
	machine b
	mkdir a/dir
	write_pattern a/dir/file 20M
	verify_pattern b/dir/file 20M
	mv a/dir a/moved
	wait_for test ! -e b/dir
	verify_pattern b/moved/file 20M
	rm b/moved/file
	wait_for test ! -e a/moved/file
}

test_unchanged_remote_file_stays_cached() {
	write_pattern "$SRC/file" 4M
	touch -d @1000000000 "$SRC/file"
	machine a
	verify_pattern a/file 4M
	sleep 1.2 # past the timeouts of names and attributes, in both mounts
	verify_pattern a/file 4M
	assert_counter source_read_bytes $((4 * MIB)) a
}

test_what_the_source_lacks_is_refused_cleanly() {
	machine a
	write_pattern a/file 1M
	assert_fails 'not supported|unsupported' fallocate --punch-hole --length 8k a/file
	assert_fails 'not supported' setfattr -n user.a -v 1 a/file
	fileio "open a/file rdwr,direct" "write 1M 1M" "verify 0 2M" close
	verify_pattern "$SRC/file" 2M
}

# sshfs gives a new file the number of the one that had its name.
test_rotated_log_is_a_new_file_to_new_opens() {
	machine a
	exec 7>>a/log
	echo old >&7
	sync a/log
	mv "$SRC/log" "$SRC/log.1"
	echo rotated >"$SRC/log"
	echo new >>a/log
	echo late >&7
	exec 7>&-
	assert_eq "$(<a/log)" $'rotated\nnew'
	assert_eq "$(<"$SRC/log")" $'rotated\nnew'
	assert_eq "$(<"$SRC/log.1")" $'old\nlate'
}

test_open_reader_does_not_keep_a_replaced_file_for_others() {
	machine a
	exec 7<>a/file
	exec 8<a/file
	echo old >&7
	exec 7>&-
	echo new >"$SRC/next"
	mv "$SRC/next" "$SRC/file"
	assert_eq "$(<a/file)" new
	exec 8<&-
}

test_created_file_is_not_the_removed_one() {
	machine a
	echo old >a/file
	exec 7<a/file
	rm "$SRC/file"
	wait_for test ! -e a/file
	echo new >a/file
	exec 7<&-
	assert_eq "$(<"$SRC/file")" new
}

test_rotated_log_of_the_same_size_is_a_new_file() {
	machine a
	exec 7>>a/log
	echo 1 >&7
	sync a/log
	mv "$SRC/log" "$SRC/log.1"
	echo 2 >"$SRC/log"
	touch -d 2001-01-01 "$SRC/log"
	echo 3 >>a/log
	exec 7>&-
	assert_eq "$(<"$SRC/log")" $'2\n3'
	assert_eq "$(<"$SRC/log.1")" 1
}

test_reader_of_a_rotated_log_gets_no_error() {
	machine a
	echo old >"$SRC/log"
	exec 7<a/log
	mv "$SRC/log" "$SRC/log.1"
	echo new and longer >"$SRC/log"
	wait_for test "$(stat --cached=never -c %s a.sshfs/log)" = 15
	stat --cached=never - <&7 >/dev/null
	assert_eq "$(cat <&7)" old
	exec 7<&-
	assert_eq "$(<a/log)" 'new and longer'
}

has_new_number() {
	forget_sshfs_files
	[[ $(stat -c %i "$SRC/file") != "$1" ]]
}

# mount_cached OPTIONS: $MNT/file is old, and cached.
mount_cached() {
	use_source sshfs
	echo one >"$OUTSIDE/file"
	touch -d 2001-01-01 "$OUTSIDE/file"
	mount_fs "$1"
	cat "$MNT/file"
}

renumber() {
	wait_for has_new_number "$(stat -c %i "$SRC/file")"
}

test_renumbered_file_stays_cached() {
	mount_cached entry_timeout=0
	renumber
	assert_eq "$(<"$MNT/file")" one
	assert_counter source_read_bytes 4
}

test_open_file_is_not_renumbered() {
	mount_cached attr_timeout=0
	pagefsctl settle "$MNT"
	hold "$MNT/file" rdonly
	forget_sshfs_files
	echo two >>"$OUTSIDE/file"
	held "expect 4 two"
}

test_file_opened_on_trust_is_followed_to_each_new_number() {
	mount_cached revalidate=never
	pagefsctl settle "$MNT"
	hold "$MNT/file" rdonly
	renumber
	mv "$MNT/file" "$MNT/moved"
	test ! -e "$MNT/file"
	pagefsctl reclaim "$MNT"
	held "expect 0 one"
	held close
	mv "$MNT/moved" "$MNT/file"
	renumber
	echo two >>"$MNT/file"
	assert_eq "$(xargs <"$OUTSIDE/file")" 'one two'
}

# The source is a FUSE filesystem whose numbers last.
test_copy_that_replaces_a_link_is_another_file() {
	mkdir remote
	echo old >remote/a
	ln remote/a remote/b
	mount_at "$T/remote" "$SRC" attr_timeout=0,entry_timeout=0
	mount_fs attr_timeout=0,entry_timeout=0
	cat "$MNT"/{b,a}
	cp -p remote/a remote/copy
	mv remote/copy remote/a
	stat "$MNT"/{a,b}
	echo new >>"$MNT/b"
	assert_eq "$(<remote/a), $(xargs <remote/b)" 'old, old new'
}

test_write_back_in_parts_hides_no_write_over_sftp() {
	local written

	use_source sshfs
	write_pattern "$OUTSIDE/file" 2M
	mount_fs dirty_age=600
	until [[ ${written-} == "$EPOCHSECONDS" ]]; do
		written=$EPOCHSECONDS
		touch -d "@$written" "$OUTSIDE/file"
		hold "$MNT/file" wronly
		held "put 0 first"
		held "put 1M second"
	done
	sleep 1.1
	held close
	assert_ge "$(stat -c %Y "$OUTSIDE/file")" $((written + 1)) mtime
}

rewound_directory_is_listed_again_with_revalidate() {
	use_source sshfs
	touch "$OUTSIDE/old"
	mount_fs "revalidate=$1"
	assert_eq "$(python3 -c 'import os, sys
fd = os.open(sys.argv[1], os.O_RDONLY)
os.listdir(fd)
os.mkdir("new", dir_fd=fd)
print(*sorted(os.listdir(fd)))' "$MNT")" 'new old'
}
for_each rewound_directory_is_listed_again_with_revalidate 0 never

# The names take more than the trusted listings of this cache may.
test_directory_too_large_to_trust_is_listed() {
	use_source sshfs
	seq -f "$OUTSIDE/%0250g" 10000 | xargs touch
	mount_fs cache_size=16M,revalidate=never
	assert_eq "$(find "$MNT" -mindepth 1 -maxdepth 1 | wc -l)" 10000 names
}
plain_only directory_too_large_to_trust_is_listed
