// SPDX-License-Identifier: MIT
/*
 * Looking folios up, and reading in those that are missing.
 *
 * A miss first inserts locked folios, and only then reads into them. So no
 * other thread reads the same pages, and no write can slip in to be overwritten
 * by old data.
 */
#include "io.h"

void fill_begin_reserved(struct fill *fill, struct pc_mapping *mapping,
			 unsigned long pages)
{
	fill->mapping = mapping;
	fill->reserved = pages;
	io_lock_shared(mapping);
}

void fill_begin(struct fill *fill, struct pc_mapping *mapping,
		unsigned long pages)
{
	budget_reserve(mapping->cache, pages);
	fill_begin_reserved(fill, mapping, pages);
}

void fill_end(struct fill *fill)
{
	io_unlock(fill->mapping);
	budget_unreserve(fill->mapping->cache, fill->reserved);
}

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
	folio->private = 0;
	store_relaxed(&folio->flags, FOLIO_LOCKED);
	folio_init_lru_state(folio);
	folio_thaw(folio, 2); /* the tree's reference, and ours */
	if (!xas_error(xas)) {
		xas_set_order(xas, folio->index, folio->order);
		xas_store(xas, folio);
	}
	if (xas_error(xas)) {
		folio_drop(folio);
		return xas_error(xas);
	}

	delta->n[NR_RESIDENT] += folio_pages(folio);
	delta->n[NR_FOLIOS]++;
	if (values.entries)
		value = cache->store->replace_values(folio, value, &values,
						     delta);
	if (value) {
		fill->refaults += values.indices;
		PROBE(refault, mapping, folio->index, values.indices);
	}
	fill->shadows[fill->batch.count] = value;
	fill->batch.folios[fill->batch.count++] = folio;
	fill->end = folio_end(folio);
	return 0;
}

/* Folios stay small beside the cache, whatever its size is by now. */
static unsigned int max_order(struct pc_cache *cache)
{
	return min_of(cache->max_order, log2_floor(cache_pages(cache) / 8));
}

int fill_insert(struct fill *fill, unsigned long index, unsigned long end)
{
	struct pc_mapping *mapping = fill->mapping;
	struct pc_cache *cache = mapping->cache;
	XA_STATE(xas, &mapping->tree, index);
	unsigned int limit = max_order(cache);
	struct state_delta delta = { 0 };
	int err = 0;

	fill->batch.count = 0;
	fill->refaults = 0;
	fill->end = index;
	/* Only a request that has failed to insert can run out. */
	if (!fill->reserved)
		return -ENOMEM;

	xa_lock(&mapping->tree);
	end = next_folio(&xas, index, min_of(end, index + fill->reserved));
	while (fill->end < end && !err) {
		struct pc_folio *folio =
			pool_alloc(&cache->pool, &fill->reserved,
				   order_at(fill->end, end - fill->end, limit));

		err = insert_placeholder(mapping, &xas, fill, folio, &delta);
		if (err)
			folio_put(cache, folio);
	}
	mapping_mod_state(mapping, &delta);
	xa_unlock(&mapping->tree);
	return fill->batch.count ? 0 : err;
}

void fill_publish(struct fill *fill, unsigned int flags)
{
	struct pc_cache *cache = fill->mapping->cache;
	struct folio_batch *batch = &fill->batch;
	unsigned long activated =
		lruvec_add_folios(cache, batch, fill->shadows);
	unsigned int set =
		FOLIO_UPTODATE | (flags & FILL_UNUSED ? FOLIO_READAHEAD : 0);

	count_event(cache, EV_REFAULTS, fill->refaults);
	count_event(cache, EV_REFAULT_ACTIVATIONS,
		    min_of(activated, fill->refaults));
	if (load_relaxed(&fill->mapping->pinned) == PIN_ALL)
		cache->store->pin_new_folios(fill->mapping, batch->folios,
					     batch->count);
	for (unsigned int i = 0; i < batch->count; i++)
		folio_unlock(batch->folios[i], set);
}

/* Takes the placeholders out again. Swap entries return; shadows do not. */
static void fill_abort(struct pc_mapping *mapping, struct folio_batch *batch)
{
	XA_STATE(xas, &mapping->tree, 0);
	struct state_delta delta = { 0 };

	xa_lock(&mapping->tree);
	for (unsigned int i = 0; i < batch->count; i++) {
		struct pc_folio *folio = batch->folios[i];
		unsigned long value =
			mapping->cache->store->evict_folio(folio, 0, &delta);

		assert(!folio_test(folio, FOLIO_UPTODATE | FOLIO_DIRTY));
		xas_set(&xas, folio->index);
		xas_store(&xas, value ? xa_mk_value(value) : NULL);
		delta.n[NR_RESIDENT] -= folio_pages(folio);
		delta.n[NR_FOLIOS]--;
	}
	mapping_mod_state(mapping, &delta);
	xa_unlock(&mapping->tree);

	for (unsigned int i = 0; i < batch->count; i++) {
		folio_unlock(batch->folios[i], 0);
		folio_drop(batch->folios[i]); /* the tree's; ours is left */
	}
	folios_put(mapping->cache, batch->folios, batch->count);
	batch->count = 0;
}

int fill_get_folios(struct fill *fill, unsigned long index, unsigned long end,
		    unsigned int flags)
{
	struct pc_mapping *mapping = fill->mapping;
	int err;

	/* Another thread may insert a folio before fill_insert() does. */
	do {
		struct pc_folio *folio = flags & FILL_NOWAIT ?
						 pc_lookup(mapping, index) :
						 lookup_filled(mapping, index);

		fill->missed = !folio;
		if (folio) {
			fill->batch.folios[0] = folio;
			fill->batch.count = 1;
			fill->end = folio_end(folio);
			return 0;
		}
		err = fill_insert(fill, index, end);
		if (err)
			return err;
	} while (!fill->batch.count);

	err = mapping->cache->store->read_folios(mapping, &fill->batch);
	if (err)
		fill_abort(mapping, &fill->batch);
	else
		fill_publish(fill, flags);
	return err;
}

int fill_for_each(struct fill *fill, unsigned long index, unsigned long end,
		  unsigned int flags, folio_fn *fn, void *arg)
{
	int err = 0;

	for (; index < end && !err; index = fill->end) {
		err = fill_get_folios(fill, index, end, flags);
		for (unsigned int i = 0; i < fill->batch.count; i++) {
			struct pc_folio *folio = fill->batch.folios[i];
			int result;

			folio_lock(folio);
			result = fn(folio, arg);
			folio_unlock(folio, 0);
			folio_put(fill->mapping->cache, folio);
			if (result)
				err = result;
		}
	}
	return err;
}
