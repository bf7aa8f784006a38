# SPDX-License-Identifier: MIT
# A source that is mounted late or again, and mounts below it.
# shellcheck shell=bash

test_source_that_is_mounted_late_is_shown() {
	need_root
	mount_fs
	ls "$MNT"
	mount_tmpfs "$SRC"
	echo outside >"$SRC/a"
	echo inside >"$MNT/b"
	assert_eq "$(cat "$MNT/a" "$SRC/b" | xargs)" 'outside inside'
	unmount
	umount "$SRC"
	assert_eq "$(ls -A "$SRC")" '' "the hidden directory"
}

test_open_file_stays_on_the_filesystem_that_a_mount_hides() {
	need_root
	mount_fs
	hold "$MNT/file" rdwr,creat
	held "write 0 4k"
	mount_tmpfs "$SRC"
	assert_eq "$(ls "$MNT")" '' "the listing"
	held "write 4k 4k"
	held close
	unmount
	umount "$SRC"
	verify_pattern "$SRC/file" 8k
}

mount_recovers_with_revalidate() {
	use_source sshfs
	mkdir "$OUTSIDE/dir"
	write_pattern "$OUTSIDE/dir/cached" 1M
	write_pattern "$OUTSIDE/dir/cold" 1M
	touch -d 2001-01-01 "$OUTSIDE"/dir/*
	mount_fs "revalidate=$1"
	verify_pattern "$MNT/dir/cached" 1M
	cd "$MNT/dir" || exit
	kill_sshfs
	assert_fails 'Input/output' cat cold
	mount_sshfs "$OUTSIDE" "$SRC"
	wait_for test -e cold
	verify_pattern cold 1M
	verify_pattern "$MNT/dir/cached" 1M
	assert_counter source_read_bytes $((2 * MIB))
	echo new >"$MNT/dir/new"
	assert_eq "$(<"$OUTSIDE/dir/new")" new
}
for_each mount_recovers_with_revalidate 0 never

dirty_file_and_dead_source() {
	use_source sshfs
	mkdir "$OUTSIDE/dir"
	echo old >"$OUTSIDE/dir/file"
	mount_fs dirty_age=600
	hold "$MNT/dir/file" rdwr
	held "put 0 new"
	kill_sshfs
	held close EIO
}

test_dirty_data_is_written_to_the_new_mount() {
	dirty_file_and_dead_source
	mount_sshfs "$OUTSIDE" "$SRC"
	wait_for grep -q new "$OUTSIDE/dir/file"
	pagefsctl umount "$MNT"
}

test_dirty_data_is_not_written_to_another_file() {
	dirty_file_and_dead_source
	echo a different file >"$OUTSIDE/dir/file"
	mount_sshfs "$OUTSIDE" "$SRC"
	wait_for grep -qs different "$MNT/dir/file"
	assert_refuses 'did not reach the source' pagefsctl umount --force "$MNT"
	assert_eq "$(daemon_status)" 1 "the daemon's status"
	assert_eq "$(<"$OUTSIDE/dir/file")" 'a different file'
}

test_empty_directory_is_not_taken_for_the_source() {
	use_source sshfs
	mount_fs
	kill_sshfs
	assert_fails 'Input/output' touch "$MNT/file"
	assert_fails 'Input/output' ls "$MNT"
	assert_eq "$(ls -A "$SRC")" '' "the hidden directory"
}

test_idle_submount_is_let_go() {
	mkdir "$SRC/disk"
	mount_tmpfs "$SRC/disk"
	mkdir "$SRC/disk/dir"
	echo data >"$SRC/disk/dir/file"
	mount_fs
	cat "$MNT/disk/dir/file"
	echo more >"$MNT/disk/new"
	wait_for umount "$SRC/disk" 2>/dev/null
	assert_eq "$(ls -A "$MNT/disk")" '' "the listing"
}

test_new_writer_does_not_join_a_file_that_a_mount_hides() {
	need_root
	mkdir "$T/remote" "$T/hidden"
	mount --bind "$SRC" "$T/hidden"
	echo old | tee "$SRC/file" "$T/remote/file"
	touch -d 2001-01-01 "$SRC/file" "$T/remote/file"
	mount_fs entry_timeout=0
	hold "$MNT/file" rdonly
	held "expect 0 old"
	mount --make-private "$T/hidden"
	mount_sshfs "$T/remote" "$SRC"
	echo added >>"$MNT/file"
	assert_eq "$(xargs <"$T/remote/file"), $(<"$T/hidden/file")" 'old added, old'
}

test_rewound_directory_lists_the_new_mount() {
	need_root
	mkdir "$T/disk"
	mount_tmpfs "$T/disk"
	touch "$T/disk/new"
	mount_fs revalidate=never
	assert_eq "$(python3 -c 'import os, subprocess, sys
fd = os.open(sys.argv[1], os.O_RDONLY)
os.listdir(fd)
subprocess.run(["mount", "--bind", *sys.argv[2:]], check=True)
print(*os.listdir(fd))' "$MNT" "$T/disk" "$SRC")" new
	assert_eq "$(ls "$MNT")" new "the listing"
}

# remount_beside_an_open_file stop|keep: what becomes of the first sshfs.
remount_beside_an_open_file() {
	use_source sshfs
	echo old >"$OUTSIDE/file"
	touch -d 2001-01-01 "$OUTSIDE/file"
	mount_fs entry_timeout=0,dirty_age=600
	hold "$MNT/file" rdwr
	[[ $1 == keep ]] || stop_sshfs
	detach "$SRC"
	mount_sshfs "$OUTSIDE" "$SRC"
}

test_open_file_stays_one_file_across_a_lazy_remount() {
	remount_beside_an_open_file keep
	held "put 0 new"
	assert_eq "$(<"$MNT/file")" new
}

test_stalled_old_mount_holds_up_no_lookup() {
	remount_beside_an_open_file stop
	assert_eq "$(ls "$MNT")" file "the listing"
	test -e "$MNT/file"
}
