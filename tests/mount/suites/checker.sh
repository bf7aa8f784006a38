# SPDX-License-Identifier: MIT
# The checker, briefly. CHECKER_SECONDS makes it run for longer.
# shellcheck shell=bash

seconds=${CHECKER_SECONDS:-3}
for name in strategy_{trim,batch,entry} changing_strategy small_folios kernel_cache scratch; do
	time_limit "$name" $((seconds + 150))
done

strategy() {
	mount_fs "cache_size=16M,truncate=$1"
	checker -t "$seconds" -k -s "$SRC" "$MNT"
}
for_each strategy trim batch entry

test_changing_strategy() {
	mount_fs cache_size=16M
	checker -t "$seconds" -p 12 -s "$SRC" "$MNT"
}

test_small_folios() {
	mount_fs cache_size=16M,max_folio=4k,policy=classic
	checker -t "$seconds" -s "$SRC" "$MNT"
}

test_kernel_cache() {
	mount_fs cache_size=16M,kernel_cache=8M,revalidate=never
	checker -t "$seconds" -s "$SRC" "$MNT"
}

test_scratch() {
	mount_scratch cache_size=16M
	checker -t "$seconds" -w "$SWAP" "$MNT"
}

# Close-to-open: files change in the source and through a second mount too.
# CHECKER_OPTIONS adds to the checker's options, such as "-o write@source,read".

read -ra more_options <<<"${CHECKER_OPTIONS-}"
# The daemons write back only when asked, so the checker knows when they do.
on_request=cache_size=256M,dirty_age=3600,attr_timeout=0.001

# over_sftp DIR OPTIONS: as mount_sshfs "$SRC" DIR, with more options.
over_sftp() {
	local server=${SFTP_SERVER:-/usr/lib/openssh/sftp-server}

	need_commands sshfs "$server"
	if [[ ! -x connect ]]; then
		printf '#!/bin/sh\nexec %s\n' "$server" >connect
		chmod +x connect
	fi
	mkdir "$1"
	start_daemon "$1" sshfs -f -o "ssh_command=$T/connect,dir_cache=no,$2" \
		"localhost:$SRC" "$1"
}

# two_mounts OPTIONS [SOURCE SOURCE]
two_mounts() {
	mkdir second
	mount_at "${2:-$SRC}" "$MNT" "$1"
	mount_at "${3:-$SRC}" "$T/second" "$1"
}

check_both_mounts() {
	checker -c -t "$seconds" -p 4 -s "$SRC" -m "$T/second" "$@" \
		"${more_options[@]}" "$MNT"
}

# On the filesystem of TMPDIR.
test_close_to_open_disk() {
	two_mounts "$on_request,entry_timeout=0"
	check_both_mounts
}

# ramfs stamps files by the clock tick.
test_close_to_open_ramfs() {
	mount_ramfs "$SRC"
	two_mounts "$on_request,entry_timeout=0"
	check_both_mounts
}

# Names must not go stale in sshfs either.
test_close_to_open_sshfs() {
	over_sftp "$T/a" entry_timeout=0
	over_sftp "$T/b" entry_timeout=0
	two_mounts "$on_request,entry_timeout=0" "$T/a" "$T/b"
	check_both_mounts -f
}

# With no LOOKUP or GETATTR before it, OPEN alone must notice each change.
test_close_to_open_cached_names() {
	two_mounts cache_size=256M,dirty_age=3600
	check_both_mounts -x replace,remove
}

test_close_to_open_kernel_cache() {
	two_mounts "$on_request,entry_timeout=0,kernel_cache=64M"
	check_both_mounts
}

test_close_to_open_background_writeback() {
	two_mounts cache_size=16M,dirty_limit=1M,dirty_age=0.002,attr_timeout=0.001,entry_timeout=0
	check_both_mounts -b
}

for name in disk ramfs sshfs cached_names kernel_cache background_writeback; do
	time_limit "close_to_open_$name" $((seconds + 150))
done

# The checker itself: it passes a filesystem that keeps the rules, and fails
# one that keeps old pages across an open.

test_close_to_open_accepts_the_bare_source() {
	checker -c -n -t 1 -s "$SRC" -m "$SRC" "$SRC"
}

test_close_to_open_rejects_a_stale_cache() {
	over_sftp "$T/a" kernel_cache
	assert_fails 'wrong bytes|the read ended' \
		checker -c -n -f -t 60 -o write@source,read@mount -s "$SRC" "$T/a"
}
