// SPDX-License-Identifier: MIT
/*
 * Tells pagefs from other filesystems by the mount table. Trying an ioctl would
 * not do: the same number may mean anything to another driver.
 */
#include "mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <libmount.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

int device_of(int dir, const char *path, dev_t *device)
{
	struct statx attr;

	if (statx(dir, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &attr))
		return -errno;
	*device = makedev(attr.stx_dev_major, attr.stx_dev_minor);
	return 0;
}

static int count_mounts(struct libmnt_table *table, dev_t device)
{
	struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_FORWARD);
	struct libmnt_fs *fs;
	int count = 0;

	if (!iter)
		return -ENOMEM;
	while (!mnt_table_next_fs(table, iter, &fs))
		count += mnt_fs_get_devno(fs) == device &&
			 mnt_fs_match_fstype(fs, "fuse.pagefs");
	mnt_free_iter(iter);
	return count;
}

int pagefs_mounts(pid_t pid, dev_t device)
{
	char path[64] = "/proc/self/mountinfo";
	struct libmnt_table *table;
	int result;

	/* FUSE has no block device. */
	if (major(device))
		return 0;
	if (pid)
		snprintf(path, sizeof(path), "/proc/%d/mountinfo", pid);
	table = mnt_new_table();
	if (!table)
		return -ENOMEM;
	result = mnt_table_parse_file(table, path);
	if (!result)
		result = count_mounts(table, device);
	mnt_unref_table(table);
	return result;
}
