/* SPDX-License-Identifier: MIT */
/*
 * The source: the directory tree that a mount shows.
 *
 * Every kind of source keeps names and attributes in a directory, which the
 * rest of the daemon reaches with ordinary system calls. What differs between
 * the kinds is in struct source_ops:
 *
 *	local.c		a filesystem of this machine
 *	network.c	one that other machines may serve too, such as NFS
 *	scratch.c	a private directory of empty files; the data is in the
 *			cache and its swap
 *
 * To add a kind, write its table and have source_open() choose it.
 */
#ifndef DAEMON_SOURCE_H
#define DAEMON_SOURCE_H

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/log.h"
#include "common/syscall.h"
#include "daemon/call.h"
#include "daemon/config/options.h"
#include "daemon/source/creds.h"
#include "pagecache/pagecache.h"

struct source {
	/* Fixed once requests are served. */
	struct pc_cache *cache;
	char *path; /* absolute, or "none" */
	int root_fd; /* its number is; see source_follow() */
	dev_t mount_dev; /* of our own mount, where we must keep nothing open */
	bool single_threaded; /* a call into our mount would never be served */
	bool shared; /* users other than the owner come through the mount */
	uint64_t max_file_size; /* the daemon's RLIMIT_FSIZE */

	/* These change when another filesystem is mounted at the path. */
	const struct source_ops *_Atomic ops;
	_Atomic dev_t dev; /* filesystems mounted below it have others */
	atomic_int mount_id;
	atomic_uint mount_seq; /* counts those changes */
	/* On dev, a change that follows a stat always gets a new ctime. */
	atomic_bool multigrain;
	/* It is FUSE, whose daemons often give a new file the old number. */
	atomic_bool numbers_by_name;
	atomic_bool read_only; /* when it was found */
	size_t mount_depth; /* the length of its mount point's path */
};

/* A file's attributes at one moment. */
struct source_attr {
	struct stat st;
	int64_t birth; /* in ns, or 0; shows that an inode number was reused */
	uint64_t flags; /* STATX_ATTR_* */
	int mount_id;
	uint64_t asked_at; /* by clock_now(); they are no older */
};

enum source_fd {
	FD_PATH,
	FD_READ,
	FD_WRITE, /* the same descriptor as FD_READ if opened for both */
	FD_DIRECT_READ,
	FD_DIRECT_WRITE,
	NR_SOURCE_FDS,
};

/* The descriptors of one file, and the state of the I/O through them. */
struct source_file {
	struct source *source;
	atomic_int fds[NR_SOURCE_FDS]; /* or -1 */
	atomic_bool no_direct; /* the source refuses O_DIRECT */
	atomic_bool appends; /* it would open FD_WRITE only with O_APPEND */

	/* Who last opened it, for a source that denies root. */
	_Atomic uid_t opener_uid;
	_Atomic gid_t opener_gid;
	/* Whose quota pays for what is written. */
	_Atomic uid_t writer_uid;
	_Atomic gid_t writer_gid;
	atomic_bool writer_keeps_setid;
	_Atomic uint64_t
		buffered_bytes; /* written through the kernel's cache */
	pthread_rwlock_t write_lock; /* see local_write() */
};

/* The bytes of a read or write that have yet to move. */
struct source_io {
	const struct iovec *iov;
	int count;
	size_t skip; /* bytes of iov[0] that have moved */
	uint64_t offset, end;
};

/* Whether an open got new descriptors, or shares those of earlier ones. */
enum source_reuse {
	REUSE_NONE, /* they were opened for it */
	REUSE_IDLE, /* an earlier open's, and no longer written through */
	REUSE_WRITING,
};

struct source_ops {
	/*
	 * File data lives in the source, and others may change it there. If
	 * not, the cache has the only copy, and no data descriptor is opened.
	 */
	bool stores_data;
	/*
	 * Inode numbers last, link counts are true, and an open file can be
	 * unlinked like any other.
	 */
	bool stable_inodes;
	/* A plain stat may be answered from a cache. */
	bool caches_attrs;
	/* How far the clock that stamps files may be from ours. */
	uint64_t clock_skew_ns;

	/* Frees the source. The cache has gone. */
	void (*close)(struct source *source);
	int (*statfs)(struct source *source, int fd, struct statvfs *st);

	/* Attributes that no cache between us and the file has kept. */
	int (*getattr)(int fd, struct source_attr *attr);
	/*
	 * For a caller's open: brings the descriptors and *attr up to date.
	 */
	int (*revalidate)(struct source_file *file, enum source_reuse reuse,
			  struct source_attr *attr);
	/*
	 * Whether attr, from getattr, is of another file than the one that we
	 * have open. NULL where that cannot happen.
	 */
	bool (*was_replaced)(struct source_file *file,
			     const struct source_attr *attr);
	/* st_blocks, with the data that only the cache has. */
	blkcnt_t (*blocks)(struct pc_mapping *mapping, const struct stat *st);

	/* Writes all of io or fails, and advances io either way. */
	int (*write)(struct source_file *file, struct source_io *io);
	/* Makes what was written visible to others, as close(2) does. */
	int (*flush)(struct source_file *file);
	int (*fsync)(int fd, bool datasync);

	/* Each changes the source and the mapping together, and moves mtime. */
	int (*truncate)(struct source_file *file, struct pc_mapping *mapping,
			uint64_t size);
	int (*fallocate)(struct source_file *file, struct pc_mapping *mapping,
			 int mode, uint64_t offset, uint64_t length);
	off_t (*lseek)(struct source_file *file, struct pc_mapping *mapping,
		       off_t offset, int whence);

	/* Swap files, known by their directories. NULL if there is no swap. */
	int (*swapon)(struct source *source, const char *dir, struct why *why);
	int (*swapoff)(struct source *source, const char *dir, struct why *why);
	void (*for_each_swap)(struct source *source,
			      void (*visit)(const char *dir, void *arg),
			      void *arg);
};

/* source.c */

/* Whether mount.fuse3 has mounted for us, and names only a descriptor. */
bool is_premounted(const char *mountpoint);

/* Sets *resolved, which the caller frees. role names the path in a message. */
int resolve_directory(const char *role, const char *path, char **resolved,
		      struct why *why);
/*
 * Call it before mounting, so that the mount may cover its source. If it has
 * set *sourcep, close that even after a failure.
 */
int source_open(const char *path, const char *mountpoint,
		const struct options *options, struct pc_cache *cache,
		struct source **sourcep, struct why *why);
/* Notes which device the new mount is. Sends it no request. */
int source_note_mount(struct source *source, const char *mountpoint);
/*
 * Looks whether another filesystem has been mounted at the source's path, and
 * if so makes root_fd that one's, and returns true. One caller at a time.
 */
bool source_follow(struct source *source);

/* Whether locks that are taken in the source reach other machines. */
bool source_has_shared_locks(struct source *source);

/*
 * Whether a network filesystem gives such a name to a file that is removed
 * while open. The name goes by itself at the last close, so it must not be
 * trusted.
 */
bool source_name_is_transient(const struct source *source, const char *name);

/* Makes all that was written to the source's own filesystem durable. */
int source_syncfs(struct source *source);

/* stat.c */

/* Neither follows a symlink. A network filesystem may answer from its cache. */
int source_stat_at(int dir_fd, const char *name, struct source_attr *attr);
int source_stat(int fd, struct source_attr *attr);
/* Here it may not. */
int source_stat_at_afresh(int dir_fd, const char *name,
			  struct source_attr *attr);

/*
 * For calls that take no O_PATH descriptor: a path that leads to exactly its
 * file, and no further even if that is a symlink. It lasts for the block.
 */
#define FD_LINK(fd) fd_link((char[FD_LINK_MAX]){ 0 }, (fd))
#define FD_LINK_MAX 32
char *fd_link(char path[FD_LINK_MAX], int fd);
/*
 * call_begin_change(), for a change to the source. A change that has begun
 * cannot time out, so if there is a timeout, this first waits until the source
 * shows that it is answering.
 */
int source_begin_change(struct source *source);
void source_await_answer(struct source *source);

void source_attr_to_statx(const struct source_attr *attr, struct statx *x);

/* As fchmod(2), but for O_PATH descriptors too. */
int fd_chmod(int fd, mode_t mode);

/* file.c: all but source_file_detach() may run in several threads at once. */

void source_file_init(struct source_file *file, struct source *source);

static inline int source_fd(struct source_file *file, enum source_fd kind)
{
	return atomic_load_explicit(&file->fds[kind], memory_order_acquire);
}

/* The most capable descriptor, which may be O_PATH, or -1. */
int source_any_fd(struct source_file *file);
/* Keeps fd if the file lacks one that was opened so, and else closes it. */
void source_file_install(struct source_file *file, int fd, int flags);
/* Returns a new descriptor for the same file, which the caller owns. */
int source_file_reopen(struct source_file *file, int flags);
/* Makes each descriptor one for the file of path_fd, under its old number. */
int source_file_move(struct source_file *file, int path_fd);

/* Whether writes can go anywhere but to the end. See `appends`. */
bool source_file_can_seek(struct source_file *file);

void source_file_set_opener(struct source_file *file, uid_t uid, gid_t gid);

unsigned int source_file_count(struct source_file *file);
/* Hands the caller the descriptors from this kind on, and returns how many. */
unsigned int source_file_detach(struct source_file *file, enum source_fd first,
				int fds[NR_SOURCE_FDS]);

/* file-io.c */

struct source_io source_io_of(const struct iovec *iov, int count,
			      uint64_t offset);
/* Reads until io or the file ends. size is the size that the cache knows. */
int source_file_read(struct source_file *file, struct source_io *io,
		     uint64_t size);
/* Later writes and allocations count against this user's quota. */
void source_file_set_writer(struct source_file *file, uid_t uid, gid_t gid,
			    bool keeps_setid);

/*
 * Has the source move the access time, and reads no data. The source's mount
 * decides whether it does, unless `strict` is set and we are root.
 */
void source_file_touch(struct source_file *file, bool strict);

/* As copy_file_range(2), and as the writer of `to`. */
ssize_t source_file_copy(struct source_file *from, uint64_t from_offset,
			 struct source_file *to, uint64_t to_offset,
			 size_t length);
/* -EFBIG if the file could never grow from old_size to new_size. */
int source_file_may_grow(struct source_file *file, uint64_t old_size,
			 uint64_t new_size);
/*
 * Drops the kernel's copy of what we wrote, unless that is small. Waits for the
 * disk, and returns its error.
 */
int source_file_drop_behind(struct source_file *file);

/*
 * As SYSCALL(), for what the daemon does on its own account. If the source
 * denies root, as NFS may, it tries again as the caller or else as the opener
 * of `file`, which may be NULL.
 */
#define SYSCALL_OR_AS_USER(file, call)                  \
	({                                              \
		long result_ = SYSCALL(call);           \
                                                        \
		if (become_user_after(result_, file)) { \
			result_ = SYSCALL(call);        \
			creds_restore();                \
		}                                       \
		result_;                                \
	})

/* stat.c */
bool become_user_after(long result, struct source_file *file);

#endif
