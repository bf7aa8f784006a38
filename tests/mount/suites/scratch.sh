# SPDX-License-Identifier: MIT
# Scratch mounts: swap, its limits, and what is left afterwards.
# shellcheck shell=bash

# The daemon's descriptors of unnamed files in a directory.
swap_files() {
	find "/proc/$PID/fd" -lname "$1/* (deleted)"
}

used_kib() {
	df --output=used "$1" | tail -n 1 | tr -d ' '
}

used_at_most() {
	(($(used_kib "$1") <= $2))
}

write_and_verify() {
	write_pattern "$@"
	verify_pattern "$@"
}

swapped_more_than() {
	[[ -e finished ]] || (($(counter swapouts) > $1))
}

rotate_swap_until_done() {
	local from=$SWAP to=$T/swap2 next

	until [[ -e finished ]]; do
		pagefsctl swapon "$MNT" "$to"
		wait_for swapped_more_than $(($(counter swapouts) + 4096))
		pagefsctl swapoff "$MNT" "$from"
		assert_eq "$(swap_files "$from")" "" "swap files after swapoff"
		next=$from from=$to to=$next
	done
}

test_twenty_times_the_budget_while_swap_comes_and_goes() {
	local i rotation size

	size=$(scaled 80M 20M)
	mkdir swap2
	mount_scratch cache_size=16M
	rotate_swap_until_done &
	rotation=$!
	for i in 1 2 3 4; do
		spawn write_and_verify "$MNT/$i" "$size"
	done
	wait_all
	touch finished
	wait "$rotation"
	for i in 1 2 3 4; do
		verify_pattern "$MNT/$i" "$size"
	done
	assert_ge "$(counter swapouts)" 16384 swapouts
	assert_ge "$(counter swapins)" 16384 swapins
}

# Fills the mount, which must take at least $1 MiB and at most $2.
fills_up_and_recovers() {
	local size

	write_pattern "$MNT/earlier" 4M
	assert_fails 'write: ENOSPC' write_pattern "$MNT/filler" 200M
	size=$(stat -c %s "$MNT/filler")
	assert_ge $((size + 4 * MIB)) $(($1 * MIB)) "the data held"
	assert_le $((size + 4 * MIB)) $(($2 * MIB)) "the data held"
	verify_pattern "$MNT/earlier" 4M
	verify_pattern "$MNT/filler" "$size"
	truncate -s 64M "$MNT/holes"
	assert_same <(head -c 64M /dev/zero) "$MNT/holes"
	rm "$MNT/filler"
	write_and_verify "$MNT/later" $((size - 2 * MIB))
	verify_pattern "$MNT/earlier" 4M
}

test_full_size_gives_enospc() {
	mount_scratch cache_size=16M,size=40M
	fills_up_and_recovers 39 40
}

test_full_swap_disk_gives_enospc() {
	mount_tmpfs "$SWAP" size=48M
	mount_scratch cache_size=16M
	fills_up_and_recovers 32 64
}

test_noswap_gives_enospc_at_the_budget() {
	mount_scratch cache_size=32M,noswap
	fills_up_and_recovers 20 32
	assert_counter swapouts 0
}

test_swapoff_refuses_what_cannot_fit() {
	mount_scratch cache_size=16M
	write_pattern "$MNT/file" 40M
	assert_refuses 'does not fit' pagefsctl swapoff "$MNT" "$SWAP"
	verify_pattern "$MNT/file" 40M
	write_and_verify "$MNT/more" 20M
	rm "$MNT/more"
	truncate -s 4M "$MNT/file"
	pagefsctl reclaim "$MNT"
	assert_counter swapped_pages 1024 "$MNT/file"
	pagefsctl swapoff "$MNT" "$SWAP"
	assert_counter swapped_pages 0
	verify_pattern "$MNT/file" 4M
}

test_damaged_swap_gives_eio() {
	local file offset

	mount_scratch max_folio=4k
	write_pattern "$MNT/sound" 1M
	{ head -c 8192 /dev/zero && echo 'the page to damage'; } >"$MNT/file"
	pagefsctl reclaim "$MNT"
	assert_counter resident_pages 0
	file=$(swap_files "$SWAP")
	offset=$(head -c 64M "$file" | grep -abo 'the page to damage' | cut -d: -f1)
	printf T | dd of="$file" bs=1 seek="$offset" conv=notrunc,fsync status=none
	assert_fails 'Input/output error' dd if="$MNT/file" bs=4k skip=2
	assert_fails 'Input/output error' dd if="$MNT/file" bs=4k skip=2
	dd if="$MNT/file" bs=4k count=2 status=none | cmp -n 8192 - /dev/zero
	verify_pattern "$MNT/sound" 1M
	rm "$MNT/file"
}

test_failing_swap_loses_nothing() {
	enable_faults
	mount_scratch cache_size=16M
	write_pattern "$MNT/file" 32M
	fault on read EIO
	assert_fails 'verify: EIO' verify_pattern "$MNT/file" 32M
	fault on write EIO
	assert_fails 'write: (EIO|ENOSPC)' write_pattern "$MNT/more" 32M
	fault on transfer short
	verify_pattern "$MNT/file" 32M
	fault off
	verify_pattern "$MNT/more" "$(stat -c %s "$MNT/more")"
}

test_dontneed_discards_nothing() {
	mount_scratch cache_size=16M
	write_pattern "$MNT/file" 24M
	pagefsctl advise "$MNT/file" dontneed
	dd if="$MNT/file" iflag=nocache count=0 status=none
	pagefsctl evict "$MNT/file"
	verify_pattern "$MNT/file" 24M
}

test_holes_take_no_swap() {
	mount_scratch cache_size=16M
	truncate -s 128M "$MNT/file"
	assert_same <(head -c 128M /dev/zero) "$MNT/file"
	assert_ge "$(counter resident_pages)" 2048 resident_pages
	assert_counter swapouts 0
	assert_eq "$(stat -c %b "$MNT/file")" 0 blocks
}

disk_space_comes_back() {
	mount_tmpfs "$SWAP"
	mount_scratch "cache_size=16M,truncate=$1"
	write_pattern "$MNT/file" 96M
	pagefsctl reclaim "$MNT"
	assert_ge "$(used_kib "$SWAP")" $((96 * KIB)) "swap in KiB"
	truncate -s 64M "$MNT/file"
	fallocate --punch-hole --offset 0 --length 32M "$MNT/file"
	assert_counter swapped_pages 8192 "$MNT/file"
	wait_for used_at_most "$SWAP" $((48 * KIB))
	fileio "open $MNT/file rdonly" "verify 32M 32M"
	rm "$MNT/file"
	wait_for used_at_most "$SWAP" $((16 * KIB))
	wait_for counter_is swapped_pages 0
}
for_each disk_space_comes_back trim batch entry

test_df_tells_the_truth() {
	mount_scratch cache_size=16M,size=100M
	assert_eq "$(df --output=size,used,avail "$MNT" | tail -n 1 | xargs)" "102400 0 102400"
	write_pattern "$MNT/file" 30M
	assert_eq "$(df --output=size,used,avail "$MNT" | tail -n 1 | xargs)" "102400 30720 71680"
	assert_eq "$(du -k "$MNT/file" | cut -f 1)" 30720 du
	pagefsctl set "$MNT" size=50M
	assert_eq "$(df --output=size,used,avail "$MNT" | tail -n 1 | xargs)" "51200 30720 20480"
	rm "$MNT/file"
	wait_for used_at_most "$MNT" 0
}

test_nothing_is_left_behind() {
	mkdir tmp
	export TMPDIR=$T/tmp
	mount_scratch cache_size=16M
	mkdir "$MNT/dir"
	write_pattern "$MNT/dir/file" 24M
	assert_eq "$(find tmp "$SWAP" -type f -size +8k)" "" "named files with data"
	assert_match "$(stat -L -c %a "$(swap_files "$SWAP")")" '^[0-7]?00$|^0$'
	kill -KILL "$PID"
	assert_eq "$(daemon_status)" 137 "the daemon's status"
	detach
	mount_scratch
	assert_eq "$(ls -A "$MNT")" "" "a new mount"
	assert_eq "$(find tmp "$SWAP" -name file)" "" "what the killed daemon left"
	touch "$MNT/another"
	unmount
	assert_eq "$(find tmp "$SWAP" -mindepth 1)" "" "what is left"
}
