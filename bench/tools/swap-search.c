// SPDX-License-Identifier: MIT
/*
 * swapoff's search, three ways, on a real tree and with no I/O.
 *
 * The tree is that of a file written in order and wholly swapped out, so the
 * page at each index is in the swap slot of that number. Each way finds every
 * swap entry and puts a page in its place. The two slow ones start from the
 * swap file, as Linux did in 2011, and search the tree once for each slot.
 * That is quadratic, so they can search for one slot in SAMPLE, evenly spread,
 * and scale the time up. A SAMPLE of 1 searches for all.
 */
#include <stdio.h>
#include <string.h>
#include <xarray.h>

#include "bench.h"
#include "xarray/gang.h"

typedef bool locate_fn(struct xarray *xa, const void *wanted,
		       unsigned long *index);

static long *pages;

static void swap_in(struct xarray *xa, unsigned long index, unsigned long slot)
{
	if (xa_store(xa, index, &pages[slot]) != xa_mk_value(slot))
		errx(1, "slot %lu was not at index %lu", slot, index);
}

/* Returns the nanoseconds that searching for every slot takes. */
static uint64_t search_per_slot(struct xarray *xa, locate_fn *locate,
				unsigned long nr_slots, unsigned long sample)
{
	uint64_t took = 0, timed = 0;

	for (unsigned long slot = 0; slot < nr_slots; slot++) {
		unsigned long index = 0;
		uint64_t start;

		if (slot % sample) {
			swap_in(xa, slot, slot);
			continue;
		}
		start = now_ns();
		if (locate(xa, xa_mk_value(slot), &index))
			swap_in(xa, index, slot);
		took += now_ns() - start;
		timed++;
	}
	return (double)took * nr_slots / timed;
}

static uint64_t walk_once(struct xarray *xa)
{
	uint64_t start = now_ns();
	XA_STATE(xas, xa, 0);
	void *entry;

	xa_lock(xa);
	xas_for_each(&xas, entry, ULONG_MAX) {
		if (xa_is_value(entry))
			xas_replace(&xas, &pages[xa_to_value(entry)]);
	}
	xa_unlock(xa);
	return now_ns() - start;
}

static bool locate_in_place(struct xarray *xa, const void *wanted,
			    unsigned long *index)
{
	return xa_locate(xa, wanted, index);
}

static _Noreturn void usage(void)
{
	errx(2, "usage: swap-search gang|locate|walk PAGES SAMPLE");
}

int main(int argc, char **argv)
{
	unsigned long nr_slots, sample;
	DEFINE_XARRAY(xa);
	uintmax_t took;

	if (argc != 4)
		usage();
	nr_slots = number_argument(argv[2], 1);
	sample = number_argument(argv[3], 1);
	pages = calloc(nr_slots, sizeof(*pages));
	for (unsigned long slot = 0; slot < nr_slots; slot++) {
		if (!pages || xa_err(xa_store(&xa, slot, xa_mk_value(slot))))
			errx(1, "out of memory");
	}

	if (!strcmp(argv[1], "gang"))
		took = search_per_slot(&xa, gang_locate, nr_slots, sample);
	else if (!strcmp(argv[1], "locate"))
		took = search_per_slot(&xa, locate_in_place, nr_slots, sample);
	else if (!strcmp(argv[1], "walk"))
		took = walk_once(&xa);
	else
		usage();

	for (unsigned long index = 0; index < nr_slots; index++) {
		if (xa_load(&xa, index) != &pages[index])
			errx(1, "index %lu was not swapped in", index);
	}
	printf("entries %lu\nsearch %ju\n", nr_slots, took);
	xa_destroy(&xa);
	free(pages);
	return 0;
}
