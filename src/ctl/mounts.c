// SPDX-License-Identifier: MIT
/*
 * Tells pagefs from other filesystems by the mount table. Trying an ioctl would
 * not do: the same number may mean anything to another driver.
 */
#include "mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* Spaces in names are escaped there, so the separator is unambiguous. */
static bool is_pagefs_line(const char *line, dev_t device)
{
	static const char type[] = " - fuse.pagefs ";
	const char *separator = strstr(line, " - ");
	unsigned int dev_major, dev_minor;

	return separator && !strncmp(separator, type, strlen(type)) &&
	       sscanf(line, "%*u %*u %u:%u", &dev_major, &dev_minor) == 2 &&
	       makedev(dev_major, dev_minor) == device;
}

int pagefs_mounts(pid_t pid, dev_t device)
{
	char path[64] = "/proc/self/mountinfo", *line = NULL;
	size_t capacity = 0;
	int count = 0;
	FILE *table;

	/* FUSE has no block device. */
	if (major(device))
		return 0;
	if (pid)
		snprintf(path, sizeof(path), "/proc/%d/mountinfo", pid);
	table = fopen(path, "re");
	if (!table)
		return -errno;
	while (getline(&line, &capacity, table) > 0)
		count += is_pagefs_line(line, device);
	free(line);
	fclose(table);
	return count;
}
