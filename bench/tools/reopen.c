// SPDX-License-Identifier: MIT
/*
 * Opens and closes a file many times, and prints the mean nanoseconds of an
 * open, of an open with its close, and of both with a read in between.
 */
#include <stdio.h>
#include <unistd.h>

#include "bench.h"

static uintmax_t time_with_read(const char *path, uintmax_t count)
{
	uint64_t start = now_ns();
	char byte;

	for (uintmax_t i = 0; i < count; i++) {
		int fd = must_open(path, O_RDONLY);

		must_move(read(fd, &byte, 1), 1, path);
		if (close(fd))
			err(1, "cannot close %s", path);
	}
	return (now_ns() - start) / count;
}

int main(int argc, char **argv)
{
	uintmax_t count, start, opening = 0;

	if (argc != 3)
		errx(2, "usage: reopen FILE COUNT");
	count = number_argument(argv[2], 1);

	start = now_ns();
	for (uintmax_t i = 0; i < count; i++) {
		uint64_t before = now_ns();
		int fd = must_open(argv[1], O_RDONLY);

		opening += now_ns() - before;
		if (close(fd))
			err(1, "cannot close %s", argv[1]);
	}
	printf("cycle %ju\n", (now_ns() - start) / count);
	printf("open %ju\n", opening / count);
	printf("read-cycle %ju\n", time_with_read(argv[1], count));
	return 0;
}
