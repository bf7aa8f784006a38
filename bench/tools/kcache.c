// SPDX-License-Identifier: MIT
/*
 * Fills and counts the kernel's page cache, with no privilege and without
 * filling RAM.
 *
 *	kcache fill FILE KEEP	reads it, and evicts all but its last KEEP bytes
 *	kcache count FILE...	prints their resident and shadow pages, or
 *				nothing on a kernel that cannot count them
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench.h"

/* A multiple of any folio, so that evicting a chunk splits none. */
#define CHUNK (32 * BENCH_MIB)

/* cachestat(2) is in Linux 6.5, which is newer than many a libc's headers. */
#ifndef SYS_cachestat
#define SYS_cachestat 451
#endif

struct cache_range {
	uint64_t offset, length;
};

struct cache_counts {
	uint64_t resident, dirty, writeback, evicted, recently_evicted;
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* This is reclaim, so it leaves shadows. It acts only on what is mapped. */
static void page_out(int fd, uint64_t offset, size_t length)
{
	void *map = mmap(NULL, length, PROT_READ, MAP_SHARED | MAP_POPULATE, fd,
			 offset);

	if (map == MAP_FAILED)
		err(1, "mmap");
	if (madvise(map, length, MADV_PAGEOUT))
		err(1, "MADV_PAGEOUT");
	munmap(map, length);
}

/* Reading, unlike faulting, gets the folios that trunc-bench would. */
static void fill(const char *path, uint64_t keep)
{
	static char buffer[BENCH_MIB];
	int fd = must_open(path, O_RDWR);
	uint64_t size = file_size(fd), evict_end = size - smaller(keep, size);
	uint64_t done = 0, evicted = 0;

	while (done < size) {
		size_t length = smaller(sizeof(buffer), size - done);

		must_move(read(fd, buffer, length), length, path);
		done += length;
		if (evicted < evict_end &&
		    (done % CHUNK == 0 || done == size)) {
			page_out(fd, evicted,
				 smaller(done, evict_end) - evicted);
			evicted = done;
		}
	}
	close(fd);
}

static void count(char **paths)
{
	uintmax_t resident = 0, shadow = 0;

	for (; *paths; paths++) {
		struct cache_range whole_file = { 0, 0 };
		struct cache_counts counts = { 0 };
		int fd = must_open(*paths, O_RDONLY);

		if (syscall(SYS_cachestat, fd, &whole_file, &counts, 0)) {
			if (errno == ENOSYS || errno == EPERM)
				return;
			err(1, "cachestat of %s", *paths);
		}
		resident += counts.resident;
		shadow += counts.evicted;
		close(fd);
	}
	printf("%ju %ju\n", resident, shadow);
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "fill"))
		fill(argv[2], number_argument(argv[3], 0));
	else if (argc > 2 && !strcmp(argv[1], "count"))
		count(argv + 2);
	else
		errx(2, "usage: kcache fill FILE KEEP | count FILE...");
	return 0;
}
