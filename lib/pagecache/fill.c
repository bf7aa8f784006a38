// SPDX-License-Identifier: MIT
/*
 * Bringing folios in.
 *
 * A fill first inserts busy placeholders, and only then reads. So nobody else
 * reads the same pages, and no write can slip in to be overwritten by old data.
 */
#include <string.h>

#include "cache.h"

/* The first index in [index, end) that has a folio, or `end`. */
static unsigned long next_folio(struct xa_state *xas, unsigned long index,
				unsigned long end)
{
	void *entry;

	xas_set(xas, index);
	xas_for_each(xas, entry, end - 1) {
		if (is_folio(entry))
			return max_of(index, ((struct pc_folio *)entry)->index);
	}
	return end;
}

/* Tallies the values that a new folio will replace, and returns the first. */
static unsigned long find_values(struct xa_state *xas, struct pc_folio *folio,
				 struct xa_tally *values,
				 struct state_delta *delta)
{
	unsigned long first = 0;
	void *entry;

	xas_set(xas, folio->index);
	xas_for_each(xas, entry, folio_end(folio) - 1) {
		unsigned int order = xas_get_order(xas);

		values->entries++;
		values->indices += 1UL << min_of(order, folio->order);
		if (!first)
			first = xa_to_value(entry);
		if (order < folio->order)
			continue;
		/* The rest of a larger shadow stays a shadow. */
		if (order > folio->order) {
			xas_split(xas, folio->order);
			if (!xas_error(xas))
				delta->n[NR_SHADOW_ENTRIES] +=
					(1L << (order - folio->order)) - 1;
		}
		break;
	}
	return first;
}

static int insert_placeholder(struct pc_mapping *mapping, struct xa_state *xas,
			      struct fill *fill, struct pc_folio *folio,
			      struct state_delta *delta)
{
	struct pc_cache *cache = mapping->cache;
	struct xa_tally values = { 0 };
	unsigned long value;

	folio->mapping = mapping;
	folio->index = fill->end;
	value = find_values(xas, folio, &values, delta);
	folio->swap = cache->scratch ? value : 0;
	store_relaxed(&folio->flags, FOLIO_BUSY);
	folio_set_place(folio, PLACE_NONE);
	folio_thaw(folio, 1);
	if (xas_error(xas))
		return xas_error(xas);

	xas_set_order(xas, folio->index, folio->order);
	xas_store(xas, folio);
	if (xas_error(xas))
		return xas_error(xas);
	folio_get(folio);

	delta->n[NR_RESIDENT] += folio_pages(folio);
	delta->n[NR_FOLIOS]++;
	if (cache->scratch) {
		delta->n[NR_SWAPPED] -= values.indices;
	} else {
		uncount_values(cache, delta, &values);
		fill->refaults += values.indices;
	}
	fill->shadows[fill->batch.count] = cache->scratch ? 0 : value;
	fill->batch.folios[fill->batch.count++] = folio;
	fill->end = folio_end(folio);
	return 0;
}

/* Folios stay small beside the cache, whatever its size is by now. */
static unsigned int max_order(struct pc_cache *cache)
{
	return min_of(cache->max_order, log2_floor(cache_pages(cache) / 8));
}

int fill_begin(struct pc_mapping *mapping, struct fill *fill,
	       unsigned long *reserved, unsigned long index, unsigned long end)
{
	struct pc_cache *cache = mapping->cache;
	XA_STATE(xas, &mapping->tree, index);
	unsigned int limit = max_order(cache);
	struct state_delta delta = { 0 };
	int err = 0;

	fill->batch.count = 0;
	fill->refaults = 0;
	fill->end = index;
	/* Only a request that has failed to insert can run out. */
	if (!*reserved)
		return -ENOMEM;

	xa_lock(&mapping->tree);
	end = next_folio(&xas, index, min_of(end, index + *reserved));
	while (fill->end < end && !err) {
		struct pc_folio *folio =
			pool_alloc(&cache->pool, reserved,
				   order_at(fill->end, end - fill->end, limit));

		err = insert_placeholder(mapping, &xas, fill, folio, &delta);
		if (err)
			folio_put(cache, folio);
	}
	account(mapping, &delta);
	xa_unlock(&mapping->tree);
	return fill->batch.count ? 0 : err;
}

void fill_finish(struct pc_mapping *mapping, struct fill *fill,
		 unsigned int flags)
{
	struct pc_cache *cache = mapping->cache;
	struct folio_batch *batch = &fill->batch;
	unsigned long activated = 0;

	pthread_mutex_lock(&cache->lru_lock);
	for (unsigned int i = 0; i < batch->count; i++) {
		if (lru_add(&cache->lru, batch->folios[i], fill->shadows[i]))
			activated += folio_pages(batch->folios[i]);
	}
	pthread_mutex_unlock(&cache->lru_lock);
	count_event(cache, EV_REFAULTS, fill->refaults);
	count_event(cache, EV_REFAULT_ACTIVATIONS,
		    min_of(activated, fill->refaults));

	if (pc_is_pinned(mapping))
		folios_pin_filled(mapping, batch->folios, batch->count);
	for (unsigned int i = 0; i < batch->count; i++)
		folio_unlock(batch->folios[i], FOLIO_UPTODATE | flags);
}

/* Takes the placeholders out again. Swap entries return; shadows do not. */
static void fill_abort(struct pc_mapping *mapping, struct folio_batch *batch)
{
	XA_STATE(xas, &mapping->tree, 0);
	struct state_delta delta = { 0 };

	xa_lock(&mapping->tree);
	for (unsigned int i = 0; i < batch->count; i++) {
		struct pc_folio *folio = batch->folios[i];

		xas_set(&xas, folio->index);
		xas_store(&xas, folio->swap ? xa_mk_value(folio->swap) : NULL);
		delta.n[NR_RESIDENT] -= folio_pages(folio);
		delta.n[NR_FOLIOS]--;
		delta.n[NR_SWAPPED] += folio->swap != 0;
	}
	account(mapping, &delta);
	xa_unlock(&mapping->tree);

	for (unsigned int i = 0; i < batch->count; i++) {
		folio_unlock(batch->folios[i], 0);
		folio_drop(batch->folios[i]); /* the tree's; ours is left */
	}
	folios_put(mapping->cache, batch->folios, batch->count);
	batch->count = 0;
}

static int read_from_storage(struct pc_mapping *mapping,
			     struct folio_batch *batch)
{
	struct iovec iov[PC_MAX_IO_PAGES];
	int count = 0;
	ssize_t got;

	for (unsigned int i = 0; i < batch->count; i++)
		iov_append(iov, &count,
			   folio_data(&mapping->cache->pool, batch->folios[i]),
			   bytes_of(folio_pages(batch->folios[i])));
	got = storage_read(mapping, iov, count,
			   bytes_of(batch->folios[0]->index));
	if (got < 0)
		return (int)got;
	count_event(mapping->cache, EV_READ_BYTES, got);
	return 0;
}

static int read_from_swap(struct pc_cache *cache, struct folio_batch *batch)
{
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
	err = swap_read(&cache->swap, pages, count);
	if (!err)
		count_event(cache, EV_SWAPINS, count);
	return err;
}

int fill_read(struct pc_mapping *mapping, struct fill *fill,
	      unsigned long *reserved, unsigned long index, unsigned long end,
	      unsigned int flags)
{
	int err = fill_begin(mapping, fill, reserved, index, end);

	if (err || !fill->batch.count)
		return err;
	if (mapping->cache->scratch)
		err = read_from_swap(mapping->cache, &fill->batch);
	else
		err = read_from_storage(mapping, &fill->batch);
	if (err)
		fill_abort(mapping, &fill->batch);
	else
		fill_finish(mapping, fill, flags);
	return err;
}

int fill_page(struct pc_mapping *mapping, unsigned long *reserved,
	      unsigned long index, struct pc_folio **foliop)
{
	struct fill fill;

	while (!(*foliop = lookup_filled(mapping, index))) {
		int err = fill_read(mapping, &fill, reserved, index, index + 1,
				    FOLIO_UNUSED);

		if (err)
			return err;
		if (fill.batch.count) {
			*foliop = fill.batch.folios[0];
			break;
		}
	}
	return 0;
}
