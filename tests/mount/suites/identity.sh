# SPDX-License-Identifier: MIT
# A file is not its name or its number: handles do not lead to another file,
# what is gone holds no memory, and a mount knows itself under any path.
# shellcheck shell=bash

handle_of_a_removed_file_is_stale() {
	local round

	need_root
	if [[ $1 == scratch ]]; then mount_scratch; else mount_fs; fi
	start_holder env
	for round in {1..10}; do
		mkdir "$MNT/$round"
		echo removed >"$MNT/file"
		held "handle $MNT/file"
		rm "$MNT/file"
		held "files $MNT/$round 50 1"
		held "open-handle $MNT" ESTALE
	done
}
for_each handle_of_a_removed_file_is_stale source scratch

test_handle_follows_a_renamed_file() {
	need_root
	mount_fs
	echo original >"$MNT/file"
	hold "$MNT/file" rdonly
	held "handle $MNT/file"
	mv "$MNT/file" "$MNT/moved"
	echo other >"$MNT/file"
	held "open-handle $MNT"
	held "expect 0 original"
}

# The daemon would wait for itself to swap a page out.
swap_inside_the_mount_is_refused() {
	need_root
	mount_scratch cache_size=16M
	mkdir alias "$MNT/dir"
	case $1 in
	bind) mount --bind "$MNT" alias ;;
	bound_subdirectory) mount --bind "$MNT/dir" alias ;;
	symlink) rmdir alias && ln -s "$MNT/dir" alias ;;
	esac
	assert_refuses 'inside|itself' pagefsctl swapon "$MNT" "$T/alias"
	write_pattern "$MNT/file" 20M
	verify_pattern "$MNT/file" 20M
}
for_each swap_inside_the_mount_is_refused bind bound_subdirectory symlink

# The path lies below the mount point, but leads to another filesystem.
test_swap_on_a_disk_mounted_over_the_mount_is_accepted() {
	mount_scratch cache_size=16M,noswap
	mkdir "$MNT/disk"
	mount_tmpfs "$MNT/disk"
	pagefsctl swapon "$MNT" "$MNT/disk"
	write_pattern "$MNT/file" 20M
	verify_pattern "$MNT/file" 20M
}

replaced_file_loses_its_pin_with_entry_timeout() {
	local round

	mount_fs "cache_size=16M,entry_timeout=$1"
	for round in {1..8}; do
		random_file "$SRC/new" 2M
		mv "$SRC/new" "$SRC/file"
		pagefsctl pin "$MNT/file"
	done
	wait_for counter_is pinned_pages 512
	wait_for counter_is resident_pages 512
	assert_same "$SRC/file" "$MNT/file"
}
for_each replaced_file_loses_its_pin_with_entry_timeout 0 1

test_file_removed_outside_loses_its_pin() {
	truncate -s 6M "$SRC/old" "$SRC/new"
	mount_fs cache_size=16M
	pagefsctl pin "$MNT/old"
	rm "$SRC/old"
	pagefsctl pin "$MNT/new"
	wait_for counter_is pinned_pages 1536
}

test_file_found_missing_holds_no_memory() {
	truncate -s 2M "$SRC/pinned" "$SRC/cached"
	mount_fs entry_timeout=0
	pagefsctl pin "$MNT/pinned"
	read_file "$MNT/cached"
	rm "$SRC/pinned" "$SRC/cached"
	test ! -e "$MNT/pinned"
	test ! -e "$MNT/cached"
	wait_for counter_is pinned_pages 0
	wait_for counter_is resident_pages 0
}

test_file_that_keeps_a_link_keeps_its_pin() {
	truncate -s 2M "$SRC/file"
	ln "$SRC/file" "$SRC/link"
	mount_fs entry_timeout=0
	pagefsctl pin "$MNT/file" "$MNT/link"
	rm "$SRC/file"
	test ! -e "$MNT/file"
	read_file "$MNT/link"
	pagefsctl evict "$MNT"
	assert_counter pinned_pages 512 "$MNT/link"
}

test_open_file_outlives_an_outside_removal() {
	write_pattern "$SRC/file" 2M
	mount_fs entry_timeout=0
	hold "$MNT/file" rdwr
	held "write 2M 1M"
	rm "$SRC/file"
	test ! -e "$MNT/file"
	pagefsctl evict "$MNT"
	held "verify 0 3M"
	held close
	wait_for counter_is resident_pages 0
}

whole_mount_commands_pass_over_what_is_gone() {
	use_source "$1"
	mkdir "$OUTSIDE/dir"
	truncate -s 1M "$OUTSIDE"/{removed,replaced,kept,dir/file}
	mount_fs
	read_file "$MNT"/{removed,replaced,kept,dir/file}
	rm -r "${OUTSIDE:?}"/{removed,dir}
	touch "$OUTSIDE/new"
	mv "$OUTSIDE/new" "$OUTSIDE/replaced"
	pagefsctl sync "$MNT"
	pagefsctl unpin "$MNT"
	pagefsctl evict "$MNT"
	assert_counter resident_pages 0
}
for_each whole_mount_commands_pass_over_what_is_gone local sshfs
