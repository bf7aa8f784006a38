// SPDX-License-Identifier: MIT
/*
 * The backing store of a scratch cache: data lives in the cache and in swap.
 *
 * Every folio is one page. A dirty folio is the only copy of its data. A clean
 * one has the swap entry of its copy in its private word, and eviction leaves
 * that entry in the tree. A clean folio with no entry is a hole, full of zeros.
 */
#include <stdlib.h>
#include <string.h>

#include "backing.h"

static int scratch_init(struct pc_cache *cache, const struct pc_config *config)
{
	cache->swap = malloc(sizeof(*cache->swap));
	if (!cache->swap)
		return -ENOMEM;
	swap_init(cache->swap);
	/* Swap is by the page, and so is the space that a write claims. */
	cache->max_order = 0;
	scratch_set_limits(cache, &config->tunables);
	return 0;
}

static void scratch_destroy(struct pc_cache *cache)
{
	swap_destroy(cache->swap);
	free(cache->swap);
}

static int scratch_resize(struct pc_cache *cache,
			  const struct pc_tunables *tunables)
{
	unsigned long pages = page_of(tunables->cache_size);
	bool shrinks = pages < cache_pages(cache);
	int err = scratch_set_limits(cache, tunables);

	if (err)
		return err;
	if (budget_resize(cache, pages))
		return swap_error(cache->swap);
	/* Claiming no pages waits until enough are clean for reads to go on. */
	return shrinks ? swap_throttle(cache, 0) : 0;
}

static unsigned long scratch_replace_values(struct pc_folio *folio,
					    unsigned long first,
					    const struct xa_tally *values,
					    struct state_delta *delta)
{
	folio->swap = first;
	delta->n[NR_SWAPPED] -= values->indices;
	return 0;
}

static unsigned long scratch_evict_folio(struct pc_folio *folio,
					 unsigned long shadow,
					 struct state_delta *delta)
{
	(void)shadow;
	delta->n[NR_SWAPPED] += folio->swap != 0;
	return folio->swap;
}

static void scratch_release_folios(struct pc_cache *cache,
				   struct pc_folio **folios, unsigned int count,
				   struct state_delta *delta)
{
	unsigned long entries[DISCARD_BATCH];
	unsigned int nr_entries = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (folios[i]->swap)
			entries[nr_entries++] = folios[i]->swap;
	}
	if (nr_entries)
		swap_free(cache->swap, entries, nr_entries);
	delta->n[NR_DATA] -= count;
}

static void scratch_uncount_values(const struct xa_tally *values,
				   struct state_delta *delta)
{
	delta->n[NR_SWAPPED] -= values->indices;
	delta->n[NR_DATA] -= values->indices;
}

static void scratch_free_values(struct pc_cache *cache,
				const unsigned long *values, unsigned int count)
{
	swap_free(cache->swap, values, count);
}

static int scratch_read_folios(struct pc_mapping *mapping,
			       struct folio_batch *batch)
{
	struct pc_cache *cache = mapping->cache;
	struct swap_page pages[PC_MAX_IO_PAGES];
	unsigned int count = 0;
	int err;

	for (unsigned int i = 0; i < batch->count; i++) {
		struct pc_folio *folio = batch->folios[i];
		char *data = folio_data(&cache->pool, folio);

		if (folio->swap)
			pages[count++] =
				(struct swap_page){ data, folio->swap };
		else
			memset(data, 0, PC_PAGE_SIZE);
	}
	if (!count)
		return 0;
	err = swap_read(cache->swap, pages, count);
	if (!err)
		count_event(cache, EV_SWAPINS, count);
	return err;
}

static int scratch_read_page(struct pc_mapping *mapping, unsigned long index,
			     void *page)
{
	struct swap *swap = mapping->cache->swap;
	struct swap_page swapped = { .data = page };
	void *entry;
	int err;

	xa_lock(&mapping->tree);
	entry = xa_load(&mapping->tree, index);
	if (xa_is_value(entry)) {
		swapped.entry = xa_to_value(entry);
		swap_file_get(swap, swap_file_of(swapped.entry));
	}
	xa_unlock(&mapping->tree);
	if (!swapped.entry) {
		memset(page, 0, PC_PAGE_SIZE);
		return entry != NULL;
	}
	err = swap_read(swap, &swapped, 1);
	swap_file_put(swap, swap_file_of(swapped.entry));
	return xa_load(&mapping->tree, index) == entry ? err : 1;
}

/* The write takes what space there is, and may come up short. */
static int scratch_write(struct write *write)
{
	struct pc_cache *cache = write->mapping->cache;
	unsigned long pages = write_pages(write), first = page_of(write->start);
	unsigned long end = first + pages, claimed;
	int err = swap_throttle(cache, pages);
	struct fill fill;

	if (err)
		return err;
	fill_begin(&fill, write->mapping, pages);
	claimed = scratch_claim(write->mapping, first, &end);
	write->end = min_of(write->end, bytes_of(end));
	err = end > first ? write_to_folios(write, &fill) : -ENOSPC;
	swap_unclaim(cache->swap, claimed);
	fill_end(&fill);
	dirty_unclaim(cache, pages);
	return err;
}

void scratch_mark_dirty(struct pc_mapping *mapping, struct pc_folio **folios,
			unsigned int count)
{
	struct state_delta delta = { 0 };
	bool first;

	for (unsigned int i = 0; i < count; i++) {
		if (folios[i]->swap)
			swap_free(mapping->cache->swap, &folios[i]->swap, 1);
		else if (!folio_test(folios[i], FOLIO_DIRTY))
			delta.n[NR_DATA]++; /* it was a hole */
		folios[i]->swap = 0;
	}
	if (delta.n[NR_DATA])
		mapping_mod_state(mapping, &delta);
	folios_mark_dirty(mapping, folios, count, &first);
}

/*
 * Only dirty folios are pinned. A hole costs nothing to fill again, and a copy
 * in swap would waste its slot, so a folio gives that up to be pinned.
 */
static bool pin_dirty_folios(struct pc_mapping *mapping,
			     struct pc_folio **folios, unsigned int count)
{
	struct pc_folio *dirty[PC_MAX_IO_PAGES];
	unsigned int nr_dirty = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (folio_test(folios[i], FOLIO_DIRTY) &&
		    !folio_test(folios[i], FOLIO_PINNED))
			dirty[nr_dirty++] = folios[i];
	}
	return !nr_dirty || folios_pin(mapping, dirty, nr_dirty);
}

static void scratch_write_end(struct pc_mapping *mapping,
			      struct pc_folio **folios, unsigned int count)
{
	scratch_mark_dirty(mapping, folios, count);
	/* It may have been a hole. fill_publish() pins folios that are new. */
	if (pc_is_pinned(mapping) && folio_test(*folios, FOLIO_UPTODATE))
		pin_dirty_folios(mapping, folios, count);
}

static int scratch_pin_folio(struct pc_folio *folio, void *arg)
{
	(void)arg;
	if (folio->swap)
		scratch_mark_dirty(folio->mapping, &folio, 1);
	return pin_dirty_folios(folio->mapping, &folio, 1) ? 0 : -ENOSPC;
}

static int scratch_pin_range(struct pc_mapping *mapping, unsigned long index,
			     unsigned long end)
{
	int err = swap_throttle(mapping->cache, end - index);

	if (err)
		return err;
	err = pin_range_with(mapping, index, end, scratch_pin_folio);
	dirty_unclaim(mapping->cache, end - index);
	return err;
}

static bool scratch_pin_new_folios(struct pc_mapping *mapping,
				   struct pc_folio **folios, unsigned int count)
{
	if (swap_throttle_try(mapping->cache, count)) {
		for (unsigned int i = 0; i < count; i++) {
			if (folios[i]->swap)
				scratch_mark_dirty(mapping, &folios[i], 1);
		}
		dirty_unclaim(mapping->cache, count);
	}
	return pin_dirty_folios(mapping, folios, count);
}

static bool scratch_can_pageout(struct pc_cache *cache)
{
	return swap_working(cache->swap);
}

static bool scratch_clean_pages(struct pc_cache *cache, bool first_call)
{
	(void)first_call;
	return swapout_victims(cache);
}

/* A failure here matters only if an edge turns out not to be dirty already. */
static void scratch_reserve_edges(struct invalidation *inv)
{
	inv->reserve_error = swap_throttle(inv->mapping->cache, 2);
	if (inv->reserve_error)
		return;
	inv->reserved = 2;
	budget_reserve(inv->mapping->cache, inv->reserved);
}

static void scratch_unreserve_edges(struct invalidation *inv)
{
	struct pc_cache *cache = inv->mapping->cache;

	for (int i = 0; i < 2; i++) {
		if (inv->edges[i].folio)
			folio_put(cache, inv->edges[i].folio);
	}
	budget_unreserve(cache, inv->reserved);
	if (!inv->reserve_error)
		dirty_unclaim(cache, 2);
}

/* Swap cannot zero its copy, so the page comes in and will be dirtied. */
static int scratch_prepare_edge(struct invalidation *inv, struct edge *edge)
{
	struct fill fill = { .mapping = inv->mapping,
			     .reserved = inv->reserved };
	unsigned long index = page_of(edge->start);
	int err;

	if (!xa_get_mark(&inv->mapping->tree, index, MARK_DATA))
		return 0;
	if (inv->reserve_error) {
		edge->folio = pc_lookup(inv->mapping, index);
		return edge->folio && folio_test(edge->folio, FOLIO_DIRTY) ?
			       0 :
			       inv->reserve_error;
	}
	err = fill_get_folios(&fill, index, index + 1, FILL_UNUSED);
	inv->reserved = fill.reserved;
	if (!err)
		edge->folio = fill.batch.folios[0];
	return err;
}

static void scratch_zero_edge(struct invalidation *inv, struct edge *edge)
{
	if (!edge->folio)
		return;
	folio_lock_and_zero(edge->folio, edge);
	scratch_mark_dirty(inv->mapping, &edge->folio, 1);
	folio_unlock(edge->folio, FOLIO_UPTODATE);
	folio_put(inv->mapping->cache, edge->folio);
	edge->folio = NULL;
}

/* Evicts the folios that swap has a copy of. */
static void scratch_dontneed(struct invalidation *inv, uint64_t start,
			     uint64_t end)
{
	struct pc_mapping *mapping = inv->mapping;
	unsigned long index = pages_for(start);
	struct folio_batch batch;

	(void)end;
	while (read_state(mapping->state, NR_RESIDENT) >
		       read_state(mapping->state, NR_DIRTY) &&
	       lookup_batch(mapping, &index, inv->end, &batch))
		reclaim_batch(mapping, &batch);
}

const struct backing_store scratch_store = {
	.value_kind = PC_PAGE_SWAPPED,
	.init = scratch_init,
	.destroy = scratch_destroy,
	.resize = scratch_resize,
	.replace_values = scratch_replace_values,
	.evict_folio = scratch_evict_folio,
	.release_folios = scratch_release_folios,
	.uncount_values = scratch_uncount_values,
	.free_values = scratch_free_values,
	.release_space = scratch_release_space,
	.read_folios = scratch_read_folios,
	.read_page = scratch_read_page,
	.write = scratch_write,
	.write_end = scratch_write_end,
	.pin_range = scratch_pin_range,
	.pin_new_folios = scratch_pin_new_folios,
	.min_resident = scratch_unswappable,
	.can_pageout = scratch_can_pageout,
	.start_pageout = swapout_start,
	.pageout_running = swapout_under_way,
	.clean_pages = scratch_clean_pages,
	.clean_mapping = swapout_mapping,
	.reserve_edges = scratch_reserve_edges,
	.unreserve_edges = scratch_unreserve_edges,
	.prepare_edge = scratch_prepare_edge,
	.zero_edge = scratch_zero_edge,
	.dontneed = scratch_dontneed,
};
