// SPDX-License-Identifier: MIT
/* Holes and reserved space: FALLOCATE and LSEEK. */
#include "daemon/fuse/ops.h"

/* The kernel passes on no other mode. */
#define KNOWN_MODES \
	(FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE | FALLOC_FL_KEEP_SIZE)

void op_fallocate(fuse_req_t req, fuse_ino_t id, int mode, off_t offset,
		  off_t length, struct fuse_file_info *fi)
{
	struct inode *inode = inode_of(req, id);
	int err = mode & ~KNOWN_MODES ? -EOPNOTSUPP : 0;

	if (!err)
		err = handle_begin_write(handle_of(fi), caller_keeps_setid() ?
								KEEP_SETID :
								KEEP_NONE);
	if (!err) {
		change_begin(inode, NULL);
		err = inode_fallocate(inode, mode, offset, length);
		change_end(inode, NULL);
		inode_put_fd(inode);
	}
	reply_status(req, err);
}

/* grep and cp look for holes as they read, so trust has to cover that. */
static bool is_trusted_to_have_no_hole(struct inode *inode)
{
	struct source_attr attr;

	return inode_source(inode)->ops->stores_data && trusts_data(inode) &&
	       !inode_is_dirty(inode) && trusted_attr(inode, &attr) &&
	       attr.st.st_blocks * S_BLKSIZE >= attr.st.st_size;
}

static off_t seek_in_data(off_t size, off_t offset, int whence)
{
	if (offset >= size)
		return -ENXIO;
	return whence == SEEK_DATA ? offset : size;
}

static off_t seek_in_source(struct handle *handle, off_t offset, int whence)
{
	struct inode *inode = handle->inode;
	off_t found = inode_get_data_fd(
		inode, handle->writable ? O_RDWR : O_RDONLY, NULL);

	if (found < 0)
		return found;
	found = inode_source(inode)->ops->lseek(
		&inode->fds.file, handle->mapping, offset, whence);
	inode_put_fd(inode);
	return found;
}

void op_lseek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence,
	      struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);
	off_t found;

	if (offset < 0)
		found = -ENXIO;
	else if (is_trusted_to_have_no_hole(inode_of(req, id)))
		found = seek_in_data((off_t)pc_size(handle->mapping), offset,
				     whence);
	else if (request_may_wait(req))
		found = seek_in_source(handle, offset, whence);
	else
		return;

	if (found < 0)
		reply_status(req, found);
	else
		fuse_reply_lseek(req, found);
}
