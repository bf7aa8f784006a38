/* SPDX-License-Identifier: MIT */
/* The life of a mount. */
#ifndef DAEMON_MOUNT_H
#define DAEMON_MOUNT_H

#include "daemon/config/options.h"

/*
 * Mounts, serves until an unmount or a signal, and writes everything back.
 * Fails if it could not mount, or if data was lost.
 */
int mount_and_serve(const char *source, const char *mountpoint,
		    const struct options *options, struct why *why);

/* Changes the flags of a mount, and those of its options that can change. */
int remount(const char *mountpoint, const struct options *options,
	    struct why *why);

#endif
