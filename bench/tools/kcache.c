// SPDX-License-Identifier: MIT
/*
 * Fills and counts the kernel's page cache, with no privilege and without
 * filling RAM.
 *
 *	kcache fill FILE KEEP	reads it, and evicts all but its last KEEP bytes
 *	kcache count FILE...	prints their resident and shadow pages, or
 *				nothing on a kernel that cannot count them
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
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

/* A range of a file to read, and the range of the file to evict. */
struct part {
	const char *path;
	uint64_t start, end, evict_start, evict_end;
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

/*
 * Reading, unlike faulting, gets the folios that trunc-bench would. Sending the
 * data to /dev/null takes the same readahead path, and copies nothing.
 */
static void *fill_part(void *argument)
{
	const struct part *part = argument;
	int fd = must_open(part->path, O_RDWR);
	int null = must_open("/dev/null", O_WRONLY);

	for (uint64_t chunk = part->start; chunk < part->end; chunk += CHUNK) {
		uint64_t end = smaller(chunk + CHUNK, part->end);
		off_t offset = chunk;

		must_move(sendfile(null, fd, &offset, end - chunk), end - chunk,
			  part->path);
		if (chunk >= part->evict_start && chunk < part->evict_end)
			page_out(fd, chunk,
				 smaller(end, part->evict_end) - chunk);
	}
	close(null);
	close(fd);
	return NULL;
}

/*
 * Two threads take half of the file each. The second keeps its first chunk
 * until the end, or the first thread's readahead would load it again.
 */
static void fill(const char *path, uint64_t keep)
{
	int fd = must_open(path, O_RDWR);
	uint64_t size = file_size(fd);
	uint64_t evict_end = size - smaller(keep, size);
	uint64_t middle = size / 2 / CHUNK * CHUNK;
	struct part first = { path, 0, middle, 0, evict_end };
	struct part second = { path, middle, size, middle + CHUNK, evict_end };
	pthread_t thread;

	errno = pthread_create(&thread, NULL, fill_part, &first);
	if (errno)
		err(1, "cannot start a thread");
	fill_part(&second);
	pthread_join(thread, NULL);
	if (middle < evict_end)
		page_out(fd, middle, smaller(CHUNK, evict_end - middle));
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
