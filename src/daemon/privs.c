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

bool privs_lacks_caps(struct inode *inode)
{
	return atomic_load_explicit(&inode->lacks_caps, memory_order_relaxed);
}

void privs_set_lacks_caps(struct inode *inode, bool lacks)
{
	atomic_store_explicit(&inode->lacks_caps, lacks, memory_order_relaxed);
}

static int drop_caps(struct inode *inode)
{
	const char *path = FD_LINK(inode_any_fd(inode));
	long result = SYSCALL(getxattr(path, CAPS_XATTR, NULL, 0));

	/* If we are not root, that is left to the source. */
	if (result >= 0 && fs.uid)
		return 0;
	if (result >= 0) {
		attr_change_begin(inode, NULL);
		result = SYSCALL(removexattr(path, CAPS_XATTR));
		attr_change_end(inode, NULL);
	}
	if (result && result != -ENODATA && result != -EOPNOTSUPP)
		return (int)result;
	privs_set_lacks_caps(inode, true);
	return 0;
}

int privs_drop(struct inode *inode, bool keep_setid)
{
	mode_t mode = atomic_load_explicit(&inode->mode, memory_order_relaxed);
	int err = privs_lacks_caps(inode) ? 0 : drop_caps(inode);

	return !err && !keep_setid && setid_bits(mode) ? drop_setid(inode) :
							 err;
}

int privs_prepare_grant(struct inode *inode)
{
	return inode_is_dirty(inode) ? file_sync(inode, SYNC_TO_SOURCE) : 0;
}
