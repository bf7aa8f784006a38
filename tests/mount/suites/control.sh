# SPDX-License-Identifier: MIT
# pagefsctl: looking, steering, unmounting, and its errors.
# shellcheck shell=bash

state_names='resident_pages dirty_pages shadow_pages swapped_pages pinned_pages
	resident_entries shadow_entries'
mount_names='pid cache_pages active_pages inactive_pages tree_nodes pending_free hits
	misses evictions refaults refault_activations readahead_pages swapins swapouts
	source_read_bytes source_write_bytes writeback_errors shadow_nodes_reclaimed
	invalidations marker_drops memory_stalls more_hits_2x refault_distance_100'
awkward=$'a "b"\\\n\e[31m\xff\xc3\xa9'

# sparse NAME SIZE...: makes files in the source.
sparse() {
	while (($#)); do
		truncate -s "$2" "$SRC/$1"
		shift 2
	done
}

test_stat_has_every_name() {
	local name

	sparse file 1M
	mount_fs
	for name in $state_names $mount_names; do
		assert_match "$(counter "$name")" '^[0-9]+$'
	done
	assert_counter pid "$PID"
	assert_eq "$(pagefsctl stat "$MNT/file" | cut -d' ' -f1 | xargs)" "$(xargs <<<"$state_names")"
}

test_directory_sums_each_file_of_its_tree_once() {
	mkdir -p "$SRC/dir/sub"
	sparse dir/a 1M dir/sub/b 8K outside 1M
	ln "$SRC/dir/a" "$SRC/dir/sub/link"
	ln -s ../outside "$SRC/dir/symlink"
	mkfifo "$SRC/dir/fifo"
	mount_fs
	pagefsctl warm "$MNT"
	assert_counter resident_pages 258 "$MNT/dir"
	assert_match "$(pagefsctl ls "$MNT/dir")" $'8K +8K +100.0% .*/dir/sub/b\n.* total$'
	pagefsctl evict "$MNT/dir"
	assert_counter resident_pages 0 "$MNT/dir"
	assert_counter resident_pages 256 "$MNT/outside"
	pagefsctl evict "$MNT"
	assert_counter resident_pages 0
}

test_looking_changes_nothing() {
	local before

	write_pattern "$SRC/file" 4M
	mount_fs
	read_file "$MNT/file"
	pagefsctl reclaim "$MNT" 2M
	pagefsctl settle "$MNT"
	before=$(pagefsctl stat "$MNT")
	pagefsctl stat "$MNT/file"
	pagefsctl ls "$MNT"
	pagefsctl map "$MNT/file"
	pagefsctl top -d 0.01 "$MNT"
	assert_eq "$(pagefsctl stat "$MNT")" "$before" "the counters"
}

test_write_only_file_can_be_looked_at() {
	share_programs
	mount_fs allow_other
	write_pattern "$MNT/file" 8k
	chown 1000 "$MNT/file"
	chmod 200 "$MNT/file"
	assert_match "$(as_user 1000 pagefsctl stat "$MNT/file")" '^resident_pages 2'
}

test_json_survives_awkward_names() {
	need_commands jq
	sparse "$awkward" 8K
	mount_fs
	pagefsctl warm "$MNT"
	assert_eq "$(pagefsctl stat --json "$MNT" | jq .resident_pages)" 2
	assert_eq "$(pagefsctl ls --json "$MNT" | jq -r .path)" "$MNT/${awkward/$'\xff'/\\xff}"
	assert_eq "$(pagefsctl ls "$MNT" | tr -cd '\n\033' | wc -c)" 2 "newlines and escapes in ls"
}

test_prometheus_format_is_valid() {
	local path

	need_commands promtool
	sparse "$awkward" 8K
	mount_fs
	pagefsctl warm "$MNT"
	for path in "$MNT" "$MNT/$awkward"; do
		pagefsctl stat --prometheus "$path" >exported
		promtool check metrics <exported
		grep -q '^pagefs_resident_pages{path=".*"} 2$' exported
	done
}
plain_only prometheus_format_is_valid

test_map_draws_each_kind_in_its_place() {
	local picture

	sparse file 256K
	mount_fs max_folio=4k,readahead=0,dirty_age=600,policy=classic
	adviser "$MNT/file" read:0:8
	pagefsctl reclaim "$MNT"
	adviser "$MNT/file" read:16:4
	hold "$MNT/file" wronly
	held "write 248k 8k"
	picture=$(pagefsctl map "$MNT/file")
	assert_match "$picture" ' 0 ~{8}\.{8}={4}\.{42}DD'$'\n'
	assert_match "$picture" '= inactive 16K +D dirty 8K +~ shadow 32K +\. absent 200K'
}

test_map_fits_the_terminal() {
	sparse "$(printf 'long%.0s' {1..30})" 200G
	mount_fs
	COLUMNS=40 LINES=12 pagefsctl map "$MNT"/long* >picture
	assert_le "$(wc -L <picture)" 40 "the width"
	assert_le "$(wc -l <picture)" 11 "the height"
}

test_map_has_colour_only_where_wanted() {
	need_commands script
	sparse file 1M
	mount_fs
	export TERM=xterm NO_COLOR=
	assert_match "$(script -qec "pagefsctl map '$MNT/file'" /dev/null)" $'\e'
	NO_COLOR=1 script -qec "pagefsctl map '$MNT/file'" /dev/null >plain
	pagefsctl map "$MNT/file" >>plain
	assert_eq "$(grep -c $'\e' plain)" 0 "lines with colour"
}

test_top_names_the_busiest_file_first() {
	local frame

	sparse busy 8M calm 64K idle 1M
	mount_fs
	read_file "$MNT/idle"
	while [[ ! -e stop ]]; do read_file "$MNT/calm" "$MNT/busy"; done &
	frame=$(pagefsctl top "$MNT")
	touch stop
	wait $!
	assert_match "$frame" $'hit ratio.*FILE\n[^\n]* /busy\n[^\n]* /calm$'
}

test_reclaim_leaves_shadows() {
	sparse file 8M
	mount_fs max_folio=4k
	pagefsctl warm "$MNT/file"
	pagefsctl reclaim "$MNT" 2M
	assert_counter shadow_pages 512 "$MNT/file"
	pagefsctl reclaim "$MNT"
	assert_counter shadow_pages 2048 "$MNT/file"
}

test_sync_and_evict_write_back() {
	mount_fs dirty_age=600
	hold "$MNT/file" wronly,creat
	held "write 0 1M"
	pagefsctl sync "$MNT/file"
	verify_pattern "$SRC/file" 1M
	held "write 1M 1M"
	pagefsctl sync "$MNT"
	verify_pattern "$SRC/file" 2M
	held "write 2M 1M"
	pagefsctl evict "$MNT/file"
	verify_pattern "$SRC/file" 3M
	assert_counter resident_pages 0 "$MNT/file"
}

test_settle_covers_a_removed_file() {
	sparse file 96M
	mount_fs max_folio=4k,truncate=entry
	pagefsctl warm "$MNT/file"
	rm "$MNT/file"
	pagefsctl settle "$MNT"
	assert_counter tree_nodes 0
	assert_counter pending_free 0
}

test_pinned_file_has_no_miss_after_a_scan() {
	local misses

	sparse hot 4M scan 160M
	mount_fs cache_size=16M
	pagefsctl pin "$MNT/hot"
	read_file "$MNT/scan"
	pagefsctl reclaim "$MNT"
	pagefsctl evict "$MNT/hot"
	misses=$(counter misses)
	read_file "$MNT/hot"
	assert_counter misses "$misses"
	assert_counter pinned_pages 1024
	pagefsctl unpin "$MNT"
	pagefsctl reclaim "$MNT"
	assert_counter resident_pages 0
}

test_pinning_too_much_is_refused_with_the_sizes() {
	mkdir "$SRC/dir"
	sparse old 1M dir/a 2M dir/b 14M
	mount_fs cache_size=16M
	pagefsctl pin "$MNT/old"
	assert_refuses 'cannot pin 16M: .* allows [0-9.]+M .* 1M already' pagefsctl pin "$MNT/dir" "$MNT/old"
	assert_eq "$STATUS" 1
	assert_counter resident_pages 256
}

test_failed_pin_leaves_nothing_half_pinned() {
	write_pattern "$SRC/a" 1M
	write_pattern "$SRC/b" 1M
	write_pattern "$SRC/old" 1M
	enable_faults
	mount_fs
	pagefsctl pin "$MNT/old"
	pagefsctl warm "$MNT/a"
	fault on read EIO
	assert_refuses 'b: Input/output error' pagefsctl pin "$MNT/old" "$MNT/a" "$MNT/b"
	assert_counter pinned_pages 256
}

test_signal_stops_long_work() {
	local ended=0

	sparse file 8T
	mount_fs
	env --default-signal pagefsctl warm "$MNT/file" &
	wait_for eval '! counter_is evictions 0'
	kill -INT $!
	wait $! || ended=$?
	assert_eq "$ended" 130 "the status"
}

test_set_changes_all_or_nothing() {
	local before

	mount_fs
	pagefsctl set "$MNT" cache_size=32M truncate=batch readahead=0 dirty_age=0.5 \
		dirty_limit=2M shadow_limit=1M
	before=$(pagefsctl get "$MNT")
	assert_eq "$(xargs <<<"$before")" "cache_size=$((32 * MIB)) shadow_limit=$MIB truncate=batch readahead=0 dirty_limit=$((2 * MIB)) dirty_age=0.5 revalidate=0 kernel_cache=0 source_timeout=0"
	assert_refuses 'truncate' pagefsctl set "$MNT" cache_size=48M truncate=fast
	assert_eq "$STATUS" 2
	assert_refuses 'cannot change' pagefsctl set "$MNT" max_folio=4k
	assert_refuses '16M' pagefsctl set "$MNT" cache_size=1M
	assert_refuses 'memory' pagefsctl set "$MNT" cache_size=900T
	assert_eq "$(pagefsctl get "$MNT")" "$before"
}

test_shrinking_under_load_returns_memory() {
	sparse file 512M
	mount_fs cache_size=256M
	pagefsctl warm "$MNT/file"
	while [[ ! -e stop ]]; do read_file "$MNT/file"; done &
	pagefsctl set "$MNT" cache_size=16M
	assert_le "$(awk '$1 == "VmRSS:" { print $2 }' "/proc/$PID/status")" $((66 * KIB)) "RSS in KiB"
	touch stop
	wait $!
}
plain_only shrinking_under_load_returns_memory

test_umount_waits_for_the_daemon() {
	mount_fs
	hold "$MNT/file" wronly,creat
	held "write 0 8M"
	assert_refuses busy pagefsctl umount "$MNT"
	held close
	pagefsctl umount "$MNT"
	assert_match "$(ps -o stat= "$PID")" '^(Z|$)'
	assert_eq "$(mount_count "$MNT")" 0 mounts
	verify_pattern "$SRC/file" 8M
}

test_umount_works_for_a_user() {
	daemon_as_user 1000
	mount_fs
	as_user 1000 pagefsctl umount "$MNT"
	assert_eq "$(daemon_status)" 0 "the daemon's status"
}

test_umount_keeps_data_that_cannot_be_written() {
	enable_faults
	mount_fs
	fault on write ENOSPC
	assert_fails ENOSPC write_pattern "$MNT/file" 1M
	assert_refuses 'left mounted.*No space' pagefsctl umount "$MNT"
	fault off
	pagefsctl umount "$MNT"
	verify_pattern "$SRC/file" 1M
}

test_forced_umount_reports_the_loss() {
	enable_faults
	mount_fs
	fault on write EIO
	assert_fails EIO write_pattern "$MNT/file" 1M
	assert_refuses 'did not reach the source' pagefsctl umount --force "$MNT"
	assert_eq "$(daemon_status)" 1 "the daemon's status"
}

test_dead_mount_gets_one_line() {
	local command

	sparse file 1M
	mount_fs
	kill -KILL "$PID"
	daemon_status
	for command in stat ls warm settle top reclaim; do
		assert_refuses 'mount is dead' pagefsctl "$command" "$MNT"
		assert_eq "$STATUS" 1
	done
	assert_refuses 'mount is dead' pagefsctl map "$MNT/file"
	assert_refuses 'mount was dead' pagefsctl umount "$MNT"
	assert_eq "$(mount_count "$MNT")" 0 mounts
}

test_wrong_paths_get_one_line() {
	local command

	mkdir "$SRC/dir"
	mkfifo "$SRC/fifo"
	mount_fs
	for command in stat ls map top warm evict pin unpin sync reclaim settle get umount; do
		assert_refuses 'not on a pagefs mount' pagefsctl "$command" "$SRC"
		assert_eq "$STATUS" 1
	done
	assert_refuses 'No such file' pagefsctl stat "$MNT/$awkward"
	assert_refuses 'not a regular file' pagefsctl stat "$MNT/fifo"
	assert_refuses 'is a directory' pagefsctl map "$MNT/dir"
	assert_refuses 'not the root' pagefsctl reclaim "$MNT/dir"
	assert_refuses 'only a scratch mount' pagefsctl swapon "$MNT" "$SWAP"
}

test_missing_right_gets_one_line() {
	local command

	share_programs
	sparse file 1M private 1M
	chmod 600 "$SRC/private"
	mount_fs allow_other
	for command in pin unpin reclaim umount; do
		assert_refuses "owner .uid 0. and root" as_user 1000 pagefsctl "$command" "$MNT"
		assert_eq "$STATUS" 1
	done
	assert_refuses owner as_user 1000 pagefsctl set "$MNT" truncate=batch
	assert_refuses 'Permission denied' as_user 1000 pagefsctl stat "$MNT/private"
	assert_match "$(as_user 1000 pagefsctl top -d 0.01 "$MNT")" 'Only the mount.s owner'
	# For another user, the root means the files that they can open.
	pagefsctl warm "$MNT"
	assert_refuses 'private: Permission denied' as_user 1000 pagefsctl evict "$MNT"
	assert_counter resident_pages 0 "$MNT/file"
	assert_counter resident_pages 256 "$MNT/private"
}

test_wrong_usage_gets_one_line() {
	local words

	for words in '' frobnicate stat 'stat a b' 'stat --watch a' 'stat --json --prometheus a' \
		'advise a soon' 'advise a dontneed 1x' 'reclaim a lots' 'set a truncate' \
		'top -d 0 a' 'top -n many a' 'top -n' run; do
		# shellcheck disable=SC2086 # they are words
		assert_refuses '^pagefsctl: ' pagefsctl $words
		assert_eq "$STATUS" 2 "the status of '$words'"
	done
}

# completions WORD...: what Tab offers for the last of them.
completions() {
	COMP_WORDS=(pagefsctl "$@") COMP_CWORD=$#
	_pagefsctl || :
	echo "${COMPREPLY[*]}"
}

test_completion_knows_commands_and_mounts() {
	local command

	# shellcheck source=src/ctl/completions/pagefsctl
	. "$TOP/src/ctl/completions/pagefsctl"
	mkdir 'a mount'
	mount_at "$SRC" "$T/a mount"
	trap - ERR
	set +e
	for command in $(pagefsctl --help | awk '/^  / { print $1 }'); do
		assert_match " $(completions "$command") " " $command "
	done
	assert_eq "$(completions umount --force "$T/")" "$T/a mount"
	assert_eq "$(completions advise file w)" willneed
	assert_eq "$(completions set m truncate '=' b)" batch
	assert_eq "$(completions stat --p)" --prometheus
}
