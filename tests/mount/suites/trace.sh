# SPDX-License-Identifier: MIT
# pagefsctl trace, and replaying what it records.
# shellcheck shell=bash

start_recording() {
	pagefsctl trace -o trace.csv "$MNT" 2>recorder.err &
	RECORDER=$!
	wait_for test -s trace.csv
}

stop_recording() {
	kill -TERM "$RECORDER"
	wait "$RECORDER"
}

# columns LIST: those columns of each record, as cut(1) numbers them.
columns() {
	tail -n +2 trace.csv | cut -d , -f "$1"
}

test_each_kind_of_operation_is_recorded() {
	local record

	write_pattern "$SRC/file" 64k
	mount_fs readahead=0
	start_recording
	fileio "open $MNT/file rdwr" "verify 0 4k" "verify 0 4k" "write 8k 100"
	fallocate -p -o 16K -l 8k "$MNT/file"
	truncate -s 32k "$MNT/file"
	pagefsctl advise "$MNT/file" dontneed
	rm "$MNT/file"
	wait_for grep -q ,remove, trace.csv
	stop_recording

	assert_eq "$(head -n 1 trace.csv)" \
		time,operation,file,offset,length,outcome,file_id,handle,file_size
	for record in read,/file,0,4096,{miss,hit} write,/file,8192,100,ok punch,/file,16384,8192,ok \
		truncate,/file,32768,0,ok dontneed,/file remove,/file; do
		assert_match "$(columns 2-6)" "$record"
	done
	columns 1 | sort -nc
}

test_names_stay_text() {
	local names=('=1+1' 'a,b' 'say "x"' $'two\nlines' $'\033[2J')

	mount_fs
	start_recording
	for name in "${names[@]}"; do echo data >"$MNT/$name"; done
	stop_recording
	assert_eq "$(python3 -c 'import csv, sys
print(*(row["file"] for row in csv.DictReader(sys.stdin) if row["operation"] == "write"),
      sep="|")' <trace.csv)" '/=1+1|/a,b|/say "x"|/two\nlines|/\x1b[2J'
	assert_eq "$(pagefs-replay --json --policy lru --cache-size 1M trace.csv |
		jq .resident_pages)" 5
}

test_stopped_recorder_loses_records_and_stalls_nobody() {
	local reads=200000

	truncate -s "$reads" "$SRC/file"
	mount_fs
	start_recording
	kill -STOP "$RECORDER"
	dd if="$MNT/file" of=/dev/null bs=1 status=none
	kill -CONT "$RECORDER"
	stop_recording
	assert_match "$(<recorder.err)" '[0-9]+ records were lost'
	assert_ge "$(awk -F , '$2 == "read" { n++ } $2 == "lost" { n += $5 } END { print n }' \
		trace.csv)" "$reads"
	assert_match "$(pagefs-replay --cache-size 1M trace.csv 2>&1)" 'recorder lost [0-9]+ records'
}
plain_only stopped_recorder_loses_records_and_stalls_nobody

test_one_recorder_at_a_time_and_never_onto_the_mount() {
	mount_fs
	start_recording
	assert_refuses 'another trace' pagefsctl trace "$MNT"
	stop_recording
	echo precious >"$MNT/file"
	wait_for refuses_to_record_into "$MNT/file"
	assert_eq "$(<"$MNT/file")" precious
	wait_for refuses_to_record_into "$MNT/new"
	test ! -e "$MNT/new"
}

# The daemon hears that the last recorder has gone a little after it has ended.
refuses_to_record_into() {
	[[ $(pagefsctl trace -o "$1" "$MNT" 2>&1) == *'record itself'* ]]
}

test_pin_that_a_directory_gives_is_recorded() {
	mkdir "$SRC/dir"
	mount_fs
	pagefsctl pin "$MNT/dir"
	write_pattern "$MNT/file" 1M
	start_recording
	mv "$MNT/file" "$MNT/dir"
	wait_for grep -q ,pin,/dir/file,0,0,ok trace.csv
}

test_only_the_owner_may_record() {
	need_root
	share_programs
	mount_fs allow_other
	assert_fails 'owner' as_user 1000 pagefsctl trace "$MNT"
}

test_replay_agrees_with_the_mount() {
	local live replayed

	need_commands fio
	truncate -s 48M "$SRC/file"
	mount_fs cache_size=16M
	start_recording
	fio --name=zipf --filename="$MNT/file" --readonly --rw=randread --bs=16k --io_size=100M \
		--random_distribution=zipf:0.8 --fadvise_hint=0 --invalidate=0 --output=/dev/null
	stop_recording
	live=$((1000 * $(counter source_read_bytes) / $(counter read_bytes)))
	replayed=$(pagefs-replay --json --policy tuned --cache-size 16M trace.csv |
		jq '1000 * .source_read_bytes / .read_bytes | floor')
	assert_ge "$live" 100 'bytes fetched, in a thousand'
	assert_le $((live > replayed ? live - replayed : replayed - live)) 20 "$live against $replayed"
}

test_replay_prints_a_table_and_a_curve() {
	seq 0 999 | awk '{ print $1 % 100 }' >blocks
	pagefs-replay --policy lru,tuned --cache-size 256k,400k blocks >out
	assert_match "$(<out)" '256K +lru +0.00%'
	assert_match "$(<out)" '256K +optimum +57.60%'
	assert_match "$(<out)" '400K +lru +90.00%'
	assert_match "$(<out)" 'Misses against size'
}

test_replay_reads_an_iolog_of_fio() {
	need_commands fio
	fio --name=job --filename=data --size=1M --rw=read --bs=64k --loops=2 --write_iolog=iolog \
		--output=/dev/null
	assert_eq "$(pagefs-replay --json --policy lru --cache-size 16M --readahead 0 iolog |
		jq -c '[.read_bytes, .source_read_bytes]')" "[$((2 * MIB)),$MIB]"
}

test_replay_names_what_is_wrong() {
	printf '1\n2\nthree\n' >blocks
	assert_refuses 'line 3: .*three' pagefs-replay blocks
	assert_refuses "no policy 'mru'" pagefs-replay --policy mru blocks
	assert_refuses '64 pages' pagefs-replay --cache-size 4k blocks
	assert_refuses 'empty' pagefs-replay /dev/null
}
