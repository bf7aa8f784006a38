// SPDX-License-Identifier: MIT
/*
 * Finding folios without a lock.
 *
 * A reader loads the slot under RCU, takes a reference unless the count is
 * zero, and loads the slot again. A folio leaves its slot in one of three ways,
 * each safe against such a reader:
 *
 * - Reclaim and split freeze the count first, so a reader either holds them off
 *   or fails to get its reference. If it gets one on the descriptor's next
 *   life, the slot has changed.
 * - A batched truncate or a failed fill clears the slot, then drops the tree's
 * reference. A reader that passed its check keeps the folio until it is done.
 * - Trim leaves the slot as it is, inside a detached subtree, so the check
 *   cannot fail. There the tree's reference outlasts a grace period instead.
 *
 * In the last two the reader returns data from just before an invalidation
 * that it overlapped, which is a legal order.
 */
#include "core.h"

static struct pc_folio *get_folio(struct pc_cache *cache, struct xa_state *xas,
				  unsigned long index)
{
	for (;;) {
		struct pc_folio *folio;

		xas_set(xas, index);
		folio = xas_load(xas);
		if (xas_retry(xas, folio))
			continue;
		if (!is_folio(folio))
			return NULL;
		if (!folio_try_get(folio)) {
			/* It is frozen under the tree's lock, but briefly. */
			sched_yield();
			continue;
		}
		/* A split may have left it in this slot, but shorter. */
		if (xas_reload(xas) == folio &&
		    index - folio->index < folio_pages(folio))
			return folio;
		folio_put(cache, folio);
	}
}

struct pc_folio *pc_lookup(struct pc_mapping *mapping, unsigned long index)
{
	XA_STATE(xas, &mapping->tree, index);
	struct pc_folio *folio;

	xa_read_lock();
	folio = get_folio(mapping->cache, &xas, index);
	xa_read_unlock();
	return folio;
}

/*
 * The descriptors of single pages are scattered, and taking a reference stalls
 * the CPU until its cache line has come. So ask for a run's lines all at once.
 */
static void prefetch_folios(struct xa_state *xas, unsigned long index,
			    unsigned long end)
{
	for (; index < end; index++) {
		void *entry;

		xas_set(xas, index);
		entry = xas_load(xas);
		if (xas_retry(xas, entry) || !is_folio(entry))
			break;
		__builtin_prefetch(entry, 1);
	}
}

unsigned long lookup_run(struct pc_mapping *mapping, unsigned long index,
			 unsigned long end, struct pc_folio **folios,
			 int *count)
{
	XA_STATE(xas, &mapping->tree, index);

	xa_read_lock();
	if (!mapping->cache->max_order && index + 1 < end)
		prefetch_folios(&xas, index, end);
	while (index < end) {
		struct pc_folio *folio = get_folio(mapping->cache, &xas, index);

		if (!folio)
			break;
		if (!folio_test(folio, FOLIO_UPTODATE)) {
			folio_put(mapping->cache, folio);
			break;
		}
		folios[(*count)++] = folio;
		index = folio_end(folio);
	}
	xa_read_unlock();
	return min_of(index, end);
}

struct pc_folio *lookup_filled(struct pc_mapping *mapping, unsigned long index)
{
	struct pc_folio *folio;

	while ((folio = pc_lookup(mapping, index))) {
		if (folio_wait_uptodate(folio))
			break;
		/* That fill failed, and has taken its placeholder out. */
		folio_put(mapping->cache, folio);
	}
	return folio;
}

bool lookup_batch(struct pc_mapping *mapping, unsigned long *index,
		  unsigned long end, struct folio_batch *batch)
{
	/* Bounds the time under the lock where there are few folios. */
	unsigned int budget = 16 * PC_MAX_IO_PAGES;
	XA_STATE(xas, &mapping->tree, *index);
	void *entry;

	batch->count = 0;
	if (*index >= end)
		return false;
	*index = end;
	xa_lock(&mapping->tree);
	xas_for_each(&xas, entry, end - 1) {
		if (batch->count == PC_MAX_IO_PAGES || !budget--) {
			*index = xas_index(&xas);
			break;
		}
		if (is_folio(entry)) {
			folio_get(entry);
			batch->folios[batch->count++] = entry;
		}
	}
	xa_unlock(&mapping->tree);
	return true;
}

bool range_resident(struct pc_mapping *mapping, unsigned long index,
		    unsigned long end)
{
	XA_STATE(xas, &mapping->tree, index);

	xa_read_lock();
	while (index < end) {
		void *entry;

		xas_set(&xas, index);
		entry = xas_load(&xas);
		if (xas_retry(&xas, entry) || !is_folio(entry))
			break;
		index = align_up(index + 1, 1UL << xas_get_order(&xas));
	}
	xa_read_unlock();
	return index >= end;
}
