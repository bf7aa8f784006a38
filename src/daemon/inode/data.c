// SPDX-License-Identifier: MIT
/* Gives a regular file its mapping, and empties it when it is out of date. */
#include "daemon/inode/internal.h"

struct refresh {
	struct inode *inode;
	struct source_attr *attr;
	uint64_t size;
};

void inode_lock_data(struct inode *inode)
{
	pthread_mutex_lock(&inode->data.open_lock);
}

void inode_unlock_data(struct inode *inode)
{
	pthread_mutex_unlock(&inode->data.open_lock);
}

/* Release: pairs with inode_version(), whose caller then sees the change. */
void inode_bump_version(struct inode *inode)
{
	atomic_fetch_add_explicit(&inode->data.version, 1,
				  memory_order_release);
}

static int reset_and_measure(void *arg)
{
	struct refresh *refresh = arg;
	int err = change_reset(refresh->inode, refresh->attr);

	if (err)
		return err;
	refresh->size = refresh->attr->st.st_size;
	return 0;
}

/*
 * If write-back fails, the dirty data stays, and so does the reason to refresh.
 */
static int refresh_locked(struct inode *inode, struct source_attr *attr)
{
	struct refresh refresh = { inode, attr, 0 };
	int err = pc_refresh(inode_mapping(inode), &refresh.size,
			     reset_and_measure, &refresh);

	inode_set_lacks_caps(inode, false);
	atomic_fetch_add_explicit(&inode->data.refreshes, 1,
				  memory_order_relaxed);
	inode_bump_version(inode);
	return err && inode_is_dirty(inode) ? 0 : err;
}

/*
 * The lock comes first, so that whoever finds the cache up to date also finds
 * another's refresh finished.
 */
int inode_revalidate(struct inode *inode, struct source_attr *attr)
{
	bool stale;
	int err = 0;

	inode_lock_data(inode);
	stale = change_check(inode, attr) || change_unverified(inode);
	if (!inode_mapping(inode))
		err = change_map(inode, inode_ops(inode)->stores_data ?
						&inode_backing_ops :
						NULL);
	if (!err && stale)
		err = refresh_locked(inode, attr);
	inode_unlock_data(inode);
	return err;
}

int inode_force_refresh(struct inode *inode)
{
	struct source_attr attr;
	int err;

	if (!inode_ops(inode)->stores_data)
		return -EIO;
	change_set_stale(inode);
	err = inode_get_fd(inode, NULL);
	if (err < 0)
		return err;
	inode_lock_data(inode);
	err = refresh_locked(inode, &attr);
	inode_unlock_data(inode);
	inode_put_fd(inode);
	return err;
}

void inode_getattr(struct inode *inode, struct source_attr *attr)
{
	/* If this fails, the next open tries again, and reports it. */
	if (inode_mapping(inode) && !inode_is_dirty(inode) &&
	    change_suspected(inode, attr) && inode_get_fd(inode, NULL) >= 0) {
		inode_lock_data(inode);
		if (change_check(inode, attr))
			refresh_locked(inode, attr);
		inode_unlock_data(inode);
		inode_put_fd(inode);
	}
	times_present(inode, attr);
}

/* Clean data is all in the source, should somebody still reach the file. */
static void drop_unless_open(struct inode *inode)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	if (inode_is_open(inode) || pc_is_dirty(mapping))
		return;
	if (pc_is_pinned(mapping))
		pc_unpin(mapping);
	if (pc_span(mapping))
		pc_dontneed(mapping, 0, PC_TO_END);
}

/* FORGET would free them too, but it comes after rm has returned. */
void inode_drop_if_unlinked(struct inode *inode)
{
	if (inode_mapping(inode) && inode_ops(inode)->stores_data &&
	    inode_is_unlinked(inode))
		drop_unless_open(inode);
}

static bool is_gone(struct inode *inode)
{
	struct source_attr attr;
	int fd = inode_get_fd(inode, &attr);

	if (fd < 0)
		return fd == -ESTALE || fd == -ENOENT;
	change_check(inode, &attr);
	inode_put_fd(inode);
	return inode_is_unlinked(inode);
}

void inode_drop_if_gone(struct inode *inode)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	if (!mapping || !inode_ops(inode)->stores_data ||
	    (!pc_span(mapping) && !pc_is_pinned(mapping)) || !is_gone(inode))
		return;
	pc_unpin(mapping);
	drop_unless_open(inode);
}
