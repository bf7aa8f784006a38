// SPDX-License-Identifier: MIT
/*
 * Reclaim: replacing clean folios with shadows, or with their swap entries.
 *
 * It takes no I/O lock and waits for no I/O. The lists only suggest a folio.
 * What decides is its tree, under the tree's lock: the folio must still be
 * there, with no other user, and clean.
 */
#include "cache.h"

/* pc_reclaim() lets requests at the lists after this much. */
#define RECLAIM_STEP (16 * MIB_PAGES)

enum verdict {
	EVICT,
	KEEP,
	UNHOOKED
};

/* Freezes the folio, if it is to go. */
static enum verdict judge(struct xa_state *xas, struct pc_folio *folio)
{
	xas_set(xas, folio->index);
	if (xas_load(xas) != folio)
		return UNHOOKED;
	if (!folio_freeze(folio, 2))
		return KEEP;
	/* Only now is there no writer who could yet dirty it. */
	if (folio_test(folio, FOLIO_DIRTY | FOLIO_PINNED)) {
		folio_thaw(folio, 2);
		return KEEP;
	}
	return EVICT;
}

/* Leaves in a frozen folio's slot what should stand for it. */
static void replace(struct pc_cache *cache, struct xa_state *xas,
		    struct pc_folio *folio, struct state_delta *delta)
{
	unsigned long value = lru_evict(&cache->lru, folio);

	delta->n[NR_RESIDENT] -= folio_pages(folio);
	delta->n[NR_FOLIOS]--;
	if (cache->scratch) {
		value = folio->swap;
		delta->n[NR_SWAPPED] += value != 0;
	} else {
		delta->n[NR_SHADOW] += folio_pages(folio);
		delta->n[NR_SHADOW_ENTRIES]++;
	}
	xas_replace(xas, value ? xa_mk_value(value) : NULL);
}

/* Takes isolated folios of one mapping, and their references. */
static unsigned long evict(struct pc_mapping *mapping, struct pc_folio **folios,
			   unsigned int count)
{
	struct pc_cache *cache = mapping->cache;
	struct pc_folio *frozen[PC_MAX_IO_PAGES];
	unsigned int nr_frozen = 0, nr_left = 0;
	XA_STATE(xas, &mapping->tree, 0);
	struct state_delta delta = { 0 };

	xa_lock(&mapping->tree);
	pthread_mutex_lock(&cache->lru_lock);
	for (unsigned int i = 0; i < count; i++) {
		struct pc_folio *folio = folios[i];
		enum verdict verdict = judge(&xas, folio);

		if (verdict == EVICT) {
			replace(cache, &xas, folio, &delta);
			frozen[nr_frozen++] = folio;
			continue;
		}
		if (verdict == KEEP)
			lists_putback(cache, folio);
		folios[nr_left++] = folio;
	}
	pthread_mutex_unlock(&cache->lru_lock);
	account(mapping, &delta);
	xa_unlock(&mapping->tree);

	pool_free(&cache->pool, frozen, nr_frozen);
	folios_put(cache, folios, nr_left);
	count_event(cache, EV_EVICTIONS, -delta.n[NR_RESIDENT]);
	return -delta.n[NR_RESIDENT];
}

static bool starts_run(struct folio_batch *batch, unsigned int i)
{
	return !i || batch->folios[i]->mapping != batch->folios[i - 1]->mapping;
}

/*
 * Takes victims off the lists. Each gets a reference, and so does the mapping
 * of each run of them: until now it was being listed that kept it alive.
 */
static void isolate(struct pc_cache *cache, struct folio_batch *batch,
		    unsigned long pages)
{
	struct pc_folio *folio, *next;
	CDS_LIST_HEAD(in_use);

	batch->count = 0;
	pthread_mutex_lock(&cache->lru_lock);
	while (pages && batch->count < PC_MAX_IO_PAGES &&
	       (folio = lists_next_victim(cache))) {
		if (load_relaxed(&folio->refs) > 1) {
			cds_list_add_tail(&folio->link, &in_use);
			continue;
		}
		folio_get(folio);
		batch->folios[batch->count] = folio;
		if (starts_run(batch, batch->count++))
			mapping_get(folio->mapping);
		pages = excess_of(pages, folio_pages(folio));
	}
	cds_list_for_each_entry_safe(folio, next, &in_use, link)
		lists_putback(cache, folio);
	if (cache->scratch)
		lists_fill_laundry(cache);
	pthread_mutex_unlock(&cache->lru_lock);
}

static unsigned long evict_runs(struct folio_batch *batch)
{
	unsigned long evicted = 0;

	for (unsigned int i = 0, end; i < batch->count; i = end) {
		struct pc_mapping *mapping = batch->folios[i]->mapping;

		for (end = i + 1;
		     end < batch->count && !starts_run(batch, end);)
			end++;
		evicted += evict(mapping, batch->folios + i, end - i);
		mapping_put(mapping);
	}
	return evicted;
}

unsigned long reclaim_pages(struct pc_cache *cache, unsigned long pages)
{
	unsigned long evicted = 0, more;
	struct folio_batch batch;

	do {
		isolate(cache, &batch, pages - evicted);
		more = evict_runs(&batch);
		evicted += more;
		budget_limit_shadows(cache);
	} while (more && evicted < pages);
	if (cache->scratch)
		swapout_start(cache);
	return evicted;
}

void reclaim_batch(struct pc_mapping *mapping, struct folio_batch *batch)
{
	struct pc_cache *cache = mapping->cache;
	struct pc_folio *unlisted[PC_MAX_IO_PAGES];
	unsigned int nr_isolated = 0, nr_unlisted = 0;

	pthread_mutex_lock(&cache->lru_lock);
	for (unsigned int i = 0; i < batch->count; i++) {
		struct pc_folio *folio = batch->folios[i];

		if (!folio_test(folio, FOLIO_DIRTY) &&
		    lists_remove(cache, folio))
			batch->folios[nr_isolated++] = folio;
		else
			unlisted[nr_unlisted++] = folio;
	}
	pthread_mutex_unlock(&cache->lru_lock);
	folios_put(cache, unlisted, nr_unlisted);
	evict(mapping, batch->folios, nr_isolated);
}

/* Turns dirty folios into ones that can be evicted. False if it cannot. */
static bool clean_some(struct pc_cache *cache, bool *synced)
{
	if (cache->scratch)
		return swapout_laundry(cache);
	if (*synced)
		return false;
	*synced = true;
	pc_sync_all(cache);
	return true;
}

uint64_t pc_reclaim(struct pc_cache *cache, uint64_t pages)
{
	/* Folios in use or under I/O come free within a few looks, or not soon.
	 */
	int patience = 3;
	unsigned long evicted = 0;
	bool synced = false;

	pc_drain(cache);
	/* Or readers could keep us here for ever. */
	pages = min_of(pages, read_state(cache->state, NR_RESIDENT));
	while (evicted < pages) {
		unsigned int sample = event_sample(&cache->progress);
		unsigned long more = reclaim_pages(
			cache, min_of(pages - evicted, RECLAIM_STEP));

		evicted += more;
		if (more || clean_some(cache, &synced))
			continue;
		if (!swapout_under_way(cache) && !patience--)
			break;
		event_wait(&cache->progress, sample, 1);
	}
	return evicted;
}
