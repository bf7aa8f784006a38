/* SPDX-License-Identifier: MIT */
/* What the mount table says. Reading it never waits for a filesystem. */

#ifndef DAEMON_SOURCE_MOUNT_TABLE_H
#define DAEMON_SOURCE_MOUNT_TABLE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* A poll(2) of this file gives POLLPRI once after each change of the table. */
#define MOUNT_TABLE "/proc/self/mountinfo"

struct mount_entry {
	int id;
	dev_t dev;
	size_t depth; /* the length of its mount point's path */
	unsigned long flags; /* MS_* */
	char type[64], source[PATH_MAX];
};

/*
 * The mount that an absolute path with no symlink leads into. -ELOOP if the way
 * there passes through a mount of the device `avoid`.
 */
int mount_at_path(const char *path, dev_t avoid, struct mount_entry *entry);

/* The newest mount of pagefs that has this device, or any device if it is 0. */
int mount_of_pagefs(dev_t dev, struct mount_entry *entry);

/* False once it is unmounted, even lazily. It may be hidden by another. */
bool mount_is_attached(int id);

#endif
