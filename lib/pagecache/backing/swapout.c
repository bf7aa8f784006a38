// SPDX-License-Identifier: MIT
/*
 * Swap-out: a scratch cache's write-back.
 *
 * It leaves folios clean and resident, each knowing the slot of its copy.
 * Reclaim can then drop them with no I/O, as it can one that was swapped in and
 * only read.
 */
#include <stdlib.h>

#include "backing.h"

/* Takes dirty folios that are locked, and their references. */
static int write_batch(struct pc_mapping *mapping, struct folio_batch *batch)
{
	struct pc_cache *cache = mapping->cache;
	struct swap_page pages[PC_MAX_IO_PAGES];
	unsigned int written;
	int err;

	if (!batch->count)
		return 0;
	for (unsigned int i = 0; i < batch->count; i++)
		pages[i].data = folio_data(&cache->pool, batch->folios[i]);
	written = swap_write(cache->swap, pages, batch->count, &err);
	for (unsigned int i = 0; i < written; i++)
		batch->folios[i]->swap = pages[i].entry;

	count_event(cache, EV_SWAPOUTS, written);
	count_event(cache, EV_WRITEBACK_ERRORS, err != 0);
	/* Full swap is no fault: what it has no room for has room in RAM. */
	if (!err && written < batch->count)
		err = -ENOSPC;
	store_relaxed(&cache->swap->error, err);
	xa_lock(&mapping->tree);
	folios_clear_dirty_locked(mapping, batch->folios, written);
	xa_unlock(&mapping->tree);
	folios_end_write(cache, batch);
	return err;
}

static int by_index(const void *a, const void *b)
{
	unsigned long left = (*(struct pc_folio *const *)a)->index;
	unsigned long right = (*(struct pc_folio *const *)b)->index;

	return (left > right) - (left < right);
}

bool swapout_victims(struct pc_cache *cache)
{
	struct pc_mapping *mapping;
	struct folio_batch batch;
	int err;

	if (!load_relaxed(&cache->swap->nr_files))
		return false;
	mapping = pageout_next_mapping(cache);
	if (!mapping)
		return false;
	io_lock_shared(mapping);
	pageout_take_folios(mapping, &batch, CLUSTER_SLOTS);
	/* In file order, so that they come back in one read. */
	qsort(batch.folios, batch.count, sizeof(*batch.folios), by_index);
	err = write_batch(mapping, &batch);
	io_unlock(mapping);
	mapping_put(mapping);
	return !err;
}

/* The dirty victims that this many workers would leave for another. */
static unsigned long pages_left(struct pc_cache *cache, unsigned int writers)
{
	return excess_of(pageout_backlog(cache, CLUSTER_SLOTS),
			 writers * CLUSTER_SLOTS);
}

static void swapout_work(struct pc_mapping *mapping, unsigned long index,
			 unsigned long end, void *arg)
{
	struct pc_cache *cache = mapping->cache;
	_Atomic unsigned int *writers = &cache->swap->nr_swapouts;

	(void)index;
	(void)end;
	(void)arg;
	while (swapout_victims(cache) &&
	       pages_left(cache, load_relaxed(writers) - 1))
		;
	sub_relaxed(writers, 1);
}

void swapout_start(struct pc_cache *cache)
{
	_Atomic unsigned int *writers = &cache->swap->nr_swapouts;
	unsigned int most = swap_working(cache->swap) ? WRITERS_PER_FILE : 1;
	struct pc_mapping *mapping;
	bool queued;

	if (!load_relaxed(&cache->swap->nr_files) ||
	    load_relaxed(writers) >= most ||
	    !pages_left(cache, load_relaxed(writers)))
		return;
	mapping = pageout_next_mapping(cache);
	if (!mapping)
		return;
	add_relaxed(writers, 1);
	queued = mapping_queue_work(&cache->writeback->workers, swapout_work,
				    mapping, 0, 0, NULL);
	if (!queued)
		sub_relaxed(writers, 1);
	mapping_put(mapping);
}

bool swapout_under_way(struct pc_cache *cache)
{
	return swap_working(cache->swap) &&
	       load_relaxed(&cache->swap->nr_swapouts);
}

/* Keeps, locked, those of a batch that are worth writing. */
static void lock_dirty(struct pc_cache *cache, struct folio_batch *batch)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < batch->count; i++) {
		struct pc_folio *folio = batch->folios[i];

		folio_lock(folio);
		if (folio_test(folio, FOLIO_DIRTY) &&
		    !folio_test(folio, FOLIO_PINNED)) {
			batch->folios[count++] = folio;
			continue;
		}
		folio_unlock(folio, 0);
		folio_put(cache, folio);
	}
	batch->count = count;
}

int swapout_mapping(struct pc_mapping *mapping)
{
	struct folio_batch batch;
	unsigned long index = 0;
	bool more = true;
	int err = 0;

	while (more && !err) {
		io_lock_shared(mapping);
		more = lookup_batch(mapping, &index, ULONG_MAX, &batch);
		lock_dirty(mapping->cache, &batch);
		err = write_batch(mapping, &batch);
		io_unlock(mapping);
	}
	return err;
}
