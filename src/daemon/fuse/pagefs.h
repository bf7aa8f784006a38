/* SPDX-License-Identifier: MIT */
/*
 * The mount as FUSE sees it: the session, and the files that callers have open.
 * Each request finds its struct pagefs in the session's user data.
 */
#ifndef DAEMON_FUSE_PAGEFS_H
#define DAEMON_FUSE_PAGEFS_H

#include <fuse_lowlevel.h>

#include "daemon/inode/inode.h"

/* page-ref.c's. */
struct page_refs {
	pthread_mutex_t lock; /* held across each read of the device */
	unsigned int nr_awaited;
	int request_pipe[2]; /* takes any one request; -1 if we have none */
	int page_pipe[2]; /* holds the references, oldest first */
};

/* markers.c's. */
struct marker_stats {
	_Atomic uint64_t drops;
	atomic_bool undrained; /* a drop's pages may not be freed yet */
};

#define RETRY_SLOTS 256

/* kernel-size.c's: a thread that has had ESTALE, and will try again. */
struct retry {
	pid_t caller; /* or 0 */
	uint64_t since;
	struct inode *inode; /* with a reference and a descriptor, or NULL */
};

struct pagefs {
	/* Fixed once requests are served. */
	struct fuse_session *session;
	struct pc_cache *cache;
	struct source *source;
	char *mountpoint; /* absolute */
	uid_t owner;
	void (*on_ready)(void); /* called before the reply to INIT */

	struct inode_table inodes;
	struct page_refs page_refs;
	struct marker_stats markers;

	/*
	 * Guards options.cache.tunables and options.given. Nothing else in
	 * there changes or may be stored to, as it is read without the lock.
	 */
	pthread_mutex_t options_lock;
	struct options options;

	pthread_mutex_t lock; /* guards the rest */
	struct cds_list_head handles, dir_handles;
	struct retry retries[RETRY_SLOTS];
	struct stat root_stat; /* as last seen */
};

#define NR_MARKERS 5

/* markers.c's part of a handle. */
struct markers {
	_Atomic uint64_t stored_at; /* by clock_now(), or 0 if not in use */
	uint64_t version; /* of the data in them */
	uint64_t offsets[NR_MARKERS];
};

/*
 * An open regular file. It has a reference to its inode, which has a mapping.
 */
struct handle {
	struct pagefs *fs;
	struct inode *inode;
	struct pc_mapping *mapping;
	struct pc_ra_state ra;
	struct cds_list_head link; /* in fs->handles */
	int flags; /* as opened */
	uid_t uid; /* who opened it */
	gid_t gid;
	bool writable;
	bool released; /* the kernel is done with it */
	_Atomic pid_t skip_flush_by; /* this thread's next FLUSH is no close */
	struct markers markers;
};

static inline struct pagefs *fs_of(fuse_req_t req)
{
	return fuse_req_userdata(req);
}

static inline struct handle *handle_of(const struct fuse_file_info *fi)
{
	return (struct handle *)(uintptr_t)fi->fh;
}

/* session.c */

typedef void ioctl_handler(fuse_req_t req, fuse_ino_t id, unsigned int cmd,
			   void *arg, struct fuse_file_info *fi,
			   unsigned int flags, const void *in, size_t in_size,
			   size_t out_size);

/* Mounts. The mount answers once the request loop runs. */
int session_mount(struct pagefs *fs, ioctl_handler *ioctl, struct why *why);
/* Unmounts, and frees the handles that the kernel never released. */
void session_end(struct pagefs *fs);

/* reply.c */

/* An error, or 0, as one that the kernel will pass on to the caller. */
int error_for_kernel(long err);
/* The one place where an error's sign flips. */
void reply_status(fuse_req_t req, long err);

/* notify.c: has the kernel send us what was written to shared mappings. */
void notify_flush_mappings(struct pagefs *fs);

/* markers.c: the handle has read, or sent an ioctl, and so needs no probe. */
static inline void markers_cancel(struct handle *handle)
{
	_Atomic uint64_t *stored_at = &handle->markers.stored_at;

	/* Threads that share a handle should not fight over its cache line. */
	if (atomic_load_explicit(stored_at, memory_order_relaxed))
		atomic_store_explicit(stored_at, 0, memory_order_relaxed);
}

#endif
