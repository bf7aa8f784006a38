/* SPDX-License-Identifier: MIT */
/* What the benchmarks' small programs share. Errors end the program. */
#ifndef BENCH_H
#define BENCH_H

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#define BENCH_PAGE 4096
#define BENCH_MIB (1UL << 20)

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec ts;

	if (clock_gettime(clock, &ts))
		err(1, "cannot read a clock");
	return ts.tv_sec * 1000000000ULL + ts.tv_nsec;
}

static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t number_argument(const char *text, uint64_t least)
{
	uint64_t number;
	char *end;

	errno = 0;
	number = strtoull(text, &end, 0);
	if (!isdigit((unsigned char)*text) || *end || errno || number < least)
		errx(2, "'%s' is not a number from %ju up", text,
		     (uintmax_t)least);
	return number;
}

static inline int must_open(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC, 0644);

	if (fd < 0)
		err(1, "cannot open %s", path);
	return fd;
}

static inline uint64_t file_size(int fd)
{
	struct stat st;

	if (fstat(fd, &st))
		err(1, "fstat");
	return st.st_size;
}

/* Takes the result of a read or a write, which must have been whole. */
static inline void must_move(ssize_t moved, size_t wanted, const char *what)
{
	if (moved < 0)
		err(1, "%s", what);
	if ((size_t)moved != wanted)
		errx(1, "%s: %zd bytes of %zu", what, moved, wanted);
}

#endif
