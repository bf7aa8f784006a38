// SPDX-License-Identifier: MIT
/* Gets and sets the attributes of the source's files, by descriptor. */
#include <stdio.h>
#include <sys/sysmacros.h>

#include "common/clock.h"
#include "daemon/source/internal.h"

bool become_user_after(long result, struct source_file *file)
{
	if ((result != -EACCES && result != -EPERM) || !creds_vary() ||
	    creds_are_switched())
		return false;
	if (current_call && current_call->in->uid)
		creds_become_caller(FILES(-1));
	else if (file &&
		 atomic_load_explicit(&file->opener_uid, memory_order_relaxed))
		creds_switch(atomic_load_explicit(&file->opener_uid,
						  memory_order_relaxed),
			     atomic_load_explicit(&file->opener_gid,
						  memory_order_relaxed),
			     NULL, 0, 0);
	return creds_are_switched();
}

static struct timespec to_timespec(struct statx_timestamp time)
{
	return (struct timespec){ time.tv_sec, time.tv_nsec };
}

int source_statx(int fd, const char *name, int flags, struct source_attr *attr)
{
	uint64_t asked_at = clock_now();
	struct statx x;
	int err = SYSCALL_OR_AS_USER(
		NULL,
		statx(fd, name, flags | AT_SYMLINK_NOFOLLOW,
		      STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &x));

	if (err)
		return err;
	attr->st = (struct stat){
		.st_dev = makedev(x.stx_dev_major, x.stx_dev_minor),
		.st_ino = x.stx_ino,
		.st_mode = x.stx_mode,
		.st_nlink = x.stx_nlink,
		.st_uid = x.stx_uid,
		.st_gid = x.stx_gid,
		.st_rdev = makedev(x.stx_rdev_major, x.stx_rdev_minor),
		.st_size = x.stx_size,
		.st_blksize = x.stx_blksize,
		.st_blocks = x.stx_blocks,
		.st_atim = to_timespec(x.stx_atime),
		.st_mtim = to_timespec(x.stx_mtime),
		.st_ctim = to_timespec(x.stx_ctime),
	};
	attr->flags = x.stx_attributes;
	attr->mount_id = (int)x.stx_mnt_id;
	attr->asked_at = asked_at;
	attr->birth = 0;
	if (x.stx_mask & STATX_BTIME)
		attr->birth = (uint64_t)x.stx_btime.tv_sec * 1000000000 +
			      x.stx_btime.tv_nsec;
	return 0;
}

int source_stat_at(int dir_fd, const char *name, struct source_attr *attr)
{
	return source_statx(dir_fd, name, 0, attr);
}

int source_stat_at_afresh(int dir_fd, const char *name,
			  struct source_attr *attr)
{
	return source_statx(dir_fd, name, AT_EMPTY_PATH | AT_STATX_FORCE_SYNC,
			    attr);
}

int source_stat(int fd, struct source_attr *attr)
{
	return source_statx(fd, "", AT_EMPTY_PATH, attr);
}

char *fd_link(char path[FD_LINK_MAX], int fd)
{
	snprintf(path, FD_LINK_MAX, "/proc/self/fd/%d", fd);
	return path;
}

int fd_chmod(int fd, mode_t mode)
{
	int err = SYSCALL(fchmod(fd, mode));

	return err == -EBADF ? SYSCALL(chmod(FD_LINK(fd), mode)) : err;
}

/* No client answers statfs from a cache. */
void source_await_answer(struct source *source)
{
	struct statvfs st;

	if (source->ops->caches_attrs && !call_has_begun_change() &&
	    atomic_load_explicit(&calls.timeout_ns, memory_order_relaxed))
		fstatvfs(source->root_fd, &st);
}

int source_begin_change(struct source *source)
{
	source_await_answer(source);
	return call_begin_change();
}

static struct statx_timestamp to_timestamp(struct timespec time)
{
	return (struct statx_timestamp){ .tv_sec = time.tv_sec,
					 .tv_nsec = time.tv_nsec };
}

void source_attr_to_statx(const struct source_attr *attr, struct statx *x)
{
	const uint64_t shown_flags =
		STATX_ATTR_APPEND | STATX_ATTR_IMMUTABLE | STATX_ATTR_NODUMP;
	const struct stat *st = &attr->st;

	*x = (struct statx){
		.stx_mask = STATX_BASIC_STATS | (attr->birth ? STATX_BTIME : 0),
		.stx_blksize = st->st_blksize,
		.stx_attributes = attr->flags & shown_flags,
		.stx_attributes_mask = shown_flags,
		.stx_nlink = st->st_nlink,
		.stx_uid = st->st_uid,
		.stx_gid = st->st_gid,
		.stx_mode = st->st_mode,
		.stx_ino = st->st_ino,
		.stx_size = st->st_size,
		.stx_blocks = st->st_blocks,
		.stx_atime = to_timestamp(st->st_atim),
		.stx_btime = to_timestamp(clock_timespec(attr->birth)),
		.stx_ctime = to_timestamp(st->st_ctim),
		.stx_mtime = to_timestamp(st->st_mtim),
		.stx_rdev_major = major(st->st_rdev),
		.stx_rdev_minor = minor(st->st_rdev),
	};
}
