/* SPDX-License-Identifier: MIT */
/*
 * An open file or directory that is known to be on pagefs. The functions that
 * return int report their own failures, and return an exit status.
 */
#ifndef PAGEFSCTL_TARGET_H
#define PAGEFSCTL_TARGET_H

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "common/pagefs-ioctl.h"

struct target {
	const char *path;
	int fd;
	struct stat attr;
	struct pagefs_info info;
};

enum target_kind {
	TARGET_ANY,
	TARGET_FILE,
	TARGET_MOUNT,
};

int target_open(struct target *target, const char *path, enum target_kind kind);
/* The same, but an error from the mount is returned as -errno, unreported. */
int target_try_open(struct target *target, const char *path,
		    enum target_kind kind);
void target_close(struct target *target);

bool target_is_root(const struct target *target);
bool target_is_ours(const struct target *target);
/* Fails unless the caller owns the mount or is root. */
int target_need_owner(const struct target *target);

int target_ioctl(const struct target *target, unsigned long request, void *arg);
/* Opens a path, makes one request of it, and closes it. */
int path_ioctl(const char *path, enum target_kind kind, unsigned long request,
	       void *arg);

/* The daemon places no markers for an O_NONBLOCK open. */
#define LOOK_FLAGS (O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* Opens a file for ioctls in any mode allowed. As open(2), and silent. */
int open_to_look(const char *path, int flags);

#endif
