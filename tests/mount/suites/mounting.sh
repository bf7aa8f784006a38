# SPDX-License-Identifier: MIT
# mount(8), remounts, and the options that it passes on.
# shellcheck shell=bash

# Puts pagefs where "make install" would, for this test alone.
install_pagefs() {
	need_commands mount.fuse3
	mount_tmpfs /usr/local/bin
	cp "$BUILD/pagefs" /usr/local/bin
}

test_mount_finds_pagefs_in_the_default_prefix() {
	install_pagefs
	env -i "$(command -v mount)" -t fuse.pagefs -o cache_size=16M,_netdev "$SRC" "$MNT"
	echo data >"$MNT/file"
	pagefsctl umount "$MNT"
	assert_eq "$(<"$SRC/file")" data
}

test_mount_takes_the_path_of_pagefs() {
	need_root
	need_commands mount.fuse3
	mount -t fuse -o cache_size=16M "$BUILD/pagefs#$SRC" "$MNT"
	assert_counter cache_pages 4096
	pagefsctl umount "$MNT"
}

test_remount_changes_flags_and_live_options() {
	install_pagefs
	mount_fs
	echo data >"$MNT/file"
	mount -o remount,ro "$MNT"
	assert_fails 'Read-only' touch "$MNT/file"
	mount -o remount,rw,noexec,cache_size=32M "$MNT"
	touch "$MNT/file"
	assert_match "$(findmnt -no OPTIONS "$MNT")" noexec
	assert_counter cache_pages 8192
	assert_refuses 'not a pagefs mount' pagefs -o remount "$SRC" "$SWAP"
}

test_daemon_may_drop_its_privileges() {
	local pid

	install_pagefs
	mount -t fuse.pagefs -o cache_size=16M,drop_privileges "$SRC" "$MNT"
	write_pattern "$MNT/file" 1M
	pid=$(counter pid)
	assert_match "$(grep CapEff "/proc/$pid/status")" $'\t0+$'
	pagefsctl umount "$MNT"
	verify_pattern "$SRC/file" 1M
}
# A sanitizer cannot look for leaks without the right to trace.
plain_only daemon_may_drop_its_privileges

test_max_read_and_nosymfollow_work() {
	need_root
	write_pattern "$SRC/file" 1M
	ln -s file "$SRC/link"
	mount_fs max_read=16k,nosymfollow
	assert_match "$(findmnt -no OPTIONS "$MNT")" max_read=16384
	verify_pattern "$MNT/file" 1M
	assert_fails 'Too many levels' cat "$MNT/link"
}

test_same_source_is_not_mounted_twice() {
	mount_fs
	assert_refuses 'already mounted' pagefs "$SRC" "$MNT"
	assert_eq "$(mount_count "$MNT")" 1 mounts
}

test_dead_mount_is_not_covered() {
	mount_fs attr_timeout=600
	stat "$MNT" >/dev/null
	kill -KILL "$PID"
	daemon_status >/dev/null
	assert_refuses 'a dead mount is there' pagefs "$SWAP" "$MNT"
	assert_eq "$(mount_count "$MNT")" 1 mounts
}

test_failed_mount_leaves_nothing_behind() {
	daemon_as_user 4242
	assert_refuses 'nosymfollow needs' as_user 4242 pagefs -o "nosymfollow,swap_dir=$SWAP" none "$MNT"
	assert_eq "$(mount_count "$MNT") $(ls -A "$SWAP")" '0 ' "what is left"
}
