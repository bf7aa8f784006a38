// SPDX-License-Identifier: MIT
/* New names: MKNOD, MKDIR, SYMLINK and LINK. The caller owns what is made. */
#include "daemon/fuse/ops.h"
#include "daemon/inode/pins.h"

struct node {
	const char *name;
	mode_t mode;
	dev_t rdev;
	const char *target;
};

static int make_node(fuse_req_t req, int dir_fd, struct node *node)
{
	int err = caller_begin_create(req, dir_fd, &node->mode);

	if (err)
		return err;
	if (node->target)
		err = SYSCALL(symlinkat(node->target, dir_fd, node->name));
	else if (S_ISDIR(node->mode))
		err = SYSCALL(
			mkdirat(dir_fd, node->name, node->mode & ALLPERMS));
	else
		err = SYSCALL(
			mknodat(dir_fd, node->name, node->mode, node->rdev));
	creds_restore();
	return err;
}

static void make(fuse_req_t req, fuse_ino_t parent, struct node *node)
{
	struct inode *dir = inode_of(req, parent);
	struct fuse_entry_param entry;
	int dir_fd = inode_get_fd(dir, NULL);
	int err = dir_fd;

	if (dir_fd >= 0) {
		err = make_node(req, dir_fd, node);
		trust_note_change(dir);
		if (!err)
			err = entry_lookup(req, dir, node->name, &entry);
		inode_put_fd(dir);
	}
	reply_entry(req, err, &entry);
}

void op_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
	      dev_t rdev)
{
	make(req, parent, &(struct node){ name, mode, rdev, NULL });
}

void op_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
	make(req, parent, &(struct node){ name, S_IFDIR | mode, 0, NULL });
}

void op_symlink(fuse_req_t req, const char *target, fuse_ino_t parent,
		const char *name)
{
	make(req, parent, &(struct node){ name, S_IFLNK, 0, target });
}

static int link_into(fuse_req_t req, struct inode *inode, int dir_fd,
		     const char *name)
{
	struct source_attr before;
	int fd = inode_get_fd(inode, &before);
	int err = 0;

	if (fd < 0)
		return fd;
	/* The new name may get a number, and so a cache, of its own. */
	if (!inode_source(inode)->ops->stable_inodes)
		err = inode_sync(inode, SYNC_TO_SOURCE);
	change_begin(inode, &before);
	if (!err)
		err = caller_begin_change(req, FILES(dir_fd, fd));
	if (!err) {
		err = SYSCALL(linkat(AT_FDCWD, FD_LINK(fd), dir_fd, name,
				     AT_SYMLINK_FOLLOW));
		creds_restore();
	}
	/* A file from O_TMPFILE has a name now, and its data must be kept. */
	if (!err)
		atomic_store_explicit(&inode->unlinked, false,
				      memory_order_relaxed);
	change_end(inode, NULL);
	inode_put_fd(inode);
	return err;
}

void op_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
	struct inode *dir = inode_of(req, parent);
	struct fuse_entry_param entry;
	int dir_fd = inode_get_fd(dir, NULL);
	int err = dir_fd;

	if (dir_fd >= 0) {
		err = link_into(req, inode_of(req, id), dir_fd, name);
		trust_note_change(dir);
		if (!err)
			err = entry_lookup(req, dir, name, &entry);
		inode_put_fd(dir);
	}
	if (!err)
		pins_note_rename(inode_of(req, id));
	reply_entry(req, err, &entry);
}
