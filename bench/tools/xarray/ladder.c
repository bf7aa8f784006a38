// SPDX-License-Identifier: MIT
/*
 * The 2019 thread's ladder: ways to clear a tracked array of shadow entries,
 * each with one cost fewer than the last. All but trim work as the kernel's
 * truncate did: they look a batch up under RCU, then lock, and erase each entry
 * that is still the same. The time includes freeing the nodes.
 */
#include <string.h>

#include "../bench.h"
#include "fill.h"
#include "gang.h"
#include "meter.h"

/* The kernel's PAGEVEC_SIZE in 2019. */
#define BATCH 15

struct batch {
	unsigned int count;
	void *entries[BATCH];
	unsigned long indices[BATCH];
};

static struct xarray shadows;

static void cursor_per_entry(const struct batch *batch)
{
	for (unsigned int i = 0; i < batch->count; i++) {
		XA_STATE(xas, &shadows, batch->indices[i]);

		if (xas_load(&xas) == batch->entries[i])
			xas_store(&xas, NULL);
	}
}

static void cursor_per_batch(const struct batch *batch)
{
	XA_STATE(xas, &shadows, 0);

	for (unsigned int i = 0; i < batch->count; i++) {
		xas_set(&xas, batch->indices[i]);
		if (xas_load(&xas) == batch->entries[i])
			xas_store(&xas, NULL);
	}
}

/* The store's own load does the checking, and a wrong erasure is undone. */
static void one_load(const struct batch *batch)
{
	XA_STATE(xas, &shadows, 0);

	for (unsigned int i = 0; i < batch->count; i++) {
		void *old;

		xas_set(&xas, batch->indices[i]);
		old = xas_store(&xas, NULL);
		if (old != batch->entries[i])
			xas_store(&xas, old);
	}
}

static void replace(const struct batch *batch)
{
	XA_STATE(xas, &shadows, batch->indices[0]);
	void *entry;

	xas_for_each(&xas, entry, batch->indices[batch->count - 1])
		if (xa_is_value(entry))
			xas_replace(&xas, NULL);
}

static void clear_in_batches(void (*clear)(const struct batch *batch))
{
	unsigned long next = 0;
	struct batch batch;

	while ((batch.count = gang_lookup(&shadows, next, BATCH, batch.entries,
					  batch.indices))) {
		xa_lock(&shadows);
		clear(&batch);
		xa_unlock(&shadows);
		next = batch.indices[batch.count - 1] + 1;
	}
}

static const struct rung {
	const char *name;
	void (*clear)(const struct batch *batch);
} rungs[] = {
	{ "per-entry", cursor_per_entry },
	{ "per-batch", cursor_per_batch },
	{ "one-load", one_load },
	{ "replace", replace },
	{ "cut", NULL },
};

static const struct rung *find_rung(int argc, char **argv)
{
	for (size_t i = 0; argc == 3 && i < sizeof(rungs) / sizeof(*rungs); i++)
		if (!strcmp(argv[1], rungs[i].name))
			return &rungs[i];
	errx(2,
	     "usage: ladder per-entry|per-batch|one-load|replace|cut ENTRIES");
}

int main(int argc, char **argv)
{
	const struct rung *rung = find_rung(argc, argv);
	unsigned long count = number_argument(argv[2], 1);
	struct xa_pool_stats stats;

	meter_init(rung->name);
	xa_init_pool(&shadows, NULL, XA_FLAGS_TRACK_VALUES);
	fill(&shadows, count, 1);

	meter_start();
	if (rung->clear)
		clear_in_batches(rung->clear);
	else
		xa_trim(&shadows, 0, ULONG_MAX, 0, NULL);
	xa_barrier();
	meter_report("clear", count);

	xa_pool_stats(NULL, &stats);
	if (!xa_empty(&shadows) || stats.nodes || stats.deferred)
		errx(1, "nodes were left");
	return 0;
}
