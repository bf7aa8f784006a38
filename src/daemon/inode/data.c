// SPDX-License-Identifier: MIT
/* Gives a regular file its mapping, and empties it when it is out of date. */
#include "daemon/inode/internal.h"
#include "daemon/inode/trace.h"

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

/* A full barrier: kernel_cache_note_change() relies on that. */
void inode_bump_version(struct inode *inode)
{
	atomic_fetch_add(&inode->data.version, 1);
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
	trace(inode, PAGEFS_TRACE_REFRESH, 0, 0, 0, err);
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
		err = change_map(inode, &inode_backing_ops);
	if (!err && stale)
		err = refresh_locked(inode, attr);
	if (!err) {
		atomic_store(&inode->trust.data_at, attr->asked_at);
		atomic_store_explicit(&inode->data.unchecked, false,
				      memory_order_relaxed);
	}
	inode_unlock_data(inode);
	return err;
}

int inode_check_source(struct inode *inode)
{
	struct source_attr attr;
	int err = inode_get_fd(inode, NULL);

	if (err < 0)
		return err;
	err = inode_ops(inode)->getattr(inode_fd(inode), &attr) ?:
		      inode_revalidate(inode, &attr);
	inode_put_fd(inode);
	return err;
}

void inode_check_size(struct inode *inode)
{
	struct source_attr attr;

	if (inode_get_fd(inode, NULL) < 0)
		return;
	if (!inode_ops(inode)->getattr(inode_fd(inode), &attr))
		inode_getattr(inode, &attr);
	inode_put_fd(inode);
}

bool inode_is_unchanged(struct inode *inode, const struct source_attr *attr)
{
	bool unchanged;

	/* As in inode_revalidate(), this waits for another's refresh. */
	inode_lock_data(inode);
	unchanged = !change_suspected(inode, attr) && !change_unverified(inode);
	if (unchanged)
		atomic_store(&inode->trust.data_at, attr->asked_at);
	inode_unlock_data(inode);
	return unchanged;
}

void inode_open_lazily(struct inode *inode)
{
	if (source_fd(&inode->fds.file, FD_READ) < 0)
		atomic_store_explicit(&inode->data.unchecked, true,
				      memory_order_relaxed);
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
	trace(inode, PAGEFS_TRACE_REMOVE, 0, 0, 0, 0);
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
