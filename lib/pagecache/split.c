// SPDX-License-Identifier: MIT
/* Splitting a large folio or shadow that straddles an invalidation's edge. */
#include <sched.h>
#include <unistd.h>

#include "cache.h"

/* A view lasts for one reply, so waiting starts by yielding. */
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

/* What a large folio was, before it is cut up. */
struct original {
	unsigned int flags, dirty_first, dirty_end;
};

/* Only the pages that need writing stay dirty. */
static void inherit(struct xa_state *xas, struct pc_folio *page,
		    unsigned int nth, const struct original *original,
		    struct state_delta *delta)
{
	unsigned int flags = original->flags;

	page->order = 0;
	page->swap = 0;
	if (flags & FOLIO_DIRTY) {
		if (nth >= original->dirty_first && nth < original->dirty_end) {
			page->dirty.end = 1;
		} else {
			flags &= ~FOLIO_DIRTY;
			xas_clear_mark(xas, MARK_DATA);
			xas_clear_mark(xas, MARK_FAILED);
			delta->n[NR_DIRTY]--;
		}
	}
	store_relaxed(&page->flags, flags);
}

/* The head is frozen, and the tree and the lists are locked. */
static int split_frozen(struct pc_mapping *mapping, struct pc_folio *head)
{
	struct original original = {
		.flags = load_relaxed(&head->flags) | FOLIO_UPTODATE,
		.dirty_first = head->dirty.first,
		.dirty_end = head->dirty.end,
	};
	XA_STATE(xas, &mapping->tree, head->index);
	unsigned int pages = folio_pages(head);
	struct state_delta delta = { .n[NR_FOLIOS] = pages - 1 };

	xas_load(&xas);
	xas_split(&xas, 0);
	if (xas_error(&xas))
		return xas_error(&xas);

	for (unsigned int nth = 0; nth < pages; nth++) {
		struct pc_folio *page = head + nth;

		xas_set(&xas, head->index + nth);
		xas_load(&xas);
		inherit(&xas, page, nth, &original, &delta);
		if (!nth)
			continue;
		page->mapping = mapping;
		page->index = head->index + nth;
		lists_add_tail(mapping->cache, head, page);
		folio_thaw(page, 1);
		xas_replace(&xas, page);
	}
	if (folio_place(head) == PLACE_LAUNDRY &&
	    !folio_test(head, FOLIO_DIRTY)) {
		lists_remove(mapping->cache, head);
		lists_add(mapping->cache, head, PLACE_READY);
	}
	account(mapping, &delta);
	return 0;
}

static int split_folio(struct pc_mapping *mapping, struct pc_folio *folio)
{
	struct pc_cache *cache = mapping->cache;
	int err = -EAGAIN;

	/* Reclaim or a passing reader can come between the two steps. */
	while (err == -EAGAIN) {
		folio_exclude_readers(folio);
		xa_lock(&mapping->tree);
		pthread_mutex_lock(&cache->lru_lock);
		if (folio_freeze(folio, 2)) {
			err = split_frozen(mapping, folio);
			folio_set(folio, FOLIO_UPTODATE);
			folio_thaw(folio, 2);
		}
		pthread_mutex_unlock(&cache->lru_lock);
		xa_unlock(&mapping->tree);
	}
	return err;
}

int split_at(struct pc_mapping *mapping, unsigned long index)
{
	unsigned int aligned = __builtin_ctzl(index), order;
	XA_STATE(xas, &mapping->tree, index);
	struct pc_folio *folio = NULL;
	void *entry;
	int err;

	xa_lock(&mapping->tree);
	entry = xas_load(&xas);
	order = xas_get_order(&xas);
	if (order > aligned && is_folio(entry)) {
		folio = entry;
		folio_get(folio);
	} else if (order > aligned) {
		struct state_delta delta = {
			.n[NR_SHADOW_ENTRIES] = (1L << (order - aligned)) - 1,
		};

		xas_split(&xas, aligned);
		if (!xas_error(&xas))
			account(mapping, &delta);
	}
	xa_unlock(&mapping->tree);
	if (!folio)
		return xas_error(&xas);

	err = split_folio(mapping, folio);
	folio_put(mapping->cache, folio);
	return err;
}
