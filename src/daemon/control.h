/* SPDX-License-Identifier: MIT */
/* The ioctls of pagefs-ioctl(2). */
#ifndef DAEMON_CONTROL_H
#define DAEMON_CONTROL_H

#include <fuse_lowlevel.h>

void control_ioctl(fuse_req_t req, fuse_ino_t id, unsigned int cmd, void *arg,
		   struct fuse_file_info *fi, unsigned int flags,
		   const void *in, size_t in_size, size_t out_size);

#endif
