// SPDX-License-Identifier: MIT
/* Reads and changes a file's data through its mapping. */
#include <sys/param.h>

#include "daemon/inode/internal.h"
#include "daemon/inode/trace.h"

/* A file that is being truncated outside can shrink again after a refresh. */
#define MAX_REFRESHES 16

bool inode_is_append_only(struct inode *inode)
{
	bool appends = atomic_load(&inode->fds.file.appends);

	/*
	 * A network source shows no flags, but has refused another kind of
	 * open.
	 */
	if (appends) {
		inode_use_fds(inode);
		appends = !source_file_can_seek(&inode->fds.file);
		inode_put_fd(inode);
	}
	return appends || inode_has_flag(inode, STATX_ATTR_APPEND);
}

bool inode_refreshed_after(struct inode *inode, ssize_t result, int *refreshes)
{
	return result == -ESTALE && ++*refreshes <= MAX_REFRESHES &&
	       !inode_force_refresh(inode);
}

ssize_t inode_read(struct inode *inode, struct pc_ra_state *ra, uint64_t offset,
		   size_t length, struct pc_folio_vec *vec)
{
	int refreshes = 0;
	ssize_t result;

	do
		result = pc_read(inode_mapping(inode), ra, offset, length, vec);
	while (inode_refreshed_after(inode, result, &refreshes));
	return result;
}

/* A full disk or a full quota fails all files of one device and user alike. */
void inode_set_writer(struct inode *inode, uid_t uid, gid_t gid,
		      bool keeps_setid)
{
	inode_fds_note_writer(inode, uid);
	source_file_set_writer(&inode->fds.file, uid, gid, keeps_setid);
	pc_mapping_set_domain(inode_mapping(inode),
			      (uint64_t)inode->dev << 32 ^ uid);
}

static ssize_t write_to_cache(struct inode *inode, struct pc_ra_state *ra,
			      uint64_t offset, const char *data, size_t length)
{
	int refreshes = 0;
	ssize_t result;
	size_t done = 0;

	do {
		result = pc_write(inode_mapping(inode), ra, offset + done,
				  data + done, length - done);
		done += MAX(result, 0);
	} while (result > 0 ? done < length :
			      inode_refreshed_after(inode, result, &refreshes));
	/*
	 * A write that went through to the source may have left a part there.
	 */
	if (result < 0 && inode_ops(inode)->stores_data)
		change_set_stale(inode);
	inode_bump_version(inode);
	return done ? (ssize_t)done : result;
}

/* For a file that we may not read, and so cannot cache, or only append to. */
static ssize_t write_to_source(struct inode *inode, uint64_t offset,
			       const void *data, size_t length)
{
	struct iovec iov = { (void *)data, length };
	int err = inode_sync(inode, SYNC_TO_SOURCE);

	if (!err)
		err = inode_backing_ops.begin_step(inode, true);
	if (err)
		return err;
	err = inode_backing_ops.write(inode, &iov, 1, offset);
	inode_force_refresh(inode);
	inode_backing_ops.end_step(inode, err ? 0 : length);
	return err ? err : (ssize_t)length;
}

ssize_t inode_write(struct inode *inode, struct pc_ra_state *ra,
		    uint64_t offset, const void *data, size_t length)
{
	struct source_file *file = &inode->fds.file;
	ssize_t result = source_file_may_grow(
		file, pc_size(inode_mapping(inode)), offset + length);

	if (result)
		return result;
	if (!inode_ops(inode)->stores_data)
		return write_to_cache(inode, ra, offset, data, length);
	if (source_fd(file, FD_READ) < 0 || !source_file_can_seek(file))
		return write_to_source(inode, offset, data, length);
	if (inode_is_dirty(inode) || inode_may_keep_fds(inode, FD_USEFUL))
		return write_to_cache(inode, ra, offset, data, length);

	/* A dirty file needs its descriptors, and this user has too many. */
	if (!inode_may_keep_fds(inode, FD_ESSENTIAL))
		return -EMFILE;
	result = write_to_cache(inode, ra, offset, data, length);
	inode_sync(inode, SYNC_TO_SOURCE);
	return result;
}

/*
 * The kernel appends at the size that it last heard of, however old. As on NFS,
 * an append to a clean file first looks where the file ends now.
 */
uint64_t inode_append_offset(struct inode *inode, uint64_t offset)
{
	struct source_attr attr;

	if (inode_ops(inode)->stores_data && !inode_is_dirty(inode) &&
	    !inode_ops(inode)->getattr(inode_fd(inode), &attr))
		inode_getattr(inode, &attr);
	return inode_refreshes(inode) ? pc_size(inode_mapping(inode)) : offset;
}

int inode_truncate(struct inode *inode, uint64_t size)
{
	int err;

	inode_lock_data(inode);
	err = inode_ops(inode)->truncate(&inode->fds.file, inode_mapping(inode),
					 size);
	if (!err) {
		if (!inode_ops(inode)->caches_attrs)
			inode_set_lacks_caps(inode, true);
		change_note_size(inode, size);
		times_note_touch(inode);
		inode_bump_version(inode);
	}
	trace(inode, PAGEFS_TRACE_TRUNCATE, 0, size, 0, err);
	inode_unlock_data(inode);
	return err;
}

int inode_fallocate(struct inode *inode, int mode, uint64_t offset,
		    uint64_t length)
{
	int err;

	inode_lock_data(inode);
	err = inode_ops(inode)->fallocate(
		&inode->fds.file, inode_mapping(inode), mode, offset, length);
	if (!err) {
		change_note_extent(inode, mode & FALLOC_FL_KEEP_SIZE ?
						  0 :
						  offset + length);
		times_note_touch(inode);
	}
	inode_bump_version(inode);
	if (mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
		trace(inode, PAGEFS_TRACE_PUNCH, 0, offset, length, err);
	inode_unlock_data(inode);
	return err;
}

struct copy {
	struct inode *from, *to;
	uint64_t from_offset, to_offset, length;
};

static int copy_file(void *arg)
{
	struct copy *copy = arg;
	ssize_t result = source_begin_change(inode_source(copy->to));

	if (!result)
		result = source_file_copy(
			&copy->from->fds.file, copy->from_offset,
			&copy->to->fds.file, copy->to_offset, copy->length);
	copy->length = MAX(result, 0);
	return (int)MIN(result, 0);
}

ssize_t inode_copy_in_source(struct inode *from, uint64_t from_offset,
			     struct inode *to, uint64_t to_offset,
			     size_t length)
{
	struct copy copy = { from, to, from_offset, to_offset, length };
	int err;

	inode_lock_data(to);
	err = pc_overwrite(inode_mapping(to), to_offset, &copy.length,
			   copy_file, &copy);
	if (!err && copy.length) {
		change_note_extent(to, to_offset + copy.length);
		times_note_touch(to);
		inode_bump_version(to);
		trace(to, PAGEFS_TRACE_PUNCH, 0, to_offset, copy.length, 0);
	}
	inode_unlock_data(to);
	return err ? err : (ssize_t)copy.length;
}
