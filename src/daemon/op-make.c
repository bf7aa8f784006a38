// SPDX-License-Identifier: MIT
/* New names: MKNOD, MKDIR, SYMLINK and LINK. The caller owns what is made. */
#include <unistd.h>

#include "daemon/attr.h"
#include "daemon/caller.h"
#include "daemon/hold.h"
#include "daemon/mount.h"
#include "daemon/file.h"
#include "daemon/ops.h"

struct node {
	const char *name;
	mode_t mode;
	dev_t rdev;
	const char *target;
};

static int make_node(fuse_req_t req, int dir_fd, struct node *node)
{
	int err = caller_become_creator(req, &node->mode);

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
	caller_leave();
	return err;
}

static void make(fuse_req_t req, fuse_ino_t parent, struct node *node)
{
	struct inode *dir = inode_of(parent);
	struct fuse_entry_param entry;
	int dir_fd = inode_hold(dir, NULL);
	int err = dir_fd;

	if (dir_fd >= 0) {
		err = make_node(req, dir_fd, node);
		if (!err)
			err = entry_lookup(dir, node->name, &entry);
		inode_unhold(dir);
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
	struct sample before;
	int fd = inode_hold(inode, &before);
	int err;

	if (fd < 0)
		return fd;
	/* The new name may get a number, and so a cache, of its own. */
	err = fs.remote ? file_sync(inode, SYNC_TO_SOURCE) : 0;
	attr_change_begin(inode, &before);
	if (!err)
		err = caller_become(req);
	if (!err) {
		err = SYSCALL(linkat(AT_FDCWD, FD_LINK(fd), dir_fd, name,
				     AT_SYMLINK_FOLLOW));
		caller_leave();
	}
	attr_change_end(inode, NULL);
	inode_unhold(inode);
	return err;
}

void op_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
	struct inode *dir = inode_of(parent);
	struct fuse_entry_param entry;
	int dir_fd = inode_hold(dir, NULL);
	int err = dir_fd;

	if (dir_fd >= 0) {
		err = link_into(req, inode_of(id), dir_fd, name);
		if (!err)
			err = entry_lookup(dir, name, &entry);
		inode_unhold(dir);
	}
	reply_entry(req, err, &entry);
}
