/* SPDX-License-Identifier: MIT */
/* The ioctls of pagefs-ioctl(2). */
#ifndef DAEMON_CONTROL_H
#define DAEMON_CONTROL_H

#include "daemon/fuse/pagefs.h"

ioctl_handler control_ioctl;

#endif
