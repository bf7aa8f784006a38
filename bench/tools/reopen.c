// SPDX-License-Identifier: MIT
/*
 * Opens and closes a file many times, and prints the mean nanoseconds of an
 * open, and of an open with its close.
 */
#include <stdio.h>
#include <unistd.h>

#include "bench.h"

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
	return 0;
}
