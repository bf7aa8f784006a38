// SPDX-License-Identifier: MIT
/* Pinning: folios that stay off the lists, and so out of reclaim's reach. */
#include "cache.h"

/* With the dirty pages' share, this leaves at least a quarter for reads. */
unsigned long pin_limit(unsigned long pages)
{
	return min_of(pages / 2,
		      excess_of(pages, 2 * budget_spare_pages(pages)));
}

/* How many more clean pages fit under the cap, beside the dirty ones. */
static unsigned long room_beside_dirty(struct pc_cache *cache)
{
	if (cache->scratch)
		return ULONG_MAX;
	return excess_of(unevictable_cap(cache),
			 read_state(cache->state, NR_DIRTY) +
				 read_state(cache->state, NR_PINNED));
}

bool pc_is_pinned(struct pc_mapping *mapping)
{
	return load_relaxed(&mapping->pinned);
}

/* A scratch hole costs nothing to fill again, and has claimed no space. */
static bool wants_pin(struct pc_cache *cache, struct pc_folio *folio)
{
	return !folio_test(folio, FOLIO_PINNED) &&
	       (!cache->scratch || folio_test(folio, FOLIO_DIRTY));
}

static void pin_folio(struct pc_cache *cache, struct xa_state *xas,
		      struct pc_folio *folio)
{
	xas_set(xas, folio->index);
	xas_load(xas);
	xas_set_mark(xas, MARK_PINNED);
	folio_set(folio, FOLIO_PINNED);
	/* If reclaim has it, lists_putback() will see the flag. */
	if (lists_remove(cache, folio))
		folio_set_place(folio, PLACE_PINNED);
}

/* Pins busy folios while there is room. False if there was not. */
static bool try_pin(struct pc_mapping *mapping, struct pc_folio **folios,
		    unsigned int count)
{
	struct pc_cache *cache = mapping->cache;
	XA_STATE(xas, &mapping->tree, 0);
	struct state_delta delta = { 0 };
	unsigned long room, clean_room;
	unsigned int i;

	xa_lock(&mapping->tree);
	pthread_mutex_lock(&cache->lru_lock);
	room = excess_of(load_relaxed(&cache->live.pin_limit),
			 read_state(cache->state, NR_PINNED));
	clean_room = min_of(room, room_beside_dirty(cache));
	for (i = 0; i < count; i++) {
		if (!wants_pin(cache, folios[i]))
			continue;
		if (delta.n[NR_PINNED] + folio_pages(folios[i]) >
		    (folio_test(folios[i], FOLIO_DIRTY) ? room : clean_room))
			break;
		pin_folio(cache, &xas, folios[i]);
		delta.n[NR_PINNED] += folio_pages(folios[i]);
	}
	account(mapping, &delta);
	pthread_mutex_unlock(&cache->lru_lock);
	xa_unlock(&mapping->tree);
	return i == count;
}

/* Folios that have been truncated hold their room until they are freed. */
static bool folios_pin(struct pc_mapping *mapping, struct pc_folio **folios,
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

/*
 * A slot that cannot be evicted to would be swap space wasted, so scratch
 * folios give theirs up to be pinned. The caller has claimed room for that.
 */
static void drop_swap_copies(struct pc_mapping *mapping,
			     struct pc_folio **folios, unsigned int count)
{
	for (unsigned int i = 0; i < count && mapping->cache->scratch; i++) {
		if (folios[i]->swap)
			folios_dirty(mapping, &folios[i], 1);
	}
}

void folios_pin_filled(struct pc_mapping *mapping, struct pc_folio **folios,
		       unsigned int count)
{
	struct pc_cache *cache = mapping->cache;

	if (cache->scratch && swap_throttle_try(cache, count)) {
		drop_swap_copies(mapping, folios, count);
		dirty_unclaim(cache, count);
	}
	folios_pin(mapping, folios, count);
}

void folio_pin_filled_hole(struct pc_mapping *mapping, struct pc_folio *folio)
{
	if (mapping->cache->scratch && pc_is_pinned(mapping) &&
	    wants_pin(mapping->cache, folio))
		folios_pin(mapping, &folio, 1);
}

/* Takes over the reference. */
static int pin_one(struct pc_mapping *mapping, struct pc_folio *folio)
{
	bool pinned;

	folio_lock(folio);
	drop_swap_copies(mapping, &folio, 1);
	pinned = folio_test(folio, FOLIO_PINNED) ||
		 folios_pin(mapping, &folio, 1);
	folio_unlock(folio, 0);
	folio_put(mapping->cache, folio);
	return pinned ? 0 : -ENOSPC;
}

static int pin_chunk(struct pc_mapping *mapping, unsigned long index,
		     unsigned long end)
{
	struct pc_cache *cache = mapping->cache;
	unsigned long pages = end - index, reserved = pages;
	int err = cache->scratch ? scratch_reserve(cache, pages) :
				   budget_reserve(cache, pages);
	struct fill fill;

	if (err)
		return err;
	io_lock_shared(mapping);
	end = min_of(end, pages_for(pc_size(mapping)));
	while (index < end && !err) {
		struct pc_folio *folio = lookup_filled(mapping, index);

		if (folio) {
			index = folio_end(folio);
			err = pin_one(mapping, folio);
			continue;
		}
		err = fill_read(mapping, &fill, &reserved, index, end,
				FOLIO_UNUSED);
		for (unsigned int i = 0; i < fill.batch.count; i++) {
			if (pin_one(mapping, fill.batch.folios[i]))
				err = -ENOSPC;
		}
		index = fill.end;
	}
	io_unlock(mapping);
	budget_unreserve(cache, reserved);
	if (cache->scratch)
		dirty_unclaim(cache, pages);
	return err;
}

static unsigned long count_pinned(struct pc_mapping *mapping,
				  unsigned long index, unsigned long end)
{
	XA_STATE(xas, &mapping->tree, index);
	unsigned long pages = 0;
	struct pc_folio *folio;

	xa_lock(&mapping->tree);
	xas_for_each_marked(&xas, folio, end - 1, MARK_PINNED)
		pages += min_of(folio_end(folio), end) -
			 max_of(folio->index, index);
	xa_unlock(&mapping->tree);
	return pages;
}

static int make_room(struct pc_mapping *mapping, unsigned long index,
		     unsigned long end)
{
	struct pc_cache *cache = mapping->cache;
	unsigned long pages;
	int err;

	pc_drain(cache);
	if (index >= end)
		return 0;
	pages = end - index - count_pinned(mapping, index, end);
	if (pages + read_state(cache->state, NR_PINNED) >
	    load_relaxed(&cache->live.pin_limit))
		return -ENOSPC;
	if (pages <= room_beside_dirty(cache))
		return 0;
	err = pc_sync_all(cache);
	return pages <= room_beside_dirty(cache) ? 0 : err;
}

int pc_pin(struct pc_mapping *mapping, uint64_t offset, uint64_t length)
{
	unsigned long end =
		pages_for(range_end(offset, length, pc_size(mapping)));
	unsigned long index = page_of(offset), next;
	int err;

	pthread_mutex_lock(&mapping->cache->tune_lock);
	err = make_room(mapping, index, end);
	if (!err) {
		store_relaxed(&mapping->pinned, true);
		for (; index < end && !err; index = next) {
			next = min_of(align_up(index + 1, MIB_PAGES), end);
			err = pin_chunk(mapping, index, next);
		}
	}
	pthread_mutex_unlock(&mapping->cache->tune_lock);
	return err;
}

/* Returns whether there may be more. */
static bool unpin_some(struct pc_mapping *mapping)
{
	struct pc_cache *cache = mapping->cache;
	XA_STATE(xas, &mapping->tree, 0);
	struct state_delta delta = { 0 };
	unsigned int budget = PC_MAX_IO_PAGES;
	struct pc_folio *folio;

	xa_lock(&mapping->tree);
	pthread_mutex_lock(&cache->lru_lock);
	xas_for_each_marked(&xas, folio, ULONG_MAX, MARK_PINNED) {
		xas_clear_mark(&xas, MARK_PINNED);
		folio_clear(folio, FOLIO_PINNED);
		if (folio_place(folio) == PLACE_PINNED)
			lists_putback(cache, folio);
		delta.n[NR_PINNED] -= folio_pages(folio);
		if (!--budget)
			break;
	}
	account(mapping, &delta);
	pthread_mutex_unlock(&cache->lru_lock);
	xa_unlock(&mapping->tree);
	return !budget;
}

void pc_unpin(struct pc_mapping *mapping)
{
	pthread_mutex_lock(&mapping->cache->tune_lock);
	/* Exclusively, or a fill that has seen the flag could pin behind us. */
	io_lock_exclusive(mapping);
	store_relaxed(&mapping->pinned, false);
	while (unpin_some(mapping))
		;
	io_unlock(mapping);
	pthread_mutex_unlock(&mapping->cache->tune_lock);
}
