// SPDX-License-Identifier: MIT
/*
 * swapoff's search, three ways, on a real tree and with no I/O.
 *
 * The tree is that of a file written in order and wholly swapped out, so the
 * page at each index is in the swap slot of that number. Each way finds every
 * swap entry and puts a page in its place. The two slow ones start from the
 * swap file, as Linux did in 2011, and search the tree once for each slot.
 */
#include <stdio.h>
#include <string.h>
#include <xarray.h>

#include "bench.h"

/* The kernel's PAGEVEC_SIZE in 2011. */
#define GANG 14

static long *pages;

static void swap_in(struct xarray *xa, unsigned long index, unsigned long slot)
{
	if (xa_store(xa, index, &pages[slot]) != xa_mk_value(slot))
		errx(1, "slot %lu was not at index %lu", slot, index);
}

static unsigned int gang_lookup(struct xarray *xa, unsigned long first,
				void **entries, unsigned long *indices)
{
	XA_STATE(xas, xa, first);
	unsigned int count = 0;
	void *entry;

	xa_read_lock();
	xas_for_each(&xas, entry, ULONG_MAX) {
		entries[count] = entry;
		indices[count] = xas_index(&xas);
		if (++count == GANG)
			break;
	}
	xa_read_unlock();
	return count;
}

/* Copies entries out a gang at a time, and scans the copies. */
static bool gang_locate(struct xarray *xa, const void *wanted,
			unsigned long *index)
{
	unsigned long indices[GANG];
	void *entries[GANG];
	unsigned int count;

	while ((count = gang_lookup(xa, *index, entries, indices))) {
		for (unsigned int i = 0; i < count; i++) {
			if (entries[i] == wanted) {
				*index = indices[i];
				return true;
			}
		}
		*index = indices[count - 1] + 1;
	}
	return false;
}

static void gang_per_slot(struct xarray *xa, unsigned long nr_slots)
{
	for (unsigned long slot = 0; slot < nr_slots; slot++) {
		unsigned long index = 0;

		if (gang_locate(xa, xa_mk_value(slot), &index))
			swap_in(xa, index, slot);
	}
}

static void locate_per_slot(struct xarray *xa, unsigned long nr_slots)
{
	for (unsigned long slot = 0; slot < nr_slots; slot++) {
		unsigned long index = 0;

		if (xa_locate(xa, xa_mk_value(slot), &index))
			swap_in(xa, index, slot);
	}
}

static void one_walk(struct xarray *xa, unsigned long nr_slots)
{
	XA_STATE(xas, xa, 0);
	void *entry;

	xa_lock(xa);
	xas_for_each(&xas, entry, ULONG_MAX) {
		if (xa_is_value(entry) && xa_to_value(entry) < nr_slots)
			xas_replace(&xas, &pages[xa_to_value(entry)]);
	}
	xa_unlock(xa);
}

static const struct way {
	const char *name;
	void (*swapoff)(struct xarray *xa, unsigned long nr_slots);
} ways[] = {
	{ "gang", gang_per_slot },
	{ "locate", locate_per_slot },
	{ "walk", one_walk },
	{ NULL, NULL },
};

int main(int argc, char **argv)
{
	const struct way *way = ways;
	unsigned long nr_slots;
	uintmax_t start, took;
	DEFINE_XARRAY(xa);

	while (argc == 3 && way->name && strcmp(way->name, argv[1]) != 0)
		way++;
	if (argc != 3 || !way->name)
		errx(2, "usage: swap-search gang|locate|walk PAGES");
	nr_slots = number_argument(argv[2], 1);
	pages = calloc(nr_slots, sizeof(*pages));
	for (unsigned long slot = 0; slot < nr_slots; slot++) {
		if (!pages || xa_err(xa_store(&xa, slot, xa_mk_value(slot))))
			errx(1, "out of memory");
	}

	start = now_ns();
	way->swapoff(&xa, nr_slots);
	took = now_ns() - start;

	for (unsigned long index = 0; index < nr_slots; index++) {
		if (xa_load(&xa, index) != &pages[index])
			errx(1, "index %lu was not swapped in", index);
	}
	printf("entries %lu\nsearch %ju\n", nr_slots, took);
	xa_destroy(&xa);
	free(pages);
	return 0;
}
