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
 * Call this before closing a directory's descriptor. Where we may use file
 * handles, it can then be reached even after a rename outside the mount.
 */
void reach_remember_locked(struct inode *dir);

#endif
