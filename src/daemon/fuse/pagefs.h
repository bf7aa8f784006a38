/* SPDX-License-Identifier: MIT */
/*
 * The mount as FUSE sees it: the session, and the files that callers have open.
 * Each request finds its struct pagefs in the session's user data.
 */
#ifndef DAEMON_FUSE_PAGEFS_H
#define DAEMON_FUSE_PAGEFS_H

#include <fuse_lowlevel.h>

#include "daemon/inode/trust.h"
#include "daemon/loop/loop.h"
#include "util/wait.h"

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

/* kernel-cache.c's. */
struct kernel_cache {
	_Atomic uint64_t limit,
		reserved; /* bytes; they change under the lock */
	pthread_mutex_t lock;
	struct cds_list_head
		inodes; /* each with a reference; latest open last */
	atomic_size_t nr_inodes;

	pthread_t thread;
	struct wait_queue wake;
	atomic_bool overdrawn, stopping;
};

/* housekeeper.c's. */
struct housekeeper {
	pthread_t thread;
	int mount_table_fd;
	unsigned long table_flags; /* our mount's, as last seen there */
	atomic_bool source_moved, stopping;
};

/* root.c's: what was last seen of the root. */
struct root_memory {
	_Atomic uint64_t asked_at; /* by a call that is under way, or 0 */
	pthread_mutex_t lock; /* guards the rest */
	struct stat st;
	ssize_t acl_size; /* or an error */
	char acl[4096];
};

typedef void ioctl_handler(fuse_req_t req, fuse_ino_t id, unsigned int cmd,
			   void *arg, struct fuse_file_info *fi,
			   unsigned int flags, const void *in, size_t in_size,
			   size_t out_size);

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
	ioctl_handler *control; /* for our own ioctls */
	bool source_locks;
	/* Which of the kernel's timeouts the user has set. */
	bool has_attr_timeout, has_entry_timeout, has_negative_timeout;

	struct inode_table inodes;
	struct page_refs page_refs;
	struct marker_stats markers;
	struct kernel_cache kernel_cache;
	struct housekeeper housekeeper;
	struct root_memory root;
	atomic_uint last_handle_number;

	/*
	 * Guards options.cache.tunables, .live and .given. Nothing else in
	 * there changes or may be stored to, as it is read without the lock.
	 */
	pthread_mutex_t options_lock;
	struct options options;

	pthread_mutex_t lock; /* guards the rest */
	struct cds_list_head handles, dir_handles;
	struct retry retries[RETRY_SLOTS];
};

/*
 * The start of the handle of a file or a directory. The kernel has a reference,
 * and so has each call that names it and has been abandoned.
 */
struct open_file {
	atomic_uint refs;
	void (*close)(struct open_file *file);
};

static inline void open_file_put(struct open_file *file)
{
	if (atomic_fetch_sub_explicit(&file->refs, 1, memory_order_acq_rel) ==
	    1)
		file->close(file);
}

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
	struct open_file file;
	struct pagefs *fs;
	struct inode *inode;
	struct pc_mapping *mapping;
	struct pc_ra_state ra;
	struct cds_list_head link; /* in fs->handles */
	int flags; /* as opened */
	uid_t uid; /* who opened it */
	gid_t gid;
	uint32_t number; /* for traces */
	bool writable;
	bool append_only; /* the file was, when it was opened */
	bool cached; /* the kernel serves its reads from its own pages */
	atomic_bool released; /* the kernel is done with it */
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

/* Mounts. The mount answers once the request loop runs. */
int session_mount(struct pagefs *fs, struct why *why);
/* Unmounts, and frees the handles that the kernel never released. */
void session_end(struct pagefs *fs);

/*
 * For a daemon that cannot wait for its workers: fails every caller, and
 * unmounts.
 */
void session_abort(struct pagefs *fs);

/* request.c */

struct loop_hooks request_hooks(struct pagefs *fs);

/* loop_may_wait(). If it is false, return without touching req. */
bool request_may_wait(fuse_req_t req);

/* housekeeper.c: follows the mount table, and lets idle submounts go. */
int housekeeper_start(struct pagefs *fs);
void housekeeper_stop(struct pagefs *fs);

/* kernel-cache.c. Stop it while requests are still served. */

int kernel_cache_start(struct pagefs *fs);
void kernel_cache_stop(struct pagefs *fs);

/* These wait until the kernel has given up the pages. Hold no lock. */
void kernel_cache_set_limit(struct pagefs *fs, uint64_t bytes);
/* Takes back one file. */
void kernel_cache_take_back(struct pagefs *fs, struct inode *inode);
/* Takes back those that are no longer resident, or no longer fit. */
void kernel_cache_sweep(struct pagefs *fs);

/* refresh.c */

/*
 * Ends our trust, and the kernel's, in an inode and all below it. It waits for
 * the locks of directories, so no request that holds one may call it.
 */
void refresh_tree(struct pagefs *fs, struct inode *top);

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
