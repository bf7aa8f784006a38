# SPDX-License-Identifier: MIT
# A mount gives the same answers as the filesystem under it. Each scenario is
# played in a plain directory and in a mount, and the transcripts must agree.
# shellcheck shell=bash

# For a step that must fail. Its message goes in the transcript.
refused() {
	if "$@"; then
		echo "succeeded: $*"
		return 1
	fi
}

describe_tree() {
	find . -mindepth 1 \( -type d -printf '%p %y %m %U:%G\n' \) -o \
		-printf '%p %y %m %U:%G %n %s %l\n' | sort
	find . -type f -readable -print0 | sort -z | xargs -0r cksum
}

scenario_file_types() {
	mkdir -p dir/sub
	echo data >dir/file
	mkfifo fifo
	fileio "socket socket"
	ln -s dir/file symlink
	ln -s nowhere dangling
	touch $'odd \n\t\377 name' "$(printf '%0255d' 0)"
	echo through >fifo &
	cat fifo symlink
	refused cat dangling
	refused touch "$(printf '%0256d' 0)"
	refused rmdir dir
	refused mkdir dir/file/below
	refused unlink dir
	if ((EUID == 0)); then
		mknod char c 1 3
		mknod block b 259 70000
		stat -c '%n %t %T' char block
	fi
}

scenario_hard_links() {
	mkdir dir
	echo one >a
	ln a dir/b
	echo two >>dir/b
	test a -ef dir/b
	stat -c '%h %s' a dir/b
	rm a
	stat -c '%h %s' dir/b
	ln dir/b c
	refused ln c dir/b
	refused ln -d dir e
}

scenario_renames() {
	mkdir -p dir/sub full/x empty
	echo a >a
	echo b >b
	refused fileio "noreplace a b"
	fileio "noreplace a c" "exchange b c" "exchange c dir"
	refused fileio "exchange b missing"
	refused mv -T empty full
	mv -T full empty
	echo old >target
	exec 3<target
	mv b target
	cat - target <&3
	# An open file follows its directory.
	exec 4>c/sub/open
	mv c moved
	echo late >&4
}

scenario_xattrs() {
	mkdir dir
	touch file
	setfattr -n user.a -v 1 file dir
	setfattr -n user.empty file
	setfattr -n user.long -v "$(printf '%02000d' 7)" file
	setfattr -x user.a file
	refused setfattr -x user.a file
	refused getfattr -n user.missing file
	refused setfattr -n bogus.name -v 1 file
	echo data >file
	getfattr -d file dir
}

scenario_acls() {
	mkdir dir
	touch file
	setfacl -m u:4243:rw,g:4244:r file
	stat -c %a file
	chmod g-w file
	setfacl -d -m u:4243:rwx,o::- dir
	(umask 077 && touch dir/inherits plain && mkdir dir/sub)
	getfacl -n file plain dir dir/*
	setfacl -b file
	getfacl -n file
}

scenario_times() {
	touch -d @1000000000.123456789 file
	touch -a -d @5.000000001 file
	ln -s file link
	touch -h -d @-1.5 link
	stat -c '%.9X %.9Y' file link
	for change in 'echo data >>file' 'truncate -s 2 file' ': >file' \
		'fallocate -l 9000 file' 'fallocate -p -l 100 file' \
		'xfs_io -c "mmap -w 0 4k" -c "mwrite 0 9" -c "msync -s 0 4k" file'; do
		touch -d @1000000000 file
		eval "$change"
		echo "$change moves mtime: $(($(stat --cached=never -c %Y file) > 1000000000))"
	done
	touch -d @1000000000 file
	cksum file
	chmod 600 file
	stat -c %Y file
}

scenario_fallocate() {
	xfs_io -f -c 'pwrite -q -S 1 0 300k' -c 'fpunch 5000 100000' -c 'fzero 200001 9000' \
		-c 'falloc -k 0 1m' file
	stat -c %s file
	xfs_io -c 'pwrite -q -S 2 299k 3k' -c 'falloc 400k 1000' -c 'fzero -k 301k 1m' file
	xfs_io -f -c 'pwrite -q -S 3 0 10' -c 'fzero 5 20000' -c 'fpunch 30000 9000' grown
}

# The data is still dirty when it is sought.
scenario_holes() {
	xfs_io -f -c 'truncate 16m' -c 'pwrite -q 2m 2m' -c 'pwrite -q 8m 2m' \
		-c 'seek -a -r 0' -c 'fpunch 2m 2m' -c 'seek -a -r 0' -c 'seek -d 10m' \
		-c 'seek -h 16m' file
	cp --sparse=auto file copy
	echo "sparse: $(($(stat -c %b copy) * 512 < 8 * MIB))"
}

scenario_copy_file_range() {
	fileio "open from rdwr,creat" "write 0 3000001" "open to rdwr,creat" "write 0 4M" \
		"copy from" "open new rdwr,creat" "copy to"
	xfs_io -f -c 'copy_range -s 4097 -d 10 -l 70000 from' part
}

scenario_open_flags() {
	fileio "open append wronly,creat,append" "write 0 10" "write 0 5000"
	fileio "open direct rdwr,creat,direct" "write 0 2M" "verify 4k 1M"
	fileio "open sync rdwr,creat,osync" "write 100 10000" "verify 100 10000"
	refused fileio "open sync rdonly" "write 0 1"
	refused fileio "open sync wronly" "verify 100 1"
	refused dd if=/dev/null of=sync conv=excl
	fileio "open huge rdwr,creat" "write 5000G 10" "verify 5000G 10"
	stat -c %s huge
	truncate -s 1 huge
}

scenario_locks() {
	touch file
	refused flock file flock -n file true
	flock -s file flock -n -s file true
	coproc { fileio; }
	printf '%s\n' 'open file rdwr' 'lock write 10 10' 'lock read 30 10' >&"${COPROC[1]}"
	head -n 3 <&"${COPROC[0]}"
	refused fileio "open file rdwr" "lock read 19 5"
	refused fileio "open file rdwr" "lock write 30 1"
	fileio "open file rdwr" "lock write 20 10" "lock read 30 10"
	echo close >&"${COPROC[1]}"
	head -n 1 <&"${COPROC[0]}"
	fileio "open file rdwr" "lock write 0 0"
}

scenario_shared_mmap() {
	xfs_io -f -c 'pwrite -q -S 1 0 10000' -c 'mmap -rw 0 12k' -c 'mwrite -S 2 4090 12' \
		-c 'pread -qv 4088 16' -c 'pwrite -q -S 3 4094 4' -c 'mread -v 4088 16' \
		-c 'mwrite -S 4 9000 100' -c close -c 'mwrite -S 5 0 100' file
}

scenario_exec() {
	cp /bin/echo program
	./program ran
	printf '#!/bin/sh\necho script\n' >script
	chmod +x script
	./script
	cp /bin/basename program
	./program /replaced
	chmod -x program
	refused env ./program
}

scenario_permissions() {
	mkdir dir
	echo data | tee dir/file closed >/dev/null
	# A descriptor keeps the rights that it was opened with.
	exec 3>>dir/file
	chmod 0 dir/file dir closed
	echo more >&3
	exec 3>&-
	cat closed dir/file || true
	chmod 700 dir
	chmod 400 dir/file closed
	(umask 777 && echo written >unreadable)
	chmod 400 unreadable
	cp closed read-only
}

scenarios=$(compgen -A function scenario_)
scenarios=${scenarios//scenario_/}

# play DIR FUNCTION: as the user in "player", if there is one.
play() {
	"${player[@]}" bash -c "$(declare -f refused describe_tree "$2")
		set -e; cd $1; $2; describe_tree" 2>&1 || echo "ended with status $?"
}

# compare_scenarios NAME...
compare_scenarios() {
	local name

	need_commands xfs_io setfattr setfacl
	[[ -d plain ]] || mkdir plain
	for name; do
		"${player[@]}" mkdir "plain/$name" "$MNT/$name"
		play "plain/$name" "scenario_$name" >expected
		if grep -q '^ended with status' expected; then
			grep -q 'not supported' expected || fail "$(<expected)"
			skip "the filesystem of $T lacks what $name needs"
		fi
		play "$MNT/$name" "scenario_$name" | diff -au expected - || fail "$name differs"
	done
}

player=()

like_the_source() {
	mount_fs
	compare_scenarios "$1"
	unmount
	diff -au <(play "plain/$1" true) <(play "$SRC/$1" true)
}
# shellcheck disable=SC2086 # a list of words
for_each like_the_source $scenarios

test_scratch_is_like_a_directory() {
	mount_scratch
	# shellcheck disable=SC2086
	compare_scenarios $scenarios
}

test_unprivileged_daemon_is_like_the_source() {
	daemon_as_user 4242
	install -d -o 4242 -g 4242 plain
	player=(as_user 4242)
	mount_fs
	# shellcheck disable=SC2086
	compare_scenarios $scenarios
	as_user 4242 pagefsctl umount "$MNT"
}

test_unprivileged_scratch_swaps() {
	daemon_as_user 4242
	mount_scratch cache_size=16M
	as_user 4242 fileio "open $MNT/file rdwr,creat" "write 0 40M" "verify 0 40M"
}

test_statfs_is_the_sources() {
	mount_tmpfs "$SRC" size=50M,nr_inodes=1000
	mount_fs
	write_pattern "$MNT/file" 3M
	assert_eq "$(stat -f -c '%S %b %f %a %c %d %l' "$MNT")" \
		"$(stat -f -c '%S %b %f %a %c %d %l' "$SRC")"
}

test_answers_count_dirty_pages() {
	mount_fs dirty_age=600
	hold "$MNT/file" rdwr,creat
	held "write 1M 200k"
	assert_counter dirty_pages 50
	assert_eq "$(find "$MNT" -type f -printf %s)" $((1224 * KIB)) "the size in a listing"
	assert_ge "$(stat --cached=never -c %b "$MNT/file")" 400 blocks
}

test_sync_write_is_in_the_source_on_return() {
	local flag

	mount_fs dirty_age=600
	for flag in osync dsync; do
		hold "$MNT/$flag" "wronly,creat,$flag"
		held "write 0 5000"
		verify_pattern "$SRC/$flag" 5000
	done
}

test_dirty_data_is_written_back_by_age() {
	mount_fs dirty_age=1
	hold "$MNT/file" wronly,creat
	held "write 0 5000"
	wait_for counter_is dirty_pages 0
	verify_pattern "$SRC/file" 5000
}

test_read_only_mount_changes_nothing() {
	local change

	echo data >"$SRC/file"
	mount_fs ro
	for change in 'touch new' 'rm file' 'truncate -s 0 file' 'chmod 0 file' 'mkdir dir' \
		'mv file moved'; do
		# shellcheck disable=SC2086 # a command and its arguments
		assert_fails 'Read-only file system' env -C "$MNT" $change
	done
	assert_eq "$(<"$MNT/file")" data
}

directory_lists_names() {
	local count=$1

	mount_tmpfs "$SRC" nr_inodes=0
	fileio "names $SRC $count"
	mount_fs
	find "$MNT" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort -n | cmp - <(seq 0 $((count - 1)))
	test -f "$MNT/$((count - 1))"
}
for_each directory_lists_names 30000 1000000
long_test directory_lists_names_1000000
plain_only directory_lists_names_1000000
time_limit directory_lists_names_1000000 300
