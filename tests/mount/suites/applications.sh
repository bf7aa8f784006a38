# SPDX-License-Identifier: MIT
# Real programs, in a mount with the smallest cache.
# shellcheck shell=bash

# Copies the project's sources to a directory.
copy_project() {
	mkdir "$1"
	(cd "$TOP" && tar -c --exclude='.libs' --exclude='*.o' --exclude='*.lo' \
		configure.ac Makefile.am COPYING README build-aux bench lib man src tests) |
		tar -x -C "$1"
}

# A tree with all that an archiver has to keep.
make_tree() {
	copy_project "$1"
	random_file "$1/large" 20M
	truncate -s 30M "$1/large"
	ln "$1/README" "$1/lib/hard"
	ln -s ../README "$1/lib/soft"
	mkfifo "$1/fifo"
	setfattr -n user.colour -v blue "$1/README"
	setfacl -m u:4242:rw "$1/COPYING"
	setfacl -d -m g:4243:rx "$1/man"
}

assert_same_tree() {
	assert_eq "$(rsync -aHAX --checksum --delete --modify-window=-1 -ni "$1/" "$2/")" "" \
		"what differs in $2"
}

test_git() {
	need_commands git
	export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
	export GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@example.org}
	copy_project origin
	random_file origin/large 18M
	git -C origin init -q
	git -C origin -c core.compression=0 add .
	git -C origin commit -qm first
	mount_fs cache_size=16M
	git clone -q -c core.compression=0 -u 'git -c core.compression=0 upload-pack' \
		"file://$T/origin" "$MNT/clone"
	echo more >>"$MNT/clone/README"
	git -C "$MNT/clone" commit -qam second
	git -C "$MNT/clone" gc -q
	git -C "$MNT/clone" fsck --strict
	assert_eq "$(git -C "$MNT/clone" status --porcelain)" "" "git status"
	git -C "$SRC/clone" fsck --strict
}

long_test build_of_pagefs
plain_only build_of_pagefs
time_limit build_of_pagefs 400
test_build_of_pagefs() {
	mount_fs cache_size=16M
	copy_project "$MNT/pagefs"
	cp -a "$TOP"/{aclocal.m4,config.h.in,configure,Makefile.in} "$MNT/pagefs"
	(cd "$MNT/pagefs" && ./configure -q --disable-shared CFLAGS=-O0 &&
		make -s -j4 pagefsctl) >build.log 2>&1 || fail "$(tail build.log)"
	assert_eq "$("$MNT/pagefs/pagefsctl" --version)" "$(pagefsctl --version)"
	cmp "$MNT/pagefs/pagefsctl" "$SRC/pagefs/pagefsctl"
}

insert_rows() {
	for _ in {1..150}; do
		echo "insert into t values($1, randomblob(70000));"
	done | sqlite3 -bail -cmd '.timeout 60000' -cmd 'pragma synchronous=normal' "$MNT/db"
}

test_sqlite_in_wal_mode() {
	local db

	need_commands sqlite3
	mount_fs cache_size=16M
	assert_eq "$(sqlite3 "$MNT/db" 'pragma journal_mode=wal; create table t(a, b)')" wal
	spawn insert_rows 1
	spawn insert_rows 2
	wait_all
	for db in "$MNT/db" "$SRC/db"; do
		assert_eq "$(sqlite3 "$db" 'pragma integrity_check; select count(*) from t')" \
			$'ok\n300'
	done
}

test_rsync() {
	need_commands rsync setfattr setfacl
	make_tree tree
	mount_fs cache_size=16M
	rsync -aHAX --modify-window=-1 tree/ "$MNT/tree/"
	assert_same_tree tree "$MNT/tree"
	assert_same_tree tree "$SRC/tree"
}

test_tar_and_cp() {
	local keep=(--format=posix --acls --xattrs --sparse -p)

	need_commands rsync setfattr setfacl
	make_tree tree
	mount_fs cache_size=16M
	cp -a tree "$MNT/copy"
	tar "${keep[@]}" -cf "$MNT/archive" -C "$MNT/copy" .
	mkdir "$MNT/unpacked"
	tar "${keep[@]}" -xf "$MNT/archive" -C "$MNT/unpacked"
	assert_same_tree tree "$MNT/unpacked"
	assert_same_tree tree "$SRC/unpacked"
}

test_fio_verify() {
	need_commands fio
	mount_fs cache_size=16M
	fio --directory="$MNT" --size="$(scaled 24M 8M)" --verify=crc32c --verify_fatal=1 \
		--name=sequential --rw=write --bs=1M \
		--name=unaligned --rw=randwrite --bsrange=1k-128k --bs_unaligned \
		--name=direct --rw=randwrite --bs=16k --direct=1 \
		--name=mapped --rw=randwrite --bs=64k --ioengine=mmap >fio.log ||
		fail "$(<fio.log)"
	assert_eq "$(grep -c 'err= 0' fio.log)" 4 "jobs without error"
}
