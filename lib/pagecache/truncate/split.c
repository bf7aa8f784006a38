// SPDX-License-Identifier: MIT
/* Splitting a large folio or shadow that straddles an invalidation's edge. */
#include <sched.h>
#include <unistd.h>
#include <xarray-internal.h>

#include "truncate.h"

/* A reader keeps its folios for one reply, so waiting starts by yielding. */
#define YIELDS_BEFORE_SLEEP 100
#define SLEEP_US 100

/*
 * New readers see that the folio is not up to date, and queue on the I/O lock.
 * The exchange changes nothing, but orders us with their folio_try_get(): each
 * is either counted here or sees the flag gone.
 */
void folio_exclude_readers(struct pc_folio *folio)
{
	unsigned int refs = 2;

	folio_clear(folio, FOLIO_UPTODATE);
	for (int i = 0; !atomic_compare_exchange_strong_explicit(
		     &folio->refs, &refs, 2, memory_order_acq_rel,
		     memory_order_relaxed);
	     refs = 2) {
		if (i < YIELDS_BEFORE_SLEEP && ++i)
			sched_yield();
		else
			usleep(SLEEP_US);
	}
}

/* Only the pages that need writing stay dirty. */
static void init_split_page(struct xa_state *xas, struct pc_folio *page,
			    unsigned int flags, union extents dirty,
			    struct state_delta *delta)
{
	page->order = 0;
	page->dirty = dirty;
	if (flags & FOLIO_DIRTY && !extents_count(dirty)) {
		flags &= ~FOLIO_DIRTY;
		xas_clear_mark(xas, MARK_DATA);
		xas_clear_mark(xas, MARK_FAILED);
		delta->n[NR_DIRTY]--;
	}
	store_relaxed(&page->flags, flags);
}

struct split {
	struct xa_state *xas; /* has the nodes that the split needs */
	union extents dirty[PC_MAX_FOLIO / PC_PAGE_SIZE]; /* for each page */
};

/* The head is frozen, and the tree is locked. The pages are left frozen. */
static void split_frozen(struct pc_folio *head, void *arg)
{
	struct split *split = arg;
	struct xa_state *xas = split->xas;
	unsigned int flags = load_relaxed(&head->flags) | FOLIO_UPTODATE;
	struct pc_mapping *mapping = head->mapping;
	unsigned int pages = folio_pages(head);
	struct state_delta delta = { .n[NR_FOLIOS] = pages - 1 };

	xas_set(xas, head->index);
	xas_load(xas);
	xas_split(xas, 0);
	extents_clear(&head->dirty);

	for (unsigned int nth = 0; nth < pages; nth++) {
		struct pc_folio *page = head + nth;

		xas_set(xas, head->index + nth);
		xas_load(xas);
		init_split_page(xas, page, flags, split->dirty[nth], &delta);
		if (!nth)
			continue;
		page->mapping = mapping;
		page->index = head->index + nth;
		xas_replace(xas, page);
	}
	mapping_mod_state(mapping, &delta);
}

/* Gives each page of a folio its own share of the dirty extents. */
static int split_extents(struct pc_folio *folio, union extents *dirty)
{
	for (unsigned int nth = 0; nth < folio_pages(folio); nth++) {
		if (!extents_of_page(folio->dirty, nth, &dirty[nth]))
			continue;
		while (nth--)
			extents_clear(&dirty[nth]);
		return -ENOMEM;
	}
	return 0;
}

static int split_folio(struct xa_state *xas, struct pc_folio *folio)
{
	struct xarray *tree = &folio->mapping->tree;
	struct split split;
	bool done = false;
	int err = split_extents(folio, split.dirty);

	split.xas = xas;
	/* Reclaim or a passing reader can come between the two steps. */
	while (!err && !done) {
		folio_exclude_readers(folio);
		xa_lock(tree);
		done = lruvec_split_folio(folio, split_frozen, &split);
		xa_unlock(tree);
	}
	return err;
}

/* The cursor has the nodes that the split needs. */
static int split_entry(struct pc_mapping *mapping, struct xa_state *xas,
		       unsigned long index)
{
	unsigned int aligned = __builtin_ctzl(index), order;
	struct pc_folio *folio = NULL;
	void *entry;
	int err;

	xa_lock(&mapping->tree);
	xas_set(xas, index);
	entry = xas_load(xas);
	order = xas_get_order(xas);
	if (order > aligned && is_folio(entry)) {
		folio = entry;
		folio_get(folio);
	} else if (order > aligned) {
		struct state_delta delta = {
			.n[NR_SHADOW_ENTRIES] = (1L << (order - aligned)) - 1,
		};

		xas_split(xas, aligned);
		mapping_mod_state(mapping, &delta);
	}
	xa_unlock(&mapping->tree);
	if (!folio)
		return 0;

	err = split_folio(xas, folio);
	folio_put(mapping->cache, folio);
	return err;
}

/*
 * The node allocator may sleep until a grace period ends, which a reader that
 * spins on the frozen folio would prevent. So the nodes come first. Meanwhile
 * the entry can only become a shadow of the same order, or go.
 */
int split_at(struct pc_mapping *mapping, unsigned long index)
{
	unsigned int order = xa_get_order(&mapping->tree, index);
	XA_STATE(xas, &mapping->tree, index);
	int err = -ENOMEM;

	if (order <= (unsigned int)__builtin_ctzl(index))
		return 0;
	if (xas_reserve_split(&xas, order))
		err = split_entry(mapping, &xas, index);
	xas_destroy(&xas);
	return err;
}
