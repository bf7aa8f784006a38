# SPDX-License-Identifier: MIT
# Starting and ending the daemon, and what it says when it cannot start.
# shellcheck shell=bash

refuses_to_mount() {
	assert_refuses "$1" "${DAEMON_PREFIX[@]}" pagefs "${@:2}"
	assert_eq "$(mount_count "$MNT")" 0 mounts
}

test_bad_paths_get_one_line() {
	touch file
	refuses_to_mount 'missing.*No such file' "$T/missing" "$MNT"
	refuses_to_mount 'missing.*No such file' "$SRC" "$T/missing"
	refuses_to_mount 'file.*[Nn]ot a directory' "$T/file" "$MNT"
	refuses_to_mount 'missing.*No such file' -o "swap_dir=$T/missing" none "$MNT"
	refuses_to_mount 'No such file' "$T/two"$'\n'lines "$MNT"
}

test_bad_options_get_one_line() {
	local option

	for option in cache_size={banana,1M,-1G,99999999999T,} shadow_limit=1x \
		truncate=fast policy=mru max_folio=5k dirty_age=soon colour=blue; do
		refuses_to_mount "${option%%=*}" -o "$option" "$SRC" "$MNT"
	done
}

test_one_argument_is_a_usage_error() {
	assert_refuses usage: pagefs "$MNT"
	assert_eq "$STATUS" 2
	assert_eq "$(mount_count "$MNT")" 0 mounts
}

test_missing_dev_fuse_gets_one_line() {
	need_root
	mkdir dev
	mount_tmpfs dev
	cp -a /dev/null dev
	mount --bind dev /dev
	refuses_to_mount /dev/fuse "$SRC" "$MNT"
	umount --lazy /dev
}

test_forbidden_dev_fuse_gets_one_line() {
	daemon_as_user 4242
	chmod 600 "$T/bin/fuse"
	refuses_to_mount /dev/fuse "$SRC" "$MNT"
}

test_mount_answers_when_pagefs_returns() {
	echo hello >"$SRC/file"
	pagefs -o cache_size=16M src mnt
	assert_eq "$(<"$MNT/file")" hello
	assert_counter cache_pages 4096
	assert_eq "$(findmnt -n -o FSTYPE "$MNT")" fuse.pagefs type
	pagefsctl umount "$MNT"
}

signal_writes_everything_back() {
	mount_fs dirty_age=600
	hold "$MNT/file" wronly,creat
	held "write 0 300k"
	assert_counter dirty_pages 75
	kill "-$1" "$PID"
	assert_eq "$(daemon_status)" 0 "the daemon's status"
	assert_eq "$(mount_count "$MNT")" 0 mounts
	verify_pattern "$SRC/file" 300k
}
for_each signal_writes_everything_back TERM INT HUP

# Names each file in "closed" once its close has returned.
write_until_it_fails() {
	local i=0

	while write_pattern "$MNT/$1.$i" 1500k 2>/dev/null; do
		echo "$1.$((i++))" >>closed
	done
}

enough_are_closed() {
	[[ -f closed ]] && (($(wc -l <closed) >= 20))
}

test_kill_keeps_what_was_closed_or_synced() {
	local name

	mount_fs cache_size=16M,dirty_age=600
	hold "$MNT/synced" wronly,creat
	held "write 0 1001k"
	held fsync
	for name in a b c; do
		spawn write_until_it_fails "$name"
	done
	wait_for enough_are_closed
	kill -KILL "$PID"
	assert_eq "$(daemon_status)" 137 "the daemon's status"
	wait_all
	detach
	mount_fs
	verify_pattern "$MNT/synced" 1001k
	while read -r name; do
		verify_pattern "$MNT/$name" 1500k
	done <closed
}
