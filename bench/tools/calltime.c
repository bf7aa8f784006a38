// SPDX-License-Identifier: MIT
/*
 * Preloaded into an unmodified truncate, xfs_io, rm or trunc-bench, this times
 * the system calls that do the work, and then waits for pagefs to free what it
 * has deferred. It waits right after the last call, so that the settled time
 * includes no part of the command's exit.
 */
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench.h"
#include "calltime.h"
#include "common/pagefs-ioctl.h"

#define PATIENCE_NS 30000000000ULL

static struct calltime *shared;

__attribute__((constructor)) static void map_shared(void)
{
	const char *fd = getenv(CALLTIME_FD);

	if (!fd)
		errx(1, "calltime.so works only under stopwatch");
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_POPULATE, number_argument(fd, 0), 0);
	if (shared == MAP_FAILED)
		err(1, "cannot map stopwatch's page");
}

static bool mount_is_empty(void)
{
	struct pagefs_mount_stats stats;

	if (ioctl(shared->mount_fd, PAGEFS_IOC_MOUNT_STATS, &stats))
		err(1, "cannot read the mount's counters");
	return !stats.state.resident_pages && !stats.state.shadow_pages &&
	       !stats.pending_free;
}

/* Returns the time at which the mount had freed everything. */
static uint64_t settle(void)
{
	for (;;) {
		if (ioctl(shared->mount_fd, PAGEFS_IOC_SETTLE))
			err(1, "cannot settle the mount");
		if (!shared->until_empty || mount_is_empty())
			return now_ns();
		if (now_ns() > shared->return_ns + PATIENCE_NS)
			errx(1, "the mount did not become empty");
		usleep(100);
	}
}

/* Closes the file, and leaves the command a descriptor that it may close. */
static int close_early(int fd)
{
	return dup2(STDERR_FILENO, fd) < 0 ? -1 : 0;
}

static int timed(long number, long a, long b, long c, long d)
{
	long result;

	if (!shared->start_ns)
		shared->start_ns = now_ns();
	result = syscall(number, a, b, c, d);
	if (!result && shared->through_close)
		result = close_early(a);
	if (result || --shared->calls_left)
		return result;
	shared->return_ns = now_ns();
	shared->settled_ns =
		shared->mount_fd < 0 ? shared->return_ns : settle();
	return 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int truncate(const char *path, off_t size)
{
	return timed(SYS_truncate, (long)path, size, 0, 0);
}

int ftruncate(int fd, off_t size)
{
	return timed(SYS_ftruncate, fd, size, 0, 0);
}

int unlinkat(int dir, const char *path, int flags)
{
	return timed(SYS_unlinkat, dir, (long)path, flags, 0);
}

int posix_fadvise(int fd, off_t offset, off_t length, int advice)
{
	return timed(SYS_fadvise64, fd, offset, length, advice) ? errno : 0;
}

/* Programs built for large files call these. */
int truncate64(const char *path, off64_t size)
	__attribute__((alias("truncate")));
int ftruncate64(int fd, off64_t size) __attribute__((alias("ftruncate")));
int posix_fadvise64(int fd, off64_t offset, off64_t length, int advice)
	__attribute__((alias("posix_fadvise")));

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
