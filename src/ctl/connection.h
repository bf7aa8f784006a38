/* SPDX-License-Identifier: MIT */
/* Tells a mount whose daemon has ended from one whose source has. */
#ifndef PAGEFSCTL_CONNECTION_H
#define PAGEFSCTL_CONNECTION_H

enum connection {
	CONNECTION_NONE, /* the path is not on pagefs */
	CONNECTION_UP,
	CONNECTION_DOWN, /* the daemon has ended */
	CONNECTION_UNKNOWN, /* this user cannot ask the kernel */
};

/* Of the mount that a path leads into. Works whatever that mount answers. */
enum connection connection_state(const char *path);

#endif
