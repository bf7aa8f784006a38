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
static bool kernel_has_checked(const char *name)
{
	return starts_with(name, "security.") || starts_with(name, "trusted.");
}

/* One attribute to read, or with no name the list of them. */
struct query {
	struct inode *inode;
	const char *name;
	char *buffer;
	size_t size;
};

static bool is_acl(const struct query *query)
{
	return query->name && starts_with(query->name, ACL_PREFIX);
}

/* Anybody may read an ACL. */
static bool depends_on_caller(const struct query *query)
{
	return creds_vary() && !is_acl(query) &&
	       !(query->name && kernel_has_checked(query->name));
}

static enum item_kind kind_of(const struct query *query)
{
	return query->name ? ITEM_XATTR : ITEM_XATTR_LIST;
}

/* -EAGAIN if the source must be asked. */
static ssize_t recall(const struct query *query)
{
	struct item *item;
	ssize_t result;

	if (query->name && inode_lacks_caps(query->inode) &&
	    !strcmp(query->name, CAPS_XATTR))
		return -ENODATA;
	item = depends_on_caller(query) ?
		       NULL :
		       item_find(query->inode, kind_of(query),
				 query->name ?: "");
	if (!item)
		return -EAGAIN;

	result = item->error ?: (ssize_t)item->size;
	if (query->size && item->size > query->size)
		result = -ERANGE;
	else if (query->size)
		memcpy(query->buffer, item->data, item->size);
	item_put(query->inode->table, item);
	return result;
}

static ssize_t ask_source(const struct query *query)
{
	uint64_t asked_at = clock_now();
	int fd = inode_get_fd(query->inode, NULL);
	ssize_t result;

	if (fd < 0)
		return fd;
	result = depends_on_caller(query) ? creds_become_caller(FILES(fd)) : 0;
	if (!result && query->name)
		result = SYSCALL_OR_AS_USER(
			NULL, getxattr(FD_LINK(fd), query->name, query->buffer,
				       query->size));
	else if (!result)
		result = SYSCALL(
			listxattr(FD_LINK(fd), query->buffer, query->size));
	creds_restore();
	inode_put_fd(query->inode);

	if (!depends_on_caller(query) &&
	    (result > 0 ?
		     query->size :
		     !result || result == -ENODATA || result == -EOPNOTSUPP))
		item_remember(query->inode, kind_of(query), query->name ?: "",
			      asked_at, query->buffer, result);
	return result;
}

static ssize_t get_root_acl(fuse_req_t req, const struct query *query)
{
	struct pagefs *fs = fs_of(req);
	ssize_t result = -ETIMEDOUT;

	if (root_begin_asking(fs)) {
		result = request_may_wait(req) ? ask_source(query) : POSTPONED;
		root_end_asking(fs);
	}
	if (is_source_failure(result))
		return root_recall_acl(fs, query->buffer, query->size);
	if (result < 0 ? result == -ENODATA : query->size)
		root_remember_acl(fs, query->buffer, result);
	return result;
}

static void reply_xattr(fuse_req_t req, const struct query *query,
			ssize_t length)
{
	/* With this error the kernel would fail its permission check. */
	if (is_acl(query) && length == -EOPNOTSUPP)
		length = -ENODATA;

	if (length < 0)
		reply_status(req, length);
	else if (query->size)
		fuse_reply_buf(req, query->buffer, length);
	else
		fuse_reply_xattr(req, length);
}

void op_getxattr(fuse_req_t req, fuse_ino_t id, const char *name, size_t size)
{
	struct query query = { inode_of(req, id), name,
			       size ? malloc(size) : NULL, size };
	ssize_t length = query.buffer || !size ? recall(&query) : -ENOMEM;

	if (length != -EAGAIN) {
		reply_xattr(req, &query, length);
	} else if (id == FUSE_ROOT_ID && name && !strcmp(name, ACCESS_ACL)) {
		length = get_root_acl(req, &query);
		if (length != POSTPONED)
			reply_xattr(req, &query, length);
	} else if (request_may_wait(req)) {
		reply_xattr(req, &query, ask_source(&query));
	}
	free(query.buffer);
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
		err = kernel_has_checked(name) ?
			      source_begin_change(fs_of(req)->source) :
			      caller_begin_change(req, FILES(fd));
	if (!err && value)
		err = SYSCALL(setxattr(FD_LINK(fd), name, value, size, flags));
	else if (!err)
		err = SYSCALL(removexattr(FD_LINK(fd), name));
	creds_restore();
	change_end(inode, NULL);
	root_note_change(fs_of(req), inode);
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
