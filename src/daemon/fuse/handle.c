// SPDX-License-Identifier: MIT
/* The life of a handle: a caller's open regular file. */

#include <stdlib.h>

#include "daemon/fuse/ops.h"
#include "daemon/inode/locks.h"
#include "daemon/inode/pins.h"
#include "daemon/inode/trace.h"

/* An unlinked file's data need not reach the source. */
int handle_write_back(struct handle *handle)
{
	if (!handle->writable || inode_is_unlinked(handle->inode))
		return 0;
	return inode_sync(handle->inode, SYNC_TO_SOURCE);
}

/* An error is reported once, so an abandoned call must leave it for the next.
 */
int handle_add_earlier_error(struct handle *handle, int err)
{
	int earlier = call_claim_reply(current_call->in->unique) ?
			      pc_check_error(&handle->ra, handle->mapping) :
			      -EINTR;

	return err ? err : earlier;
}

void handle_note_release(struct handle *handle)
{
	struct inode_kernel *kernel = &handle->inode->kernel;

	if (handle->released)
		return;
	handle->released = true;
	kernel_cache_close(handle);
	atomic_fetch_sub_explicit(&kernel->nr_writers, handle->writable,
				  memory_order_relaxed);
	atomic_fetch_sub_explicit(&kernel->nr_handles, 1, memory_order_acq_rel);
}

static void handle_close(struct open_file *file)
{
	struct handle *handle = caa_container_of(file, struct handle, file);
	struct inode *inode = handle->inode;
	struct pagefs *fs = handle->fs;

	handle_note_release(handle);
	/* A shared mapping may have written since the last FLUSH. */
	handle_write_back(handle);
	/* Its locks may have covered another handle's writes. */
	if (inode_has_locks(inode) && inode_is_dirty(inode))
		inode_sync(inode, SYNC_TO_SOURCE);
	if (inode_has_locks(inode) && inode_unlock_handle(inode, handle))
		loop_retry_now();
	if (handle->writable &&
	    atomic_fetch_sub_explicit(&inode->data.nr_writers, 1,
				      memory_order_relaxed) == 1 &&
	    !inode_is_unlinked(inode))
		inode_drop_behind(inode);
	trace(inode, PAGEFS_TRACE_CLOSE, handle->number, 0, 0, 0);

	pthread_mutex_lock(&fs->lock);
	cds_list_del(&handle->link);
	pthread_mutex_unlock(&fs->lock);
	free(handle);

	inode_fds_closed(inode);
	inode_drop_if_unlinked(inode);
	inode_put(inode);
}

int handle_open(fuse_req_t req, struct inode *inode, struct fuse_file_info *fi)
{
	struct pagefs *fs = fs_of(req);
	struct handle *handle = malloc(sizeof(*handle));

	if (!handle)
		return -ENOMEM;
	*handle = (struct handle){
		.file = { 1, handle_close },
		.fs = fs,
		.inode = inode,
		.mapping = inode_mapping(inode),
		.flags = fi->flags,
		.uid = fuse_req_ctx(req)->uid,
		.gid = fuse_req_ctx(req)->gid,
		.number = ++fs->last_handle_number,
		.writable = (fi->flags & O_ACCMODE) != O_RDONLY,
		.append_only = inode_is_append_only(inode),
	};
	pc_ra_init(&handle->ra, handle->mapping);

	inode_get(inode);
	inode_fds_opened(inode, handle->uid);
	if (handle->uid)
		source_file_set_opener(&inode->fds.file, handle->uid,
				       handle->gid);
	atomic_fetch_add_explicit(&inode->data.nr_writers, handle->writable,
				  memory_order_relaxed);
	pthread_mutex_lock(&fs->lock);
	cds_list_add(&handle->link, &fs->handles);
	pthread_mutex_unlock(&fs->lock);
	pins_note_open(inode, handle->writable);

	fi->fh = (uintptr_t)handle;
	fi->direct_io = true;
	/* Any close releases a process's locks, and only FLUSH tells of it. */
	fi->noflush = !handle->writable && !fs->source_locks;
	atomic_fetch_add_explicit(&inode->kernel.nr_writers, handle->writable,
				  memory_order_relaxed);
	kernel_cache_open(handle, fi);
	markers_open(req, handle, fi);
	return 0;
}

static void free_handle(struct handle *handle)
{
	inode_unlock_handle(handle->inode, handle);
	free(handle);
}

void handles_destroy(struct pagefs *fs)
{
	struct handle *handle, *next;

	cds_list_for_each_entry_safe(handle, next, &fs->handles, link)
		free_handle(handle);
}
