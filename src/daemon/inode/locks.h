/* SPDX-License-Identifier: MIT */
/*
 * File locks that are taken in the source.
 *
 * Each owner of locks on a file gets an open file description of its own there,
 * so the source's kernel sees our callers as different owners too. POSIX and
 * OFD locks both become OFD locks. No call here waits for a lock.
 */

#ifndef DAEMON_INODE_LOCKS_H
#define DAEMON_INODE_LOCKS_H

#include "daemon/inode/inode.h"

struct lock_owner {
	uint64_t id; /* the kernel's number for a process or an open file */
	bool is_flock;
	const void *handle; /* through which it asks */
	const atomic_bool *released; /* that handle's */
	bool writable; /* that handle is */
	uid_t uid;
};

static inline bool inode_has_locks(struct inode *inode)
{
	return atomic_load_explicit(&inode->locks.first, memory_order_relaxed);
}

/* As F_SETLK, or as flock(2) of the lock's type. -EAGAIN if it is taken. */
int inode_set_lock(struct inode *inode, const struct lock_owner *owner,
		   const struct flock *lock);

/* As F_GETLK. The pid is 0 if the source does not tell it. */
int inode_get_lock(struct inode *inode, const struct lock_owner *owner,
		   struct flock *lock);

/* Whether a close by this process has any to release. Never waits. */
bool inode_has_locks_of(struct inode *inode, uint64_t id);

/* Each returns whether it released any. */
bool inode_unlock_owner(struct inode *inode, uint64_t id);
bool inode_unlock_handle(struct inode *inode, const void *handle);

#endif
