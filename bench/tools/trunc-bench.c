// SPDX-License-Identifier: MIT
/*
 * Jan Kara's truncate benchmark, written anew with the same arguments and
 * output. Stage 1 makes sparse 1 GiB files and reads them, which fills the
 * cache with pages and then shadows. Stage 2 times truncating them all.
 */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "bench.h"

#define FILE_SIZE (1024 * BENCH_MIB)

enum {
	STAGE_FILL = 1,
	STAGE_TRUNCATE = 2,
};

static void fill(const char *path)
{
	static char buffer[BENCH_MIB];
	int fd = must_open(path, O_RDWR | O_CREAT | O_TRUNC);

	if (ftruncate(fd, FILE_SIZE))
		err(1, "cannot extend %s", path);
	for (size_t left = FILE_SIZE; left; left -= sizeof(buffer))
		must_move(read(fd, buffer, sizeof(buffer)), sizeof(buffer),
			  path);
	if (close(fd))
		err(1, "cannot close %s", path);
}

static void empty(const char *path)
{
	if (truncate(path, 0))
		err(1, "cannot truncate %s", path);
}

/* Returns the microseconds that it took. */
static uintmax_t run_stage(const char *banner, void (*step)(const char *path),
			   const char *prefix, uintmax_t count)
{
	char path[PATH_MAX];
	uint64_t start;

	fprintf(stderr, "%s files...\n", banner);
	start = now_ns();
	for (uintmax_t i = 0; i < count; i++) {
		if (snprintf(path, sizeof(path), "%s%ju", prefix, i) >=
		    (int)sizeof(path))
			errx(1, "the file name is too long");
		step(path);
	}
	return (now_ns() - start) / 1000;
}

int main(int argc, char **argv)
{
	uint64_t count, stages;

	if (argc != 4) {
		fputs("Usage: trunc-bench <file> <file-count> <stages>\n",
		      stderr);
		return 1;
	}
	count = number_argument(argv[2], 0);
	stages = number_argument(argv[3], 0);

	if (stages & STAGE_FILL)
		run_stage("Creating", fill, argv[1], count);
	if (stages & STAGE_TRUNCATE)
		printf("%ju us\n",
		       run_stage("Removing", empty, argv[1], count));
	if (fflush(stdout))
		err(1, "cannot print the result");
	fputs("Done.\n", stderr);
	return 0;
}
