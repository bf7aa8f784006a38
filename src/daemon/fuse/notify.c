// SPDX-License-Identifier: MIT
/*
 * Keeps the kernel's own copy of a file's attributes and pages right. It has
 * pages only of files that are mapped, executed or spliced, and our markers.
 */
#include "daemon/fuse/ops.h"

void notify_expire_attrs(struct pagefs *fs, struct inode *inode)
{
	fuse_lowlevel_notify_inval_inode(fs->session, node_id(inode), -1, 0);
}

int notify_drop_pages(struct pagefs *fs, struct inode *inode)
{
	return fuse_lowlevel_notify_inval_inode(fs->session, node_id(inode), 0,
						0);
}

int notify_store(struct pagefs *fs, struct inode *inode, uint64_t offset,
		 void *data, size_t length)
{
	struct fuse_bufvec buffer = FUSE_BUFVEC_INIT(length);

	buffer.buf[0].mem = data;
	return fuse_lowlevel_notify_store(fs->session, node_id(inode),
					  (off_t)offset, &buffer,
					  FUSE_BUF_NO_SPLICE);
}

static int flush_visit(struct inode *inode, void *fs)
{
	if (inode_has_writers(inode))
		notify_drop_pages(fs, inode);
	return 0;
}

void notify_flush_mappings(struct pagefs *fs)
{
	if (fs->source->ops->stores_data)
		for_each_mapped_inode(&fs->inodes, flush_visit, fs);
}
