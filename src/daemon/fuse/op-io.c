// SPDX-License-Identifier: MIT
/* Data: READ, WRITE and COPY_FILE_RANGE. */
#include <linux/fuse.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/fuse/ops.h"

/* A copy holds this much besides the worker's own buffer. */
#define COPY_CHUNK (256UL << 10)
/* A request cannot be interrupted, so a long copy is cut short. */
#define COPY_MAX (64UL << 20)

void op_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
	     struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);
	struct pc_folio_vec vec;
	ssize_t length = pc_read_cached(handle->mapping, &handle->ra, offset,
					size, &vec);

	(void)id;
	markers_cancel(handle);
	if (length == -EAGAIN) {
		if (!loop_may_wait(req))
			return;
		loop_hand_over();
		length = inode_read(handle->inode, &handle->ra, offset, size,
				    &vec);
	}
	if (length < 0) {
		reply_status(req, length);
		return;
	}
	/*
	 * The reply lets the caller close the file, so the handle may be gone
	 * after it. The folio vector stays good, as the mapping's end waits for
	 * it.
	 */
	if (vec.count == 1)
		fuse_reply_buf(req, vec.iov[0].iov_base, vec.iov[0].iov_len);
	else
		fuse_reply_iov(req, vec.iov, vec.count);
	pc_folio_vec_release(&vec);
}

int handle_begin_write(struct handle *handle, enum keep_privs keep)
{
	struct inode *inode = handle->inode;
	int result = inode_get_data_fd(inode, O_RDWR, NULL);

	if (result < 0)
		return result;
	kernel_size_forget(inode);
	inode_set_writer(inode, handle->uid, handle->gid);
	result = keep == KEEP_ALL ? 0 : privs_drop(inode, keep == KEEP_SETID);
	if (result > 0)
		notify_expire_attrs(handle->fs, inode);
	if (result < 0)
		inode_put_fd(inode);
	return MIN(result, 0);
}

/* The kernel sends no FSYNC after a direct write. */
static int sync_if_asked(struct handle *handle, int flags)
{
	int err, earlier;

	if (!(flags & O_DSYNC))
		return 0;
	loop_hand_over();
	err = inode_sync(handle->inode,
			 (flags & O_SYNC) == O_SYNC ? SYNC_DURABLE : SYNC_DATA);
	earlier = pc_check_error(&handle->ra, handle->mapping);
	return err ? err : earlier;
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

static ssize_t write_data(struct handle *handle, enum keep_privs keep,
			  int flags, uint64_t offset, const void *data,
			  size_t size)
{
	ssize_t result = handle_begin_write(handle, keep);

	if (result)
		return result;
	if (flags & O_APPEND)
		offset = inode_append_offset(handle->inode, offset);
	result = inode_write(handle->inode, &handle->ra, offset, data, size);
	inode_put_fd(handle->inode);
	return result;
}

/*
 * The kernel writes a shared mapping back on nobody's behalf, and takes a short
 * write for a whole one. So a failure must go to the file's error sequence. As
 * on any filesystem, such a write drops no privilege.
 */
static void write_mapped(fuse_req_t req, struct handle *handle, uint64_t offset,
			 const char *data, size_t size)
{
	ssize_t result = 0;

	for (size_t done = 0; result >= 0 && done < size; done += result)
		result = write_data(handle, KEEP_ALL, 0, offset + done,
				    data + done, size - done);
	if (result < 0) {
		pc_mapping_set_error(handle->mapping, (int)result);
		inode_log_error(handle->inode,
				"lost data written to a mapping of",
				(int)result);
	}
	reply_written(req, handle, 0, result < 0 ? result : (ssize_t)size);
}

void op_write(fuse_req_t req, fuse_ino_t id, const char *data, size_t size,
	      off_t offset, struct fuse_file_info *fi)
{
	const struct fuse_write_in *args = loop_request_args();
	enum keep_privs keep = args->write_flags & FUSE_WRITE_KILL_SUIDGID ?
				       KEEP_NONE :
				       KEEP_SETID;
	struct handle *handle = handle_of(fi);

	(void)id;
	if (!loop_may_wait(req))
		return;
	if (fi->writepage)
		write_mapped(req, handle, offset, data, size);
	else
		reply_written(req, handle, fi->flags,
			      write_data(handle, keep, fi->flags, offset, data,
					 size));
}

/* A folio vector may not be held across a write, hence the copy. */
static ssize_t read_into(struct handle *handle, uint64_t offset, char *buffer,
			 size_t size)
{
	struct pc_folio_vec vec;
	ssize_t length =
		inode_read(handle->inode, &handle->ra, offset, size, &vec);

	if (length < 0)
		return length;
	for (int i = 0; i < vec.count; i++)
		buffer = mempcpy(buffer, vec.iov[i].iov_base,
				 vec.iov[i].iov_len);
	pc_folio_vec_release(&vec);
	return length;
}

static ssize_t copy_range(struct handle *from, uint64_t from_offset,
			  struct handle *to, uint64_t to_offset, size_t length)
{
	char *buffer = malloc(MIN(length, COPY_CHUNK));
	ssize_t step = 0;
	size_t done = 0;

	if (!buffer)
		return -ENOMEM;
	markers_cancel(from);
	for (; done < length; done += step) {
		step = read_into(from, from_offset + done, buffer,
				 MIN(length - done, COPY_CHUNK));
		if (step > 0)
			step = inode_write(to->inode, &to->ra, to_offset + done,
					   buffer, step);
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
	result = handle_begin_write(
		target, fuse_req_ctx(req)->uid ? KEEP_NONE : KEEP_SETID);
	if (!result) {
		if (length)
			result =
				copy_range(handle_of(from), from_offset, target,
					   to_offset, MIN(length, COPY_MAX));
		inode_put_fd(target->inode);
	}
	reply_written(req, target, target->flags, result);
}
