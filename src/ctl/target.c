// SPDX-License-Identifier: MIT
/* Opens a path on pagefs, or says why it cannot. */
#include "target.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "mounts.h"
#include "progress.h"
#include "report.h"

int open_to_look(const char *path, int flags)
{
	int fd;

	flags |= LOOK_FLAGS;
	fd = open(path, flags | O_RDONLY);
	if (fd >= 0 || errno != EACCES)
		return fd;
	fd = open(path, flags | O_WRONLY);
	if (fd < 0)
		errno = EACCES;
	return fd;
}

static int check_filesystem(const char *path, int handle)
{
	dev_t device;
	int found = device_of(handle, "", &device);

	if (found < 0)
		return fail_errno(path, -found);
	found = pagefs_mounts(0, device);
	if (found < 0)
		return fail_errno("/proc/self/mountinfo", -found);
	return found ? 0 : fail(path, "not on a pagefs mount");
}

/* Opening a device or a FIFO has effects, so look through O_PATH first. */
static int reopen(struct target *target, int handle)
{
	char link[32];

	if (check_filesystem(target->path, handle))
		return EXIT_FAILURE;
	if (fstat(handle, &target->attr))
		return -errno;
	if (!S_ISREG(target->attr.st_mode) && !S_ISDIR(target->attr.st_mode))
		return fail(target->path, "not a regular file or a directory");
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	target->fd = open_to_look(link, 0);
	return target->fd < 0 ? -errno : 0;
}

static int check_kind(const struct target *target, enum target_kind kind)
{
	if (kind == TARGET_FILE && !S_ISREG(target->attr.st_mode))
		return fail(target->path, "is a directory, not a file");
	if (kind == TARGET_MOUNT && !target_is_root(target))
		return fail(target->path, "not the root of its pagefs mount");
	return 0;
}

static int open_target(struct target *target, const char *path)
{
	int handle = open(path, O_PATH | O_CLOEXEC);
	int status;

	*target = (struct target){ .path = path, .fd = -1 };
	if (handle < 0)
		return errno == ENOENT ? -ENOENT : fail_errno(path, errno);
	status = reopen(target, handle);
	close(handle);
	return status;
}

int target_try_open(struct target *target, const char *path,
		    enum target_kind kind)
{
	int status = open_target(target, path);
	struct statx attr;

	/* The name was out of date. A call by path has it looked up again. */
	if (status == -ESTALE) {
		statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS,
		      &attr);
		status = open_target(target, path);
	}
	if (status)
		return status;
	if (ioctl(target->fd, PAGEFS_IOC_INFO, &target->info))
		status = -errno;
	else
		status = check_kind(target, kind);
	if (status)
		target_close(target);
	return status;
}

int target_open(struct target *target, const char *path, enum target_kind kind)
{
	int status = target_try_open(target, path, kind);

	if (status == -EINTR && progress_interrupted())
		return EXIT_FAILURE;
	return status < 0 ? fail_errno(path, -status) : status;
}

void target_close(struct target *target)
{
	close(target->fd);
	target->fd = -1;
}

bool target_is_root(const struct target *target)
{
	return target->info.flags & PAGEFS_INFO_ROOT;
}

bool target_is_ours(const struct target *target)
{
	return target->info.flags & PAGEFS_INFO_OWNER;
}

int target_need_owner(const struct target *target)
{
	if (target_is_ours(target))
		return 0;
	return fail(target->path,
		    "only the mount's owner (uid %u) and root may do that",
		    target->info.owner);
}

int target_ioctl(const struct target *target, unsigned long request, void *arg)
{
	int error;

	if (!ioctl(target->fd, request, arg))
		return 0;
	error = errno;
	if (error == EINTR && progress_interrupted())
		return EXIT_FAILURE;
	if (error == EPERM && target_need_owner(target))
		return EXIT_FAILURE;
	return fail_errno(target->path, error);
}

int path_ioctl(const char *path, enum target_kind kind, unsigned long request,
	       void *arg)
{
	struct target target;
	int status = target_open(&target, path, kind);

	if (status)
		return status;
	status = target_ioctl(&target, request, arg);
	target_close(&target);
	return status;
}
