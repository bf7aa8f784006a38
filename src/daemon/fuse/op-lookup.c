// SPDX-License-Identifier: MIT
/* From names to inodes: LOOKUP, FORGET and READLINK. */
#include <limits.h>

#include "daemon/fuse/ops.h"

void entry_fill(struct pagefs *fs, struct inode *inode,
		struct source_attr *attr, struct fuse_entry_param *entry)
{
	attrs_for_kernel(inode, attr);
	*entry = (struct fuse_entry_param){
		.ino = node_id(inode),
		.generation = inode->generation,
		.attr = attr->st,
		.attr_timeout = fs->options.attr_timeout_ms / 1000.0,
		.entry_timeout = fs->options.entry_timeout_ms / 1000.0,
	};
	inode_give_to_kernel(inode);
}

int entry_lookup(fuse_req_t req, struct inode *dir, const char *name,
		 struct fuse_entry_param *entry)
{
	struct source_attr attr;
	struct inode *inode;
	int err = inode_lookup(dir, name, &attr, &inode);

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
	uint64_t negative_ms = fs_of(req)->options.negative_timeout_ms;
	struct inode *dir = inode_of(req, parent);
	struct fuse_entry_param entry = { 0 };
	int err = inode_get_fd(dir, NULL);

	if (err >= 0) {
		err = entry_lookup(req, dir, name, &entry);
		inode_put_fd(dir);
	}
	if (!err && !S_ISDIR(entry.attr.st_mode))
		readdirplus_note_lookup(fuse_req_ctx(req)->pid);
	if (err == -ENOENT)
		retry_end(req);
	if (err == -ENOENT && negative_ms) {
		entry.entry_timeout = negative_ms / 1000.0;
		err = 0;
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

void op_readlink(fuse_req_t req, fuse_ino_t id)
{
	struct inode *inode = inode_of(req, id);
	char target[PATH_MAX + 1];
	int fd = inode_get_fd(inode, NULL);
	ssize_t length = fd;

	if (fd >= 0) {
		length = SYSCALL(readlinkat(fd, "", target, PATH_MAX));
		inode_put_fd(inode);
	}
	if (length < 0) {
		reply_status(req, length);
		return;
	}
	target[length] = '\0';
	fuse_reply_readlink(req, target);
}
