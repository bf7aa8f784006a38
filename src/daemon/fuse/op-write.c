// SPDX-License-Identifier: MIT
/* Changing data: WRITE and COPY_FILE_RANGE. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/fuse/ops.h"
#include "daemon/inode/trace.h"

/* A copy holds this much besides the worker's own buffer. */
#define COPY_CHUNK (256UL << 10)
/* A copy in the source cannot be interrupted, so a long one is cut short. */
#define COPY_MAX (64UL << 20)

/*
 * A file that was opened on trust is compared with the source before it
 * changes.
 */
static int prepare_write(struct handle *handle, enum keep_privs keep)
{
	struct inode *inode = handle->inode;
	int result = inode->data.unchecked ? inode_check_source(inode) : 0;

	if (result)
		return result;
	if (inode_has_flag(inode, STATX_ATTR_IMMUTABLE))
		return -EPERM;

	kernel_size_forget(inode);
	inode_set_writer(inode, handle->uid, handle->gid, keep == KEEP_SETID);
	result = keep == KEEP_ALL ? 0 : privs_drop(inode, keep == KEEP_SETID);
	if (result > 0)
		notify_expire_attrs(handle->fs, inode);
	return MIN(result, 0);
}

int handle_begin_write(struct handle *handle, enum keep_privs keep)
{
	int err = inode_get_data_fd(handle->inode, O_RDWR, NULL);

	if (err < 0)
		return err;
	err = prepare_write(handle, keep);
	if (err)
		inode_put_fd(handle->inode);
	return err;
}

/*
 * The kernel sends no FSYNC after a direct write, and the two are one change.
 */
static int begin_if_synchronous(struct handle *handle, int flags)
{
	return flags & O_DSYNC ? source_begin_change(handle->fs->source) : 0;
}

static int sync_if_asked(struct handle *handle, int flags)
{
	if (!(flags & O_DSYNC))
		return 0;
	loop_hand_over();
	return handle_add_earlier_error(
		handle, inode_sync(handle->inode, (flags & O_SYNC) == O_SYNC ?
							  SYNC_DURABLE :
							  SYNC_DATA));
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

static ssize_t write_and_trace(struct handle *handle, uint64_t offset,
			       const void *data, size_t size)
{
	ssize_t result =
		inode_write(handle->inode, &handle->ra, offset, data, size);

	trace(handle->inode, PAGEFS_TRACE_WRITE, handle->number, offset,
	      result < 0 ? size : (size_t)result, MIN(result, 0));
	return result;
}

/* A flag binds only later opens, and ours may be later than the caller's. */
static bool may_only_append(struct handle *handle)
{
	return (handle->append_only && inode_is_append_only(handle->inode)) ||
	       !source_file_can_seek(&handle->inode->fds.file);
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
	else if (may_only_append(handle))
		result = -EPERM;
	if (!result)
		result = begin_if_synchronous(handle, flags);
	if (!result)
		result = write_and_trace(handle, offset, data, size);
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
	const struct fuse_write_in *args = call_args();
	enum keep_privs keep = args->write_flags & FUSE_WRITE_KILL_SUIDGID ?
				       KEEP_NONE :
				       KEEP_SETID;
	struct handle *handle = handle_of(fi);
	ssize_t written;

	(void)id;
	if (!request_may_wait(req))
		return;
	if (fi->writepage) {
		write_mapped(req, handle, offset, data, size);
		return;
	}
	written = write_data(handle, keep, fi->flags, offset, data, size);
	kernel_cache_note_change(handle->fs, handle->inode);
	reply_written(req, handle, fi->flags, written);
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
	trace(handle->inode, PAGEFS_TRACE_READ, handle->number, offset, length,
	      0);
	for (int i = 0; i < vec.count; i++)
		buffer = mempcpy(buffer, vec.iov[i].iov_base,
				 vec.iov[i].iov_len);
	pc_folio_vec_release(&vec);
	return length;
}

static ssize_t copy_through_cache(struct handle *from, uint64_t from_offset,
				  struct handle *to, uint64_t to_offset,
				  size_t length)
{
	char *buffer = malloc(MIN(length, COPY_CHUNK));
	ssize_t step = 0;
	size_t done = 0;

	if (!buffer)
		return -ENOMEM;
	for (; done < length; done += step) {
		step = read_into(from, from_offset + done, buffer,
				 MIN(length - done, COPY_CHUNK));
		if (step > 0)
			step = write_and_trace(to, to_offset + done, buffer,
					       step);
		if (step <= 0)
			break;
	}
	free(buffer);
	return done ? (ssize_t)done : step;
}

/*
 * The source may share blocks, or have its server copy. -EXDEV if it will not.
 */
static ssize_t copy_in_source(struct handle *from, uint64_t from_offset,
			      struct handle *to, uint64_t to_offset,
			      size_t length)
{
	ssize_t result;

	if (!to->fs->source->ops->stores_data ||
	    from->inode->dev != to->inode->dev)
		return -EXDEV;
	result = inode_is_dirty(from->inode) ?
			 inode_sync(from->inode, SYNC_TO_SOURCE) :
			 0;
	if (result || inode_get_data_fd(from->inode, O_RDONLY, NULL) < 0)
		return -EXDEV;

	change_begin(to->inode, NULL);
	result = inode_copy_in_source(from->inode, from_offset, to->inode,
				      to_offset, length);
	change_end(to->inode, NULL);
	inode_put_fd(from->inode);
	return error_for_kernel(MIN(result, 0)) == -EOPNOTSUPP ||
			       result == -EINVAL ?
		       -EXDEV :
		       result;
}

static ssize_t copy_range(struct handle *from, uint64_t from_offset,
			  struct handle *to, uint64_t to_offset, size_t length)
{
	ssize_t result = begin_if_synchronous(to, to->flags);

	length = MIN(length, COPY_MAX);
	if (result || !length)
		return result;
	markers_cancel(from);
	result = copy_in_source(from, from_offset, to, to_offset, length);
	if (result == -EXDEV)
		result = copy_through_cache(from, from_offset, to, to_offset,
					    length);
	if (result > 0 && !(from->flags & O_NOATIME))
		inode_accessed(from->inode);
	return result;
}

void op_copy_file_range(fuse_req_t req, fuse_ino_t from_id, off_t from_offset,
			struct fuse_file_info *from, fuse_ino_t to_id,
			off_t to_offset, struct fuse_file_info *to,
			size_t length, int flags)
{
	struct handle *target = handle_of(to);
	ssize_t result = handle_begin_write(
		target, caller_keeps_setid() ? KEEP_SETID : KEEP_NONE);

	(void)from_id;
	(void)to_id;
	(void)flags;
	if (!result) {
		if (inode_is_append_only(target->inode))
			result = -EPERM;
		else
			result = copy_range(handle_of(from), from_offset,
					    target, to_offset, length);
		inode_put_fd(target->inode);
	}
	reply_written(req, target, target->flags, result);
}
