// SPDX-License-Identifier: MIT
/* Data: READ, WRITE and COPY_FILE_RANGE. */
#include <linux/fuse.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/attr.h"
#include "daemon/file.h"
#include "daemon/hold.h"
#include "daemon/loop.h"
#include "daemon/mount.h"
#include "daemon/ops.h"
#include "daemon/privs.h"
#include "daemon/storage.h"

/* A copy holds this much besides the worker's own buffer. */
#define COPY_CHUNK (256UL << 10)
/* A request cannot be interrupted, so a long copy is cut short. */
#define COPY_MAX (64UL << 20)

void op_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
	     struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);
	struct pc_view view;
	ssize_t length = pc_read_cached(handle->mapping, &handle->stream,
					offset, size, &view);

	(void)id;
	markers_spoil(handle->inode);
	if (length == -EAGAIN) {
		if (!loop_may_wait(req))
			return;
		loop_hand_over();
		length = pc_read(handle->mapping, &handle->stream, offset, size,
				 &view);
	}
	if (length < 0) {
		reply_status(req, length);
		return;
	}
	/*
	 * The reply lets the caller close the file, so the handle may be gone
	 * after it. The view stays good, as the mapping's end waits for it.
	 */
	if (view.count == 1)
		fuse_reply_buf(req, view.iov[0].iov_base, view.iov[0].iov_len);
	else
		fuse_reply_iov(req, view.iov, view.count);
	pc_view_release(&view);
}

static ssize_t write_data(struct handle *handle, uint64_t offset,
			  const void *data, size_t size)
{
	struct inode *inode = handle->inode;
	ssize_t written = storage_check_size(inode, offset + size);

	if (written)
		return written;
	markers_spoil(inode);
	storage_set_writer(inode, handle->uid, handle->gid);
	if (!fs.scratch && inode_fd(inode, FD_READ) < 0)
		return storage_write_through(inode, offset, data, size);
	attr_write_begin(inode);
	written =
		pc_write(handle->mapping, &handle->stream, offset, data, size);
	attr_write_end(inode);
	return written;
}

/* The kernel sends no FSYNC after a direct write. */
static int sync_if_asked(struct handle *handle, int flags)
{
	if (!(flags & O_DSYNC) || fs.scratch)
		return 0;
	loop_hand_over();
	return file_sync(handle->inode,
			 (flags & O_SYNC) == O_SYNC ? SYNC_DURABLE : SYNC_DATA);
}

static void reply_written(fuse_req_t req, struct handle *handle, int flags,
			  ssize_t written)
{
	int err = written < 0 ? (int)written : sync_if_asked(handle, flags);

	if (err)
		reply_status(req, err);
	else
		fuse_reply_write(req, written);
}

void op_write(fuse_req_t req, fuse_ino_t id, const char *data, size_t size,
	      off_t offset, struct fuse_file_info *fi)
{
	const struct fuse_write_in *args = loop_request_args();
	struct handle *handle = handle_of(fi);
	int flags = fi->writepage ? 0 : fi->flags;
	ssize_t result = 0;

	(void)id;
	if (!loop_may_wait(req))
		return;
	/* The kernel appends at the size it last heard of, however old. */
	if ((flags & O_APPEND) &&
	    atomic_load_explicit(&handle->inode->changed_outside,
				 memory_order_relaxed))
		offset = pc_size(handle->mapping);
	/* As on any filesystem, writing to a mapping drops no privilege. */
	if (!fi->writepage)
		result = privs_drop(handle->inode, !(args->write_flags &
						     FUSE_WRITE_KILL_SUIDGID));
	if (!result)
		result = write_data(handle, offset, data, size);
	reply_written(req, handle, flags, result);
}

/* A view may not be held across a write, hence the copy. */
static ssize_t read_into(struct handle *handle, uint64_t offset, char *buffer,
			 size_t size)
{
	struct pc_view view;
	ssize_t length =
		pc_read(handle->mapping, &handle->stream, offset, size, &view);

	if (length < 0)
		return length;
	for (int i = 0; i < view.count; i++)
		buffer = mempcpy(buffer, view.iov[i].iov_base,
				 view.iov[i].iov_len);
	pc_view_release(&view);
	return length;
}

static ssize_t copy(struct handle *from, uint64_t from_offset,
		    struct handle *to, uint64_t to_offset, size_t length)
{
	char *buffer = malloc(MIN(length, COPY_CHUNK));
	ssize_t step = 0;
	size_t done = 0;

	if (!buffer)
		return -ENOMEM;
	markers_spoil(from->inode);
	for (; done < length; done += step) {
		step = read_into(from, from_offset + done, buffer,
				 MIN(length - done, COPY_CHUNK));
		if (step > 0)
			step = write_data(to, to_offset + done, buffer, step);
		if (step <= 0)
			break;
	}
	free(buffer);
	return done ? (ssize_t)done : step;
}

void op_copy_file_range(fuse_req_t req, fuse_ino_t from_id, off_t from_offset,
			struct fuse_file_info *from, fuse_ino_t to_id,
			off_t to_offset, struct fuse_file_info *to,
			size_t length, int flags)
{
	struct handle *target = handle_of(to);
	ssize_t result;

	(void)from_id;
	(void)to_id;
	(void)flags;
	if (!loop_may_wait(req))
		return;
	result = privs_drop(target->inode, !fuse_req_ctx(req)->uid);
	if (!result && length)
		result = copy(handle_of(from), from_offset, target, to_offset,
			      MIN(length, COPY_MAX));
	reply_written(req, target, target->flags, result);
}
