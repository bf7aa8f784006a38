/* SPDX-License-Identifier: MIT */
/*
 * Inodes: the files of the source that the kernel or the cache knows.
 *
 * A reference keeps an inode in memory. The kernel has one for as long as it
 * may send requests, so a handler needs none of its own. An inode's descriptors
 * are a separate matter: inode_get_fd() has them open until inode_put_fd().
 *
 * The life of an inode:
 *
 *      inode_obtain()
 *            |
 *            v        last inode_put() or inode_forget(),
 *       +----------+  with data cached                     +--------+
 *       |  IN_USE  | ------------------------------------> | ON_LRU |
 *       |          | <------------------------------------ |        |
 *       +----------+  inode_get_locked()                   +--------+
 *            |                                                 |
 *            | the same, with nothing cached                   |
 *            v                                                 |
 *       +----------+  shrink_lru_locked()                      |
 *       | EVICTING | <-----------------------------------------+
 *       +----------+
 *            | evict_list()
 *            v
 *          freed
 *
 * Lock order:
 *
 *	table->follow_lock, table->pins.lock or locks.lock
 *	data.sync_lock
 *	  data.open_lock
 *	    the mapping's own locks, and so the backing operations
 *	      the source file's write_lock
 *	      change.lock
 *	      table->rename_lock
 *	        table->lock
 */
#ifndef DAEMON_INODE_TYPES_H
#define DAEMON_INODE_TYPES_H

#include <urcu/list.h>

#include "common/pagefs-ioctl.h"
#include "daemon/source/source.h"
#include "util/workqueue.h"

/* Descriptors are counted for each user. Users who hash alike share a count. */
#define FD_ACCOUNTS 1021

struct fd_cache {
	unsigned long budget, charged;
	unsigned long charged_to[FD_ACCOUNTS];
	/* Directories that nobody has open, oldest first. */
	struct cds_list_head idle_dirs;
	unsigned long nr_idle_dirs, max_idle_dirs;
	/*
	 * Files that nobody has open, but whose descriptors are still needed.
	 */
	struct cds_list_head lingering;

	/* Some of either list keep another mount busy, and are due to close. */
	bool has_foreign;
};

/* trust.c's and items.c's. */
struct trust {
	_Atomic uint64_t period_ns; /* 0 if nothing is trusted */
	_Atomic uint64_t since; /* nothing that was asked earlier is */

	/* Under the table's lock. */
	struct cds_list_head items; /* least recently used first */
	size_t bytes, max_bytes;
};

/* pins.c's. */
struct pins {
	pthread_mutex_t lock;
	void *by_path; /* a tsearch(3) tree */
	struct cds_list_head all;
	atomic_ulong count;
	struct work_queue loaders;
};

/* trace.c's. */
struct trace {
	atomic_uint recording; /* a number for the one under way, or 0 */
	pthread_mutex_t lock; /* guards the rest */
	const void *recorder;
	struct pagefs_trace_record *ring;
	uint64_t head, tail, lost, began;
	unsigned int last_recording;
};

#define HASH_BITS 13

struct inode_table {
	/* Fixed. */
	struct source *source;
	struct inode *root;
	unsigned int time_offset_ns; /* see file_time_now() */

	int wake_fd; /* an eventfd: there are descriptors to expire */

	_Atomic int64_t latest_ctime_ns;
	_Atomic unsigned long mount_flags; /* MS_*, for access times */
	struct trust trust;
	struct pins pins;
	struct trace trace;

	pthread_mutex_t follow_lock; /* see inode_table_follow_source() */
	int mount_table_fd;
	/*
	 * Held shared while a name changes, and exclusively to wait for that.
	 */
	pthread_rwlock_t rename_lock;
	atomic_ulong renames;

	pthread_mutex_t lock; /* guards the rest */
	/*
	 * Hash tables whose buckets are tsearch(3) trees, so they never resize.
	 */
	void *by_number[1 << HASH_BITS], *by_name[1 << HASH_BITS];
	struct cds_list_head all, lru;
	unsigned long nr_inodes, peak_inodes, nr_lru, max_lru;
	uint32_t last_generation;
	struct fd_cache fds;
};

/* names.c's, under the table's lock. */
struct inode_names {
	struct name *first; /* the newest */
	unsigned int version; /* of that list */
};

/* fd-cache.c's, under the table's lock. */
struct inode_fds {
	struct source_file file; /* a user needs no lock for this */
	unsigned int users; /* between inode_get_fd() and inode_put_fd() */
	unsigned int opens; /* callers that have the file open */
	unsigned int charged; /* descriptors counted against uid */
	uid_t uid;
	struct cds_list_head link; /* on idle_dirs or lingering */
	bool was_idle; /* at the last inode_table_expire_fds(), and since */
	atomic_uint mount_seq; /* the source's, when they were opened */
	struct file_handle *_Atomic handle; /* reopen.c's; set once */
};

/* What tells that a file has changed: the change attribute, in NFS's words. */
struct change_attr {
	off_t size;
	struct timespec mtime, ctime;
};

/* change.c's and times.c's. */
struct inode_change {
	pthread_mutex_t lock; /* guards all that is not atomic */
	struct change_attr recorded;
	bool stale; /* the source has changed, and the cache has not followed */
	_Atomic uint64_t racy_until; /* by clock_now() */
	atomic_bool unverified; /* data was cached before racy_until */

	/* Our own changes that are under way, and what they should leave. */
	unsigned int nr_changes;
	off_t expected_size; /* by those that have ended */
	off_t writeback_end; /* as far as any write may reach */
	bool moves_mtime, moves_ctime;

	/* The times that the mount shows, for a file with a mapping. */
	struct timespec mtime, ctime;
	bool restore_mtime; /* the source should have this mtime too */
	bool ctime_unseen; /* not shown since the last write */

	/* Likewise, and the source's as last seen. */
	struct timespec atime, source_atime;
	uint64_t atime_asked_at;
	_Atomic int64_t atime_due; /* no read before then moves it */

	/* As last seen. */
	_Atomic mode_t mode;
	_Atomic uint64_t flags; /* STATX_ATTR_* */
	struct source_attr attr; /* only while there is trust */
};

/* trust.c's. Times are by clock_now(). */
struct inode_trust {
	/* What was asked before then is out of date, */
	_Atomic uint64_t changed_at; /* for its attributes and items */
	_Atomic uint64_t refreshed_at; /* for its names and data */

	_Atomic uint64_t attr_at; /* when change.attr was asked for */
	_Atomic uint64_t data_at; /* and the last comparison for an open */
	void *items; /* a tsearch(3) tree, under the table's lock */
};

/* locks.c's. */
struct inode_locks {
	pthread_mutex_t lock;
	struct source_lock *_Atomic first;
};

/* data.c's and sync.c's. */
struct inode_data {
	/* NULL until a regular file is first opened, and fixed from then on. */
	struct pc_mapping *_Atomic mapping;
	/* Held across a refresh, a change of size, and inode_lock_data(). */
	pthread_mutex_t open_lock;
	/* The source reports an error to one caller, who must pass it on. */
	pthread_mutex_t sync_lock;
	atomic_uint nr_writers;
	atomic_uint
		unflushed; /* writes that the source's client may yet hold */
	/* These count after the fact: all changes, and those from outside. */
	_Atomic uint64_t version, refreshes;
	/* It was opened without the source, which may have changed since. */
	atomic_bool unchecked;
	_Atomic uint64_t size_asked_at; /* by a reader at its end */

	atomic_bool lacks_caps; /* privs.c's */
	_Atomic uint64_t pinned_refreshes; /* pins.c's */
	_Atomic uint64_t traced_as; /* trace.c's */
};

/* The FUSE layer's: what the kernel holds of the file. */
struct inode_kernel {
	/* Handles that it may still use, and those of them that can write. */
	atomic_uint nr_handles, nr_writers;
	/* data.version when its pages were last removed. */
	_Atomic uint64_t version;
	/*
	 * The size that it was last told, and the refreshes that it knows of.
	 */
	_Atomic uint64_t size, refreshes;

	/* kernel-cache.c's. */
	atomic_uint nr_cached; /* handles that read the kernel's pages */
	/* Counts the pages' fills: all, and those before the last removal. */
	_Atomic uint64_t fills, fills_dropped;
	_Atomic uint64_t reserved; /* bytes; changes under that file's lock */
	struct cds_list_head link; /* likewise; next is NULL if unlisted */
	uint64_t aged_at; /* likewise */
	atomic_bool opened; /* since it was aged */
};

/* The control layer's: the mapping's counters when `top` last looked. */
struct inode_traffic {
	uint64_t hits, misses, written_pages;
};

enum inode_state {
	INODE_IN_USE, /* has references or lookups */
	INODE_ON_LRU, /* has neither, and stays for its cached data */
	INODE_EVICTING, /* nobody can find it */
};

struct inode {
	/*
	 * Identity. It changes under the table's lock; see reconnect.c.
	 */
	struct inode_table *table;
	_Atomic dev_t dev;
	ino_t ino;
	atomic_int mount_id;
	atomic_uint mount_seq; /* the source's, when these were true */
	mode_t type;
	uint32_t generation; /* tells it from earlier inodes at its address */
	_Atomic int64_t birth;
	atomic_bool unlinked; /* has no name left in the source */
	/*
	 * Its number has gone to another file, and a stat would show that one.
	 */
	atomic_bool replaced;

	/* table.c's, under the table's lock. */
	enum inode_state state;
	bool hashed; /* in by_number */
	unsigned int refs;
	uint64_t lookups; /* the kernel's references */
	struct cds_list_head all, lru;

	struct inode_names names;
	struct inode_fds fds;
	struct inode_change change;
	struct inode_trust trust;
	struct inode_data data;
	struct inode_locks locks;
	struct inode_kernel kernel;
	struct inode_traffic traffic;
};

static inline struct source *inode_source(const struct inode *inode)
{
	return inode->table->source;
}

static inline struct pc_mapping *inode_mapping(struct inode *inode)
{
	return atomic_load_explicit(&inode->data.mapping, memory_order_acquire);
}

static inline bool inode_is_dirty(struct inode *inode)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	return mapping && pc_is_dirty(mapping);
}

static inline bool inode_is_unlinked(struct inode *inode)
{
	return atomic_load_explicit(&inode->unlinked, memory_order_relaxed);
}

static inline bool inode_is_replaced(struct inode *inode)
{
	return atomic_load_explicit(&inode->replaced, memory_order_relaxed);
}

static inline bool inode_has_flag(struct inode *inode, uint64_t flag)
{
	return atomic_load_explicit(&inode->change.flags,
				    memory_order_relaxed) &
	       flag;
}

static inline bool inode_has_writers(struct inode *inode)
{
	return atomic_load_explicit(&inode->data.nr_writers,
				    memory_order_relaxed);
}

static inline uint64_t inode_version(struct inode *inode)
{
	return atomic_load_explicit(&inode->data.version, memory_order_acquire);
}

static inline uint64_t inode_refreshes(struct inode *inode)
{
	return atomic_load_explicit(&inode->data.refreshes,
				    memory_order_relaxed);
}

/* For a caller that is between inode_get_fd() and inode_put_fd(). */
static inline int inode_fd(struct inode *inode)
{
	return source_any_fd(&inode->fds.file);
}

#endif
