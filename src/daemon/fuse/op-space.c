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

void op_lseek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence,
	      struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);
	struct inode *inode = inode_of(req, id);
	int access = handle->writable ? O_RDWR : O_RDONLY;
	off_t found =
		offset < 0 ? -ENXIO : inode_get_data_fd(inode, access, NULL);

	if (found >= 0) {
		found = inode_source(inode)->ops->lseek(
			&inode->fds.file, handle->mapping, offset, whence);
		inode_put_fd(inode);
	}
	if (found < 0)
		reply_status(req, found);
	else
		fuse_reply_lseek(req, found);
}
