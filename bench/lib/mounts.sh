# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The filesystems that rows run on: mounting them, and taking them down.
#
# mount_row and the other mount_ functions set:
#	dir	where the row is to work
#	kind	pagefs, kernel (its page cache is the one at work) or other
#	daemon	the process that serves it, if any
#	backing	the directory that its data ends up in, if any

legend pagefs 'pagefs with its default folios and strategy'
legend trim 'pagefs -o max_folio=4k,truncate=trim: cuts whole subtrees off'
legend batch 'pagefs -o max_folio=4k,truncate=batch: a walk per batch, as Linux since 2024'
legend entry 'pagefs -o max_folio=4k,truncate=entry: a walk per entry, as Linux before'
legend xfs "the kernel's cache over XFS on a loop image; large folios"
legend kernel "the kernel's cache over the source's own filesystem; large folios on XFS and ext4"
legend fuse "the kernel's cache over a do-nothing FUSE daemon; 4 KiB folios"
legend floor 'a do-nothing FUSE daemon with no cache, polling as pagefs does'
legend floor-ram 'the floor, reading from as much RAM as the file takes, not from one page'
legend disk 'O_DIRECT in the source directory, 8 requests at a time'
legend disk-1 'the same, one request at a time'
legend mergerfs 'mergerfs -o cache.files=off'
legend rclone "rclone mount --vfs-cache-mode full, under the kernel's cache"

# An ended daemon stays a zombie where nothing adopts and reaps it.
is_running() {
	local stat

	{ stat=$(<"/proc/$1/stat"); } 2>/dev/null &&
		[[ $stat != *') Z '* || -n $(find "/proc/$1/task" -mindepth 1 -maxdepth 1 ! -name "$1" 2>/dev/null) ]]
}

# serve MOUNTPOINT COMMAND...: starts a daemon, and waits for its mount.
serve() {
	local deadline=$((SECONDS + 20))

	dir=$1 kind=other backing=
	shift
	command -v "$1" >/dev/null || skip "$1 is not installed"
	mkdir "$dir"
	"$@" &
	daemon=$!
	echo "$daemon $dir" >>"$work/mounts"
	until mountpoint -q "$dir"; do
		is_running "$daemon" || fail "$1 ended without mounting"
		((SECONDS < deadline)) || fail "$1 did not mount in time"
		sleep 0.01
	done
}

# mount_pagefs SOURCE [OPTION...]
mount_pagefs() {
	local options

	options=$(printf ',%s' "${@:2}")$extra_options
	options=${options##+(,)}
	serve "$cell/mount" pagefs -f ${options:+-o "$options"} "$1" "$cell/mount"
	kind=pagefs backing=$1
}

# mount_strategy ROW SOURCE [OPTION...]: ROW is a strategy, or pagefs.
mount_strategy() {
	if [[ $1 == pagefs ]]; then
		mount_pagefs "${@:2}"
	else
		mount_pagefs "$2" max_folio=4k shadow_limit=1G "truncate=$1" "${@:3}"
	fi
}

mount_xfs() {
	((EUID == 0)) || skip 'a loop mount needs root'
	command -v mkfs.xfs >/dev/null || skip 'mkfs.xfs is not installed'
	dir=$cell/mount kind=kernel daemon='' backing=''
	mkdir "$dir"
	truncate -s 1G "$cell/xfs.img"
	mkfs.xfs -q "$cell/xfs.img"
	echo "- $dir" >>"$work/mounts"
	mount -o loop "$cell/xfs.img" "$dir" || skip 'this machine cannot mount XFS on a loop device'
}

# mount_row ROW [PAGEFS-OPTION...]: the source, for rows with one, is
# $cell/source. It may have been made and filled already.
mount_row() {
	local source=$cell/source mount=$cell/mount

	mkdir -p "$source"
	case $1 in
	pagefs | trim | batch | entry)
		mount_strategy "$1" "$source" "${@:2}"
		;;
	xfs)
		mount_xfs
		;;
	kernel | disk | disk-1)
		dir=$source kind=kernel daemon='' backing=$source
		;;
	fuse)
		serve "$mount" nullfs --kernel-cache "$mount"
		kind=kernel
		;;
	floor)
		serve "$mount" nullfs "$mount"
		;;
	floor-ram)
		serve "$mount" nullfs --memory "${size[hot]}" "$mount"
		;;
	mergerfs)
		serve "$mount" mergerfs -f -o cache.files=off,minfreespace=1M "$source" "$mount"
		backing=$source
		;;
	rclone)
		serve "$mount" rclone mount --config /dev/null --cache-dir "$cell/rclone" \
			--vfs-cache-mode full "$source" "$mount"
		;;
	*)
		fail "no filesystem is called $1"
		;;
	esac
}

# Last mounted, first unmounted. The daemons have been told to end. Waiting for
# them keeps the freeing of their memory out of the next cell's time.
unmount_all() {
	local pid path deadline

	[[ -f $work/mounts ]] || return 0
	while read -r pid path; do
		if [[ $pid == - ]]; then
			umount "$path" || umount -l "$path"
			continue
		fi
		fusermount3 -uz "$path"
		deadline=$((SECONDS + 10))
		while is_running "$pid"; do
			((SECONDS < deadline)) || kill -KILL "$pid"
			((SECONDS < deadline + 10)) || break
			sleep 0.01
		done
	done < <(tac "$work/mounts") 2>/dev/null
	rm "$work/mounts"
}
