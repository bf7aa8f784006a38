/* SPDX-License-Identifier: MIT */
/* Tells pagefs from other filesystems, without a word to either. */
#ifndef PAGEFSCTL_MOUNTS_H
#define PAGEFSCTL_MOUNTS_H

#include <sys/types.h>

/* The device of a path, or of dir if the path is "". Works on a dead mount. */
int device_of(int dir, const char *path, dev_t *device);

/* How many mounts of pagefs with this device a process sees; pid 0 is us. */
int pagefs_mounts(pid_t pid, dev_t device);

#endif
