// SPDX-License-Identifier: MIT
/*
 * The steps that truncate, hole punch, DONTNEED and closing a mapping share.
 *
 * Each takes the I/O lock exclusively, so no I/O is in flight and there is no
 * need for Linux's second, waiting pass. Then comes all that can fail:
 * splitting entries, preparing the edges, and changing the file. Only then does
 * the strategy remove anything.
 */
#include <string.h>

#include "truncate.h"

static const struct truncate_strategy *const strategies[] = {
#define STRATEGY(name) &truncate_##name,
#include "strategies.def"
};

const char *pc_strategy_name(unsigned int strategy)
{
	return strategy < sizeof(strategies) / sizeof(*strategies) ?
		       strategies[strategy]->name :
		       NULL;
}

/* `bounds` is the range's start and end or'ed: it tells if there are edges. */
static void invalidate_begin(struct invalidation *inv,
			     struct pc_mapping *mapping, uint64_t bounds)
{
	struct pc_cache *cache = mapping->cache;

	*inv = (struct invalidation){
		.mapping = mapping,
		.strategy = strategies[load_relaxed(&cache->live.strategy)],
		.dirty_from = UINT64_MAX,
		.began_ns = monotonic_ns(),
	};
	PROBE(invalidate_start, mapping);
	inv->edges_reserved =
		bounds % PC_PAGE_SIZE && cache->store->reserve_edges;
	if (inv->edges_reserved)
		cache->store->reserve_edges(inv);
	io_lock_exclusive(mapping);
	PROBE(invalidate_locked, mapping);
}

static void invalidate_end(struct invalidation *inv)
{
	struct pc_mapping *mapping = inv->mapping;
	const struct backing_store *store = mapping->cache->store;

	if (inv->batch) {
		inv->batch->began_ns = inv->committed ? inv->began_ns : 0;
		reaper_queue(inv->batch);
	} else {
		if (store->release_space && inv->first < inv->end)
			store->release_space(mapping->cache);
		if (inv->committed)
			note_settled(mapping, inv->began_ns);
	}
	flusher_update(mapping);
	io_unlock(mapping);
	if (inv->edges_reserved)
		store->unreserve_edges(inv);
	if (inv->committed)
		count_latency(mapping->cache, PC_INVALIDATE_RETURN,
			      inv->began_ns);
	PROBE(invalidate_return, mapping);
}

/* Divides a range into the pages that go and the edges that are zeroed. */
static void invalidate_set_range(struct invalidation *inv, uint64_t start,
				 uint64_t end, unsigned long end_page)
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

static int prepare_pages(struct invalidation *inv)
{
	int err = 0;

	if (!has_pages(inv))
		return 0;
	if (inv->first)
		err = split_at(inv->mapping, inv->first);
	if (!err && inv->end != NO_END)
		err = split_at(inv->mapping, inv->end);
	if (!err && inv->strategy->prepare)
		err = inv->strategy->prepare(inv);
	return err;
}

/* Does all that can fail, and last of all the caller's change to the file. */
static int invalidate_prepare(struct invalidation *inv, pc_change_fn *change,
			      void *arg)
{
	int err = prepare_pages(inv);

	for (struct edge *edge = inv->edges; edge < inv->edges + 2 && !err;
	     edge++) {
		if (edge->start < edge->end)
			err = inv->mapping->cache->store->prepare_edge(inv,
								       edge);
	}
	PROBE(invalidate_prepared, inv->mapping, inv->first, inv->end);
	if (!err && change)
		err = change(arg);
	PROBE(invalidate_changed, inv->mapping, err);
	return err;
}

void folio_lock_and_zero(struct pc_folio *folio, const struct edge *edge)
{
	/* A reader that sampled the old size must not be sent these zeros. */
	folio_exclude_readers(folio);
	folio_lock(folio);
	if (folio->mapping->cache->pool.simulated)
		return;
	memset(folio_data(&folio->mapping->cache->pool, folio) +
		       (edge->start - bytes_of(folio->index)),
	       0, edge->end - edge->start);
}

/* Removes the whole pages, and zeroes the edges. This cannot fail. */
static void invalidate_commit(struct invalidation *inv)
{
	struct pc_cache *cache = inv->mapping->cache;

	if (has_pages(inv))
		inv->strategy->remove(inv);
	for (struct edge *edge = inv->edges; edge < inv->edges + 2; edge++) {
		if (edge->start < edge->end)
			cache->store->zero_edge(inv, edge);
	}
	count_event(cache, EV_INVALIDATIONS, 1);
	inv->committed = true;
	PROBE(invalidate_removed, inv->mapping, inv->first, inv->end);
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
	invalidate_begin(&inv, mapping, size);
	grows = size > pc_size(mapping);
	if (!grows)
		invalidate_set_range(&inv, size, UINT64_MAX, NO_END);
	err = invalidate_prepare(&inv, change, arg);
	if (!err)
		set_size(mapping, size);
	if (!err && !grows)
		invalidate_commit(&inv);
	invalidate_end(&inv);
	return err;
}

int pc_punch(struct pc_mapping *mapping, uint64_t offset, uint64_t length,
	     pc_change_fn *change, void *arg)
{
	uint64_t end = range_end(offset, length, INT64_MAX), size;
	unsigned long end_page = page_of(end);
	struct invalidation inv;
	int err;

	invalidate_begin(&inv, mapping, offset | end);
	/* Storage learns a new size when the last byte is written: keep it. */
	size = pc_size(mapping);
	if (mapping->cache->store->can_writeback &&
	    load_relaxed(&mapping->stored_size) < size) {
		end = min_of(end, size);
		end_page = min_of(page_of(end), page_of(size - 1));
		inv.dirty_from = size - 1;
	}
	if (offset < end)
		invalidate_set_range(&inv, offset, end, end_page);
	err = invalidate_prepare(&inv, change, arg);
	if (!err)
		invalidate_commit(&inv);
	invalidate_end(&inv);
	return err;
}

int pc_refresh(struct pc_mapping *mapping, const uint64_t *size,
	       pc_change_fn *change, void *arg)
{
	/* Most of the writing happens here, while reads and writes go on. */
	int err = pc_sync(mapping, 0, PC_TO_END);
	struct invalidation inv;

	invalidate_begin(&inv, mapping, 0);
	inv.end = NO_END;
	if (!pc_is_dirty(mapping))
		err = 0;
	else if (!err)
		err = writeback_all_locked(mapping);
	if (err) {
		/* Drop what is clean, even if there is no memory to prepare. */
		inv.keep_marks = XA_MARK_BIT(MARK_DATA);
		prepare_pages(&inv);
		invalidate_commit(&inv);
	} else if (!(err = invalidate_prepare(&inv, change, arg))) {
		invalidate_commit(&inv);
		set_size(mapping, *size);
	}
	invalidate_end(&inv);
	return err;
}

int pc_overwrite(struct pc_mapping *mapping, uint64_t offset,
		 const uint64_t *length, pc_change_fn *change, void *arg)
{
	int err = pc_sync(mapping, 0, PC_TO_END);
	struct invalidation inv;

	invalidate_begin(&inv, mapping, 0);
	inv.first = page_of(offset);
	inv.end = pages_for(range_end(offset, *length, INT64_MAX));
	if (!err && pc_is_dirty(mapping))
		err = writeback_all_locked(mapping);
	if (!err)
		err = invalidate_prepare(&inv, change, arg);
	if (!err && *length) {
		invalidate_commit(&inv);
		set_size(mapping, max_of(pc_size(mapping), offset + *length));
	}
	invalidate_end(&inv);
	return err;
}

void pc_mapping_close(struct pc_mapping *mapping)
{
	struct invalidation inv;

	invalidate_begin(&inv, mapping, 0);
	inv.end = NO_END;
	inv.closing = true;
	/* Work that is still queued will find nothing to do. */
	set_size(mapping, 0);
	if (has_pages(&inv)) {
		prepare_pages(&inv);
		invalidate_commit(&inv);
	}
	invalidate_end(&inv);
	mapping_put(mapping);
}

int pc_dontneed(struct pc_mapping *mapping, uint64_t offset, uint64_t length)
{
	uint64_t end = range_end(offset, length, INT64_MAX);
	struct invalidation inv;
	int err;

	invalidate_begin(&inv, mapping, 0);
	inv.first = pages_for(offset);
	inv.end = end >= pc_size(mapping) ? NO_END : page_of(end);
	inv.keep_marks = XA_MARK_BIT(MARK_DATA) | XA_MARK_BIT(MARK_PINNED);
	err = invalidate_prepare(&inv, NULL, NULL);
	if (!err)
		invalidate_commit(&inv);
	invalidate_end(&inv);
	if (!err)
		mapping->cache->store->dontneed(&inv, offset, end);
	return err;
}

int pc_evict(struct pc_mapping *mapping)
{
	int err = mapping->cache->store->clean_mapping(mapping);
	int drop_err = pc_dontneed(mapping, 0, PC_TO_END);

	return err ? err : drop_err;
}
