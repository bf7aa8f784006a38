// SPDX-License-Identifier: MIT
/* Clears setuid, setgid and capabilities when a file's data changes. */
#include "daemon/privs.h"

#include <sys/xattr.h>
#include <unistd.h>

#include "daemon/attr.h"
#include "daemon/file.h"
#include "daemon/hold.h"
#include "daemon/mount.h"

/* Without group execute, setgid grants nothing, and stays. */
static mode_t setid_bits(mode_t mode)
{
	return mode & (mode & S_IXGRP ? S_ISUID | S_ISGID : S_ISUID);
}

static int drop_setid(struct inode *inode)
{
	int fd = inode_any_fd(inode);
	struct sample sample;
	int err = sample_fd(fd, &sample);

	if (err)
		return err;
	attr_change_begin(inode, &sample);
	err = fd_chmod(fd, sample.st.st_mode & ALLPERMS &
				   ~setid_bits(sample.st.st_mode));
	attr_change_end(inode, NULL);
	mount_expire_attributes(inode);
	/* Then we are not root, and the source clears them as we write. */
	return err == -EPERM && fs.uid ? 0 : err;
}

static int drop_caps(struct inode *inode)
{
	int fd = inode_any_fd(inode);
	long size = SYSCALL(fgetxattr(fd, CAPS_XATTR, NULL, 0));
	int err;

	if (size == -EBADF)
		size = SYSCALL(getxattr(FD_LINK(fd), CAPS_XATTR, NULL, 0));
	if (size <= 0)
		return 0;
	attr_change_begin(inode, NULL);
	err = SYSCALL(removexattr(FD_LINK(fd), CAPS_XATTR));
	attr_change_end(inode, NULL);
	return err == -ENODATA ? 0 : err;
}

int privs_drop(struct inode *inode, bool keep_setid)
{
	mode_t mode = atomic_load_explicit(&inode->mode, memory_order_relaxed);

	if (!fs.uid &&
	    atomic_load_explicit(&inode->may_have_caps, memory_order_relaxed)) {
		int err = drop_caps(inode);

		if (err)
			return err;
		atomic_store_explicit(&inode->may_have_caps, false,
				      memory_order_relaxed);
	}
	return !keep_setid && setid_bits(mode) ? drop_setid(inode) : 0;
}

void privs_recheck(struct inode *inode)
{
	atomic_store_explicit(&inode->may_have_caps, true,
			      memory_order_relaxed);
}

int privs_prepare_grant(struct inode *inode)
{
	return inode_is_dirty(inode) ? file_sync(inode, SYNC_TO_SOURCE) : 0;
}
