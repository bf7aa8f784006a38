// SPDX-License-Identifier: MIT
/*
 * Asks the kernel whether a mount's FUSE connection still has its daemon.
 *
 * An errno cannot tell. The kernel gives ENOTCONN once the daemon has ended,
 * but pagefs 0.1.0 also passes ENOTCONN on from a source such as sshfs, for
 * every request that can be made without an open descriptor.
 *
 * The FUSE control filesystem can. When the kernel aborts a connection it lifts
 * max_background to UINT_MAX, where a live connection's has 16 bits. A kernel
 * that stopped doing so would make a dead daemon seem alive, which loses no
 * data.
 */
#include "connection.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/mount.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "mounts.h"

/* Lookups fail inside a dead mount, but its root still has a device. */
static bool find_pagefs(const char *path, dev_t *device)
{
	char copy[PATH_MAX], *ancestor = copy;

	snprintf(copy, sizeof(copy), "%s", path);
	while (device_of(AT_FDCWD, ancestor, device)) {
		if (!strcmp(ancestor, ".") || !strcmp(ancestor, "/"))
			return false;
		ancestor = dirname(ancestor);
	}
	return pagefs_mounts(0, *device) > 0;
}

/*
 * Containers seldom mount fusectl, so whoever may mount makes an instance that
 * is attached nowhere. Other users have the system's.
 */
static int open_fusectl(void)
{
	int context = syscall(SYS_fsopen, "fusectl", FSOPEN_CLOEXEC), root = -1;

	if (context < 0)
		return open("/sys/fs/fuse/connections", O_PATH | O_CLOEXEC);
	if (!syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		root = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC,
			       MOUNT_ATTR_RDONLY);
	close(context);
	return root;
}

enum connection connection_state(const char *path)
{
	char name[32], text[16] = "";
	ssize_t length;
	dev_t device;
	int root, fd;

	if (!find_pagefs(path, &device))
		return CONNECTION_NONE;
	root = open_fusectl();
	if (root < 0)
		return CONNECTION_UNKNOWN;
	snprintf(name, sizeof(name), "%u/max_background", minor(device));
	fd = openat(root, name, O_RDONLY | O_CLOEXEC);
	close(root);
	if (fd < 0)
		return CONNECTION_UNKNOWN;
	length = read(fd, text, sizeof(text) - 1);
	close(fd);
	if (length <= 0)
		return CONNECTION_UNKNOWN;
	return strtoul(text, NULL, 10) == UINT_MAX ? CONNECTION_DOWN :
						     CONNECTION_UP;
}
