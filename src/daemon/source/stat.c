// SPDX-License-Identifier: MIT
/* Gets and sets the attributes of the source's files, by descriptor. */
#include <stdio.h>
#include <sys/sysmacros.h>

#include "daemon/source/internal.h"

static struct timespec to_timespec(struct statx_timestamp time)
{
	return (struct timespec){ time.tv_sec, time.tv_nsec };
}

int source_statx(int fd, const char *name, int flags, struct source_attr *attr)
{
	struct statx x;
	int err = SYSCALL(statx(fd, name, flags | AT_SYMLINK_NOFOLLOW,
				STATX_BASIC_STATS | STATX_BTIME, &x));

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
