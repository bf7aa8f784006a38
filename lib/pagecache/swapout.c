// SPDX-License-Identifier: MIT
/*
 * Swap-out: a scratch cache's write-back.
 *
 * It leaves folios clean and resident, each knowing the slot of its copy.
 * Reclaim can then drop them with no I/O, as it can one that was swapped in and
 * only read.
 */
#include <stdlib.h>

#include "cache.h"

/* How far to look through the laundry for more of one mapping's folios. */
#define SCAN_LIMIT (16 * CLUSTER_SLOTS)

/* Takes dirty folios that are busy, and their references. */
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
	written = swap_write(&cache->swap, pages, batch->count, &err);
	for (unsigned int i = 0; i < written; i++)
		batch->folios[i]->swap = pages[i].entry;

	count_event(cache, EV_SWAPOUTS, written);
	count_event(cache, EV_WRITEBACK_ERRORS, err != 0);
	/* Full swap is no fault: what it has no room for has room in RAM. */
	if (!err && written < batch->count)
		err = -ENOSPC;
	store_relaxed(&cache->swap.error, err);
	if (written)
		folios_clean(mapping, batch->folios, written);
	folios_end_write(cache, batch);
	return err;
}

/* The mapping of the oldest laundry that nobody is writing, held, or NULL. */
static struct pc_mapping *next_mapping(struct pc_cache *cache)
{
	struct pc_mapping *mapping = NULL;
	struct pc_folio *folio;

	pthread_mutex_lock(&cache->lru_lock);
	cds_list_for_each_entry_reverse(folio, &cache->laundry.folios, link) {
		if (folio_test(folio, FOLIO_BUSY))
			continue;
		mapping = folio->mapping;
		mapping_get(mapping);
		break;
	}
	pthread_mutex_unlock(&cache->lru_lock);
	return mapping;
}

/* The I/O lock is held, so what is in the tree now stays there. */
static void take_laundry(struct pc_mapping *mapping, struct folio_batch *batch)
{
	struct pc_cache *cache = mapping->cache;
	struct cds_list_head *list = &cache->laundry.folios, *link, *newer;
	unsigned int scanned = 0;

	batch->count = 0;
	pthread_mutex_lock(&cache->lru_lock);
	for (link = list->prev; link != list && batch->count < CLUSTER_SLOTS &&
				scanned < SCAN_LIMIT;
	     link = newer) {
		struct pc_folio *folio =
			cds_list_entry(link, struct pc_folio, link);

		newer = link->prev;
		scanned += batch->count != 0;
		if (folio->mapping != mapping || folio_test(folio, FOLIO_BUSY))
			continue;
		if (xa_load(&mapping->tree, folio->index) != folio) {
			lists_remove(cache, folio); /* it is the reaper's */
		} else if (folio_trylock(folio)) {
			folio_get(folio);
			batch->folios[batch->count++] = folio;
		}
	}
	pthread_mutex_unlock(&cache->lru_lock);
}

static int by_index(const void *a, const void *b)
{
	unsigned long left = (*(struct pc_folio *const *)a)->index;
	unsigned long right = (*(struct pc_folio *const *)b)->index;

	return (left > right) - (left < right);
}

bool swapout_laundry(struct pc_cache *cache)
{
	struct pc_mapping *mapping;
	struct folio_batch batch;
	int err;

	if (!load_relaxed(&cache->swap.nr_files))
		return false;
	mapping = next_mapping(cache);
	if (!mapping)
		return false;
	io_lock_shared(mapping);
	take_laundry(mapping, &batch);
	/* In file order, so that they come back in one read. */
	qsort(batch.folios, batch.count, sizeof(*batch.folios), by_index);
	err = write_batch(mapping, &batch);
	io_unlock(mapping);
	mapping_put(mapping);
	return !err;
}

static unsigned long idle_laundry(struct pc_cache *cache, unsigned int writers)
{
	unsigned long pages;

	pthread_mutex_lock(&cache->lru_lock);
	pages = cache->laundry.pages;
	/* With clean pages to be going on with, wait for a whole cluster. */
	if (cache->ready.pages >= CLUSTER_SLOTS)
		pages = align_down(pages, CLUSTER_SLOTS);
	pthread_mutex_unlock(&cache->lru_lock);
	return excess_of(pages, writers * CLUSTER_SLOTS);
}

static void swapout_work(struct pc_mapping *mapping, unsigned long index,
			 unsigned long end, void *arg)
{
	struct pc_cache *cache = mapping->cache;
	_Atomic unsigned int *writers = &cache->swap.nr_swapouts;

	(void)index;
	(void)end;
	(void)arg;
	while (swapout_laundry(cache) &&
	       idle_laundry(cache, load_relaxed(writers) - 1))
		;
	sub_relaxed(writers, 1);
}

void swapout_start(struct pc_cache *cache)
{
	_Atomic unsigned int *writers = &cache->swap.nr_swapouts;
	unsigned int most =
		swap_working(&cache->swap) ? cache->writers.max_threads : 1;
	struct pc_mapping *mapping;
	bool queued;

	if (!load_relaxed(&cache->swap.nr_files) ||
	    load_relaxed(writers) >= most ||
	    !idle_laundry(cache, load_relaxed(writers)))
		return;
	mapping = next_mapping(cache);
	if (!mapping)
		return;
	add_relaxed(writers, 1);
	queued = work_queue_add(&cache->writers, swapout_work, mapping, 0, 0,
				NULL);
	if (!queued)
		sub_relaxed(writers, 1);
	mapping_put(mapping);
}

bool swapout_under_way(struct pc_cache *cache)
{
	return swap_working(&cache->swap) &&
	       load_relaxed(&cache->swap.nr_swapouts);
}

/* Keeps, busy, those of a batch that are worth writing. */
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
