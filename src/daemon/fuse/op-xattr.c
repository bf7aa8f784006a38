// SPDX-License-Identifier: MIT
/* Extended attributes, and so POSIX ACLs and file capabilities. */
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#include "daemon/fuse/ops.h"

#define ACL_PREFIX "system.posix_acl_"

static bool starts_with(const char *name, const char *prefix)
{
	return !strncmp(name, prefix, strlen(prefix));
}

/*
 * Access to these two kinds depends on capabilities alone, which the kernel has
 * checked. It also removes CAPS_XATTR in the name of callers that have none.
 */
static int become_for(fuse_req_t req, const char *name)
{
	if (starts_with(name, "security.") || starts_with(name, "trusted."))
		return 0;
	return caller_become(req);
}

/* Reads one attribute, or with no name the list of them. */
static ssize_t get_xattr(fuse_req_t req, struct inode *inode, const char *name,
			 char *buffer, size_t size)
{
	ssize_t result;
	int fd;

	if (name && inode_lacks_caps(inode) && !strcmp(name, CAPS_XATTR))
		return -ENODATA;
	fd = inode_get_fd(inode, NULL);
	if (fd < 0)
		return fd;
	if (name && starts_with(name, ACL_PREFIX))
		result = 0; /* anybody may read an ACL */
	else
		result = name ? become_for(req, name) : caller_become(req);
	if (!result && name)
		result = SYSCALL(getxattr(FD_LINK(fd), name, buffer, size));
	else if (!result)
		result = SYSCALL(listxattr(FD_LINK(fd), buffer, size));
	creds_restore();
	inode_put_fd(inode);
	return result;
}

void op_getxattr(fuse_req_t req, fuse_ino_t id, const char *name, size_t size)
{
	char *buffer = size ? malloc(size) : NULL;
	ssize_t length = -ENOMEM;

	if (buffer || !size)
		length = get_xattr(req, inode_of(req, id), name, buffer, size);
	/*
	 * With any other error the kernel would fail its permission check. The
	 * root must open even if the source is dead, for pagefsctl.
	 */
	if (name && starts_with(name, ACL_PREFIX) &&
	    (length == -EOPNOTSUPP ||
	     (id == FUSE_ROOT_ID && is_source_failure(length))))
		length = -ENODATA;

	if (length < 0)
		reply_status(req, length);
	else if (size)
		fuse_reply_buf(req, buffer, length);
	else
		fuse_reply_xattr(req, length);
	free(buffer);
}

void op_listxattr(fuse_req_t req, fuse_ino_t id, size_t size)
{
	op_getxattr(req, id, NULL, size);
}

/* Sets an attribute, or with no value removes it. */
static int set_xattr(fuse_req_t req, struct inode *inode, const char *name,
		     const char *value, size_t size, int flags)
{
	bool grants = value && !strcmp(name, CAPS_XATTR);
	struct source_attr before;
	int fd = inode_get_fd(inode, &before);
	int err;

	if (fd < 0)
		return fd;
	err = grants ? privs_prepare_grant(inode) : 0;
	change_begin(inode, &before);
	if (!err)
		err = become_for(req, name);
	if (!err && value)
		err = SYSCALL(setxattr(FD_LINK(fd), name, value, size, flags));
	else if (!err)
		err = SYSCALL(removexattr(FD_LINK(fd), name));
	creds_restore();
	change_end(inode, NULL);
	if (grants)
		inode_set_lacks_caps(inode, false);
	inode_put_fd(inode);
	return err;
}

void op_setxattr(fuse_req_t req, fuse_ino_t id, const char *name,
		 const char *value, size_t size, int flags)
{
	reply_status(req, set_xattr(req, inode_of(req, id), name, value, size,
				    flags));
}

void op_removexattr(fuse_req_t req, fuse_ino_t id, const char *name)
{
	reply_status(req, set_xattr(req, inode_of(req, id), name, NULL, 0, 0));
}
