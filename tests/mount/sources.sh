# SPDX-License-Identifier: MIT
# Filesystems for a test to put under pagefs. harness.sh includes this file.
# Each function skips the test if this machine cannot make its filesystem.
# shellcheck shell=bash

# mount_tmpfs DIR [OPTIONS]: a disk that is small, or quick.
mount_tmpfs() {
	need_root
	mount -t tmpfs -o "mode=755${2:+,$2}" tmpfs "$1"
}

# mount_ramfs DIR: its times move only at a tick of the clock.
mount_ramfs() {
	need_root
	mount -t ramfs -o mode=755 ramfs "$1" || skip "needs ramfs"
}

# mount_disk DIR TYPE SIZE [MKFS_OPTION...]: a new filesystem on a loop device.
# Its image is $T/images/TYPE, on a tmpfs of its own.
mount_disk() {
	need_commands "mkfs.$2"
	mkdir "$T/images"
	mount_tmpfs "$T/images"
	truncate -s "$3" "$T/images/$2"
	"mkfs.$2" -q "${@:4}" "$T/images/$2" >/dev/null
	mount -o loop "$T/images/$2" "$1" || skip "needs $2 and a loop device"
}

# mount_sshfs REMOTE DIR: shows the directory REMOTE through SFTP, with no ssh
# and no network. Sets $SSHFS_PID.
mount_sshfs() {
	local server=${SFTP_SERVER:-/usr/lib/openssh/sftp-server}

	need_commands sshfs "$server"
	if [[ ! -x $STATE/connect ]]; then
		printf '#!/bin/sh\nexec %s\n' "$server" >"$STATE/connect"
		chmod +x "$STATE/connect"
	fi
	start_daemon "$2" sshfs -f -o "ssh_command=$STATE/connect,dir_cache=no" \
		"localhost:$1" "$2"
	# shellcheck disable=SC2034 # for the test
	SSHFS_PID=$PID
}

# use_source KIND: makes $SRC a filesystem of that kind, where "local" is that
# of $T. Sets $OUTSIDE to where somebody else would reach the same files.
use_source() {
	OUTSIDE=$SRC
	case $1 in
	local) ;;
	tmpfs | ramfs) "mount_$1" "$SRC" ;;
	ext4) mount_disk "$SRC" ext4 64M -b 4096 -I 256 ;;
	xfs) mount_disk "$SRC" xfs 300M ;;
	sshfs)
		OUTSIDE=$T/remote
		mkdir "$OUTSIDE"
		mount_sshfs "$OUTSIDE" "$SRC"
		;;
	*) fail "there is no source of the kind '$1'" ;;
	esac
}

# stop_sshfs, and later resume_sshfs: the source stalls, and then goes on.
stop_sshfs() {
	kill -STOP "$SSHFS_PID"
	wait_for sshfs_is_stopped
}

sshfs_is_stopped() {
	! grep -qs '^State:.[^T]' "/proc/$SSHFS_PID/task"/*/status
}

resume_sshfs() {
	kill -CONT "$SSHFS_PID"
}

# forget_sshfs_files: as under memory pressure, the kernel forgets its idle files,
# and so sshfs gives them new numbers.
forget_sshfs_files() {
	need_root
	mount -i -o remount "$SRC"
}

# kill_sshfs: its daemon dies, and the dead mount is removed.
kill_sshfs() {
	kill -KILL "$SSHFS_PID"
	daemon_status "$SRC" >/dev/null
	detach "$SRC"
}
