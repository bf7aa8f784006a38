// SPDX-License-Identifier: MIT
/*
 * GETLK, SETLK and flock, when locks are taken in the source. As on NFS, taking
 * a lock revalidates the file, and releasing one writes it back.
 */

#include <sys/file.h>

#include "daemon/fuse/ops.h"
#include "daemon/inode/locks.h"

static struct lock_owner owner_of(fuse_req_t req, struct fuse_file_info *fi,
				  bool is_flock)
{
	struct handle *handle = handle_of(fi);

	return (struct lock_owner){ .id = fi->lock_owner,
				    .is_flock = is_flock,
				    .handle = handle,
				    .released = &handle->released,
				    .writable = handle->writable,
				    .uid = fuse_req_ctx(req)->uid };
}

void op_getlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi,
	      struct flock *lock)
{
	struct lock_owner owner = owner_of(req, fi, false);
	int err;

	loop_await_releases(id);
	err = inode_get_lock(inode_of(req, id), &owner, lock);
	if (err)
		reply_status(req, err);
	else
		fuse_reply_lock(req, lock);
}

/* A failure reaches the file's next fsync or close. */
static void write_back(struct pagefs *fs, struct inode *inode)
{
	if (!inode_has_writers(inode))
		return;
	/* The kernel has what was stored to shared mappings. */
	if (inode->kernel.fills)
		notify_drop_pages(fs, inode);
	inode_sync(inode, SYNC_TO_SOURCE);
}

/* The lock is held by now, so a failure here is left for the next read. */
static void revalidate(struct pagefs *fs, struct inode *inode)
{
	uint64_t refreshes = inode_refreshes(inode);

	inode_check_source(inode);
	/* A stat may have seen the change first, and left a mapping stale. */
	if (inode_refreshes(inode) != refreshes ||
	    (kernel_has_pages(inode) &&
	     inode->kernel.version != inode_version(inode)) ||
	    inode->kernel.size != pc_size(inode_mapping(inode)))
		notify_drop_pages(fs, inode);
}

static int try_lock(struct inode *inode, const struct lock_owner *owner,
		    const struct flock *lock)
{
	int err = inode_set_lock(inode, owner, lock);

	if (err != -EAGAIN)
		return err;
	/* close(2) returns before we hear that it has released a lock. */
	loop_await_releases(node_id(inode));
	return inode_set_lock(inode, owner, lock);
}

static void set_lock(fuse_req_t req, struct fuse_file_info *fi, bool is_flock,
		     const struct flock *lock, bool sleep)
{
	struct lock_owner owner = owner_of(req, fi, is_flock);
	struct inode *inode = handle_of(fi)->inode;
	struct pagefs *fs = fs_of(req);
	int err;

	/* A read lock may replace a write lock, and so release it. */
	if (lock->l_type != F_WRLCK && inode_has_locks(inode))
		write_back(fs, inode);
	err = try_lock(inode, &owner, lock);

	if (err == -EAGAIN && sleep) {
		err = loop_retry_later();
		if (!err) {
			fuse_reply_none(req);
			return;
		}
	}
	if (!err && lock->l_type != F_UNLCK)
		revalidate(fs, inode);
	if (!err && lock->l_type != F_WRLCK)
		loop_retry_now();
	reply_status(req, err == -ENOMEM ? -ENOLCK : err);
}

void op_setlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi,
	      struct flock *lock, int sleep)
{
	(void)id;
	set_lock(req, fi, false, lock, sleep);
}

void op_flock(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi,
	      int operation)
{
	struct flock lock = { .l_type = operation & LOCK_EX ? F_WRLCK :
					operation & LOCK_SH ? F_RDLCK :
							      F_UNLCK };

	(void)id;
	set_lock(req, fi, true, &lock, !(operation & LOCK_NB));
}
