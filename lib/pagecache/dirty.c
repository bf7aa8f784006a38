// SPDX-License-Identifier: MIT
/*
 * How a folio becomes dirty, and clean again.
 *
 *	clean --folios_dirty()--> dirty --folios_clean()--> clean
 *
 * Both edges are taken under FOLIO_BUSY, which write-back holds across its I/O.
 * So the data is stable while it is written, no write can be missed, and a
 * folio whose write failed has simply never stopped being dirty.
 */
#include "cache.h"

/* The copy in swap is about to be stale; a hole is about to be data. */
static void drop_swap_copy(struct pc_cache *cache, struct pc_folio *folio,
			   struct state_delta *delta)
{
	if (folio->swap)
		swap_free(&cache->swap, &folio->swap, 1);
	else if (!folio_test(folio, FOLIO_DIRTY))
		delta->n[NR_DATA]++;
	folio->swap = 0;
}

/* Returns whether these are the first marked folios of the mapping. */
static bool set_marks(struct pc_mapping *mapping, struct pc_folio **folios,
		      unsigned int count)
{
	XA_STATE(xas, &mapping->tree, 0);
	bool first;

	xa_lock(&mapping->tree);
	first = !xa_marked(&mapping->tree, MARK_DATA);
	for (unsigned int i = 0; i < count; i++) {
		xas_set(&xas, folios[i]->index);
		xas_load(&xas);
		xas_set_mark(&xas, MARK_DATA);
	}
	xa_unlock(&mapping->tree);
	return first;
}

void folios_dirty(struct pc_mapping *mapping, struct pc_folio **folios,
		  unsigned int count)
{
	struct pc_cache *cache = mapping->cache;
	unsigned long before = read_state(cache->state, NR_DIRTY);
	unsigned long threshold = dirty_limit(cache) / 2;
	struct state_delta delta = { 0 };

	for (unsigned int i = 0; i < count; i++) {
		struct pc_folio *folio = folios[i];

		if (cache->scratch)
			drop_swap_copy(cache, folio, &delta);
		if (!folio_test(folio, FOLIO_DIRTY)) {
			folio_set(folio, FOLIO_DIRTY);
			delta.n[NR_DIRTY] += folio_pages(folio);
		}
	}
	if (!delta.n[NR_DIRTY])
		return;
	account(mapping, &delta);
	if (set_marks(mapping, folios, count) && !cache->scratch)
		flusher_watch(mapping);
	if (!cache->scratch && before <= threshold &&
	    before + delta.n[NR_DIRTY] > threshold)
		event_signal(&cache->flusher.wake);
}

void folios_clean(struct pc_mapping *mapping, struct pc_folio **folios,
		  unsigned int count)
{
	struct pc_cache *cache = mapping->cache;
	XA_STATE(xas, &mapping->tree, 0);
	struct state_delta delta = { 0 };

	xa_lock(&mapping->tree);
	pthread_mutex_lock(&cache->lru_lock);
	for (unsigned int i = 0; i < count; i++) {
		struct pc_folio *folio = folios[i];

		folio_clear(folio, FOLIO_DIRTY);
		delta.n[NR_DIRTY] -= folio_pages(folio);
		if (folio_place(folio) == PLACE_LAUNDRY) {
			lists_remove(cache, folio);
			lists_add(cache, folio, PLACE_READY);
		}
		if (cache->scratch)
			continue;
		extents_clear(&folio->dirty);
		xas_set(&xas, folio->index);
		xas_load(&xas);
		xas_clear_mark(&xas, MARK_DATA);
		xas_clear_mark(&xas, MARK_FAILED);
	}
	pthread_mutex_unlock(&cache->lru_lock);
	account(mapping, &delta);
	xa_unlock(&mapping->tree);
}

void folios_mark_failed(struct pc_mapping *mapping, struct pc_folio **folios,
			unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		xa_set_mark(&mapping->tree, folios[i]->index, MARK_FAILED);
}

void folios_end_write(struct pc_cache *cache, struct folio_batch *batch)
{
	for (unsigned int i = 0; i < batch->count; i++)
		folio_unlock(batch->folios[i], 0);
	folios_put(cache, batch->folios, batch->count);
	event_signal(&cache->progress);
}
