// SPDX-License-Identifier: MIT
/*
 * Clears setuid, setgid and capabilities when a file's data changes. The source
 * would do that only at write-back, and not at all for a root daemon.
 */
#include <sys/xattr.h>

#include "daemon/inode/internal.h"

/* Without group execute, setgid grants nothing, and stays. */
static mode_t setid_bits(mode_t mode)
{
	return mode & (mode & S_IXGRP ? S_ISUID | S_ISGID : S_ISUID);
}

static int drop_setid(struct inode *inode)
{
	struct source_attr attr;
	int err = source_stat(inode_fd(inode), &attr) ?:
			  source_begin_change(inode_source(inode));

	if (err)
		return err;
	change_begin(inode, &attr);
	err = fd_chmod(inode_fd(inode), attr.st.st_mode & ALLPERMS &
						~setid_bits(attr.st.st_mode));
	change_end(inode, NULL);
	/* If we are not root, the source clears them as we write. */
	return !err || (err == -EPERM && !creds_are_root()) ? 1 : err;
}

static int drop_caps(struct inode *inode)
{
	const char *path = FD_LINK(inode_fd(inode));
	long result =
		SYSCALL_OR_AS_USER(NULL, getxattr(path, CAPS_XATTR, NULL, 0));

	/* If we are not root, that is left to the source. */
	if (result >= 0 && !creds_are_root())
		return 0;
	if (result >= 0 &&
	    !(result = source_begin_change(inode_source(inode)))) {
		change_begin(inode, NULL);
		result = SYSCALL(removexattr(path, CAPS_XATTR));
		change_end(inode, NULL);
	}
	if (result && result != -ENODATA && result != -EOPNOTSUPP)
		return (int)result;
	inode_set_lacks_caps(inode, true);
	return 0;
}

static int drop_any_setid(struct inode *inode, bool keep_setid)
{
	mode_t mode =
		atomic_load_explicit(&inode->change.mode, memory_order_relaxed);

	return keep_setid || !setid_bits(mode) ? 0 : drop_setid(inode);
}

int privs_drop(struct inode *inode, bool keep_setid)
{
	int err = inode_lacks_caps(inode) ? 0 : drop_caps(inode);

	return err ? err : drop_any_setid(inode, keep_setid);
}

/* A local source's own truncate removes capabilities, whoever calls it. */
int privs_drop_for_truncate(struct inode *inode, bool keep_setid)
{
	if (inode_ops(inode)->stores_data && !inode_ops(inode)->caches_attrs)
		return drop_any_setid(inode, keep_setid);
	return privs_drop(inode, keep_setid);
}

int privs_prepare_grant(struct inode *inode)
{
	return inode_is_dirty(inode) ? inode_sync(inode, SYNC_TO_SOURCE) : 0;
}
