// SPDX-License-Identifier: MIT
/*
 * Times the basic operations of one map, and checks what each returns. The
 * work is always done by new threads, so that no lock can tell it is alone.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "../bench.h"
#include "meter.h"
#include "peer.h"

#define MAX_THREADS 64

/* Enough for a steady figure, where each takes a cache miss or several. */
#define RANDOM_LOADS 1000000UL

/* What bench/run takes as a row to skip. */
#define EXIT_SKIP 77

struct worker {
	pthread_t thread;
	peer_op *op;
	struct job job;
	unsigned long sum;
};

static const struct peer *peer;
static unsigned long count, stride, threads;

static void *work(void *arg)
{
	struct worker *worker = arg;

	if (peer->thread_start)
		peer->thread_start();
	worker->sum = worker->op(&worker->job);
	if (peer->thread_end)
		peer->thread_end();
	return NULL;
}

/* Shares the numbers below @steps out among the threads. */
static unsigned long run(peer_op *op, unsigned long steps)
{
	struct worker workers[MAX_THREADS];
	unsigned long sum = 0, started;

	for (started = 0; started < threads; started++) {
		struct worker *worker = &workers[started];

		worker->op = op;
		worker->job = (struct job){ steps * started / threads,
					    steps * (started + 1) / threads,
					    stride, count, threads > 1 };
		if (pthread_create(&worker->thread, NULL, work, worker))
			errx(1, "cannot start a thread");
	}
	while (started--) {
		pthread_join(workers[started].thread, NULL);
		sum += workers[started].sum;
	}
	return sum;
}

static void settle(void)
{
	if (peer->settle)
		peer->settle();
}

/* Runs @op on every entry, and reports it if it has a @metric. */
static void run_all(const char *metric, peer_op *op)
{
	unsigned long sum;

	meter_start();
	sum = run(op, count);
	if (metric)
		meter_report(metric, count);
	if (sum != count * (count - 1) / 2)
		errx(1, "%s: wrong values", metric ? metric : "refill");
	settle();
}

static void run_random_loads(void)
{
	unsigned long sum;

	meter_start();
	sum = run(peer->load_random, RANDOM_LOADS);
	meter_report("random", RANDOM_LOADS);
	for (unsigned long i = 0; i < RANDOM_LOADS; i++)
		sum -= pick(i, count);
	if (sum)
		errx(1, "random: wrong values");
}

/* The ways to empty a map that take one thread, each after a refill. */
static void run_removals(void)
{
	if (peer->erase_batched) {
		run_all(NULL, peer->store);
		run_all("batched", peer->erase_batched);
	}
	if (peer->destroy) {
		run_all(NULL, peer->store);
		meter_start();
		peer->destroy();
		meter_report("destroy", count);
		settle();
	}
	if (peer->trim) {
		run_all(NULL, peer->store);
		meter_start();
		if (peer->trim() != count)
			errx(1, "trim: wrong count");
		meter_report("trim", count);
	}
}

static const struct peer *load_kernel_peer(void)
{
	const char *path = getenv("KERNEL_XARRAY");
	const struct peer *found;
	void *library;

	if (!path || !*path)
		errx(EXIT_SKIP, "KERNEL_XARRAY is not set");
	library = dlopen(path, RTLD_NOW);
	found = library ? dlsym(library, "xarray_peer") : NULL;
	if (!found)
		errx(1, "KERNEL_XARRAY: %s", dlerror());
	return found;
}

/* A row's name is its peer's, and perhaps a suffix. */
static bool names(const char *row, const char *name)
{
	return !strncmp(row, name, strlen(name));
}

static const struct peer *find_peer(const char *row)
{
	if (names(row, "libxarray"))
		return &xarray_peer;
	if (names(row, "linux"))
		return load_kernel_peer();
	if (names(row, "lfht"))
		return &lfht_peer;
	if (!names(row, "judy"))
		errx(2, "'%s' is not libxarray, linux, lfht or judy", row);
#ifdef HAVE_JUDY
	return &judy_peer;
#else
	errx(EXIT_SKIP, "built without Judy (Debian: libjudy-dev)");
#endif
}

int main(int argc, char **argv)
{
	double before;

	if (argc != 5)
		errx(2, "usage: peers PEER ENTRIES STRIDE THREADS");
	peer = find_peer(argv[1]);
	count = number_argument(argv[2], MAX_THREADS);
	stride = number_argument(argv[3], 1);
	threads = number_argument(argv[4], 1);
	if (threads > MAX_THREADS)
		errx(2, "at most %d threads", MAX_THREADS);
	meter_init(argv[1]);
	if (peer->thread_start)
		peer->thread_start();

	before = resident_bytes();
	if (peer->init)
		peer->init(count);
	run_all("store", peer->store);
	printf("bytes %.2f\n", (resident_bytes() - before) / (double)count);
	run_all("load", peer->load);
	run_random_loads();
	run_all("iterate", peer->iterate);
	run_all("erase", peer->erase);
	if (threads == 1)
		run_removals();
	return 0;
}
