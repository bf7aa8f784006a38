// SPDX-License-Identifier: MIT
/* From names to inodes: LOOKUP, FORGET and READLINK. */
#include <limits.h>
#include <unistd.h>

#include "daemon/file.h"
#include "daemon/hold.h"
#include "daemon/listers.h"
#include "daemon/mount.h"
#include "daemon/names.h"
#include "daemon/ops.h"
#include "daemon/reach.h"

void entry_fill(struct inode *inode, struct sample *sample,
		struct fuse_entry_param *entry)
{
	file_attributes(inode, sample);
	*entry = (struct fuse_entry_param){
		.ino = inode_id(inode),
		.attr = sample->st,
		.attr_timeout = fs.options.attr_timeout_ms / 1000.0,
		.entry_timeout = fs.options.entry_timeout_ms / 1000.0,
	};
	inode_give_to_kernel(inode);
}

int entry_lookup(struct inode *parent, const char *name,
		 struct fuse_entry_param *entry)
{
	for (;;) {
		unsigned long seen_at = names_clock();
		struct sample sample;
		struct inode *inode;
		int err = sample_at(inode_any_fd(parent), name, &sample);

		if (err)
			return err;
		inode = inode_obtain(&sample);
		if (!inode)
			return -ENOMEM;
		err = name_add(inode, parent, name, sample.st.st_nlink,
			       seen_at);
		if (!err) {
			reach_remember(inode, inode_any_fd(parent), name);
			entry_fill(inode, &sample, entry);
			return 0;
		}
		inode_put(inode);
		if (err != -EAGAIN)
			return err;
	}
}

void entry_abandon(const struct fuse_entry_param *entry)
{
	if (entry->ino)
		inode_forget(inode_of(entry->ino), 1);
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
	struct inode *dir = inode_of(parent);
	struct fuse_entry_param entry = { 0 };
	int err = inode_hold(dir, NULL);

	if (err >= 0) {
		err = entry_lookup(dir, name, &entry);
		inode_unhold(dir);
	}
	if (!err && !S_ISDIR(entry.attr.st_mode))
		lister_note_interest(fuse_req_ctx(req)->pid);
	if (err == -ENOENT && fs.options.negative_timeout_ms) {
		entry.entry_timeout = fs.options.negative_timeout_ms / 1000.0;
		err = 0;
	}
	reply_entry(req, err, &entry);
}

void op_forget(fuse_req_t req, fuse_ino_t id, uint64_t lookups)
{
	inode_forget(inode_of(id), lookups);
	fuse_reply_none(req);
}

void op_forget_multi(fuse_req_t req, size_t count,
		     struct fuse_forget_data *forgets)
{
	for (size_t i = 0; i < count; i++)
		inode_forget(inode_of(forgets[i].ino), forgets[i].nlookup);
	fuse_reply_none(req);
}

void op_readlink(fuse_req_t req, fuse_ino_t id)
{
	struct inode *inode = inode_of(id);
	char target[PATH_MAX + 1];
	int fd = inode_hold(inode, NULL);
	ssize_t length = fd;

	if (fd >= 0) {
		length = SYSCALL(readlinkat(fd, "", target, PATH_MAX));
		inode_unhold(inode);
	}
	if (length < 0) {
		reply_status(req, length);
		return;
	}
	target[length] = '\0';
	fuse_reply_readlink(req, target);
}
