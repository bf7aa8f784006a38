// SPDX-License-Identifier: MIT
/*
 * Decides how long descriptors stay open. An idle one is not free of effects:
 * it makes exec of the source's file fail, keeps the space of a deleted file,
 * and has NFS rename it rather than remove it. So only directories are cached.
 */
#include "daemon/hold.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/mount.h"
#include "daemon/reach.h"

#define MAX_IDLE_DIRS 4096
/* More than one, so that the list can shrink as inodes join it. */
#define REVIEWS_PER_UNHOLD 2

/* Descriptors to close once the table is unlocked, since close can be slow. */
struct closing {
	int count;
	int fds[(REVIEWS_PER_UNHOLD + 1) * FD_KINDS];
};

/* Inodes that have descriptors but no holder, oldest first. */
static CDS_LIST_HEAD(idle_dirs);
static CDS_LIST_HEAD(lingering); /* all but directories */
static unsigned long nr_idle_dirs, max_idle_dirs;

void hold_setup(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	getrlimit(RLIMIT_NOFILE, &limit);
	/* The rest are for the files that users have open. */
	max_idle_dirs = MIN(limit.rlim_cur / 8 + 2, MAX_IDLE_DIRS);
}

void hold_init(struct inode *inode)
{
	CDS_INIT_LIST_HEAD(&inode->idle);
	for (int kind = 0; kind < FD_KINDS; kind++)
		atomic_init(&inode->fds[kind], -1);
}

static void set_fd_locked(struct inode *inode, enum fd_kind kind, int fd)
{
	atomic_store_explicit(&inode->fds[kind], fd, memory_order_release);
}

int inode_any_fd(struct inode *inode)
{
	int fd = inode_fd(inode, FD_WRITE);

	if (fd < 0)
		fd = inode_fd(inode, FD_READ);
	return fd < 0 ? inode_fd(inode, FD_PATH) : fd;
}

static void unlist_locked(struct inode *inode)
{
	if (cds_list_empty(&inode->idle))
		return;
	cds_list_del_init(&inode->idle);
	nr_idle_dirs -= S_ISDIR(inode->type);
}

static void strip_locked(struct inode *inode, struct closing *closing)
{
	unlist_locked(inode);
	if (inode_fd(inode, FD_WRITE) == inode_fd(inode, FD_READ))
		set_fd_locked(inode, FD_WRITE, -1);
	for (int kind = 0; kind < FD_KINDS; kind++) {
		if (inode_fd(inode, kind) >= 0)
			closing->fds[closing->count++] = inode_fd(inode, kind);
		set_fd_locked(inode, kind, -1);
	}
	atomic_store_explicit(&inode->no_direct, false, memory_order_relaxed);
}

static void close_all(const struct closing *closing)
{
	for (int i = 0; i < closing->count; i++)
		close(closing->fds[i]);
}

static void retire_dir_locked(struct inode *dir, struct closing *closing)
{
	/* A removed directory can still be somebody's working directory. */
	if (!dir->names || inode_any_fd(dir) < 0)
		return;
	cds_list_add_tail(&dir->idle, &idle_dirs);
	if (++nr_idle_dirs <= max_idle_dirs)
		return;
	strip_locked(cds_list_first_entry(&idle_dirs, struct inode, idle),
		     closing);
}

static void retire_file_locked(struct inode *inode, struct closing *closing)
{
	if (inode_is_dirty(inode) ||
	    (!inode->names && inode->lookups && !fs.remote)) {
		unlist_locked(inode);
		cds_list_add_tail(&inode->idle, &lingering);
	} else {
		strip_locked(inode, closing);
	}
}

static void review_lingering_locked(struct closing *closing)
{
	for (int i = 0; i < REVIEWS_PER_UNHOLD && !cds_list_empty(&lingering);
	     i++)
		retire_file_locked(
			cds_list_first_entry(&lingering, struct inode, idle),
			closing);
}

static void take_hold(struct inode *inode)
{
	pthread_mutex_lock(&inode_table_lock);
	inode->holds++;
	unlist_locked(inode);
	pthread_mutex_unlock(&inode_table_lock);
}

void inode_unhold(struct inode *inode)
{
	struct closing closing = { 0 };

	pthread_mutex_lock(&inode_table_lock);
	review_lingering_locked(&closing);
	if (!--inode->holds) {
		if (S_ISDIR(inode->type))
			retire_dir_locked(inode, &closing);
		else
			retire_file_locked(inode, &closing);
	}
	pthread_mutex_unlock(&inode_table_lock);
	close_all(&closing);
}

/* A hold keeps the review of lingering inodes away from a closing mapping. */
void hold_retire(struct inode *inode)
{
	take_hold(inode);
}

void hold_destroy(struct inode *inode)
{
	struct closing closing = { 0 };

	pthread_mutex_lock(&inode_table_lock);
	strip_locked(inode, &closing);
	pthread_mutex_unlock(&inode_table_lock);
	close_all(&closing);
	free(inode->source_handle);
}

static bool offer_locked(struct inode *inode, enum fd_kind kind, int fd)
{
	if (inode_fd(inode, kind) >= 0)
		return false;
	set_fd_locked(inode, kind, fd);
	return true;
}

/* Puts fd in the empty slots that its flags fit, or closes it. */
static void install(struct inode *inode, int fd, int flags)
{
	bool reads = (flags & O_ACCMODE) != O_WRONLY;
	bool writes = (flags & O_ACCMODE) != O_RDONLY;
	bool taken;

	/* Only a file's owner may ask for this, so it is a best effort. */
	if (fs.options.noatime && reads && !(flags & O_PATH))
		fcntl(fd, F_SETFL, (flags & O_DIRECT) | O_NOATIME);

	pthread_mutex_lock(&inode_table_lock);
	if (flags & O_PATH) {
		taken = inode_any_fd(inode) < 0 &&
			offer_locked(inode, FD_PATH, fd);
	} else if (flags & O_DIRECT) {
		taken = offer_locked(
			inode, reads ? FD_DIRECT_READ : FD_DIRECT_WRITE, fd);
	} else {
		taken = reads && offer_locked(inode, FD_READ, fd);
		taken |= writes && offer_locked(inode, FD_WRITE, fd);
	}
	pthread_mutex_unlock(&inode_table_lock);
	if (!taken)
		close(fd);
}

int inode_hold_with(struct inode *inode, int fd, int access)
{
	take_hold(inode);
	install(inode, fd, access);
	return inode_any_fd(inode);
}

static int reopen(struct inode *inode, int flags)
{
	return SYSCALL(open(FD_LINK(inode_any_fd(inode)), flags | O_CLOEXEC));
}

/* Gives a held inode a descriptor of any kind, and samples it. */
static int ensure_any(struct inode *inode, struct sample *sample)
{
	if (inode_any_fd(inode) < 0) {
		struct sample spare;
		int fd = reach(inode, O_PATH, sample ? sample : &spare);

		if (fd >= 0) {
			install(inode, fd, O_PATH);
			return 0;
		}
		/* If it was unlinked meanwhile, that has left it one. */
		if (inode_any_fd(inode) < 0)
			return fd;
	}
	return sample ? sample_fd(inode_any_fd(inode), sample) : 0;
}

static int open_data(struct inode *inode, int access, struct sample *sample)
{
	int fd = -1;

	/*
	 * Opening by name is quicker, but opens whatever has the name now. We
	 * do not let other users steer us to a device, however briefly.
	 */
	if (inode_any_fd(inode) < 0 && !fs.options.shared)
		fd = reach(inode, access | O_NONBLOCK | O_NOCTTY, sample);
	if (fd < 0) {
		int err = ensure_any(inode, sample);

		fd = err ? err : reopen(inode, access);
	}
	if (fd < 0)
		return fd;
	install(inode, fd, access);
	return 0;
}

static int ensure_data(struct inode *inode, int access, struct sample *sample)
{
	struct sample spare;
	int err;

	if (fs.scratch ||
	    inode_fd(inode, access == O_RDONLY ? FD_READ : FD_WRITE) >= 0)
		return ensure_any(inode, sample);
	if (!sample)
		sample = &spare;
	err = open_data(inode, access, sample);
	if (err == -EACCES && access == O_RDWR)
		err = open_data(inode, O_WRONLY, sample);
	return err;
}

static int keep_hold_unless(struct inode *inode, int err)
{
	if (!err)
		return inode_any_fd(inode);
	inode_unhold(inode);
	return err;
}

int inode_hold(struct inode *inode, struct sample *sample)
{
	take_hold(inode);
	return keep_hold_unless(inode, ensure_any(inode, sample));
}

int inode_hold_data(struct inode *inode, int access, struct sample *sample)
{
	take_hold(inode);
	return keep_hold_unless(inode, ensure_data(inode, access, sample));
}

int inode_direct_fd(struct inode *inode, enum fd_kind kind)
{
	int flags = O_DIRECT | (kind == FD_DIRECT_READ ? O_RDONLY : O_WRONLY);

	if (atomic_load_explicit(&inode->no_direct, memory_order_relaxed))
		return -1;
	if (inode_fd(inode, kind) < 0) {
		int fd = reopen(inode, flags);

		if (fd >= 0)
			install(inode, fd, flags);
		else
			atomic_store_explicit(&inode->no_direct, true,
					      memory_order_relaxed);
	}
	return inode_fd(inode, kind);
}

/* dup3() keeps the number good for reads in flight. */
static void replace(struct inode *inode, enum fd_kind kind, int flags)
{
	int fd = inode_fd(inode, kind) < 0 ? -1 : reopen(inode, flags);

	if (fd < 0)
		return;
	/* It may be a new file with the old number. Writers keep theirs. */
	if (inode_fd(inode, FD_WRITE) < 0)
		dup3(fd, inode_fd(inode, kind), O_CLOEXEC);
	close(fd);
}

void inode_reopen(struct inode *inode)
{
	replace(inode, FD_READ, O_RDONLY);
	replace(inode, FD_DIRECT_READ, O_RDONLY | O_DIRECT);
}
