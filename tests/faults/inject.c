// SPDX-License-Identifier: MIT
/*
 * The calls that pagefs-faulty can fail. The linker's --wrap sends the daemon's
 * calls of NAME to __wrap_NAME; libfuse's and libc's own are left alone.
 * Makemodule.am takes the names from the lines that start with WRAP.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "inject.h"

#define PAGE 4096
#define SLOW_MICROSECONDS 2000

static struct fault_plan *plan;

__attribute__((constructor)) static void map_plan(void)
{
	plan = fault_plan_map();
}

/* The system call is made directly, as fstat is wrapped. */
static bool is_target(int fd)
{
	unsigned long inode = plan->only_inode, owner = plan->only_owner;
	struct statx st;

	if (!inode && !owner)
		return true;
	return !syscall(SYS_statx, fd, "", AT_EMPTY_PATH, STATX_INO | STATX_UID,
			&st) &&
	       (!inode || st.stx_ino == inode) &&
	       (!owner || st.stx_uid == owner);
}

/*
 * Returns 0 to let the call be, or the action. An errno is also set. A call
 * that is not on a file's data passes -1 as its descriptor.
 */
static int strike(enum fault_class class, const char *name, int fd)
{
	long number;
	int action;

	if (!plan || !(plan->classes & class) || !is_target(fd))
		return 0;
	number = plan->calls++;
	if (number < plan->first || number > plan->last)
		return 0;
	action = plan->action;
	for (size_t i = 0; i <= strlen(name); i++)
		plan->hit_name[i] = name[i];
	plan->hit_class = class;
	plan->hits++;
	if (action == FAULT_SLOW || action == FAULT_STALL) {
		do
			usleep(SLOW_MICROSECONDS);
		while (plan->classes && plan->action == FAULT_STALL);
		return 0;
	}
	if (action > 0)
		errno = action;
	return action;
}

#define WRAP(name, class, type, failure, params, ...) \
	DECLARE(name);                                \
	type __wrap_##name params                     \
	{                                             \
		if (strike(class, #name, -1) > 0)     \
			return failure;               \
		return __real_##name(__VA_ARGS__);    \
	}
#define WRAP_OTHER(name, ...) WRAP(name, FAULT_OTHER, int, -1, __VA_ARGS__)
#define WRAP_SIZE(name, ...) WRAP(name, FAULT_OTHER, ssize_t, -1, __VA_ARGS__)
#define WRAP_ALLOC(name, ...) WRAP(name, FAULT_ALLOC, void *, NULL, __VA_ARGS__)

#define WRAP_FILE(name, class, params, ...)                                  \
	DECLARE(name);                                                       \
	int __wrap_##name params                                             \
	{                                                                    \
		if (strike(class, #name, fd) > 0 ||                          \
		    ((class) == FAULT_SYNC && lost_write_report(fd, false))) \
			return -1;                                           \
		return __real_##name(__VA_ARGS__);                           \
	}

/* The descriptor is closed even if the call fails. */
#define WRAP_CLOSE(name, params)                           \
	DECLARE(name);                                     \
	int __wrap_##name params                           \
	{                                                  \
		bool lost = lost_write_report(fd, true);   \
                                                           \
		return __real_##name(fd) || lost ? -1 : 0; \
	}

static bool loses(int action, int fd)
{
	if (action != FAULT_LOSE && action != FAULT_LOSE_REMOTE)
		return false;
	lost_write_add(fd, action == FAULT_LOSE_REMOTE);
	return true;
}

static size_t total_length(const struct iovec *iov, int count)
{
	size_t length = 0;

	for (int i = 0; i < count; i++)
		length += iov[i].iov_len;
	return length;
}

/* A part of the length that the descriptor's flags allow. */
static size_t shorten(int fd, size_t length)
{
	if (fcntl(fd, F_GETFL) & O_DIRECT)
		return length > PAGE ? roundup(length / 2, PAGE) : length;
	return length - length / 3;
}

#define WRAP_BUFFER(name, class, type)                                        \
	DECLARE(name);                                                        \
	ssize_t __wrap_##name(int fd, type data, size_t length, off_t at)     \
	{                                                                     \
		int action = strike(class, #name, fd);                        \
                                                                              \
		if (loses(action, fd))                                        \
			return length;                                        \
		if (action == FAULT_SHORT)                                    \
			length = shorten(fd, length);                         \
		return action > 0 ? -1 : __real_##name(fd, data, length, at); \
	}

#define WRAP_VECTOR(name, class, params, ...)                        \
	DECLARE(name);                                               \
	ssize_t __wrap_##name params                                 \
	{                                                            \
		int action = strike(class, #name, fd);               \
		struct iovec part;                                   \
                                                                     \
		if (loses(action, fd))                               \
			return total_length(iov, count);             \
		if (action == FAULT_SHORT && count) {                \
			part = iov[0];                               \
			part.iov_len = shorten(fd, part.iov_len);    \
			iov = &part;                                 \
			count = 1;                                   \
		}                                                    \
		return action > 0 ? -1 : __real_##name(__VA_ARGS__); \
	}

#define WRAP_OPEN(name, params, ...)                                \
	DECLARE(name);                                              \
	int __wrap_##name params                                    \
	{                                                           \
		mode_t mode = 0;                                    \
		va_list rest;                                       \
                                                                    \
		va_start(rest, flags);                              \
		if (flags & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))) \
			mode = va_arg(rest, mode_t);                \
		va_end(rest);                                       \
		if (strike(FAULT_OTHER, #name, -1) > 0)             \
			return -1;                                  \
		return __real_##name(__VA_ARGS__, mode);            \
	}

#define WRAP_MMAP(name, params, ...)                    \
	DECLARE(name);                                  \
	void *__wrap_##name params                      \
	{                                               \
		if (strike(FAULT_ALLOC, #name, -1) > 0) \
			return MAP_FAILED;              \
		return emulated_mmap(__VA_ARGS__);      \
	}

typedef const char *str;

/* clang-format off */
WRAP_BUFFER(pread, FAULT_READ, void *)
WRAP_BUFFER(pwrite, FAULT_WRITE, const void *)
WRAP_VECTOR(preadv, FAULT_READ, (int fd, const struct iovec *iov, int count, off_t at), fd, iov, count, at)
WRAP_VECTOR(pwritev, FAULT_WRITE, (int fd, const struct iovec *iov, int count, off_t at), fd, iov, count, at)
WRAP_FILE(fsync, FAULT_SYNC, (int fd), fd)
WRAP_FILE(fdatasync, FAULT_SYNC, (int fd), fd)
WRAP_FILE(syncfs, FAULT_SYNC, (int fd), fd)
WRAP_FILE(ftruncate, FAULT_RESIZE, (int fd, off_t size), fd, size)
WRAP_FILE(fallocate, FAULT_RESIZE, (int fd, int mode, off_t at, off_t length), fd, mode, at, length)
WRAP_CLOSE(close, (int fd))
WRAP_OPEN(open, (str path, int flags, ...), path, flags)
WRAP_OPEN(openat, (int dir, str path, int flags, ...), dir, path, flags)
WRAP_OTHER(fstat, (int fd, struct stat *st), fd, st)
WRAP_OTHER(fstatat, (int dir, str path, struct stat *st, int flags), dir, path, st, flags)
WRAP_OTHER(statx, (int dir, str path, int flags, unsigned int mask, struct statx *st), dir, path, flags, mask, st)
WRAP_OTHER(fstatvfs, (int fd, struct statvfs *st), fd, st)
WRAP_OTHER(mkdirat, (int dir, str path, mode_t mode), dir, path, mode)
WRAP_OTHER(mknodat, (int dir, str path, mode_t mode, dev_t device), dir, path, mode, device)
WRAP_OTHER(symlinkat, (str target, int dir, str path), target, dir, path)
WRAP_OTHER(linkat, (int dir, str path, int to_dir, str to, int flags), dir, path, to_dir, to, flags)
WRAP_OTHER(unlinkat, (int dir, str path, int flags), dir, path, flags)
WRAP_OTHER(renameat2, (int dir, str path, int to_dir, str to, unsigned int flags), dir, path, to_dir, to, flags)
WRAP_OTHER(chmod, (str path, mode_t mode), path, mode)
WRAP_OTHER(fchmod, (int fd, mode_t mode), fd, mode)
WRAP_OTHER(fchownat, (int dir, str path, uid_t uid, gid_t gid, int flags), dir, path, uid, gid, flags)
WRAP_OTHER(utimensat, (int dir, str path, const struct timespec times[2], int flags), dir, path, times, flags)
WRAP_OTHER(setxattr, (str path, str name, const void *value, size_t size, int flags), path, name, value, size, flags)
WRAP_OTHER(removexattr, (str path, str name), path, name)
WRAP_SIZE(getxattr, (str path, str name, void *value, size_t size), path, name, value, size)
WRAP_SIZE(listxattr, (str path, char *list, size_t size), path, list, size)
WRAP_SIZE(readlinkat, (int dir, str path, char *target, size_t size), dir, path, target, size)
WRAP_OTHER(name_to_handle_at, (int dir, str path, struct file_handle *handle, int *mount, int flags), dir, path, handle, mount, flags)
WRAP_OTHER(open_by_handle_at, (int dir, struct file_handle *handle, int flags), dir, handle, flags)
WRAP(fdopendir, FAULT_OTHER, DIR *, NULL, (int fd), fd)
WRAP(readdir, FAULT_OTHER, struct dirent *, NULL, (DIR *dir), dir)
WRAP(lseek, FAULT_OTHER, off_t, -1, (int fd, off_t at, int whence), fd, at, whence)
WRAP_ALLOC(malloc, (size_t size), size)
WRAP_ALLOC(calloc, (size_t count, size_t size), count, size)
WRAP_ALLOC(realloc, (void *old, size_t size), old, size)
WRAP_ALLOC(reallocarray, (void *old, size_t count, size_t size), old, count, size)
WRAP_MMAP(mmap, (void *address, size_t size, int protection, int flags, int fd, off_t at), address, size, protection, flags, fd, at)
WRAP(strdup, FAULT_ALLOC, char *, NULL, (str text), text)
/* clang-format on */
