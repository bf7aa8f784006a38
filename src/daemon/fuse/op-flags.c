// SPDX-License-Identifier: MIT
/*
 * IOCTL. The four requests of lsattr and chattr go to the source, with the
 * caller's rights. No other does.
 */

#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>

#include "daemon/fuse/ops.h"

/* After most flags, we could neither write dirty data nor open for a writer. */
static int set_flags(fuse_req_t req, struct inode *inode, int fd,
		     unsigned int cmd, struct fsxattr *value)
{
	int err = inode_sync(inode, SYNC_TO_SOURCE);

	if (err)
		return err;
	inode_keep_open(inode, fuse_req_ctx(req)->uid);
	change_begin(inode, NULL);
	err = caller_begin_change(req, FILES(fd));
	if (!err)
		err = SYSCALL(ioctl(fd, cmd, value));
	creds_restore();
	change_end(inode, NULL);
	notify_expire_attrs(fs_of(req), inode);
	return err;
}

static int pass_to_source(fuse_req_t req, struct inode *inode, unsigned int cmd,
			  struct fsxattr *value)
{
	int err = inode_get_fd(inode, NULL), fd;

	if (err < 0)
		return err;
	err = fd = source_file_reopen(&inode->fds.file, O_RDONLY | O_NONBLOCK);
	if (fd >= 0) {
		err = _IOC_DIR(cmd) & _IOC_WRITE ?
			      set_flags(req, inode, fd, cmd, value) :
			      SYSCALL(ioctl(fd, cmd, value));
		close(fd);
	}
	inode_put_fd(inode);
	return err;
}

static bool is_about_flags(unsigned int cmd)
{
	return cmd == FS_IOC_GETFLAGS || cmd == FS_IOC_SETFLAGS ||
	       cmd == FS_IOC_FSGETXATTR || cmd == FS_IOC_FSSETXATTR;
}

void op_ioctl(fuse_req_t req, fuse_ino_t id, unsigned int cmd, void *arg,
	      struct fuse_file_info *fi, unsigned int flags, const void *in,
	      size_t in_size, size_t out_size)
{
	struct pagefs *fs = fs_of(req);
	struct fsxattr value = { 0 };
	int err;

	/* A scratch file that could not be removed would outlast its mount. */
	if (!is_about_flags(cmd) || !fs->source->ops->stores_data ||
	    in_size > sizeof(value) || out_size > sizeof(value)) {
		fs->control(req, id, cmd, arg, fi, flags, in, in_size,
			    out_size);
		return;
	}
	if (!request_may_wait(req))
		return;

	if (in_size)
		memcpy(&value, in, in_size);
	err = pass_to_source(req, inode_of(req, id), cmd, &value);
	if (err)
		reply_status(req, err);
	else
		fuse_reply_ioctl(req, 0, &value, out_size);
}
