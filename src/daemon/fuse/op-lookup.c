// SPDX-License-Identifier: MIT
/* From names to inodes: LOOKUP, FORGET and READLINK. */
#include <limits.h>
#include <string.h>

#include "daemon/fuse/ops.h"

void entry_fill(struct pagefs *fs, struct inode *inode,
		struct source_attr *attr, struct fuse_entry_param *entry)
{
	attrs_for_kernel(inode, attr);
	kernel_cache_note_change(fs, inode);
	*entry = (struct fuse_entry_param){
		.ino = node_id(inode),
		.generation = inode->generation,
		.attr = attr->st,
		.attr_timeout = attr_timeout(fs, attr->asked_at),
		.entry_timeout = entry_timeout(fs, attr->asked_at),
	};
	inode_give_to_kernel(inode);
}

int entry_lookup(fuse_req_t req, struct inode *dir, const char *name,
		 struct fuse_entry_param *entry)
{
	struct source_attr attr;
	struct inode *inode;
	int err = inode_get_fd(dir, NULL);

	if (err < 0)
		return err;
	err = inode_lookup(dir, name, &attr, &inode);
	inode_put_fd(dir);
	if (!err)
		entry_fill(fs_of(req), inode, &attr, entry);
	return err;
}

int entry_lookup_trusted(fuse_req_t req, struct inode *dir, const char *name,
			 struct fuse_entry_param *entry)
{
	struct source_attr attr;
	struct inode *inode;
	int err = inode_lookup_trusted(dir, name, &attr, &inode);

	if (!err)
		entry_fill(fs_of(req), inode, &attr, entry);
	return err;
}

/* The root is never freed, so its lookups need no counting. */
void entry_abandon(const struct fuse_entry_param *entry)
{
	if (entry->ino > FUSE_ROOT_ID)
		inode_forget((struct inode *)(uintptr_t)entry->ino, 1);
}

void reply_entry(fuse_req_t req, int err, const struct fuse_entry_param *entry)
{
	if (err)
		reply_status(req, err);
	else if (fuse_reply_entry(req, entry))
		entry_abandon(entry);
}

void op_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	struct inode *dir = inode_of(req, parent);
	struct fuse_entry_param entry = { 0 };
	int err = entry_lookup_trusted(req, dir, name, &entry);

	if (err == -EAGAIN) {
		if (!request_may_wait(req))
			return;
		err = entry_lookup(req, dir, name, &entry);
	}

	if (!err && !S_ISDIR(entry.attr.st_mode))
		readdirplus_note_lookup(fuse_req_ctx(req)->pid);
	if (err == -ENOENT) {
		retry_end(req);
		entry.entry_timeout = negative_timeout(fs_of(req));
		err = entry.entry_timeout > 0 ? 0 : err;
	}
	reply_entry(req, err, &entry);
}

void op_forget(fuse_req_t req, fuse_ino_t id, uint64_t lookups)
{
	inode_forget(inode_of(req, id), lookups);
	fuse_reply_none(req);
}

void op_forget_multi(fuse_req_t req, size_t count,
		     struct fuse_forget_data *forgets)
{
	for (size_t i = 0; i < count; i++)
		inode_forget(inode_of(req, forgets[i].ino), forgets[i].nlookup);
	fuse_reply_none(req);
}

static ssize_t read_link(struct inode *inode, char *target)
{
	uint64_t asked_at = clock_now();
	int fd = inode_get_fd(inode, NULL);
	ssize_t length;

	if (fd < 0)
		return fd;
	length = SYSCALL_OR_AS_USER(NULL, readlinkat(fd, "", target, PATH_MAX));
	inode_put_fd(inode);
	if (length >= 0)
		item_remember(inode, ITEM_LINK, "", asked_at, target, length);
	return length;
}

void op_readlink(fuse_req_t req, fuse_ino_t id)
{
	struct inode *inode = inode_of(req, id);
	struct inode_table *table = inode->table;
	struct item *item = item_find(inode, ITEM_LINK, "");
	char target[PATH_MAX];
	ssize_t length;

	if (item) {
		fuse_reply_buf(req, item->data, item->size);
		item_put(table, item);
		return;
	}
	if (!request_may_wait(req))
		return;
	length = read_link(inode, target);
	if (length < 0)
		reply_status(req, length);
	else
		fuse_reply_buf(req, target, length);
}
