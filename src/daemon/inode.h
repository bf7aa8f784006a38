/* SPDX-License-Identifier: MIT */
/*
 * Inodes: the files of the source that the kernel or the cache knows.
 *
 * A reference keeps an inode in memory; the kernel has one for as long as it
 * may send requests, so a handler needs none of its own. A hold (see hold.h)
 * keeps its descriptors open.
 *
 * Lock order:
 *
 *   inode->open_lock
 *     the mapping's own locks, and so the storage operations
 *       inode->write_lock
 *       inode->attr_lock
 *       the lock on name changes (names.h)
 *         inode_table_lock
 */
#ifndef DAEMON_INODE_H
#define DAEMON_INODE_H

#include <fuse_lowlevel.h>
#include <pthread.h>
#include <urcu/list.h>
#include <urcu/rculfhash.h>

#include "daemon/sample.h"
#include "daemon/markers.h"
#include "pagecache/pagecache.h"

/* What tells that a file's data has changed. */
struct stamp {
	off_t size;
	struct timespec mtime, ctime;
};

/* Pages that a file has moved. */
struct traffic {
	uint64_t hits, misses, written_pages;
};

/* One way to reach an inode. It has a reference to parent. */
struct name {
	struct name *next;
	struct inode *parent;
	char text[];
};

enum fd_kind {
	FD_PATH,
	FD_READ,
	FD_WRITE, /* the same descriptor as FD_READ if opened for both */
	FD_DIRECT_READ,
	FD_DIRECT_WRITE,
	FD_KINDS,
};

struct inode {
	/* Fixed. */
	mode_t type;
	dev_t dev;
	/* NULL until a regular file is first opened, and fixed from then on. */
	struct pc_mapping *_Atomic mapping;
	struct file_handle *_Atomic source_handle; /* likewise; reach.c's */

	/* Guarded by inode_table_lock. */
	ino_t ino;
	struct cds_lfht_node hash;
	struct cds_list_head all, forgotten, idle;
	struct name *names;
	uint64_t lookups; /* the kernel's references */
	unsigned int refs, holds;
	unsigned int names_version;
	bool hashed;
	atomic_bool unlinked; /* has no name left in the source */
	atomic_int fds[FD_KINDS]; /* or -1; a holder reads them unlocked */

	/* Held across opening and releasing a handle, and changing the size. */
	pthread_mutex_t open_lock;
	unsigned int nr_handles;
	atomic_uint nr_writers; /* of them; may be read unlocked */

	/* attr.c's, guarded by attr_lock. */
	pthread_mutex_t attr_lock;
	struct stamp stamp; /* the source, as the cache knows it */
	struct timespec mtime, ctime; /* what to report, if times_held */
	unsigned int nr_changes, nr_writes; /* of ours, under way */
	bool times_held, mtime_moved, stale, stamp_is_racy;
	atomic_bool changed_outside; /* ever */
	_Atomic mode_t mode; /* as last seen */
	_Atomic int64_t birth; /* likewise */

	/* storage.c's. */
	pthread_rwlock_t write_lock;
	_Atomic uint64_t buffered_bytes;
	_Atomic uid_t writer_uid;
	_Atomic gid_t writer_gid;
	atomic_bool no_direct;

	/* privs.c's. */
	atomic_bool lacks_caps;

	struct markers markers;
	struct traffic traffic_seen; /* control_busy()'s */
};

extern pthread_mutex_t inode_table_lock;

/* Sets fs.root, which on success owns root_fd. */
int inode_table_init(int root_fd);
/* Bounds the inodes that are kept for their cached data alone. */
void inode_table_resize(uint64_t cache_size);
/* Frees every inode, and discards what is cached. */
void inode_table_destroy(void);

struct inode *inode_of(fuse_ino_t id);
fuse_ino_t inode_id(const struct inode *inode);

static inline struct pc_mapping *inode_mapping(struct inode *inode)
{
	return atomic_load_explicit(&inode->mapping, memory_order_acquire);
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

bool inode_matches_locked(struct inode *inode, const struct sample *sample);
/* Follows a source that has given the same file another number. */
void inode_renumber_locked(struct inode *inode, ino_t ino);

/* The inode of a file, with a reference, or NULL if we have none. */
struct inode *inode_find(const struct sample *sample);
/* The same, but makes one if need be. NULL if out of memory. */
struct inode *inode_obtain(const struct sample *sample);
/* Takes another reference. */
void inode_get(struct inode *inode);
void inode_get_locked(struct inode *inode);
/*
 * May free the inode, and close mappings unless it is a directory, so call it
 * with no lock held.
 */
void inode_put(struct inode *inode);
/* Lets the next file with this inode's number have an inode of its own. */
void inode_unhash(struct inode *inode);

/* Turns the caller's reference into one of the kernel's. */
void inode_give_to_kernel(struct inode *inode);
void inode_forget(struct inode *inode, uint64_t lookups);

/*
 * Calls visit for each inode that has a mapping, until it returns other than 0,
 * and returns that. visit runs with a reference and no lock, and may block.
 */
int inode_for_each_mapped(int (*visit)(struct inode *inode, void *arg),
			  void *arg);

/*
 * The path from the mount's root as last seen, such as "/dir/file", unescaped.
 * One that is too long, or has lost a name, starts with "...". size is at least
 * 8. Returns buffer.
 */
char *inode_path(struct inode *inode, char *buffer, size_t size);
/* True if inode is dir, or was last seen somewhere below it. */
bool inode_is_under(struct inode *inode, struct inode *dir);

#endif
