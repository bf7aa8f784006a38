# SPDX-License-Identifier: MIT
# Growing files, copies, file flags, unnamed files and directory offsets.
# shellcheck shell=bash

reader_follows_a_growing_file_on() {
	use_source "$1"
	echo one >"$OUTSIDE/log"
	mount_fs attr_timeout=0.2
	hold "$MNT/log" rdonly
	held "expect 0 one"
	held "eof 4"
	echo two >>"$OUTSIDE/log"
	wait_for is_not_at_the_end 4
	held "expect 4 two"
}
for_each reader_follows_a_growing_file_on local sshfs

is_not_at_the_end() {
	ask "eof $1"
	(hear ERANGE) 2>/dev/null
}

test_copy_shares_blocks() {
	use_source xfs
	mount_fs
	write_pattern "$MNT/a" 8M
	fileio "open $MNT/b wronly,creat" "copy $MNT/a" close
	assert_same "$SRC/a" "$MNT/b"
	assert_match "$(filefrag -v "$SRC/b")" shared
	assert_counter source_write_bytes $((8 * MIB))
}

copy_agrees_with_the_cache_on() {
	local dir

	use_source "$1"
	mkdir plain
	mount_fs dirty_age=600
	for dir in plain "$MNT"; do
		write_pattern "$dir/from" 1M
		xfs_io -f -c 'pwrite -q -S 1 0 300k' -c "copy_range -s 5000 -d 100000 -l 70001 $dir/from" \
			-c 'pwrite -q -S 2 99990 20' -c "copy_range -s 1000000 -d 400000 -l 1m $dir/from" "$dir/to"
	done
	assert_same plain/to "$MNT/to"
	cmp plain/to "$OUTSIDE/to"
}
for_each copy_agrees_with_the_cache_on local sshfs

test_append_only_file_can_be_appended_to_and_no_more() {
	use_source ext4
	echo one >"$SRC/log"
	chattr +a "$SRC/log"
	mount_fs
	echo two >>"$MNT/log"
	assert_match "$(lsattr "$MNT/log")" '^-*a'
	hold "$MNT/log" wronly,append
	assert_fails EPERM fileio "open $MNT/log rdwr"
	held "truncate 0" EPERM
	assert_fails 'not permitted' rm "$MNT/log"
	held "line three"
	assert_eq "$(xargs <"$MNT/log")" 'one two three'

	chattr -a "$MNT/log"
	fileio "open $MNT/log rdwr" "put 0 ONE" close
	assert_eq "$(xargs <"$SRC/log")" 'ONE two three'
}

test_immutable_file_keeps_what_was_written_before() {
	use_source ext4
	mount_fs dirty_age=600
	hold "$MNT/file" rdwr,creat
	held "put 0 kept"
	chattr +i "$MNT/file"
	assert_match "$(lsattr "$SRC/file")" '^-*i'
	held "put 0 lost" EPERM
	assert_fails EPERM fileio "open $MNT/file wronly"
	held close
	assert_eq "$(<"$SRC/file")" kept
}

need_libfuse_for() {
	grep -q "define HAVE_STRUCT_FUSE_LOWLEVEL_OPS_$1 1" "$BUILD/config.h" ||
		skip "$1 IS NOT TESTED: it needs libfuse $2"
}

test_unnamed_file_can_be_given_a_name() {
	need_libfuse_for TMPFILE 3.17
	mount_fs
	hold "$MNT" rdwr,tmpfile
	held "pattern file"
	held "write 0 1M"
	assert_eq "$(ls "$SRC")" '' "the listing"
	held "link $MNT/file"
	held "write 1M 1M"
	held close
	verify_pattern "$SRC/file" 2M
	verify_pattern "$MNT/file" 2M
}

test_birth_time_is_the_sources() {
	need_libfuse_for STATX 3.18
	use_source ext4
	mount_fs
	touch "$MNT/file"
	assert_ge "$(stat -c %W "$MNT/file")" 1 "the birth time"
	assert_eq "$(stat -c %w "$MNT/file")" "$(stat -c %w "$SRC/file")" "the birth time"
}

offsets_fit_32_bits_with_revalidate() {
	use_source ext4
	fileio "names $SRC 3000"
	assert_fails EOVERFLOW fileio "list32 $SRC"
	mount_fs "revalidate=$1"
	fileio "list32 $MNT"
	diff <(ls "$SRC") <(ls "$MNT")
	find "$MNT" -type f -delete
	assert_eq "$(ls "$SRC")" lost+found
}
for_each offsets_fit_32_bits_with_revalidate 0 never
