// SPDX-License-Identifier: MIT
/*
 * Dirties one page in every STRIDE of a file, and checks them later.
 *
 *	scatter write FILE STRIDE	prints how many it wrote, and keeps the
 *					file open until SIGUSR1
 *	scatter check FILE STRIDE
 *
 * A shell cannot be this writer: each of its children would close the file too,
 * and any close writes the pages back.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define WORDS (BENCH_PAGE / sizeof(uint64_t))

static void stamp(uint64_t page[WORDS], uint64_t index)
{
	for (size_t i = 0; i < WORDS; i++)
		page[i] = ~index;
}

static void write_and_wait(const char *path, uint64_t stride)
{
	int fd = must_open(path, O_WRONLY), received;
	uint64_t pages = file_size(fd) / BENCH_PAGE, page[WORDS];
	uintmax_t written = 0;
	sigset_t go;

	for (uint64_t index = 0; index < pages; index += stride, written++) {
		stamp(page, index);
		must_move(pwrite(fd, page, BENCH_PAGE, index * BENCH_PAGE),
			  BENCH_PAGE, path);
	}
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	printf("%ju\n", written);
	fflush(stdout);
	sigwait(&go, &received);
	if (close(fd))
		err(1, "cannot close %s", path);
}

static void check(const char *path, uint64_t stride)
{
	int fd = must_open(path, O_RDONLY);
	uint64_t pages = file_size(fd) / BENCH_PAGE, want[WORDS], got[WORDS];

	for (uint64_t index = 0; index < pages; index += stride) {
		stamp(want, index);
		must_move(pread(fd, got, BENCH_PAGE, index * BENCH_PAGE),
			  BENCH_PAGE, path);
		if (memcmp(got, want, BENCH_PAGE) != 0)
			errx(1, "page %ju of %s is not what was written",
			     (uintmax_t)index, path);
	}
	close(fd);
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "write"))
		write_and_wait(argv[2], number_argument(argv[3], 1));
	else if (argc == 4 && !strcmp(argv[1], "check"))
		check(argv[2], number_argument(argv[3], 1));
	else
		errx(2, "usage: scatter write|check FILE STRIDE");
	return 0;
}
