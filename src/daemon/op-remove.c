// SPDX-License-Identifier: MIT
/* Taking names away: UNLINK, RMDIR and RENAME. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/attr.h"
#include "daemon/caller.h"
#include "daemon/hold.h"
#include "daemon/mount.h"
#include "daemon/names.h"
#include "daemon/ops.h"

/* A name that is about to change, and the inode that has it, if we know one. */
struct place {
	struct inode *dir;
	const char *name;
	int dir_fd;
	struct inode *inode;
	nlink_t links;
	bool held;
};

/* Gives the inode a descriptor, which it needs once it has lost its name. */
static int find_inode(struct place *place, bool doomed)
{
	struct sample sample;
	int fd = SYSCALL(openat(place->dir_fd, place->name,
				O_PATH | O_NOFOLLOW | O_CLOEXEC));
	int err = fd < 0 ? fd : sample_fd(fd, &sample);

	if (!err) {
		place->inode = inode_find(&sample);
		place->links = sample.st.st_nlink;
	}
	/* A network filesystem would keep the file under a hidden name. */
	place->held = place->inode && !(doomed && fs.remote);
	if (place->held) {
		inode_hold_with(place->inode, fd, O_PATH);
		attr_change_begin(place->inode, &sample);
	} else if (fd >= 0) {
		close(fd);
	}
	return err == -ENOENT ? 0 : err;
}

static int place_enter(struct place *place, fuse_ino_t parent, const char *name,
		       bool doomed)
{
	int err;

	*place = (struct place){ .dir = inode_of(parent), .name = name };
	place->dir_fd = inode_hold(place->dir, NULL);
	if (place->dir_fd < 0)
		return place->dir_fd;
	err = find_inode(place, doomed);
	if (err)
		inode_unhold(place->dir);
	return err;
}

/*
 * FORGET ends an unlinked file, but comes after rm has returned. If the file is
 * not open, what is cached of it can go now. It is all in the source, should
 * somebody still reach it.
 */
static void drop_cache_if_dead(struct inode *inode)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	if (!mapping || fs.scratch || !inode_is_unlinked(inode) ||
	    !pc_span(mapping))
		return;
	pthread_mutex_lock(&inode->open_lock);
	if (!inode->nr_handles) {
		uint64_t size = pc_size(mapping);

		pc_refresh(mapping, &size, NULL, NULL);
	}
	pthread_mutex_unlock(&inode->open_lock);
}

static void place_leave(struct place *place)
{
	if (place->held) {
		attr_change_end(place->inode, NULL);
		drop_cache_if_dead(place->inode);
		inode_unhold(place->inode);
	}
	if (place->inode)
		inode_put(place->inode);
	inode_unhold(place->dir);
}

static void record_removal(struct place *place)
{
	struct inode *inode = place->inode;
	bool last;

	if (!inode)
		return;
	name_remove(inode, place->dir, place->name);
	last = place->links <= 1 || S_ISDIR(inode->type);
	if (place->held || !last)
		return;
	/* No descriptor keeps its number from being reused. */
	inode_unhash(inode);
	/* Dirty with no writer: write-back is failing, and rm must end that. */
	if (inode_is_dirty(inode) &&
	    !atomic_load_explicit(&inode->nr_writers, memory_order_relaxed))
		atomic_store_explicit(&inode->unlinked, true,
				      memory_order_relaxed);
}

static int unlink_place(fuse_req_t req, struct place *place, int flags)
{
	int err = caller_become(req);

	if (err)
		return err;
	names_change_begin();
	err = SYSCALL(unlinkat(place->dir_fd, place->name, flags));
	caller_leave();
	if (!err)
		record_removal(place);
	names_change_end();
	return err;
}

static void remove_name(fuse_req_t req, fuse_ino_t parent, const char *name,
			int flags)
{
	struct place place;
	int err = place_enter(&place, parent, name, true);

	if (!err) {
		err = unlink_place(req, &place, flags);
		place_leave(&place);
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
static void record_move(struct place *from, struct name **to)
{
	if (!from->inode)
		return;
	name_move(from->inode, from->dir, from->name, *to);
	*to = NULL;
}

static int rename_places(fuse_req_t req, struct place *from, struct place *to,
			 unsigned int flags)
{
	struct name *old_name = name_new(from->dir, from->name);
	struct name *new_name = name_new(to->dir, to->name);
	int err = old_name && new_name ? caller_become(req) : -ENOMEM;

	if (err)
		goto out;
	names_change_begin();
	err = SYSCALL(renameat2(from->dir_fd, from->name, to->dir_fd, to->name,
				flags));
	caller_leave();
	/* Between two links to one file, a rename does nothing. */
	if (!err && from->inode != to->inode) {
		if (flags & RENAME_EXCHANGE)
			record_move(to, &old_name);
		else
			record_removal(to);
		record_move(from, &new_name);
	}
	names_change_end();
out:
	free(old_name);
	free(new_name);
	return err;
}

void op_rename(fuse_req_t req, fuse_ino_t parent, const char *name,
	       fuse_ino_t new_parent, const char *new_name, unsigned int flags)
{
	struct place from, to;
	int err = place_enter(&from, parent, name, false);

	if (err)
		goto out;
	err = place_enter(&to, new_parent, new_name,
			  !(flags & RENAME_EXCHANGE));
	if (!err) {
		err = rename_places(req, &from, &to, flags);
		place_leave(&to);
	}
	place_leave(&from);
out:
	reply_status(req, err);
}
