/* SPDX-License-Identifier: MIT */
/* Finding an inode's file again when we have no descriptor for it. */
#ifndef DAEMON_REACH_H
#define DAEMON_REACH_H

#include "daemon/inode.h"

/*
 * Opens the file with these flags, and samples it. Follows no symlink, and
 * returns -ESTALE rather than any other file.
 */
int reach(struct inode *inode, int flags, struct sample *sample);

/*
 * Call this when a name has been looked up. Where we may use file handles, a
 * directory can then be reached even after a rename outside the mount.
 */
void reach_remember(struct inode *inode, int parent_fd, const char *name);

#endif
