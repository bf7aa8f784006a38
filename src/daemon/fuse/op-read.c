// SPDX-License-Identifier: MIT
/* READ. A hit takes no lock and calls no source, unless atime is due. */

#include <sys/param.h>

#include "daemon/fuse/ops.h"
#include "daemon/inode/trace.h"

/*
 * A reader at the end of a file may be following it as it grows. Says whether
 * it is time to ask the source, and then no other reader does for a while.
 */
static bool should_ask_for_size(struct handle *handle)
{
	struct inode *inode = handle->inode;
	struct pagefs *fs = handle->fs;
	uint64_t asked_at = atomic_load(&inode->data.size_asked_at),
		 now = clock_now();
	uint64_t checked_at = MAX(asked_at, atomic_load(&inode->trust.data_at));

	if (!fs->source->ops->stores_data || inode_is_dirty(inode))
		return false;
	if (table_trusts(&fs->inodes) ?
		    trusts_identity(inode, checked_at) :
		    now - checked_at < fs->options.attr_timeout_ms * NS_PER_MS)
		return false;
	return atomic_compare_exchange_strong(&inode->data.size_asked_at,
					      &asked_at, now);
}

static ssize_t read_from_source(fuse_req_t req, struct handle *handle,
				uint64_t offset, size_t size,
				struct pc_folio_vec *vec)
{
	if (!request_may_wait(req))
		return POSTPONED;
	loop_hand_over();
	return inode_read(handle->inode, &handle->ra, offset, size, vec);
}

/* If the source is slow to answer, the reader is at the end for now. */
static ssize_t read_past_end(fuse_req_t req, struct handle *handle,
			     uint64_t offset, size_t size,
			     struct pc_folio_vec *vec)
{
	call_make_optional();
	if (!request_may_wait(req))
		return POSTPONED;
	inode_check_size(handle->inode);
	call_end_optional();
	if (pc_size(handle->mapping) > offset)
		notify_expire_attrs(handle->fs, handle->inode);
	return inode_read(handle->inode, &handle->ra, offset, size, vec);
}

/*
 * The reply lets the caller close the file, so the handle may be gone after it.
 * The folio vector stays good, as the mapping's end waits for it.
 */
static void reply_data(fuse_req_t req, struct pc_folio_vec *vec)
{
	if (vec->count == 1)
		fuse_reply_buf(req, vec->iov[0].iov_base, vec->iov[0].iov_len);
	else
		fuse_reply_iov(req, vec->iov, vec->count);
	pc_folio_vec_release(vec);
}

void op_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
	     struct fuse_file_info *fi)
{
	const struct fuse_read_in *args = call_args();
	bool for_pages = !(args->read_flags & FUSE_READ_LOCKOWNER);
	struct handle *handle = handle_of(fi);
	int outcome = PAGEFS_OUTCOME_HIT;
	struct pc_folio_vec vec;
	ssize_t length;

	(void)id;
	if (current_call->hurried) {
		fuse_reply_buf(req, NULL, 0);
		return;
	}
	if (for_pages)
		kernel_cache_note_fill(handle->fs, handle->inode,
				       offset + size);
	markers_cancel(handle);

	length = pc_read_cached(handle->mapping, &handle->ra, offset, size,
				&vec);
	if (length == -EAGAIN) {
		outcome = PAGEFS_OUTCOME_MISS;
		length = read_from_source(req, handle, offset, size, &vec);
	} else if (!length && !for_pages && should_ask_for_size(handle)) {
		length = read_past_end(req, handle, offset, size, &vec);
	}
	if (length == POSTPONED)
		return;

	if (length)
		trace(handle->inode, PAGEFS_TRACE_READ, handle->number, offset,
		      length < 0 ? size : (size_t)length,
		      length < 0 ? length : outcome);
	if (length < 0) {
		reply_status(req, length);
		return;
	}
	if (!(fi->flags & O_NOATIME))
		inode_accessed(handle->inode);
	reply_data(req, &vec);
}
