// SPDX-License-Identifier: MIT
/*
 * The 2011 thread's questions: how to search a tree for an entry, how wide a
 * node should be, and whether a mark test should stop early. This is built once
 * for each width.
 */
#include <stdio.h>

#include "../bench.h"
#include "fill.h"
#include "gang.h"
#include "meter.h"
#include "peer.h"

/* The thread's file of 500 MB, and how many of its pages are searched for. */
#define PAGES 128000UL
#define SEARCHES 500UL

#define MARK_TESTS 2000000UL
#define MARK_EVERY 100000UL

/* A sparse tree has one entry in this many, so in each leaf at either width. */
#define SPARSE_STRIDE 1024
#define SPARSE_ENTRIES 4096

static struct xarray xa;

static void time_search(const char *metric, bool in_place)
{
	double scanned = 0;

	meter_start();
	for (unsigned long i = 0; i < SEARCHES; i++) {
		unsigned long wanted = pick(i, PAGES), index = 0;
		void *entry = xa_mk_value(wanted);

		if (!(in_place ? xa_locate(&xa, entry, &index) :
				 gang_locate(&xa, entry, &index)) ||
		    index != wanted)
			errx(1, "%s missed entry %lu", metric, wanted);
		scanned += (double)wanted + 1;
	}
	meter_report(metric, scanned);
}

/* A cursor goes all the way to the leaf before it looks. */
static bool marked_by_full_walk(unsigned long index)
{
	XA_STATE(xas, &xa, index);
	bool marked;

	xa_read_lock();
	marked = xas_get_mark(&xas, XA_MARK_0);
	xa_read_unlock();
	return marked;
}

static void time_mark_test(const char *metric, bool early, unsigned long count)
{
	meter_start();
	for (unsigned long i = 0; i < MARK_TESTS; i++) {
		unsigned long index = pick(i, count);
		bool marked = early ? xa_get_mark(&xa, index, XA_MARK_0) :
				      marked_by_full_walk(index);

		if (marked != (index % MARK_EVERY == 0))
			errx(1, "%s is wrong at %lu", metric, index);
	}
	meter_report(metric, MARK_TESTS);
}

/* Also empties the array. */
static void report_memory(const char *metric, unsigned long entries)
{
	struct xa_pool_stats stats;

	xa_pool_stats(NULL, &stats);
	printf("%s %.2f\n", metric,
	       (double)(stats.nodes * stats.node_size) / (double)entries);
	xa_destroy(&xa);
}

int main(int argc, char **argv)
{
	unsigned long count;

	if (argc != 3)
		errx(2, "usage: %s ROW ENTRIES", argv[0]);
	count = number_argument(argv[2], 1);
	meter_init(argv[1]);

	fill(&xa, PAGES, 1);
	time_search("gang", false);
	time_search("locate", true);
	report_memory("dense", PAGES);

	fill(&xa, SPARSE_ENTRIES, SPARSE_STRIDE);
	report_memory("sparse", SPARSE_ENTRIES);

	fill(&xa, count, 1);
	for (unsigned long index = 0; index < count; index += MARK_EVERY)
		xa_set_mark(&xa, index, XA_MARK_0);
	time_mark_test("full-walk", false, count);
	time_mark_test("early-exit", true, count);
	return 0;
}
