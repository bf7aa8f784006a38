// SPDX-License-Identifier: MIT
/* A thread that times small reads of a file while something else goes on. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "bench.h"
#include "reader.h"

#define WARM_UP_READS 2000
#define QUIET_READS 20000
/* A p99 of fewer rests on too few reads. */
#define ENOUGH_READS 10000
#define MAX_READS (16 << 20)

struct sample {
	uint64_t start_ns, took_ns;
};

static struct sample *samples;
static atomic_size_t nr_samples, stop_at = MAX_READS;
static pthread_t thread;

static void *read_at_random(void *path)
{
	int fd = must_open(path, O_RDONLY);
	uint64_t pages = file_size(fd) / BENCH_PAGE;
	unsigned int seed = 1;
	char page[BENCH_PAGE];

	if (!pages)
		errx(1, "%s is too small to read", (char *)path);
	for (size_t i = 0;
	     i < atomic_load_explicit(&stop_at, memory_order_relaxed); i++) {
		off_t offset = rand_r(&seed) % pages * BENCH_PAGE;
		uint64_t start = now_ns(), took;

		must_move(pread(fd, page, BENCH_PAGE, offset), BENCH_PAGE,
			  path);
		took = now_ns() - start;
		samples[i] = (struct sample){ start, took };
		atomic_store_explicit(&nr_samples, i + 1, memory_order_relaxed);
	}
	close(fd);
	return NULL;
}

static size_t reads_so_far(void)
{
	return atomic_load_explicit(&nr_samples, memory_order_relaxed);
}

void reader_start(const char *path)
{
	samples = calloc(MAX_READS, sizeof(*samples));
	if (!samples ||
	    pthread_create(&thread, NULL, read_at_random, (void *)path))
		errx(1, "cannot start the reader");
	while (reads_so_far() < WARM_UP_READS + QUIET_READS)
		usleep(50000);
}

static int by_latency(const void *a, const void *b)
{
	const struct sample *x = a, *y = b;

	return (x->took_ns > y->took_ns) - (x->took_ns < y->took_ns);
}

/* Sorts these samples in place. */
static uintmax_t percentile(size_t first, size_t count, unsigned int percent)
{
	qsort(samples + first, count, sizeof(*samples), by_latency);
	return samples[first + (count * percent + 99) / 100 - 1].took_ns;
}

void reader_report(uint64_t start_ns, uint64_t end_ns)
{
	size_t last = reads_so_far() + ENOUGH_READS + 1, first = 0, count = 1;

	if (last > MAX_READS)
		errx(1, "the reader ran out of room");
	atomic_store_explicit(&stop_at, last, memory_order_relaxed);
	pthread_join(thread, NULL);

	while (samples[first].start_ns + samples[first].took_ns < start_ns)
		first++;
	while (samples[first + count].start_ns < end_ns)
		count++;
	printf("quiet_p99 %ju\n", percentile(WARM_UP_READS, QUIET_READS, 99));
	printf("reads %zu\n", count);
	printf("p99 %ju\n", percentile(first, count, 99));
	printf("worst %ju\n", percentile(first, count, 100));
	printf("long_p99 %ju\n",
	       percentile(first, count > ENOUGH_READS ? count : ENOUGH_READS,
			  99));
	free(samples);
}
