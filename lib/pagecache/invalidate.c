// SPDX-License-Identifier: MIT
/*
 * One-pass invalidation: truncate, hole punch, DONTNEED and the end of a file.
 *
 * Each takes the I/O lock exclusively, so nothing is in flight and there is no
 * need for a second pass that waits. Then comes all that can fail: preparing
 * the edges, and changing storage. Only then is anything removed, by a trim
 * whose cost does not depend on how much that is. The reaper does the rest.
 */
#include <stdlib.h>
#include <string.h>

#include "cache.h"

#define NO_END ULONG_MAX

/* Bytes within one page, to be zeroed in place. */
struct edge {
	uint64_t start, end;
	struct pc_folio *folio; /* scratch: swapped in, and held until then */
};

struct invalidation {
	struct pc_mapping *mapping;
	enum pc_strategy strategy;
	unsigned long first, end; /* the whole pages to remove */
	struct edge edges[2];
	uint64_t dirty_from; /* zeroed bytes from here on stay dirty */
	unsigned long reserved; /* for swapping the edges in */
	unsigned long claimed; /* for dirtying them */
	int claim_error;
	struct reap_batch *batch;
};

static unsigned long last_index(const struct invalidation *inv)
{
	return inv->end == NO_END ? ULONG_MAX : inv->end - 1;
}

/* `bounds` is the range's start and end or'ed: it tells if there are edges. */
static void begin(struct invalidation *inv, struct pc_mapping *mapping,
		  uint64_t bounds)
{
	struct pc_cache *cache = mapping->cache;

	*inv = (struct invalidation){
		.mapping = mapping,
		.strategy = load_relaxed(&cache->live.strategy),
		.dirty_from = UINT64_MAX,
	};
	if (cache->scratch && bounds % PC_PAGE_SIZE) {
		/* This matters only if an edge turns out to be in swap. */
		inv->claim_error = scratch_reserve(cache, 2);
		if (!inv->claim_error)
			inv->reserved = inv->claimed = 2;
	}
	io_lock_exclusive(mapping);
}

static void finish(struct invalidation *inv)
{
	struct pc_mapping *mapping = inv->mapping;

	for (int i = 0; i < 2; i++) {
		if (inv->edges[i].folio)
			folio_put(mapping->cache, inv->edges[i].folio);
	}
	if (inv->batch && !xa_cut_empty(&inv->batch->cut))
		reaper_queue(inv->batch);
	else if (inv->batch)
		reap_batch_cancel(inv->batch);
	else if (mapping->cache->scratch && inv->first < inv->end)
		scratch_release_space(mapping->cache);
	flusher_update(mapping);
	io_unlock(mapping);
	budget_unreserve(mapping->cache, inv->reserved);
	if (inv->claimed)
		dirty_unclaim(mapping->cache, inv->claimed);
}

/* Divides a range into the pages that go and the edges that are zeroed. */
static void plan(struct invalidation *inv, uint64_t start, uint64_t end,
		 unsigned long end_page)
{
	inv->first = pages_for(start);
	inv->end = end_page;
	inv->edges[0].start = start;
	inv->edges[0].end = min_of(end, bytes_of(inv->first));
	if (end_page != NO_END && end_page >= inv->first) {
		inv->edges[1].start = bytes_of(end_page);
		inv->edges[1].end = end;
	}
}

static bool has_pages(const struct invalidation *inv)
{
	return inv->first < inv->end && !xa_empty(&inv->mapping->tree);
}

static void set_batch(struct invalidation *inv, struct reap_batch *batch)
{
	inv->batch = batch;
	batch->mapping = inv->mapping;
	xa_cut_init(&batch->cut, &inv->mapping->tree);
}

static int prepare_pages(struct invalidation *inv)
{
	struct reap_batch *batch;
	int err = 0;

	if (!has_pages(inv))
		return 0;
	if (inv->first)
		err = split_at(inv->mapping, inv->first);
	if (!err && inv->end != NO_END)
		err = split_at(inv->mapping, inv->end);
	if (err || inv->strategy != PC_TRIM)
		return err;
	batch = malloc(sizeof(*batch));
	if (!batch)
		return -ENOMEM;
	set_batch(inv, batch);
	return 0;
}

/* Finds the dirty bytes of an edge that will no longer need writing, if any. */
static bool edge_discards(const struct invalidation *inv,
			  const struct edge *edge, struct pc_folio *folio,
			  struct extent *hole)
{
	uint64_t end = min_of(edge->end, inv->dirty_from);

	if (edge->start >= end || !folio_test(folio, FOLIO_DIRTY))
		return false;
	*hole = folio_extent(folio, edge->start, end);
	return true;
}

/* Storage zeroes its own copy of an edge, so those bytes need no writing. */
static int prepare_stored_edge(struct invalidation *inv, struct edge *edge)
{
	struct pc_folio *folio = pc_lookup(inv->mapping, page_of(edge->start));
	struct extent hole;
	int err = 0;

	if (!folio)
		return 0;
	folio_lock(folio);
	if (edge_discards(inv, edge, folio, &hole) &&
	    extents_prepare_remove(&folio->dirty, hole))
		err = writeback_folios(inv->mapping, &folio, 1);
	folio_unlock(folio, 0);
	folio_put(inv->mapping->cache, folio);
	return err;
}

/* Swap cannot zero its copy, so the page comes in and will be dirtied. */
static int prepare_scratch_edge(struct invalidation *inv, struct edge *edge)
{
	unsigned long index = page_of(edge->start);

	if (!xa_get_mark(&inv->mapping->tree, index, MARK_DATA))
		return 0;
	if (!inv->claim_error)
		return fill_page(inv->mapping, &inv->reserved, index,
				 &edge->folio);
	edge->folio = pc_lookup(inv->mapping, index);
	return edge->folio && folio_test(edge->folio, FOLIO_DIRTY) ?
		       0 :
		       inv->claim_error;
}

static int prepare_edge(struct invalidation *inv, struct edge *edge)
{
	if (edge->start >= edge->end)
		return 0;
	return inv->mapping->cache->scratch ? prepare_scratch_edge(inv, edge) :
					      prepare_stored_edge(inv, edge);
}

/* All of a removal that can fail. */
static int prepare(struct invalidation *inv, pc_change_fn *change, void *arg)
{
	int err = prepare_pages(inv);

	if (!err && inv->batch)
		err = xa_cut_reserve(&inv->batch->cut, inv->first,
				     last_index(inv));
	for (int i = 0; i < 2 && !err; i++)
		err = prepare_edge(inv, &inv->edges[i]);
	if (!err && change)
		err = change(arg);
	return err;
}

static int trim(struct invalidation *inv, unsigned int keep_marks)
{
	int err;

	xa_lock(&inv->mapping->tree);
	err = xa_trim_locked(&inv->batch->cut, inv->first, last_index(inv),
			     keep_marks);
	xa_unlock(&inv->mapping->tree);
	return err;
}

static void zero_edge(struct invalidation *inv, struct edge *edge)
{
	struct pc_mapping *mapping = inv->mapping;
	struct pc_cache *cache = mapping->cache;
	unsigned long index = page_of(edge->start);
	struct pc_folio *folio = edge->folio;
	struct extent hole;

	if (!cache->scratch && edge->start < edge->end)
		folio = pc_lookup(mapping, index);
	if (!folio)
		return;
	/* A reader that sampled the old size must not be sent these zeros. */
	folio_exclude_readers(folio);
	folio_lock(folio);
	memset(folio_data(&cache->pool, folio) +
		       (edge->start - bytes_of(folio->index)),
	       0, edge->end - edge->start);
	if (cache->scratch) {
		folios_dirty(mapping, &folio, 1);
	} else if (edge_discards(inv, edge, folio, &hole)) {
		extents_remove(&folio->dirty, hole);
		if (!extents_count(folio->dirty))
			folios_clean(mapping, &folio, 1);
	}
	folio_unlock(folio, FOLIO_UPTODATE);
	folio_put(cache, folio);
	edge->folio = NULL;
}

/* All of a removal that cannot. */
static void commit(struct invalidation *inv)
{
	if (inv->batch)
		trim(inv, 0);
	else if (has_pages(inv))
		sweep_truncate(inv->mapping, inv->first, last_index(inv),
			       inv->strategy);
	for (int i = 0; i < 2; i++)
		zero_edge(inv, &inv->edges[i]);
	count_event(inv->mapping->cache, EV_INVALIDATIONS, 1);
}

static void set_size(struct pc_mapping *mapping, uint64_t size)
{
	atomic_store_explicit(&mapping->size, size, memory_order_release);
	store_relaxed(&mapping->stored_size, size);
}

int pc_truncate(struct pc_mapping *mapping, uint64_t size, pc_change_fn *change,
		void *arg)
{
	struct invalidation inv;
	bool grows;
	int err;

	if (size > INT64_MAX)
		return -EFBIG;
	begin(&inv, mapping, size);
	grows = size > pc_size(mapping);
	if (!grows)
		plan(&inv, size, UINT64_MAX, NO_END);
	err = prepare(&inv, change, arg);
	if (!err)
		set_size(mapping, size);
	if (!err && !grows)
		commit(&inv);
	finish(&inv);
	return err;
}

int pc_punch(struct pc_mapping *mapping, uint64_t offset, uint64_t length,
	     pc_change_fn *change, void *arg)
{
	uint64_t end = range_end(offset, length, INT64_MAX), size;
	unsigned long end_page = page_of(end);
	struct invalidation inv;
	int err;

	begin(&inv, mapping, offset | end);
	/* Storage learns a new size when the last byte is written: keep it. */
	size = pc_size(mapping);
	if (!mapping->cache->scratch &&
	    load_relaxed(&mapping->stored_size) < size) {
		end = min_of(end, size);
		end_page = min_of(page_of(end), page_of(size - 1));
		inv.dirty_from = size - 1;
	}
	if (offset < end)
		plan(&inv, offset, end, end_page);
	err = prepare(&inv, change, arg);
	if (!err)
		commit(&inv);
	finish(&inv);
	return err;
}

/* Removes the range's shadows and clean folios. This cannot fail. */
static void drop_clean(struct invalidation *inv, bool keep_pinned)
{
	unsigned int marks = XA_MARK_BIT(MARK_DATA), flags = FOLIO_DIRTY;

	if (keep_pinned) {
		marks |= XA_MARK_BIT(MARK_PINNED);
		flags |= FOLIO_PINNED;
	}
	/* Keeping entries takes nodes. Without them, a sweep still works. */
	if (has_pages(inv) && (!inv->batch || trim(inv, marks)))
		sweep_dontneed(inv->mapping, inv->first, last_index(inv),
			       inv->strategy, flags);
	count_event(inv->mapping->cache, EV_INVALIDATIONS, 1);
}

int pc_refresh(struct pc_mapping *mapping, const uint64_t *size,
	       pc_change_fn *change, void *arg)
{
	/* Most of the writing happens here, while reads and writes go on. */
	int err = pc_sync(mapping, 0, PC_TO_END);
	struct invalidation inv;

	begin(&inv, mapping, 0);
	inv.end = NO_END;
	if (!pc_is_dirty(mapping))
		err = 0;
	else if (!err)
		err = writeback_all_locked(mapping);
	if (err) {
		/* If there is no memory for a batch, drop_clean() sweeps. */
		prepare_pages(&inv);
		drop_clean(&inv, false);
	} else if (!(err = prepare(&inv, change, arg))) {
		commit(&inv);
		set_size(mapping, *size);
	}
	finish(&inv);
	return err;
}

void invalidate_all(struct pc_mapping *mapping)
{
	struct invalidation inv;

	begin(&inv, mapping, 0);
	inv.end = NO_END;
	/* Work that is still queued will find nothing to do. */
	set_size(mapping, 0);
	if (has_pages(&inv)) {
		if (inv.strategy == PC_TRIM)
			set_batch(&inv, &mapping->last_batch);
		commit(&inv);
	}
	finish(&inv);
}

int pc_dontneed(struct pc_mapping *mapping, uint64_t offset, uint64_t length)
{
	uint64_t end = range_end(offset, length, INT64_MAX);
	struct invalidation inv;
	int err;

	begin(&inv, mapping, 0);
	inv.first = pages_for(offset);
	inv.end = end >= pc_size(mapping) ? NO_END : page_of(end);
	err = prepare_pages(&inv);
	if (!err)
		drop_clean(&inv, true);
	finish(&inv);
	if (err)
		return err;

	if (mapping->cache->scratch)
		scratch_drop_clean(mapping, inv.first, inv.end);
	else if (pc_is_dirty(mapping))
		writeback_start(mapping, page_of(offset), pages_for(end));
	return 0;
}

int pc_evict(struct pc_mapping *mapping)
{
	int err = mapping->cache->scratch ? swapout_mapping(mapping) :
					    pc_sync(mapping, 0, PC_TO_END);
	int drop_err = pc_dontneed(mapping, 0, PC_TO_END);

	return err ? err : drop_err;
}
