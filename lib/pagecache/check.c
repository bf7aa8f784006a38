// SPDX-License-Identifier: MIT
/*
 * The cache's invariants, and pc_check(), which tests call to check them all.
 *
 * 1. A folio in a tree is at its own index and order, and the tree holds one
 *    reference. It is up to date, unless the I/O lock is held.
 * 2. MARK_DATA is on the entries that storage cannot replace: dirty folios and,
 *    in a scratch cache, all but holes. MARK_PINNED is on the pinned folios.
 *    MARK_FAILED is on the dirty folios whose last write-back failed.
 * 3. Each folio in a tree is on one list, or pinned, or isolated by reclaim.
 * 4. Cached bytes past the end of the file are zero. No page lies wholly past
 *    it, but for those that pc_allocate() put there.
 * 5. If storage is shorter than the file, the file's last byte is dirty.
 * 6. Once reaping is done, the counters are the sums of what the trees hold.
 * 7. Every page in circulation is free or in a folio, and those are within the
 *    budget.
 * 8. Every swap slot in use belongs to one swap entry or one clean folio.
 * 9. A folio with storage is dirty if and only if it has dirty extents. They
 *    cover only bytes that pc_write() put there, and end within the file.
 */
#include <unistd.h>
#include <xarray-internal.h>

#include "backing/backing.h"

struct sums {
	struct state_delta state;
	unsigned long slots;
};

static bool has_file(struct pc_mapping *mapping)
{
	return mapping->cache->store->can_writeback;
}

static bool is_zero(const char *data, size_t length)
{
	while (length && !data[length - 1])
		length--;
	return !length;
}

static const char *check_tail(struct pc_mapping *mapping,
			      struct pc_folio *folio)
{
	uint64_t size = pc_size(mapping), end = bytes_of(folio_end(folio));
	size_t past =
		min_of(excess_of(end, size), bytes_of(folio_pages(folio)));
	const char *data = folio_data(&mapping->cache->pool, folio);

	if (!is_zero(data + bytes_of(folio_pages(folio)) - past, past))
		return "4: a byte past the end of the file is not zero";
	if (past >= PC_PAGE_SIZE && has_file(mapping))
		return "4: a folio reaches a page past the end of the file";
	return NULL;
}

static const char *check_extents(struct pc_mapping *mapping,
				 struct pc_folio *folio)
{
	unsigned int count = extents_count(folio->dirty);
	uint64_t size = pc_size(mapping), base = bytes_of(folio->index);
	uint32_t end = 0;

	if (folio_test(folio, FOLIO_DIRTY) ? !count : folio->dirty.packed)
		return "9: FOLIO_DIRTY disagrees with a folio's extents";
	for (unsigned int i = 0; i < count; i++) {
		struct extent extent = extents_at(folio->dirty, i);

		if ((i && extent.start <= end) || extent.end <= extent.start)
			return "9: extents are empty, touch or are out of order";
		end = extent.end;
	}
	if (end > bytes_of(folio_pages(folio)) || base + end > size)
		return "9: an extent ends past its folio or its file";
	if (load_relaxed(&mapping->stored_size) < size &&
	    folio_end(folio) == pages_for(size) && base + end != size)
		return "5: storage is short, and the last byte is clean";
	return NULL;
}

static const char *check_folio(struct pc_mapping *mapping, struct xa_state *xas,
			       struct pc_folio *folio, struct sums *sums)
{
	bool dirty = folio_test(folio, FOLIO_DIRTY);
	bool pinned = folio_test(folio, FOLIO_PINNED);
	bool copied = !has_file(mapping) && folio->swap;
	enum lru_state state = folio_lru_state(folio);
	const char *broken;

	sums->state.n[NR_RESIDENT] += folio_pages(folio);
	sums->state.n[NR_FOLIOS]++;
	sums->state.n[NR_DIRTY] += dirty * folio_pages(folio);
	sums->state.n[NR_PINNED] += pinned * folio_pages(folio);
	sums->state.n[NR_DATA] += !has_file(mapping) && (dirty || copied);
	sums->slots += copied;

	if (folio->mapping != mapping || folio->index != xas_index(xas) ||
	    folio->order != xas_get_order(xas))
		return "1: a folio is not at its own index and order";
	if (load_relaxed(&folio->refs) != 1)
		return "1: an unused folio has other than the tree's reference";
	if (!folio_test(folio, FOLIO_UPTODATE) ||
	    folio_test(folio, FOLIO_LOCKED))
		return "1: a folio is locked or not up to date, with no I/O";
	if (xas_get_mark(xas, MARK_DATA) != (dirty || copied))
		return "2: MARK_DATA disagrees with a folio";
	if (xas_get_mark(xas, MARK_PINNED) != pinned)
		return "2: MARK_PINNED disagrees with a folio";
	if (xas_get_mark(xas, MARK_FAILED) && !dirty)
		return "2: MARK_FAILED is on a clean folio";
	if (state == LRU_ISOLATED || state == LRU_REMOVED ||
	    (state == LRU_PINNED) != pinned ||
	    (state == LRU_WRITEBACK && !dirty))
		return "3: a folio is on no list, or on the wrong one";
	if (dirty && copied)
		return "8: a dirty folio has a swap slot";
	broken = check_tail(mapping, folio);
	return broken || !has_file(mapping) ? broken :
					      check_extents(mapping, folio);
}

static const char *check_value(struct pc_mapping *mapping, struct xa_state *xas,
			       struct sums *sums)
{
	unsigned long pages = 1UL << xas_get_order(xas);
	bool scratch = !has_file(mapping);

	if (scratch) {
		sums->state.n[NR_SWAPPED] += pages;
		sums->state.n[NR_DATA] += pages;
		sums->slots++;
	} else {
		sums->state.n[NR_SHADOW] += pages;
		sums->state.n[NR_SHADOW_ENTRIES]++;
	}
	if (xas_get_mark(xas, MARK_DATA) != scratch ||
	    xas_get_mark(xas, MARK_PINNED))
		return "2: a value has the wrong marks";
	if (!scratch && xas_index(xas) + pages > pages_for(pc_size(mapping)))
		return "4: a shadow lies past the end of the file";
	return NULL;
}

static const char *check_tree(struct pc_mapping *mapping, struct sums *sums)
{
	const char *broken = xa_check(&mapping->tree);
	XA_STATE(xas, &mapping->tree, 0);
	uint64_t size = pc_size(mapping);
	void *entry;

	while (!broken && (entry = xas_find(&xas, ULONG_MAX)))
		broken = xa_is_value(entry) ?
				 check_value(mapping, &xas, sums) :
				 check_folio(mapping, &xas, entry, sums);
	if (!broken && has_file(mapping) &&
	    load_relaxed(&mapping->stored_size) < size &&
	    !xa_get_mark(&mapping->tree, page_of(size - 1), MARK_DATA))
		return "5: storage is short, and nothing will extend it";
	return broken;
}

static bool counters_match(_Atomic long *state, const struct sums *sums)
{
	for (int i = 0; i < STATE_COUNTERS; i++) {
		if (load_relaxed(&state[i]) != sums->state.n[i])
			return false;
	}
	return true;
}

static const char *check_mapping(struct pc_mapping *mapping, struct sums *total)
{
	struct sums sums = { 0 };
	const char *broken;

	io_lock_exclusive(mapping);
	xa_lock(&mapping->tree);
	broken = check_tree(mapping, &sums);
	if (!broken && !counters_match(mapping->state, &sums))
		broken = "6: a mapping's counters disagree with its tree";
	xa_unlock(&mapping->tree);
	io_unlock(mapping);

	for (int i = 0; i < STATE_COUNTERS; i++)
		total->state.n[i] += sums.state.n[i];
	total->slots += sums.slots;
	return broken;
}

static const char *check_memory(struct pc_cache *cache, const struct sums *sums)
{
	struct pool *pool = &cache->pool;
	const char *broken = NULL;
	unsigned long slots = 0;

	pthread_mutex_lock(&pool->lock);
	if (pool->free + sums->state.n[NR_RESIDENT] != pool->present)
		broken = "7: pages have leaked";
	else if (pool->reserved || load_relaxed(&cache->writeback->claimed))
		broken = "7: a reservation has outlived its request";
	else if (pool->present > cache_pages(cache))
		broken = "7: the pool is over its budget";
	pthread_mutex_unlock(&pool->lock);

	if (!cache->swap)
		return broken;
	pthread_mutex_lock(&cache->swap->lock);
	for (int id = 0; id < SWAP_FILES; id++)
		slots += cache->swap->files[id].nr_used;
	if (!broken && (slots != sums->slots || cache->swap->claimed))
		broken = "8: swap slots have leaked, or are shared";
	pthread_mutex_unlock(&cache->swap->lock);
	return broken;
}

static const char *check_once(struct pc_cache *cache)
{
	struct pc_mapping *mapping = NULL;
	const char *broken = NULL;
	struct sums sums = { 0 };

	while ((mapping = mapping_next(cache, mapping))) {
		if (!broken)
			broken = check_mapping(mapping, &sums);
	}
	if (!broken && !counters_match(cache->state, &sums))
		broken = "6: the cache's counters disagree with its trees";
	if (broken)
		return broken;
	broken = lruvec_check(cache, sums.state.n[NR_RESIDENT] -
					     sums.state.n[NR_PINNED]);
	return broken ? broken : check_memory(cache, &sums);
}

static bool is_quiet(struct pc_cache *cache)
{
	return work_queue_idle(&cache->readers) &&
	       work_queue_idle(&cache->writeback->workers);
}

const char *pc_check(struct pc_cache *cache)
{
	for (;;) {
		const char *broken;
		unsigned int sample;

		while (!is_quiet(cache))
			usleep(100);
		pc_drain(cache);
		sample = wait_prepare(&cache->progress);
		broken = check_once(cache);
		/* The flusher may have begun a write-back under our feet. */
		if (!broken || (is_quiet(cache) &&
				sample == wait_prepare(&cache->progress)))
			return broken;
	}
}
