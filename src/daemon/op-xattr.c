// SPDX-License-Identifier: MIT
/* Extended attributes, and so POSIX ACLs and file capabilities. */
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "daemon/attr.h"
#include "daemon/caller.h"
#include "daemon/hold.h"
#include "daemon/ops.h"
#include "daemon/privs.h"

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
static ssize_t fetch(fuse_req_t req, struct inode *inode, const char *name,
		     char *buffer, size_t size)
{
	ssize_t result;
	int fd;

	if (name && privs_lacks_caps(inode) && !strcmp(name, CAPS_XATTR))
		return -ENODATA;
	fd = inode_hold(inode, NULL);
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
	caller_leave();
	inode_unhold(inode);
	return result;
}

void op_getxattr(fuse_req_t req, fuse_ino_t id, const char *name, size_t size)
{
	char *buffer = size ? malloc(size) : NULL;
	ssize_t length = -ENOMEM;

	if (buffer || !size)
		length = fetch(req, inode_of(id), name, buffer, size);
	/* The kernel would fail every permission check with any other error. */
	if (length == -EOPNOTSUPP && name && starts_with(name, ACL_PREFIX))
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
static int store(fuse_req_t req, struct inode *inode, const char *name,
		 const char *value, size_t size, int flags)
{
	bool grants = value && !strcmp(name, CAPS_XATTR);
	struct sample before;
	int fd = inode_hold(inode, &before);
	int err;

	if (fd < 0)
		return fd;
	err = grants ? privs_prepare_grant(inode) : 0;
	attr_change_begin(inode, &before);
	if (!err)
		err = become_for(req, name);
	if (!err && value)
		err = SYSCALL(setxattr(FD_LINK(fd), name, value, size, flags));
	else if (!err)
		err = SYSCALL(removexattr(FD_LINK(fd), name));
	caller_leave();
	attr_change_end(inode, NULL);
	if (grants)
		privs_set_lacks_caps(inode, false);
	inode_unhold(inode);
	return err;
}

void op_setxattr(fuse_req_t req, fuse_ino_t id, const char *name,
		 const char *value, size_t size, int flags)
{
	reply_status(req, store(req, inode_of(id), name, value, size, flags));
}

void op_removexattr(fuse_req_t req, fuse_ino_t id, const char *name)
{
	reply_status(req, store(req, inode_of(id), name, NULL, 0, 0));
}
