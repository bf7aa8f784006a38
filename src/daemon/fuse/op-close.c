// SPDX-License-Identifier: MIT
/* Getting a handle's data to the source: FLUSH, FSYNC and RELEASE. */

#include "daemon/fuse/ops.h"
#include "daemon/inode/locks.h"
#include "daemon/inode/trace.h"

/* pagefsctl run closes its copy of a descriptor after each advice. */
static bool should_skip_flush(fuse_req_t req, struct handle *handle)
{
	pid_t caller = fuse_req_ctx(req)->pid;

	return caller && atomic_compare_exchange_strong_explicit(
				 &handle->skip_flush_by, &caller, 0,
				 memory_order_relaxed, memory_order_relaxed);
}

static bool may_need_source(struct handle *handle)
{
	struct inode *inode = handle->inode;

	return inode_has_locks(inode) ||
	       (handle->writable && source_fd(&inode->fds.file, FD_WRITE) >= 0);
}

void op_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);
	struct inode *inode = inode_of(req, id);
	int err = 0;

	if (!should_skip_flush(req, handle)) {
		if (may_need_source(handle) && !request_may_wait(req))
			return;
		if (handle->writable)
			err = handle_add_earlier_error(
				handle, handle_write_back(handle));
		if (inode_has_locks(inode)) {
			/*
			 * The locks may have covered another handle's writes.
			 */
			if (inode_is_dirty(inode))
				inode_sync(inode, SYNC_TO_SOURCE);
			if (inode_unlock_owner(inode, fi->lock_owner))
				loop_retry_now();
		}
	}

	if (err)
		reply_status(req, err);
	else
		markers_flush(req, handle);
}

void op_fsync(fuse_req_t req, fuse_ino_t id, int datasync,
	      struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);
	int err;

	(void)id;
	if (handle->fs->source->ops->stores_data) {
		if (!request_may_wait(req))
			return;
		loop_hand_over();
	}
	err = inode_sync(handle->inode, datasync ? SYNC_DATA : SYNC_DURABLE);
	trace(handle->inode, PAGEFS_TRACE_SYNC, handle->number, 0, 0, err);
	reply_status(req, handle_add_earlier_error(handle, err));
}

/* The kernel has only so many RELEASEs under way, so the reply comes first. */
void op_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);

	(void)id;
	if (inode_fd(handle->inode) >= 0 && !loop_may_wait()) {
		fuse_reply_none(req);
		return;
	}
	reply_status(req, 0);
	open_file_put(&handle->file);
}
