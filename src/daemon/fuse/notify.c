// SPDX-License-Identifier: MIT
/*
 * Keeps the kernel's own copy of a file's attributes and pages right. It has
 * pages only of files that are mapped, executed or spliced, of those that
 * kernel-cache.c has let it keep, and our markers.
 */
#include <string.h>

#include "daemon/fuse/ops.h"

void notify_expire_attrs(struct pagefs *fs, struct inode *inode)
{
	fuse_lowlevel_notify_inval_inode(fs->session, node_id(inode), -1, 0);
}

/*
 * To remove the name instead would unmount what is on it, and fail getcwd(3)
 * below it. libfuse's function for this has changed between its versions.
 */
void notify_expire_name(struct pagefs *fs, struct inode *dir, const char *name)
{
	struct fuse_notify_inval_entry_out entry = { node_id(dir), strlen(name),
						     FUSE_EXPIRE_ONLY };
	struct fuse_out_header header = {
		.len = sizeof(header) + sizeof(entry) + entry.namelen + 1,
		.error = FUSE_NOTIFY_INVAL_ENTRY
	};
	const struct iovec iov[] = { { &header, sizeof(header) },
				     { &entry, sizeof(entry) },
				     { (char *)name, entry.namelen + 1 } };

	SYSCALL(writev(fuse_session_fd(fs->session), iov, 3));
}

bool kernel_has_pages(struct inode *inode)
{
	return atomic_load(&inode->kernel.fills) !=
	       atomic_load(&inode->kernel.fills_dropped);
}

static void raise_to(_Atomic uint64_t *value, uint64_t to)
{
	uint64_t old = atomic_load(value);

	while (old < to && !atomic_compare_exchange_weak(value, &old, to))
		continue;
}

/*
 * The record comes last, so that nobody relies on a removal that is under way.
 */
int notify_drop_pages(struct pagefs *fs, struct inode *inode)
{
	uint64_t version = inode_version(inode),
		 fills = atomic_load(&inode->kernel.fills);
	int err = fuse_lowlevel_notify_inval_inode(fs->session, node_id(inode),
						   0, 0);

	/* If the kernel has no such inode, it has no pages. */
	if (!err || err == -ENOENT) {
		raise_to(&inode->kernel.version, version);
		raise_to(&inode->kernel.fills_dropped, fills);
	}
	return err;
}

int notify_store(struct pagefs *fs, struct inode *inode, uint64_t offset,
		 void *data, size_t length)
{
	struct fuse_bufvec buffer = FUSE_BUFVEC_INIT(length);

	buffer.buf[0].mem = data;
	atomic_fetch_add(&inode->kernel.fills, 1);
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
