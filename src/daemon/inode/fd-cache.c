// SPDX-License-Identifier: MIT
/*
 * Decides which descriptors stay open between requests.
 *
 * Descriptors are a cache: reopen.c gets them again when they are needed. Those
 * of a file that a caller has open are charged to that caller, and are closed
 * after each request once the caller has used up its share. A user's share is
 * half of what all others have left, so there is always room for one more user.
 *
 * Some cannot be closed: a dirty file's, and those of a file that we could not
 * open again. They may take seven eighths, and past that the request that would
 * need more of them is refused.
 *
 * A file that nobody has open keeps none, for they are not free of effects. One
 * makes exec of the source's file fail, keeps the space of a deleted file, and
 * has NFS rename it rather than remove it. Idle directories do keep theirs,
 * but only for a few seconds if that keeps a mount below the source busy.
 */
#include <assert.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "daemon/inode/internal.h"

#define MAX_IDLE_DIRS 4096
/* For requests under way, swap files and the daemon's own. */
#define MAX_RESERVE 1024
/* More than one, so that the list can shrink as inodes join it. */
#define LINGERING_SCAN 2

/* Descriptors to close once the table is unlocked, since close can be slow. */
struct close_list {
	unsigned int count;
	int fds[(LINGERING_SCAN + 1) * NR_SOURCE_FDS];
};

void fd_cache_init(struct fd_cache *cache)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	getrlimit(RLIMIT_NOFILE, &limit);
	cache->max_idle_dirs = MIN(limit.rlim_cur / 8 + 2, MAX_IDLE_DIRS);
	cache->budget = limit.rlim_cur - cache->max_idle_dirs -
			MIN(limit.rlim_cur / 3, MAX_RESERVE);
	CDS_INIT_LIST_HEAD(&cache->idle_dirs);
	CDS_INIT_LIST_HEAD(&cache->lingering);
}

void inode_fds_init(struct inode *inode)
{
	source_file_init(&inode->fds.file, inode_source(inode));
	CDS_INIT_LIST_HEAD(&inode->fds.link);
	inode->fds.mount_seq = inode->mount_seq;
}

static void charge_locked(struct fd_cache *cache, uid_t uid, long count)
{
	cache->charged_to[uid % FD_ACCOUNTS] += count;
	cache->charged += count;
}

static bool has_room_locked(struct fd_cache *cache, uid_t uid, long more,
			    enum fd_need need)
{
	long own = (long)cache->charged_to[uid % FD_ACCOUNTS] + more;
	long left = (long)cache->budget - (long)cache->charged - more;

	return own <= (need == FD_ESSENTIAL ? 7 * left : left);
}

bool fd_try_charge(struct inode_table *table, uid_t uid)
{
	bool room;

	pthread_mutex_lock(&table->lock);
	room = has_room_locked(&table->fds, uid, 1, FD_USEFUL);
	charge_locked(&table->fds, uid, room);
	pthread_mutex_unlock(&table->lock);
	return room;
}

void fd_uncharge(struct inode_table *table, uid_t uid)
{
	pthread_mutex_lock(&table->lock);
	charge_locked(&table->fds, uid, -1);
	pthread_mutex_unlock(&table->lock);
}

static void set_charge_locked(struct inode *inode, unsigned int count)
{
	charge_locked(&inode->table->fds, inode->fds.uid,
		      (long)count - inode->fds.charged);
	inode->fds.charged = count;
}

static bool has_room_for_all_locked(struct inode *inode, enum fd_need need)
{
	long more =
		(long)source_file_count(&inode->fds.file) - inode->fds.charged;

	return has_room_locked(&inode->table->fds, inode->fds.uid, more, need);
}

/* A file that was opened while there was room does not pay for later ones. */
static bool may_keep_locked(struct inode *inode, enum fd_need need)
{
	return inode->fds.charged || has_room_for_all_locked(inode, need);
}

bool inode_may_keep_fds(struct inode *inode, enum fd_need need)
{
	bool may;

	table_lock(inode);
	may = may_keep_locked(inode, need);
	table_unlock(inode);
	return may;
}

static void unlist_locked(struct inode *inode)
{
	if (cds_list_empty(&inode->fds.link))
		return;
	cds_list_del_init(&inode->fds.link);
	inode->table->fds.nr_idle_dirs -= S_ISDIR(inode->type);
}

static void detach_locked(struct inode *inode, struct close_list *list)
{
	unlist_locked(inode);
	set_charge_locked(inode, 0);
	list->count += source_file_detach(&inode->fds.file, FD_PATH,
					  list->fds + list->count);
}

/* Returns the first error. */
static int close_all(const int *fds, unsigned int count)
{
	int err = 0;

	for (unsigned int i = 0; i < count; i++)
		if (close(fds[i]) && !err)
			err = -errno;
	return err;
}

/* Whether somebody may still use the file, and we could not open it again. */
static bool is_irreplaceable_locked(struct inode *inode)
{
	mode_t mode =
		atomic_load_explicit(&inode->change.mode, memory_order_relaxed);
	mode_t rights = S_IRUSR | (inode_has_writers(inode) ? S_IWUSR : 0);

	if (inode->fds.opens)
		return !inode->names.first || inode_is_unlinked(inode) ||
		       (!creds_are_root() && (mode & rights) != rights);
	/* It may be a working directory, or open with O_PATH. */
	return !inode->names.first && inode->lookups &&
	       (S_ISDIR(inode->type) || inode_ops(inode)->stable_inodes);
}

static bool should_keep_locked(struct inode *inode)
{
	if (inode_is_dirty(inode))
		return true;
	if (is_irreplaceable_locked(inode))
		return may_keep_locked(inode, FD_ESSENTIAL);
	return inode->fds.opens && may_keep_locked(inode, FD_USEFUL);
}

static bool is_foreign(struct inode *inode)
{
	return inode->mount_id != inode_source(inode)->mount_id;
}

static void list_locked(struct inode *inode, struct cds_list_head *list)
{
	struct inode_table *table = inode->table;

	cds_list_add_tail(&inode->fds.link, list);
	if (is_foreign(inode) && !table->fds.has_foreign) {
		table->fds.has_foreign = true;
		eventfd_write(table->wake_fd, 1);
	}
}

static void add_idle_dir_locked(struct inode *dir, struct close_list *list)
{
	struct fd_cache *cache = &dir->table->fds;

	set_charge_locked(dir, 0);
	list_locked(dir, &cache->idle_dirs);
	if (++cache->nr_idle_dirs > cache->max_idle_dirs)
		detach_locked(cds_list_first_entry(&cache->idle_dirs,
						   struct inode, fds.link),
			      list);
}

/* Keeps or closes the descriptors of an inode that has no user. */
static void keep_or_close_locked(struct inode *inode, struct close_list *list)
{
	unsigned int count = source_file_count(&inode->fds.file);

	assert(!inode->fds.users);
	unlist_locked(inode);
	if (count && should_keep_locked(inode)) {
		if (count > inode->fds.charged && !inode_is_dirty(inode) &&
		    !has_room_for_all_locked(inode, FD_USEFUL))
			list->count += source_file_detach(
				&inode->fds.file, FD_DIRECT_READ,
				list->fds + list->count);
		set_charge_locked(inode, source_file_count(&inode->fds.file));
		if (!inode->fds.opens && !S_ISDIR(inode->type))
			list_locked(inode, &inode->table->fds.lingering);
	} else if (count && S_ISDIR(inode->type)) {
		add_idle_dir_locked(inode, list);
	} else {
		detach_locked(inode, list);
	}
}

void inode_use_fds(struct inode *inode)
{
	table_lock(inode);
	inode->fds.users++;
	inode->fds.was_idle = false;
	unlist_locked(inode);
	table_unlock(inode);
}

int inode_give_fd(struct inode *inode, int fd, int flags)
{
	inode_use_fds(inode);
	source_file_install(&inode->fds.file, fd, flags);
	return inode_fd(inode);
}

void inode_put_fd(struct inode *inode)
{
	struct cds_list_head *lingering = &inode->table->fds.lingering;
	struct close_list list = { 0 };
	unsigned int others;
	int err;

	table_lock(inode);
	for (int i = 0; i < LINGERING_SCAN && !cds_list_empty(lingering); i++)
		keep_or_close_locked(
			cds_list_first_entry(lingering, struct inode, fds.link),
			&list);
	others = list.count;
	if (!--inode->fds.users)
		keep_or_close_locked(inode, &list);
	table_unlock(inode);

	close_all(list.fds, others);
	/*
	 * On a network filesystem, close reports the errors of earlier writes.
	 */
	err = close_all(list.fds + others, list.count - others);
	if (err && inode_has_writers(inode))
		pc_mapping_set_error(inode_mapping(inode), err);
}

void inode_fds_opened(struct inode *inode, uid_t uid)
{
	table_lock(inode);
	if (!inode->fds.opens++) {
		set_charge_locked(inode, 0);
		inode->fds.uid = uid;
	}
	table_unlock(inode);
}

uid_t inode_fds_user(struct inode *inode)
{
	uid_t uid;

	table_lock(inode);
	uid = inode->fds.uid;
	table_unlock(inode);
	return uid;
}

void inode_fds_note_writer(struct inode *inode, uid_t uid)
{
	table_lock(inode);
	if (!inode->fds.charged)
		inode->fds.uid = uid;
	table_unlock(inode);
}

void inode_fds_closed(struct inode *inode)
{
	table_lock(inode);
	inode->fds.opens--;
	inode->fds.users++;
	unlist_locked(inode);
	table_unlock(inode);
	inode_put_fd(inode);
}

bool inode_is_open(struct inode *inode)
{
	bool open;

	table_lock(inode);
	open = inode->fds.opens;
	table_unlock(inode);
	return open;
}

/*
 * Stops once it has some to close. Sets *more if any must be looked at again.
 */
static void expire_locked(struct cds_list_head *idle, struct close_list *list,
			  bool *more)
{
	struct inode *inode, *next;

	cds_list_for_each_entry_safe(inode, next, idle, fds.link) {
		if (list->count)
			return;
		if (!is_foreign(inode))
			continue;
		if (inode->fds.was_idle && !should_keep_locked(inode))
			detach_locked(inode, list);
		else
			*more = true;
	}
}

static void mark_idle_locked(struct cds_list_head *idle)
{
	struct inode *inode;

	cds_list_for_each_entry(inode, idle, fds.link)
		inode->fds.was_idle = true;
}

bool inode_table_expire_fds(struct inode_table *table)
{
	struct fd_cache *cache = &table->fds;
	struct close_list list;
	bool more;

	do {
		list.count = 0;
		more = false;
		pthread_mutex_lock(&table->lock);
		expire_locked(&cache->idle_dirs, &list, &more);
		expire_locked(&cache->lingering, &list, &more);
		if (!list.count) {
			mark_idle_locked(&cache->idle_dirs);
			mark_idle_locked(&cache->lingering);
			cache->has_foreign = more;
		}
		pthread_mutex_unlock(&table->lock);
		close_all(list.fds, list.count);
	} while (list.count);
	return more;
}

void inode_fds_destroy(struct inode *inode)
{
	struct close_list list = { 0 };

	table_lock(inode);
	detach_locked(inode, &list);
	table_unlock(inode);
	close_all(list.fds, list.count);
	free(inode->fds.handle);
}
