// SPDX-License-Identifier: MIT
/* Looks mounts up in the mount table, through libmount. */

#include "daemon/source/mount-table.h"

#include <errno.h>
#include <libmount.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>

static int describe(struct libmnt_fs *fs, struct mount_entry *entry)
{
	const char *options;

	if (!fs)
		return -ENOENT;
	options = mnt_fs_get_vfs_options(fs) ?: "";
	*entry = (struct mount_entry){ .id = mnt_fs_get_id(fs),
				       .dev = mnt_fs_get_devno(fs),
				       .depth = strlen(mnt_fs_get_target(fs)) };
	snprintf(entry->type, sizeof(entry->type), "%s",
		 mnt_fs_get_fstype(fs) ?: "");
	snprintf(entry->source, sizeof(entry->source), "%s",
		 mnt_fs_get_source(fs) ?: "");
	mnt_optstr_get_flags(options, &entry->flags,
			     mnt_get_builtin_optmap(MNT_LINUX_MAP));
	/* The table has no word for it. */
	if (!(entry->flags & (MS_RELATIME | MS_NOATIME)))
		entry->flags |= MS_STRICTATIME;
	return 0;
}

static bool is_on_the_way(struct libmnt_fs *fs, const char *path)
{
	const char *target = mnt_fs_get_target(fs);
	size_t length = strlen(target);

	return !strncmp(target, path, length) &&
	       (length == 1 || !path[length] || path[length] == '/');
}

/* The first mount that a walk of the path meets after `parent`, or at all. */
static struct libmnt_fs *next_on_the_way(struct libmnt_table *table,
					 struct libmnt_iter *iter,
					 struct libmnt_fs *parent,
					 const char *path)
{
	struct libmnt_fs *fs, *first = NULL;

	mnt_reset_iter(iter, MNT_ITER_FORWARD);
	while (!mnt_table_next_fs(table, iter, &fs)) {
		if (fs == parent || !is_on_the_way(fs, path) ||
		    (parent &&
		     mnt_fs_get_parent_id(fs) != mnt_fs_get_id(parent)))
			continue;
		if (!first || strlen(mnt_fs_get_target(fs)) <
				      strlen(mnt_fs_get_target(first)))
			first = fs;
	}
	return first;
}

int mount_at_path(const char *path, dev_t avoid, struct mount_entry *entry)
{
	struct libmnt_table *table = mnt_new_table_from_file(MOUNT_TABLE);
	struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_FORWARD);
	struct libmnt_fs *fs = NULL, *next;
	int err = table && iter ? 0 : -EIO;

	while (!err && (next = next_on_the_way(table, iter, fs, path))) {
		fs = next;
		if (mnt_fs_get_devno(fs) == avoid)
			err = -ELOOP;
	}
	if (!err)
		err = describe(fs, entry);
	mnt_free_iter(iter);
	mnt_unref_table(table);
	return err;
}

static int is_pagefs(struct libmnt_fs *fs, void *arg)
{
	dev_t dev = *(dev_t *)arg;

	return mnt_fs_match_fstype(fs, "fuse.pagefs") &&
	       (!dev || mnt_fs_get_devno(fs) == dev);
}

static int has_id(struct libmnt_fs *fs, void *id)
{
	return mnt_fs_get_id(fs) == *(int *)id;
}

static int find_newest(int (*matches)(struct libmnt_fs *fs, void *arg),
		       void *arg, struct mount_entry *entry)
{
	struct libmnt_table *table = mnt_new_table_from_file(MOUNT_TABLE);
	struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_BACKWARD);
	struct libmnt_fs *fs = NULL;
	int err;

	if (table && iter)
		mnt_table_find_next_fs(table, iter, matches, arg, &fs);
	err = describe(fs, entry);
	mnt_free_iter(iter);
	mnt_unref_table(table);
	return err;
}

int mount_of_pagefs(dev_t dev, struct mount_entry *entry)
{
	return find_newest(is_pagefs, &dev, entry);
}

bool mount_is_attached(int id)
{
	struct mount_entry entry;

	return !find_newest(has_id, &id, &entry);
}
