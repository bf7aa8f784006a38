// SPDX-License-Identifier: MIT
/* churn DIR FILES: makes that many files of 2 KiB, and then removes them. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "bench.h"

int main(int argc, char **argv)
{
	static const char data[2048] = "churn";
	char path[PATH_MAX];
	uint64_t files;

	if (argc != 3)
		errx(2, "usage: churn DIR FILES");
	files = number_argument(argv[2], 1);
	for (uint64_t i = 0; i < files; i++) {
		int fd;

		snprintf(path, sizeof(path), "%s/%ju", argv[1], (uintmax_t)i);
		fd = must_open(path, O_WRONLY | O_CREAT | O_EXCL);
		must_move(write(fd, data, sizeof(data)), sizeof(data), "write");
		if (close(fd))
			err(1, "%s", path);
	}
	for (uint64_t i = 0; i < files; i++) {
		snprintf(path, sizeof(path), "%s/%ju", argv[1], (uintmax_t)i);
		if (unlink(path))
			err(1, "%s", path);
	}
	return 0;
}
