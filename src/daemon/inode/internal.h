/* SPDX-License-Identifier: MIT */
/* What the parts of an inode need of each other. */
#ifndef DAEMON_INODE_INTERNAL_H
#define DAEMON_INODE_INTERNAL_H

#include "daemon/inode/trust.h"

/* One way to reach an inode. It has a reference to its parent. */
struct name {
	struct name *next;
	struct inode *parent, *inode;
	const char *text; /* follows the structure */
	uint64_t asked_at; /* when the source last confirmed it */
	bool hashed; /* in by_name; if not, a lookup has found it out of date */
};

static inline size_t hash_bucket(uint64_t key)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - HASH_BITS);
}

static inline void table_lock(struct inode *inode)
{
	pthread_mutex_lock(&inode->table->lock);
}

static inline void table_unlock(struct inode *inode)
{
	pthread_mutex_unlock(&inode->table->lock);
}

static inline const struct source_ops *inode_ops(const struct inode *inode)
{
	return inode_source(inode)->ops;
}

static inline bool time_equal(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static inline bool time_before(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec :
				      a.tv_nsec < b.tv_nsec;
}

/* table.c */
void inode_get_locked(struct inode *inode);
/* Lets the next file with this inode's number have an inode of its own. */
void inode_unhash(struct inode *inode);
/* Whether attr is of this inode's file. */
bool inode_matches(struct inode *inode, const struct source_attr *attr);

/* False if an inode has attr's number, or this one has several names. */
bool inode_may_take_number(struct inode *inode, const struct source_attr *attr);

/* Gives an inode the number, and the mount, that its file has now. */
void inode_rehash(struct inode *inode, const struct source_attr *attr);

/* trust.c: under change.lock. */
void trust_note_attr_locked(struct inode *inode,
			    const struct source_attr *attr);

/* items.c: under the table's lock. */
void items_set_budget_locked(struct inode_table *table, size_t bytes);
void items_drop_locked(struct inode *inode);

/* reconnect.c */

static inline bool is_of_old_mount(struct inode *inode)
{
	return inode->mount_seq != inode_source(inode)->mount_seq;
}

/* As on any filesystem, an open file stays where it is while that works. */
bool inode_stays_on_old_mount(struct inode *inode);

/* attr is what has its name now. If that is the same file, takes it on. */
void inode_try_adopt(struct inode *inode, const struct source_attr *attr);

/* names.c */
/* Counts renames, so that a lookup can tell that one has overtaken it. */
unsigned long names_clock(struct inode_table *table);
/*
 * Records a name that was seen to have these attributes when the clock read
 * seen_at. -EAGAIN if it may be out of date already: look again. If another
 * inode had the name, sets *displaced to it, with a reference.
 */
int name_add(struct inode *inode, struct inode *parent, const char *text,
	     const struct source_attr *attr, unsigned long seen_at,
	     struct inode **displaced);
/* Takes the name from any inode but `owner`, and returns that, referenced. */
struct inode *name_displace(struct inode *parent, const char *text,
			    struct inode *owner);
/*
 * For when the first name, as of this version, led nowhere. Waits for changes
 * under way. Returns true if there is now another name to try.
 */
bool name_failed(struct inode *inode, unsigned int version);
/* The inode of a name that is trusted, with a reference, or NULL. */
struct inode *name_find_trusted(struct inode *parent, const char *text);

bool is_named_below_locked(const struct inode *inode, const struct inode *dir);

void name_unhash_locked(struct name *name);

/* fd-cache.c */
void fd_cache_init(struct fd_cache *cache);
void inode_fds_init(struct inode *inode);
/* Keeps whatever descriptors there are, or come, until inode_put_fd(). */
void inode_use_fds(struct inode *inode);
/* Who pays for the descriptors. A writer takes over those that nobody keeps. */
uid_t inode_fds_user(struct inode *inode);
void inode_fds_note_writer(struct inode *inode, uid_t uid);
/* Ends that use by closing them, for good. */
void inode_fds_destroy(struct inode *inode);

/* reopen.c */

/* After a remount of the source, brings the descriptors along if it can. */
int inode_reconnect_fds(struct inode *inode);

/* inode_save_handle(), by name. */
void inode_save_handle_at(struct inode *inode, int dir_fd, const char *name);

/* change.c */
void change_init(struct inode *inode, const struct source_attr *attr);
/* Whether changes that happen to the file in one tick get different times. */
bool has_multigrain_times(const struct inode *inode);
/* True if attr is a reason to call change_check(). Needs no descriptor. */
bool change_suspected(struct inode *inode, const struct source_attr *attr);
/* For a file with no mapping, which has nothing to compare. */
void change_observe_locked(struct inode *inode, const struct source_attr *attr);
/* Gives the file a mapping of the recorded size. */
int change_map(struct inode *inode, const struct pc_backing_ops *ops);
void change_set_stale(struct inode *inode);
/* Whether attr has the size and mtime that we last saw or left. */
bool change_is_as_recorded(struct inode *inode, const struct source_attr *attr);

void change_note_atime_locked(struct inode *inode,
			      const struct source_attr *attr);

/* The rest need a descriptor. */
/* True if the source has changed since the cache last followed it. */
bool change_check(struct inode *inode, struct source_attr *attr);
/* True if it may have, with no sign. */
bool change_unverified(struct inode *inode);
/* Starts afresh, while no I/O is in flight and the cache is being emptied. */
int change_reset(struct inode *inode, struct source_attr *attr);
/* Before each read of the source. */
void change_note_read(struct inode *inode);
/* Inside a change: it has altered data, and the size is now this. */
void change_note_size(struct inode *inode, uint64_t size);
/* Inside a change: it has altered data, and the size is now at least this. */
void change_note_extent(struct inode *inode, uint64_t end);
/* Around a write of cached data. end is how far it will come, and then came. */
void change_writeback_begin(struct inode *inode, uint64_t end);
void change_writeback_end(struct inode *inode, uint64_t end);

/* times.c */
/* call_begin_write(), and if that succeeds, moves the times. */
int times_begin_write(struct inode *inode);
/* Inside a change that has moved the source's mtime to the present. */
void times_note_touch(struct inode *inode);
/* Puts the times, size and number that the mount shows in attr. */
void times_present(struct inode *inode, struct source_attr *attr);

/* data.c */
void inode_bump_version(struct inode *inode);

/* backing.c: a mapping's owner is its inode. */
extern const struct pc_backing_ops inode_backing_ops;

#endif
