// SPDX-License-Identifier: MIT
/*
 * Preloaded into an unmodified truncate, xfs_io or rm, this times the system
 * call that does the work. One run, and so one filling of a huge file, then
 * gives both the call alone and the whole command.
 */
#include <sys/syscall.h>
#include <unistd.h>

#include "bench.h"
#include "calltime.h"

static struct call_span span;

static int timed(long number, long a, long b, long c, long d)
{
	long result;

	if (!span.start_ns)
		span.start_ns = now_ns();
	result = syscall(number, a, b, c, d);
	span.end_ns = now_ns();
	return result;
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

__attribute__((destructor)) static void report(void)
{
	const char *fd = getenv(CALLTIME_FD);

	if (fd && span.start_ns &&
	    write(number_argument(fd, 0), &span, sizeof(span)) < 0)
		warn("cannot report the call's time");
}
