/* SPDX-License-Identifier: MIT */
/* A file of the source, as storage for its mapping. */
#ifndef DAEMON_STORAGE_H
#define DAEMON_STORAGE_H

#include "daemon/inode.h"

/* Its owner is the inode. */
extern const struct pc_storage source_storage;

/* The rest need a hold for writing. */

/* Write-back will have this user's rights to the disk, and not the daemon's. */
void storage_set_writer(struct inode *inode, uid_t uid, gid_t gid);

/* -EFBIG if the source could never take a file of this size. */
int storage_check_size(struct inode *inode, uint64_t size);

/*
 * Writes around the cache, for a file that we may not read and so cannot cache.
 * Returns the length, or an error.
 */
ssize_t storage_write_through(struct inode *inode, uint64_t offset,
			      const void *data, size_t length);

/* Sends what we wrote on to the server, if the source has one. */
int storage_flush(struct inode *inode);

/* Drops the kernel's copy of what we wrote, unless it is small. May wait. */
void storage_drop_behind(struct inode *inode);

#endif
