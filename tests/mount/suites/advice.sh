# SPDX-License-Identifier: MIT
# Advice, through pagefsctl advise and pagefsctl run.
# shellcheck shell=bash

# Mounts, with $file of 1,024 pages, and no markers to do the work instead.
mount_for_advice() {
	file=$MNT/file
	write_pattern "$SRC/file" 4M
	mount_fs "nomarkers${1:+,$1}"
}

need_run() {
	grep -q 'define HAVE_SECCOMP' "$BUILD/config.h" || skip "needs libseccomp"
}

run() {
	pagefsctl run -- "$@"
}

test_dontneed_drops_whole_pages_of_its_range() {
	mount_for_advice
	pagefsctl warm "$file"
	pagefsctl advise "$file" dontneed 4097 12288
	assert_counter resident_pages 1022 "$file"
	pagefsctl advise "$file" dontneed 3m
	assert_counter resident_pages 766 "$file"
	pagefsctl advise "$file" dontneed
	assert_counter resident_pages 0 "$file"
	assert_counter shadow_pages 0 "$file"
}

test_run_drops_exactly_the_range_and_no_dirty_data() {
	need_run
	need_commands xfs_io
	mount_for_advice max_folio=4k,dirty_age=600
	pagefsctl warm "$file"
	pagefsctl reclaim "$MNT"
	run adviser "$file" random read:0:512
	hold "$file" rdwr
	held "write 1536k 40k"
	run xfs_io -r -c 'fadvise -d 1m 2m' "$file"
	assert_counter resident_pages $((256 + 10)) "$file"
	assert_counter shadow_pages 256 "$file"
	held close
	verify_pattern "$file" 4M
}

test_willneed_loads_its_range_here_alone() {
	need_run
	mount_for_advice max_folio=4k
	run adviser "$file" willneed:256:512
	wait_for counter_is source_read_bytes $((2 * MIB))
	assert_counter resident_pages 512 "$file"
	# A read by the kernel, for its own cache, would have counted.
	assert_counter hits 0
	assert_counter misses 0
}

# Prints how many pages are resident after these steps on a cold file.
resident_after() {
	pagefsctl evict "$file"
	run adviser "$file" "$@"
	pagefsctl settle "$MNT"
	counter resident_pages "$file"
}

more_resident_than() {
	(($(counter resident_pages "$file") > $1))
}

# Readahead is in the background, and may start after the reader has gone.
assert_reads_ahead() {
	resident_after "$@" read:0:8 >/dev/null
	wait_for more_resident_than 8
}

test_patterns_belong_to_the_callers_open_file() {
	need_run
	mount_for_advice max_folio=4k
	assert_eq "$(resident_after random read:0:8)" 8 "resident under RANDOM"
	assert_reads_ahead random normal
	assert_reads_ahead random reopen
	assert_reads_ahead random sequential
}

test_noreuse_reads_activate_nothing() {
	need_run
	mount_for_advice max_folio=4k,policy=classic,cache_size=16M
	truncate -s 64M "$SRC/scan"
	run adviser "$file" noreuse read:0:1024 read:0:1024 read:0:1024
	read_file "$MNT/scan"
	assert_counter resident_pages 0 "$file"
	pagefsctl evict "$MNT"
	run adviser "$file" read:0:1024 read:0:1024 read:0:1024
	read_file "$MNT/scan"
	assert_ge "$(counter resident_pages "$file")" 900 "resident without the advice"
}

test_run_follows_threads_and_children() {
	need_run
	mount_for_advice
	pagefsctl warm "$file"
	# shellcheck disable=SC2016 # the inner shell expands it
	run sh -c 'adviser "$0" thread:0:100; (adviser "$0" dontneed:200:100)' "$file"
	assert_counter resident_pages 824 "$file"
}

test_run_follows_orphans() {
	need_run
	mount_for_advice
	pagefsctl warm "$file"
	mkfifo go
	# shellcheck disable=SC2016 # the inner shell expands it
	run sh -c '(read -r _ <go; adviser "$0" dontneed && touch ended) >/dev/null &' "$file" | cat
	echo >go
	wait_for test -e ended
	assert_counter resident_pages 0 "$file"
}

test_run_follows_static_programs() {
	need_run
	[[ -f $(cc -print-file-name=libc.a) ]] || skip "needs a static C library"
	cc -static -pthread -D_GNU_SOURCE -o static "$TOP/tests/mount/adviser.c"
	mount_for_advice
	pagefsctl warm "$file"
	run ./static "$file" dontneed
	assert_counter resident_pages 0 "$file"
}
plain_only run_follows_static_programs

test_run_follows_32_bit_calls() {
	need_run
	mount_for_advice
	adviser "$file" i386 || skip "needs 32-bit x86 system calls"
	truncate -s 5G "$SRC/large"
	run adviser "$MNT/large" random read:$((GIB / KIB)):64
	assert_counter resident_pages 64 "$MNT/large"
	run adviser "$MNT/large" i386:$((GIB / KIB)):16
	assert_counter resident_pages 48 "$MNT/large"
}

test_run_works_for_a_user() {
	need_run
	share_programs
	cp "$BUILD/tests/mount/adviser" "$T/bin"
	mount_for_advice allow_other,max_folio=4k
	as_user 1000 pagefsctl run -- adviser "$file" random read:0:8 dontneed:0:3
	assert_counter resident_pages 5 "$file"
}

test_run_leaves_other_files_and_errors_to_the_kernel() {
	need_run
	need_commands strace
	mount_for_advice
	strace -f -o trace -e trace=ioctl,pidfd_getfd \
		pagefsctl run -- adviser "$SRC/file" dontneed willneed
	assert_eq "$(grep -c '0xfc,\|pidfd_getfd' trace)" 0 "calls on the foreign file"
	strace -f -o trace -e trace=ioctl pagefsctl run -- adviser "$file" dontneed willneed
	assert_eq "$(grep -c '0xfc,' trace)" 2 "ioctls on ours"
	assert_refuses 'Invalid argument' run adviser "$file" nonsense
	assert_refuses 'Invalid argument' run adviser "$file" dontneed:0:-1
}
plain_only run_leaves_other_files_and_errors_to_the_kernel

test_run_does_not_write_the_file_back() {
	need_run
	need_commands xfs_io
	mount_for_advice dirty_age=600,max_folio=4k
	mkfifo commands
	run xfs_io "$file" <commands >/dev/null &
	exec 9>commands
	printf '%s\n' 'pwrite 0 8k' 'fadvise -r' 'pwrite 4m 4k' >&9
	wait_for counter_is dirty_pages 3
	assert_counter source_write_bytes 0
	exec 9>&-
	wait $!
}

test_run_ends_as_its_command_does() {
	need_run
	assert_eq "$(echo text | run cat)" text
	assert_fails '^$' run sh -c 'exit 7'
	assert_eq "$STATUS" 7
	# shellcheck disable=SC2016 # the inner shell expands it
	assert_fails '' run sh -c 'kill -USR1 $$'
	assert_eq "$(kill -l "$STATUS")" USR1
	assert_refuses 'No such file' run ./missing
	assert_eq "$STATUS" 127
	assert_refuses 'Permission denied' run "$SRC"
	assert_eq "$STATUS" 126
}

test_run_passes_signals_on() {
	local ended=0

	need_run
	pagefsctl run -- sh -c 'trap "exit 42" TERM; touch ready; while :; do sleep 0.05; done' &
	wait_for test -e ready
	kill -TERM $!
	wait $! || ended=$?
	assert_eq "$ended" 42 "the status"
}

test_run_inside_run_names_the_cause() {
	need_run
	assert_refuses 'another run' run pagefsctl run true
}
