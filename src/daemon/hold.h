/* SPDX-License-Identifier: MIT */
/*
 * Descriptors for inodes. An inode has them only while it is held, and for as
 * long afterwards as it is dirty or has no name to be reopened by. A bounded
 * number of directories keep theirs too.
 *
 * -ESTALE means that the file is no longer where we knew it. The kernel answers
 * that by looking the path up again.
 */
#ifndef DAEMON_HOLD_H
#define DAEMON_HOLD_H

#include <fcntl.h>

#include "daemon/inode.h"

/* Raises the limit on descriptors as far as it goes, and shares it out. */
void hold_setup(void);

/*
 * Holds an inode, and returns a descriptor that may be O_PATH. It is good until
 * inode_unhold(). Takes a sample too, unless that is NULL.
 */
int inode_hold(struct inode *inode, struct sample *sample);
/*
 * The same for a regular file's data, with access O_RDONLY or O_RDWR. The
 * latter gets FD_WRITE, and FD_READ too unless we may not read the file.
 */
int inode_hold_data(struct inode *inode, int access, struct sample *sample);
/*
 * Holds an inode and gives it a descriptor, which it may close at once. access
 * is O_PATH or how it was opened. Returns as inode_hold().
 */
int inode_hold_with(struct inode *inode, int fd, int access);
void inode_unhold(struct inode *inode);

/* For a holder. */

/* One kind of descriptor, or -1. */
static inline int inode_fd(struct inode *inode, enum fd_kind kind)
{
	return atomic_load_explicit(&inode->fds[kind], memory_order_acquire);
}

/* What inode_hold() would return. */
int inode_any_fd(struct inode *inode);
/* FD_DIRECT_READ or FD_DIRECT_WRITE, opened on first use, or -1. */
int inode_direct_fd(struct inode *inode, enum fd_kind kind);
/* Opens a file that is open already again, which has a server revalidate it. */
void inode_reopen(struct inode *inode);

/* For inode.c: at the start, and before and after closing the mapping. */
void hold_init(struct inode *inode);
void hold_retire(struct inode *inode);
void hold_destroy(struct inode *inode);

#endif
