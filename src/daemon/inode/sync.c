// SPDX-License-Identifier: MIT
/*
 * Gets written data to the source, and makes it durable there.
 *
 * The source may accept a write and report only later, at fsync or close, that
 * it failed. It tells our one descriptor once, though many callers may have the
 * file open. So we put the error in the mapping's error sequence, which tells
 * each of them, and drop the cached pages, which may no longer be in the
 * source.
 */
#include <limits.h>
#include <string.h>

#include "common/escape.h"
#include "daemon/inode/internal.h"

static int report_lost_write_locked(struct inode *inode, int err)
{
	if (!err || !inode_mapping(inode))
		return err;
	pc_mapping_set_error(inode_mapping(inode), err);
	inode_log_error(inode, "the source may have lost data written to", err);
	/* The source's own cache has them too, and takes them to be clean. */
	posix_fadvise(inode_fd(inode), 0, 0, POSIX_FADV_DONTNEED);
	inode_force_refresh(inode);
	return err;
}

static int flush_and_fsync(struct inode *inode, enum sync_level level)
{
	const struct source_ops *ops = inode_ops(inode);
	unsigned int writes;
	int err;

	pthread_mutex_lock(&inode->data.sync_lock);
	writes = atomic_load(&inode->data.unflushed);
	err = ops->flush(&inode->fds.file);
	atomic_fetch_sub(&inode->data.unflushed, writes);
	if (!err && level != SYNC_TO_SOURCE)
		err = ops->fsync(inode_fd(inode), level == SYNC_DATA);
	report_lost_write_locked(inode, err);
	pthread_mutex_unlock(&inode->data.sync_lock);
	return err;
}

/* fsync takes no O_PATH descriptor, and we may lack the right to read. */
static int get_fd_for_fsync(struct inode *inode)
{
	return inode_get_data_fd(
		inode, inode_has_writers(inode) ? O_RDWR : O_RDONLY, NULL);
}

int inode_sync(struct inode *inode, enum sync_level level)
{
	struct pc_mapping *mapping = inode_mapping(inode);
	int err = 0;

	if (!inode_ops(inode)->stores_data || !S_ISREG(inode->type))
		return 0;
	/* Only fsync needs a descriptor that the file may not have now. */
	inode_use_fds(inode);
	if (level != SYNC_TO_SOURCE &&
	    source_fd(&inode->fds.file, FD_WRITE) < 0 &&
	    (err = get_fd_for_fsync(inode)) >= 0) {
		inode_put_fd(inode);
		err = 0;
	}
	if (!err && mapping)
		err = pc_sync(mapping, 0, PC_TO_END);
	if (!err)
		err = flush_and_fsync(inode, level);
	inode_put_fd(inode);
	return err;
}

void inode_drop_behind(struct inode *inode)
{
	inode_use_fds(inode);
	pthread_mutex_lock(&inode->data.sync_lock);
	report_lost_write_locked(inode,
				 source_file_drop_behind(&inode->fds.file));
	pthread_mutex_unlock(&inode->data.sync_lock);
	inode_put_fd(inode);
}

static int sync_if_written(struct inode *inode)
{
	/* syncfs misses some servers, and filesystems mounted below. */
	bool by_syncfs = inode_ops(inode)->stable_inodes &&
			 inode->dev == inode_source(inode)->dev;

	if (inode_is_unlinked(inode) ||
	    (!inode_is_dirty(inode) && !inode_has_writers(inode)))
		return 0;
	return inode_sync(inode, by_syncfs ? SYNC_TO_SOURCE : SYNC_DURABLE);
}

/* Goes on after a failure, and keeps the first in *arg. */
static int sync_visit(struct inode *inode, void *arg)
{
	int *first = arg;
	int err = sync_if_written(inode);

	if (!*first)
		*first = err;
	return 0;
}

int inode_table_sync(struct inode_table *table)
{
	int first = 0, err;

	if (!table->source->ops->stores_data)
		return 0;
	for_each_mapped_inode(table, sync_visit, &first);
	err = source_syncfs(table->source);
	return first ? first : err;
}

static void log_loss(struct inode *inode, int err)
{
	char path[PATH_MAX];

	log_error("data written to %s%s is lost: %s",
		  ESCAPED(inode_source(inode)->path),
		  ESCAPED(inode_path(inode, path, sizeof(path))),
		  strerror(-err));
}

static int save_visit(struct inode *inode, void *arg)
{
	int err = sync_if_written(inode);

	if (err) {
		log_loss(inode, err);
		*(int *)arg = err;
	}
	return 0;
}

int inode_table_save(struct inode_table *table)
{
	int err = 0;

	for_each_mapped_inode(table, save_visit, &err);
	return err;
}

/* The source's client may still have what we have written to it. */
static bool is_unsaved(struct inode *inode)
{
	return !inode_is_unlinked(inode) &&
	       (inode_is_dirty(inode) || atomic_load(&inode->data.unflushed));
}

bool inode_table_has_unsaved(struct inode_table *table)
{
	struct inode *inode;
	bool found = false;

	pthread_mutex_lock(&table->lock);
	cds_list_for_each_entry(inode, &table->all, all)
		if ((found = is_unsaved(inode)))
			break;
	pthread_mutex_unlock(&table->lock);
	return found;
}

struct unsaved {
	int err;
	bool any;
};

static int report_visit(struct inode *inode, void *arg)
{
	struct unsaved *unsaved = arg;

	if (is_unsaved(inode)) {
		log_loss(inode, unsaved->err);
		unsaved->any = true;
	}
	/* The process is about to end, and evicting an inode could wait. */
	inode_get(inode);
	return 0;
}

bool inode_table_report_unsaved(struct inode_table *table, int err)
{
	struct unsaved unsaved = { err, false };

	for_each_mapped_inode(table, report_visit, &unsaved);
	return unsaved.any;
}
