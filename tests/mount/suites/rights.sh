# SPDX-License-Identifier: MIT
# Through a root mount, a caller can do just what the source would let it do.
# shellcheck shell=bash

alice=4242 bob=4243

prepare() {
	share_programs
	mkdir "$SRC/mnt" "$T/direct"
	make_files "$SRC/mnt"
	make_files "$T/direct"
	mount_fs allow_other
}

make_files() {
	chmod 1777 "$1"
	echo secret | tee "$1"/{roots,alices,bobs} >/dev/null
	install -d -m 700 "$1/closed"
	install -m 644 "$1/roots" "$1/closed/file"
	install -m 4777 /bin/true "$1/setuid"
	chmod 600 "$1"/{roots,alices,bobs}
	chown "$alice:$alice" "$1/alices"
	chown "$bob:$bob" "$1/bobs"
}

# try_all DIR PREFIX...: prints how each of these fares, and what is left.
try_all() {
	local command

	for command in 'cat roots' 'cat alices' 'cat bobs' 'cat closed/file' 'ls closed' \
		'echo x >>roots' 'echo x >>alices' 'echo x >>bobs' 'truncate -s 3 bobs' \
		'touch closed/new' 'touch -d 2001-01-01 bobs' 'chmod 640 bobs' 'chmod 640 alices' \
		'chgrp 0 alices' 'chown 5 roots' 'setfattr -n user.a -v 1 bobs' 'mknod null c 1 3' \
		'echo x >>setuid' 'mv bobs moved' 'rm -f roots'; do
		if "${@:2}" env -C "$1" sh -c "$command" >/dev/null 2>&1; then
			echo "$command: done"
		else
			echo "$command: refused"
		fi
	done
}

assert_as_on_the_source() {
	diff <(try_all "$T/direct" "$@") <(try_all "$MNT/mnt" "$@")
	pagefsctl sync "$MNT"
	diff <(cd "$T/direct" && stat -c '%n %a %u:%g %s' -- *) <(cd "$SRC/mnt" && stat -c '%n %a %u:%g %s' -- *)
}

user_may_do_the_same_with() {
	prepare
	assert_as_on_the_source setpriv --reuid="$alice" --regid="$alice" --clear-groups \
		--inh-caps="+$1" --ambient-caps="+$1"
}
for_each user_may_do_the_same_with kill dac_read_search dac_override fowner chown mknod fsetid

test_root_without_capabilities_may_do_the_same() {
	prepare
	assert_as_on_the_source setpriv --bounding-set=-all --inh-caps=-all
}

test_root_of_a_user_namespace_may_do_the_same() {
	prepare
	chmod 0 "$T/direct/alices" "$SRC/mnt/alices"
	as_user "$alice" unshare --map-root-user true || skip "needs user namespaces"
	assert_as_on_the_source as_user "$alice" unshare --map-root-user
}

# The kernel's attributes are out of date, so only the daemon can refuse.
test_capabilities_of_another_namespace_give_nothing() {
	share_programs
	echo secret >"$SRC/file"
	mount_fs allow_other,attr_timeout=600,entry_timeout=600
	as_user "$alice" unshare --map-root-user cat "$MNT/file" || skip "needs user namespaces"
	chmod 600 "$SRC/file"
	assert_fails 'Permission denied' as_user "$alice" unshare --map-root-user cat "$MNT/file"
	assert_fails 'Permission denied' as_user "$alice" cat "$MNT/file"
}

# Without these capabilities root is just another user, as root_squash makes it.
test_owner_uses_a_source_that_denies_root() {
	local before

	share_programs
	install -d -m 700 -o "$alice" -g "$alice" "$SRC/home"
	as_user "$alice" fileio "open $SRC/home/file wronly,creat" "write 0 4M"
	chmod 600 "$SRC/home/file"
	# shellcheck disable=SC2034 # for mount_fs
	DAEMON_PREFIX=(setpriv "--bounding-set=-dac_override,-dac_read_search,-fowner")
	mount_fs allow_other

	as_user "$alice" fileio "open $MNT/home/file rdonly" "verify 0 4M"
	start_holder as_user "$alice"
	hold "$MNT/home/file" rdwr
	held "write 4M 1M"
	before=$(as_user "$alice" stat -c %y "$MNT/home/file")
	sleep 0.05
	held fsync
	assert_eq "$(stat -c %y "$SRC/home/file")" "$before" mtime
	assert_fails 'Permission denied' cat "$MNT/home/file"
	held close
	as_user "$alice" env -C "$MNT/home" sh -c 'ls -l && mv file moved && echo new >file && rm moved'
	assert_eq "$(cat "$SRC"/home/*)" new
}

right_to_list_is_settled_at_the_open_with_revalidate() {
	need_root
	install -d -o "$alice" "$SRC" "$SRC/dir"
	mount_fs "allow_other,revalidate=$1"
	ls "$MNT/dir"
	python3 -c 'import os, sys
os.setuid(int(sys.argv[1]))
for path in sys.argv[2:]:
    fd = os.open(path, os.O_RDONLY)
    os.fchmod(fd, 0o300)
    os.listdir(fd)' "$alice" "$MNT/dir" "$MNT"
}
for_each right_to_list_is_settled_at_the_open_with_revalidate 0 never

test_trusted_file_is_not_opened_for_writing_on_old_rights() {
	share_programs
	install -m 666 /dev/null "$SRC/file"
	mount_fs allow_other,revalidate=never
	cat "$MNT/file"
	chmod 644 "$SRC/file"
	assert_fails EACCES as_user "$alice" fileio "open $MNT/file wronly"
}

# The namespace maps bob's file, and not the sticky directory's owner.
test_root_of_a_user_namespace_renames_what_it_maps() {
	local pid

	prepare
	unshare --user true || skip "needs user namespaces"
	unshare --user sleep 600 &
	pid=$!
	wait_for is_in_new_namespace "$pid"
	echo "0 $alice 2" | tee "/proc/$pid"/{uid,gid}_map
	nsenter --user --target "$pid" mv "$T/direct/bobs" "$T/direct/moved"
	nsenter --user --target "$pid" mv "$MNT/mnt/bobs" "$MNT/mnt/moved"
}

is_in_new_namespace() {
	[[ $(readlink "/proc/$1/ns/user") != "$(readlink /proc/self/ns/user)" ]]
}
