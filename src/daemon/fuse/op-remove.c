// SPDX-License-Identifier: MIT
/* Taking names away: UNLINK, RMDIR and RENAME. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/fuse/ops.h"
#include "daemon/inode/pins.h"

/* A name that is about to change, and the inode that has it, if we know one. */
struct dir_entry {
	struct inode *dir;
	const char *name;
	int dir_fd;
	struct inode *inode;
	nlink_t links;
	bool has_fd; /* and is inside a change */
};

/*
 * Gives the inode a descriptor, by which we can follow it through the change.
 */
static int find_inode(fuse_req_t req, struct dir_entry *entry, bool doomed)
{
	struct source_attr attr;
	int fd = SYSCALL_OR_AS_USER(NULL,
				    openat(entry->dir_fd, entry->name,
					   O_PATH | O_NOFOLLOW | O_CLOEXEC));
	int err = fd < 0 ? fd : source_stat(fd, &attr);
	struct inode *inode =
		err ? NULL : inode_find_at(entry->dir, entry->name, &attr);

	entry->inode = inode;
	entry->links = err ? 0 : attr.st.st_nlink;
	/* A network filesystem would hide a file that only we have open. */
	entry->has_fd = inode && (!doomed || inode_is_open(inode) ||
				  inode_source(inode)->ops->stable_inodes);
	if (entry->has_fd) {
		inode_give_fd(inode, fd, O_PATH);
		change_begin(inode, &attr);
		return doomed ? inode_keep_open(inode, fuse_req_ctx(req)->uid) :
				0;
	}
	if (fd >= 0)
		close(fd);
	return err == -ENOENT ? 0 : err;
}

static int file_fd(const struct dir_entry *entry)
{
	return entry->has_fd ? inode_fd(entry->inode) : -1;
}

static void entry_put(struct dir_entry *entry)
{
	if (entry->inode)
		trust_note_change(entry->inode);
	if (entry->has_fd) {
		change_end(entry->inode, NULL);
		inode_drop_if_unlinked(entry->inode);
		inode_put_fd(entry->inode);
	}
	if (entry->inode)
		inode_put(entry->inode);
	inode_put_fd(entry->dir);
}

static int entry_get(fuse_req_t req, struct dir_entry *entry, fuse_ino_t parent,
		     const char *name, bool doomed)
{
	int err;

	*entry = (struct dir_entry){ .dir = inode_of(req, parent),
				     .name = name };
	entry->dir_fd = inode_get_fd(entry->dir, NULL);
	if (entry->dir_fd < 0)
		return entry->dir_fd;
	err = find_inode(req, entry, doomed);
	if (err)
		entry_put(entry);
	return err;
}

static void record_removal(struct dir_entry *entry)
{
	struct inode *inode = entry->inode;

	if (!inode)
		return;
	name_remove(inode, entry->dir, entry->name);
	if ((entry->links <= 1 || S_ISDIR(inode->type)) &&
	    !inode_source(inode)->ops->stable_inodes)
		inode_note_removed(inode);
}

static int unlink_entry(fuse_req_t req, struct dir_entry *entry, int flags)
{
	int err =
		caller_begin_change(req, FILES(entry->dir_fd, file_fd(entry)));

	if (err)
		return err;
	names_change_begin(&fs_of(req)->inodes);
	err = SYSCALL(unlinkat(entry->dir_fd, entry->name, flags));
	creds_restore();
	trust_note_change(entry->dir);
	if (!err)
		record_removal(entry);
	names_change_end(&fs_of(req)->inodes);
	return err;
}

static void remove_name(fuse_req_t req, fuse_ino_t parent, const char *name,
			int flags)
{
	struct dir_entry entry;
	int err = entry_get(req, &entry, parent, name, true);

	if (!err) {
		err = unlink_entry(req, &entry, flags);
		if (!err || err == -ENOENT)
			inode_note_name_owner(entry.dir, name, NULL);
		if (!err && entry.inode)
			pins_note_lost_name(entry.inode);
		entry_put(&entry);
	}
	reply_status(req, err);
}

void op_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	remove_name(req, parent, name, 0);
}

void op_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	remove_name(req, parent, name, AT_REMOVEDIR);
}

/* Takes over *to if it uses it. */
static void record_move(struct dir_entry *from, struct name **to)
{
	if (!from->inode)
		return;
	name_move(from->inode, from->dir, from->name, *to);
	*to = NULL;
}

static int rename_entries(fuse_req_t req, struct dir_entry *from,
			  struct dir_entry *to, unsigned int flags)
{
	struct name *old_name = name_new(from->dir, from->name);
	struct name *new_name = name_new(to->dir, to->name);
	int err = old_name && new_name ?
			  caller_begin_change(
				  req, FILES(from->dir_fd, to->dir_fd,
					     file_fd(from), file_fd(to))) :
			  -ENOMEM;

	if (err)
		goto out;
	names_change_begin(&fs_of(req)->inodes);
	err = SYSCALL(renameat2(from->dir_fd, from->name, to->dir_fd, to->name,
				flags));
	creds_restore();
	trust_note_change(from->dir);
	trust_note_change(to->dir);
	/* Between two links to one file, a rename does nothing. */
	if (!err && from->inode != to->inode) {
		if (flags & RENAME_EXCHANGE)
			record_move(to, &old_name);
		else
			record_removal(to);
		record_move(from, &new_name);
	}
	names_change_end(&fs_of(req)->inodes);
out:
	free(old_name);
	free(new_name);
	return err;
}

/* Either name may have been cached for a file that no longer had it. */
static void after_rename(struct dir_entry *from, struct dir_entry *to,
			 unsigned int flags)
{
	bool keeps_name = (flags & RENAME_EXCHANGE) || from->inode == to->inode;

	inode_note_name_owner(from->dir, from->name,
			      keeps_name ? to->inode : NULL);
	inode_note_name_owner(to->dir, to->name, from->inode);
	if (to->inode)
		pins_note_rename(to->inode);
	if (from->inode)
		pins_note_rename(from->inode);
}

void op_rename(fuse_req_t req, fuse_ino_t parent, const char *name,
	       fuse_ino_t new_parent, const char *new_name, unsigned int flags)
{
	struct dir_entry from, to;
	int err = entry_get(req, &from, parent, name, false);

	if (err)
		goto out;
	err = entry_get(req, &to, new_parent, new_name,
			!(flags & RENAME_EXCHANGE));
	if (!err) {
		err = rename_entries(req, &from, &to, flags);
		if (!err)
			after_rename(&from, &to, flags);
		else if (err == -ENOENT)
			inode_note_name_owner(from.dir, name, from.inode);
		entry_put(&to);
	}
	entry_put(&from);
out:
	reply_status(req, err);
}
