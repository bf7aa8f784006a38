// SPDX-License-Identifier: MIT
/* Holes and reserved space: FALLOCATE and LSEEK. */
#include <unistd.h>

#include "daemon/attr.h"
#include "daemon/caller.h"
#include "daemon/file.h"
#include "daemon/hold.h"
#include "daemon/loop.h"
#include "daemon/mount.h"
#include "daemon/ops.h"
#include "daemon/privs.h"

#define ZEROING_MODES (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)

struct allocation {
	struct handle *handle;
	int mode;
	uint64_t offset, length;
};

static int allocate_in_source(void *arg)
{
	struct allocation *a = arg;
	int err = caller_become_user(a->handle->uid, a->handle->gid);

	if (err)
		return err;
	err = SYSCALL(fallocate(inode_fd(a->handle->inode, FD_WRITE), a->mode,
				a->offset, a->length));
	caller_leave();
	return err;
}

static bool extends(const struct allocation *a)
{
	return !(a->mode & FALLOC_FL_KEEP_SIZE) &&
	       a->offset + a->length > pc_size(a->handle->mapping);
}

static int allocate_cached(struct allocation *a)
{
	struct pc_mapping *mapping = a->handle->mapping;
	uint64_t end = a->offset + a->length;
	bool grows = extends(a);
	int err;

	if (!(a->mode & ZEROING_MODES))
		return grows ? pc_truncate(mapping, end, allocate_in_source,
					   a) :
			       allocate_in_source(a);
	/* That gives the source its new size, and the cache has to follow. */
	err = pc_punch(mapping, a->offset, a->length, allocate_in_source, a);
	return !err && grows ? pc_truncate(mapping, end, NULL, NULL) : err;
}

static int allocate_scratch(struct allocation *a)
{
	struct pc_mapping *mapping = a->handle->mapping;
	int err = 0;

	if (a->mode & ZEROING_MODES)
		err = pc_punch(mapping, a->offset, a->length, NULL, NULL);
	if (!err && !(a->mode & FALLOC_FL_PUNCH_HOLE))
		err = pc_allocate(mapping, a->offset, a->length);
	if (!err && extends(a))
		err = pc_truncate(mapping, a->offset + a->length, NULL, NULL);
	return err;
}

static int allocate(struct allocation *a)
{
	struct inode *inode = a->handle->inode;
	int err;

	pthread_mutex_lock(&inode->open_lock);
	markers_spoil(inode);
	attr_change_begin(inode, NULL);
	err = fs.scratch ? allocate_scratch(a) : allocate_cached(a);
	if (!err)
		attr_touch(inode);
	attr_change_end(inode, NULL);
	pthread_mutex_unlock(&inode->open_lock);
	return err;
}

void op_fallocate(fuse_req_t req, fuse_ino_t id, int mode, off_t offset,
		  off_t length, struct fuse_file_info *fi)
{
	struct allocation a = { handle_of(fi), mode, offset, length };
	/* The kernel passes on no other mode. */
	int err =
		mode & ~(ZEROING_MODES | FALLOC_FL_KEEP_SIZE) ? -EOPNOTSUPP : 0;

	if (fs.scratch && !loop_may_wait(req))
		return;
	if (!err)
		err = privs_drop(inode_of(id), !fuse_req_ctx(req)->uid);
	reply_status(req, err ? err : allocate(&a));
}

static off_t seek(struct handle *handle, off_t offset, int whence)
{
	int err;

	if (offset < 0)
		return -ENXIO;
	if (fs.scratch)
		return pc_seek(handle->mapping, offset, whence);
	/* Only the source knows its holes, once it has the dirty pages. */
	err = pc_sync(handle->mapping, 0, PC_TO_END);
	if (err)
		return err;
	return SYSCALL(lseek(inode_any_fd(handle->inode), offset, whence));
}

void op_lseek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence,
	      struct fuse_file_info *fi)
{
	off_t found = seek(handle_of(fi), offset, whence);

	(void)id;
	if (found < 0)
		reply_status(req, found);
	else
		fuse_reply_lseek(req, found);
}
