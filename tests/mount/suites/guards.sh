# SPDX-License-Identifier: MIT
# A root daemon with allow_other gives users nothing that the source would not.
# shellcheck shell=bash

alice=4242 bob=4243 staff=4300

mount_for_all() {
	share_programs
	install -d -m 1777 "$SRC/tmp"
	mount_fs "allow_other${1:+,$1}"
}

denied() {
	assert_fails 'Permission denied|not permitted' as_user "$@"
}

test_others_are_kept_out_by_default() {
	need_root
	mount_fs
	denied "$alice" ls "$MNT"
}

test_modes_hold_also_for_cached_data() {
	mount_for_all
	mkdir -m 700 "$MNT/private"
	echo secret | tee "$MNT"/{private/file,secret,public} >/dev/null
	chmod 600 "$MNT/secret"
	as_user "$alice" cat "$MNT/public"
	denied "$alice" cat "$MNT/secret"
	denied "$alice" cat "$MNT/private/file"
	denied "$alice" ls "$MNT/private"
	denied "$alice" truncate -s 0 "$MNT/public"
	denied "$alice" chmod 666 "$MNT/public"
	denied "$alice" chown "$alice" "$MNT/public"
	denied "$alice" touch "$MNT/public"
	denied "$alice" touch "$MNT/new"
	denied "$alice" mv "$MNT/public" "$MNT/tmp"
	denied "$alice" setfattr -n user.a -v 1 "$MNT/public"
	denied "$alice" mknod "$MNT/tmp/null" c 1 3
	as_user "$alice" touch "$MNT/tmp/alice"
	denied "$bob" rm -f "$MNT/tmp/alice"
}

test_acls_and_groups_hold() {
	need_commands setfacl
	mount_for_all
	echo data | tee "$MNT"/{granted,barred} >/dev/null
	chmod 600 "$MNT/granted"
	setfacl -m "u:$alice:r" "$MNT/granted"
	setfacl -m "u:$alice:-" "$MNT/barred"
	as_user "$alice" cat "$MNT/granted"
	denied "$bob" cat "$MNT/granted"
	denied "$alice" cat "$MNT/barred"
	install -d -m 770 -g "$staff" "$MNT/staff"
	setpriv --reuid="$alice" --regid="$alice" --groups="$staff" touch "$MNT/staff/file"
	denied "$bob" touch "$MNT/staff/other"
}

test_created_files_belong_to_their_creator() {
	mount_for_all
	install -d -m 2777 -g "$staff" "$MNT/shared"
	for dir in tmp shared; do
		as_user "$alice" env -C "$MNT/$dir" sh -c \
			'touch file && mkdir dir && mkfifo fifo && ln -s file link'
	done
	assert_eq "$(stat -c %u:%g "$SRC"/tmp/* | sort -u)" "$alice:$alice" owners
	assert_eq "$(stat -c %u:%g "$SRC"/shared/* | sort -u)" "$alice:$staff" owners
	assert_eq "$(stat -c %a "$SRC/shared/dir")" 2755 "the directory's mode"
	# She is not of that group, so she cannot make a program run as it.
	as_user "$alice" xfs_io -f -m 02755 -c quit "$MNT/shared/created"
	as_user "$alice" chmod 2755 "$MNT/shared/file"
	assert_eq "$(stat -c %a "$SRC"/shared/{created,file} | sort -u)" 755 modes
	as_user "$alice" chmod 2755 "$MNT/shared/file"
	as_user "$alice" setfacl -m "u:$bob:r" "$MNT/shared/dir"
	assert_eq "$(stat -c %a "$SRC/shared/dir")" 755 "the mode after setfacl"
}

test_changing_a_file_clears_setuid() {
	local change

	mount_for_all
	for change in 'pwrite -q 0 1' 'truncate 1' 'falloc 0 1m' 'fpunch 0 1'; do
		install -m 6777 /bin/true "$MNT/program"
		as_user "$alice" xfs_io -c "$change" "$MNT/program"
		assert_eq "$(stat -c %a {"$SRC","$MNT"}/program | xargs)" "777 777" \
			"modes after $change"
	done
	install -m 6777 /bin/true "$MNT/program"
	as_user "$alice" fileio "open $MNT/program wronly,trunc"
	assert_eq "$(stat -c %a "$SRC/program")" 777 "the mode after O_TRUNC"
	chmod 6777 "$MNT/program"
	echo root may >>"$MNT/program"
	assert_eq "$(stat -c %a "$SRC/program")" 6777 "the mode after root's write"
	chown "$bob" "$MNT/program"
	assert_eq "$(stat -c %a "$SRC/program")" 777 "the mode after chown"
}

capabilities_are_cleared_by() {
	local change='write 0 1'

	[[ $1 == write ]] || change='truncate 1'
	mount_for_all
	install -m 777 /bin/true "$SRC/program"
	setfattr -n security.capability -v 0x0100000200200000000000000000000000000000 \
		"$SRC/program"
	as_user "$alice" fileio "open $MNT/program wronly" "$change" close
	assert_fails 'No such attribute' getfattr -n security.capability "$SRC/program"
	assert_fails 'No such attribute' getfattr -n security.capability "$MNT/program"
}
for_each capabilities_are_cleared_by write truncate

test_trusted_xattrs_stay_hidden() {
	mount_for_all
	touch "$SRC/file"
	setfattr -n trusted.name -v 1 "$SRC/file"
	assert_eq "$(as_user "$alice" env -C "$MNT" getfattr -m - file 2>&1)" \
		"$(as_user "$alice" env -C "$SRC" getfattr -m - file 2>&1)" "the names listed"
}

# Long timeouts keep the kernel believing in what was there before the swap.
test_swapped_in_symlink_is_not_followed() {
	local before command

	mkdir -m 700 outside
	echo secret >outside/file
	mount_for_all entry_timeout=600,attr_timeout=600
	as_user "$alice" env -C "$MNT/tmp" sh -c 'mkdir dir && echo hers | tee dir/file file'
	as_user "$alice" env -C "$SRC/tmp" sh -c \
		"rm -r dir file && ln -s $T/outside dir && ln -s $T/outside/file file"
	before=$(stat -c '%n %a %u %s %y %z %h' outside outside/*)
	for command in 'cat @' 'truncate -s 0 @' 'chmod 666 @' 'touch @' 'ln @ link' \
		'setfattr -n user.a -v 1 @' 'touch @.new' 'mv @ moved' 'rm -f @'; do
		as_user "$alice" env -C "$MNT/tmp" sh -c \
			"${command//@/dir/file}; ${command//@/file}" >>seen 2>&1 || true
	done
	assert_eq "$(grep -c secret seen)" 0 "secrets seen"
	assert_eq "$(stat -c '%n %a %u %s %y %z %h' outside outside/*)" "$before" outside
}

test_ioctls_give_nothing_away() {
	local command

	mount_for_all
	mkdir -m 700 "$MNT/private"
	write_pattern "$MNT/private/hidden-name" 2M
	write_pattern "$MNT/public" 2M
	for command in "set $MNT cache_size=32M" "reclaim $MNT" "pin $MNT/public" \
		"umount $MNT" "swapon $MNT $SRC/tmp"; do
		# shellcheck disable=SC2086 # a command and its arguments
		assert_refuses "owner .uid 0. and root" as_user "$alice" pagefsctl $command
	done
	as_user "$alice" pagefsctl ls "$MNT" >seen 2>&1 || true
	as_user "$alice" timeout 1 pagefsctl top "$MNT" >>seen 2>&1 || true
	assert_eq "$(grep -c hidden-name seen)" 0 "private names seen"
	as_user "$alice" pagefsctl evict "$MNT" || true
	assert_counter resident_pages 512 "$MNT/private/hidden-name"
	assert_counter cache_pages 16384
	assert_counter pinned_pages 0
	# The source's own ioctls are not passed on with the daemon's rights.
	as_user "$alice" xfs_io -r -c 'chattr +i' "$MNT/public" || true
	echo still writable >>"$SRC/public"
}

test_reserved_blocks_stay_roots() {
	need_root
	need_commands mkfs.ext4
	truncate -s 32M disk
	mkfs.ext4 -q -m 50 disk
	mount -o loop disk "$SRC" || skip "needs a loop device"
	mount_for_all
	assert_fails ENOSPC as_user "$alice" fileio "open $MNT/tmp/file wronly,creat" \
		"write 0 20M" fsync
	rm "$MNT/tmp/file"
}

test_acl_of_the_root_is_shown() {
	need_commands setfacl getfacl
	setfacl -m u:4242:--- "$SRC" || skip "needs ACLs in the source"
	mount_fs
	assert_eq "$(getfacl -cnp "$MNT")" "$(getfacl -cnp "$SRC")" "the root's ACL"
}
