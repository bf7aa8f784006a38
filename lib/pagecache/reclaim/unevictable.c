// SPDX-License-Identifier: MIT
/* Pinned folios, which stay off the lists and so out of reclaim's reach. */
#include "internal.h"

/* With the dirty pages' share, this leaves at least a quarter for reads. */
unsigned long pin_limit(unsigned long pages)
{
	return min_of(pages / 2,
		      excess_of(pages, 2 * budget_spare_pages(pages)));
}

unsigned long pin_room_beside_dirty(struct pc_cache *cache)
{

	return excess_of(unevictable_cap(cache),
			 read_state(cache->state, NR_DIRTY) +
				 read_state(cache->state, NR_PINNED));
}

/* Under the LRU lock, which is what pinning counts under. */
bool set_pin_limit(struct pc_cache *cache, unsigned long pages)
{
	bool fits;

	lruvec_lock(cache);
	fits = read_state(cache->state, NR_PINNED) <= pin_limit(pages);
	if (fits)
		store_relaxed(&cache->live.pin_limit, pin_limit(pages));
	lruvec_unlock(cache);
	return fits;
}

static void pin_folio(struct pc_cache *cache, struct xa_state *xas,
		      struct pc_folio *folio)
{
	xas_set(xas, folio->index);
	xas_load(xas);
	xas_set_mark(xas, MARK_PINNED);
	folio_set(folio, FOLIO_PINNED);
	/* If reclaim has it, lruvec_putback() will see the flag. */
	if (lruvec_del(cache->lruvec, folio))
		folio_set_lru_state(folio, LRU_PINNED);
}

/* Pins locked folios while there is room. False if there was not. */
static bool try_pin(struct pc_mapping *mapping, struct pc_folio **folios,
		    unsigned int count)
{
	struct pc_cache *cache = mapping->cache;
	XA_STATE(xas, &mapping->tree, 0);
	struct state_delta delta = { 0 };
	unsigned long room, clean_room;
	unsigned int i;

	xa_lock(&mapping->tree);
	lruvec_lock(cache);
	room = excess_of(load_relaxed(&cache->live.pin_limit),
			 read_state(cache->state, NR_PINNED));
	clean_room = min_of(room, pin_room_beside_dirty(cache));
	for (i = 0; i < count; i++) {
		if (folio_test(folios[i], FOLIO_PINNED))
			continue;
		if (delta.n[NR_PINNED] + folio_pages(folios[i]) >
		    (folio_test(folios[i], FOLIO_DIRTY) ? room : clean_room))
			break;
		pin_folio(cache, &xas, folios[i]);
		delta.n[NR_PINNED] += folio_pages(folios[i]);
	}
	mapping_mod_state(mapping, &delta);
	lruvec_unlock(cache);
	xa_unlock(&mapping->tree);
	return i == count;
}

/* Folios that have been truncated hold their room until they are freed. */
bool folios_pin(struct pc_mapping *mapping, struct pc_folio **folios,
		unsigned int count)
{
	bool pending = reaper_pending(mapping->cache);

	if (try_pin(mapping, folios, count))
		return true;
	if (!pending)
		return false;
	pc_drain(mapping->cache);
	return try_pin(mapping, folios, count);
}

bool unpin_some(struct pc_mapping *mapping)
{
	struct pc_cache *cache = mapping->cache;
	XA_STATE(xas, &mapping->tree, 0);
	struct state_delta delta = { 0 };
	unsigned int budget = PC_MAX_IO_PAGES;
	struct pc_folio *folio;

	xa_lock(&mapping->tree);
	lruvec_lock(cache);
	xas_for_each_marked(&xas, folio, ULONG_MAX, MARK_PINNED) {
		xas_clear_mark(&xas, MARK_PINNED);
		folio_clear(folio, FOLIO_PINNED);
		if (folio_lru_state(folio) == LRU_PINNED)
			lruvec_putback(cache->lruvec, folio);
		delta.n[NR_PINNED] -= folio_pages(folio);
		if (!--budget)
			break;
	}
	mapping_mod_state(mapping, &delta);
	lruvec_unlock(cache);
	xa_unlock(&mapping->tree);
	return !budget;
}
