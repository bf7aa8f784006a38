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

/*
 * The close releases the process's locks. That cannot be undone or left out, so
 * its caller has to wait for it, or it could lose a lock that it took later.
 */
static int flush_and_unlock(struct handle *handle, uint64_t owner)
{
	struct inode *inode = handle->inode;
	int err;

	call_begin_change();
	loop_hand_over();
	err = handle_write_back(handle);
	/* The locks may have covered another handle's writes. */
	if (inode_is_dirty(inode))
		inode_sync(inode, SYNC_TO_SOURCE);
	if (inode_unlock_owner(inode, owner))
		loop_retry_now();
	return err;
}

static int flush(fuse_req_t req, struct handle *handle, uint64_t owner)
{
	int err;

	if (inode_has_locks_of(handle->inode, owner))
		err = flush_and_unlock(handle, owner);
	else if (handle->writable &&
		 source_fd(&handle->inode->fds.file, FD_WRITE) >= 0 &&
		 !request_may_wait(req))
		return POSTPONED;
	else
		err = handle_write_back(handle);
	return handle->writable ? handle_add_earlier_error(handle, err) : 0;
}

void op_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);
	int err = should_skip_flush(req, handle) ?
			  0 :
			  flush(req, handle, fi->lock_owner);

	(void)id;
	if (!err)
		markers_flush(req, handle);
	else if (err != POSTPONED)
		reply_status(req, err);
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
