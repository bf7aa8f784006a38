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
 *	data.sync_lock
 *	  data.open_lock
 *	    the mapping's own locks, and so the backing operations
 *	      the source file's write_lock
 *	      change.lock
 *	      table->rename_lock
 *	        table->lock
 */
#ifndef DAEMON_INODE_H
#define DAEMON_INODE_H

#include <urcu/list.h>

#include "daemon/source/source.h"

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
};

#define HASH_BITS 13

struct inode_table {
	/* Fixed. */
	struct source *source;
	struct inode *root;
	unsigned int time_offset_ns; /* see file_time_now() */

	_Atomic int64_t latest_ctime_ns;
	/* Held shared while a name changes, and exclusively to wait for that.
	 */
	pthread_rwlock_t rename_lock;
	atomic_ulong renames;

	pthread_mutex_t lock; /* guards the rest */
	/* Hash tables whose buckets are tsearch(3) trees, so they never resize.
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

	_Atomic mode_t mode; /* as last seen */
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
	/* These count after the fact: all changes, and those from outside. */
	_Atomic uint64_t version, refreshes;
	atomic_bool lacks_caps; /* privs.c's */
};

/* The FUSE layer's: what the kernel holds of the file. */
struct inode_kernel {
	/* Handles that it may still use, and those of them that can write. */
	atomic_uint nr_handles, nr_writers;
	/*
	 * data.version when its pages were last removed; under data.open_lock.
	 */
	uint64_t version;
	/*
	 * The size that it was last told, and the refreshes that it knows of.
	 */
	_Atomic uint64_t size, refreshes;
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
	/* Identity. All is fixed but ino, which the table's lock guards. */
	struct inode_table *table;
	dev_t dev;
	ino_t ino;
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
	struct inode_data data;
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

/* table.c */

int inode_table_init(struct inode_table *table, struct source *source,
		     uint64_t cache_size);
/* Bounds the inodes that stay for their cached data alone. */
void inode_table_resize(struct inode_table *table, uint64_t cache_size);
/* Frees every inode, and discards what is cached. Accepts a zeroed table. */
void inode_table_destroy(struct inode_table *table);

/* The inode of a file, with a reference, or NULL if we have none. */
struct inode *inode_find(struct inode_table *table,
			 const struct source_attr *attr);
/* The same, but makes one if need be. NULL if out of memory. */
struct inode *inode_obtain(struct inode_table *table,
			   const struct source_attr *attr);
void inode_get(struct inode *inode);
/* May close mappings, unless it is a directory, so hold no lock. */
void inode_put(struct inode *inode);
/* Turns the caller's reference into one of the kernel's. */
void inode_give_to_kernel(struct inode *inode);
void inode_forget(struct inode *inode, uint64_t lookups);
/* For a file that we have removed from a source that may reuse its number. */
void inode_note_removed(struct inode *inode);

/*
 * Calls visit for each inode that has a mapping, until it returns other than 0,
 * and returns that. visit runs with a reference and no lock, and may block.
 */
int for_each_mapped_inode(struct inode_table *table,
			  int (*visit)(struct inode *inode, void *arg),
			  void *arg);

/* lookup.c: the caller has a descriptor for dir. */

/* Looks a name up in the source, and returns its inode with a reference. */
int inode_lookup(struct inode *dir, const char *name, struct source_attr *attr,
		 struct inode **inodep);
/*
 * The same for a file that was just created, and opened for reading and
 * writing. Takes over fd. On success, end with inode_put_fd() and inode_put().
 */
int inode_instantiate(struct inode *dir, const char *name, int fd,
		      struct source_attr *attr, struct inode **inodep);

/* names.c */

/* These bracket a change of names in the source together with its record. */
void names_change_begin(struct inode_table *table);
void names_change_end(struct inode_table *table);
/*
 * A rename must be recorded once the source has made it, so the memory for the
 * new name is taken first. name_move() takes it over; else free() it.
 */
struct name *name_new(struct inode *parent, const char *text);
void name_move(struct inode *inode, struct inode *parent, const char *text,
	       struct name *to);
void name_remove(struct inode *inode, struct inode *parent, const char *text);
/*
 * The path from the mount's root as last seen, such as "/dir/file", unescaped.
 * One that is too long, or has lost a name, starts with "...". size is at least
 * 8. Returns buffer.
 */
char *inode_path(struct inode *inode, char *buffer, size_t size);

/*
 * reopen.c. -ESTALE means that the file is no longer where we knew it. The
 * kernel answers that by looking the path up again.
 */

/*
 * Returns a descriptor, which may be O_PATH, and is good until inode_put_fd().
 * Fills in *attr too, unless that is NULL.
 */
int inode_get_fd(struct inode *inode, struct source_attr *attr);
/*
 * The same for a regular file's data, with access O_RDONLY or O_RDWR. The
 * latter opens FD_WRITE, and FD_READ too unless we may not read the file.
 */
int inode_get_data_fd(struct inode *inode, int access,
		      struct source_attr *attr);
/*
 * Where the daemon may use file handles, lets it reopen the file even after a
 * rename outside the mount. Needs a descriptor.
 */
void inode_save_handle(struct inode *inode);

/*
 * Opens a file that a caller has open, before a change after which we could
 * not. Needs a descriptor. -EMFILE if the change would take its caller past a
 * limit.
 */
int inode_keep_open(struct inode *inode, uid_t caller);

/* fd-cache.c */

/* As inode_get_fd(), but brings a descriptor, which it may close at once. */
int inode_give_fd(struct inode *inode, int fd, int flags);
void inode_put_fd(struct inode *inode);
/* A caller has opened the file, so its descriptors are worth keeping. */
void inode_fds_opened(struct inode *inode, uid_t uid);
void inode_fds_closed(struct inode *inode);
bool inode_is_open(struct inode *inode);

enum fd_need {
	FD_USEFUL, /* it could be opened again */
	FD_ESSENTIAL, /* closing it would lose the file, or data */
};

/* Whether the user who opened the file has room for its descriptors. */
bool inode_may_keep_fds(struct inode *inode, enum fd_need need);
/* Counts a useful descriptor of no inode against a user, if there is room. */
bool fd_try_charge(struct inode_table *table, uid_t uid);
void fd_uncharge(struct inode_table *table, uid_t uid);

/* change.c: both need a descriptor. */

/* Around a change of ours to the file. before is recent, or NULL. */
void change_begin(struct inode *inode, const struct source_attr *before);
/* Fills in *after, unless that is NULL. */
int change_end(struct inode *inode, struct source_attr *after);

/* times.c: inside a change, as futimens(2). */
int inode_set_times(struct inode *inode, const struct timespec times[2]);

/* data.c */

/*
 * Compares a regular file with attributes just read from the source, drops what
 * is cached if it may be old, and gives it a mapping if it has none. Needs a
 * descriptor.
 */
int inode_revalidate(struct inode *inode, struct source_attr *attr);
/*
 * Turns the source's attributes into those that the mount shows. If they show a
 * change to a clean file, drops what is cached first.
 */
void inode_getattr(struct inode *inode, struct source_attr *attr);
/* Keeps the file's size still, and other opens of it waiting. */
void inode_lock_data(struct inode *inode);
void inode_unlock_data(struct inode *inode);
/* Frees the pages of a file that has no name and that nobody has open. */
void inode_drop_if_unlinked(struct inode *inode);
/* Asks the source if the file still exists, and if not frees pages and pins. */
void inode_drop_if_gone(struct inode *inode);

/* io.c: each needs a mapping. */

/* As pc_read(), and copes with a file that has shrunk in the source. */
ssize_t inode_read(struct inode *inode, struct pc_ra_state *ra, uint64_t offset,
		   size_t length, struct pc_folio_vec *vec);

/* The rest need a descriptor for writing. */

/* Later writes and allocations are this user's. */
void inode_set_writer(struct inode *inode, uid_t uid, gid_t gid);
ssize_t inode_write(struct inode *inode, struct pc_ra_state *ra,
		    uint64_t offset, const void *data, size_t length);
/* Where an append belongs, given where the kernel thinks that the file ends. */
uint64_t inode_append_offset(struct inode *inode, uint64_t offset);
/* These two are inside a change. */
int inode_truncate(struct inode *inode, uint64_t size);
int inode_fallocate(struct inode *inode, int mode, uint64_t offset,
		    uint64_t length);

/* sync.c: a failure also goes to the file's error sequence. */

enum sync_level {
	SYNC_TO_SOURCE,
	SYNC_DATA, /* and fdatasync */
	SYNC_DURABLE, /* and fsync */
};

/* Writes back one inode. It need not be open, or have a mapping. */
int inode_sync(struct inode *inode, enum sync_level level);
/* For when the last writer has gone. */
void inode_drop_behind(struct inode *inode);
/*
 * Writes back every file, durably. Success means that nothing written before
 * the call would be lost if the daemon ended now.
 */
int inode_table_sync(struct inode_table *table);
/* The last write-back. Logs each file whose data is lost, and then fails. */
int inode_table_save(struct inode_table *table);

/* backing.c: logs "WHAT PATH: CAUSE", at a bounded rate. */
void inode_log_error(struct inode *inode, const char *what, int err);

/* privs.c */

#define CAPS_XATTR "security.capability"

/*
 * Removes file capabilities and, unless told not to, setuid and setgid, as a
 * change of data must. Needs a descriptor. Returns 1 if the mode has changed.
 */
int privs_drop(struct inode *inode, bool keep_setid);
/* Call before granting any, which later write-back would take away again. */
int privs_prepare_grant(struct inode *inode);

/* The kernel asks for capabilities before every truncate and chown. */
static inline bool inode_lacks_caps(struct inode *inode)
{
	return atomic_load_explicit(&inode->data.lacks_caps,
				    memory_order_relaxed);
}

static inline void inode_set_lacks_caps(struct inode *inode, bool lacks)
{
	atomic_store_explicit(&inode->data.lacks_caps, lacks,
			      memory_order_relaxed);
}

#endif
