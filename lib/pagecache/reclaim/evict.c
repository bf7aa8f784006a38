// SPDX-License-Identifier: MIT
/*
 * Reclaim: replacing clean folios with shadows, or with their swap entries.
 *
 * It takes no I/O lock and waits for no I/O. The lists only suggest a folio.
 * What decides is its tree, under the tree's lock: the folio must still be
 * there, with no other user, and clean.
 */
#include "internal.h"

/* pc_reclaim() lets requests at the lists after this much. */
#define RECLAIM_STEP (16 * MIB_PAGES)

enum verdict {
	EVICT,
	KEEP,
	TRUNCATED
};

/* Freezes the folio, if it is to go. */
static enum verdict freeze_if_evictable(struct xa_state *xas,
					struct pc_folio *folio)
{
	xas_set(xas, folio->index);
	if (xas_load(xas) != folio)
		return TRUNCATED;
	if (!folio_freeze(folio, 2))
		return KEEP;
	/* Only now is there no writer who could yet dirty it. */
	if (folio_test(folio, FOLIO_DIRTY | FOLIO_PINNED)) {
		folio_thaw(folio, 2);
		return KEEP;
	}
	return EVICT;
}

/* Leaves in a frozen folio's slot the value that should stand for it. */
static void replace_with_value(struct pc_cache *cache, struct xa_state *xas,
			       struct pc_folio *folio,
			       struct state_delta *delta)
{
	unsigned long value = cache->store->evict_folio(
		folio, lru_evict(&cache->lruvec->lru, folio), delta);

	debug_assert(folio_lru_state(folio) == LRU_ISOLATED);
	PROBE(evict, folio->mapping, folio->index, folio_pages(folio));
	delta->n[NR_RESIDENT] -= folio_pages(folio);
	delta->n[NR_FOLIOS]--;
	xas_replace(xas, value ? xa_mk_value(value) : NULL);
}

/* Takes isolated folios of one mapping, and their references. */
static unsigned long evict_folios(struct pc_mapping *mapping,
				  struct pc_folio **folios, unsigned int count)
{
	struct pc_cache *cache = mapping->cache;
	struct pc_folio *frozen[PC_MAX_IO_PAGES];
	unsigned int nr_frozen = 0, nr_left = 0;
	XA_STATE(xas, &mapping->tree, 0);
	struct state_delta delta = { 0 };

	xa_lock(&mapping->tree);
	lruvec_lock(cache);
	for (unsigned int i = 0; i < count; i++) {
		struct pc_folio *folio = folios[i];
		enum verdict verdict = freeze_if_evictable(&xas, folio);

		if (verdict == EVICT) {
			replace_with_value(cache, &xas, folio, &delta);
			frozen[nr_frozen++] = folio;
			continue;
		}
		if (verdict == KEEP)
			lruvec_putback(cache->lruvec, folio);
		folios[nr_left++] = folio;
	}
	lruvec_unlock(cache);
	mapping_mod_state(mapping, &delta);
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
static void isolate_victims(struct pc_cache *cache, struct folio_batch *batch,
			    unsigned long pages)
{
	struct pc_folio *folio, *next;
	CDS_LIST_HEAD(in_use);

	batch->count = 0;
	lruvec_lock(cache);
	while (pages && batch->count < PC_MAX_IO_PAGES &&
	       (folio = next_victim(cache))) {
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
		lruvec_putback(cache->lruvec, folio);
	pick_victims_ahead(cache);
	lruvec_unlock(cache);
}

/* Evicts each run of folios that have the same mapping. */
static unsigned long evict_runs(struct folio_batch *batch)
{
	unsigned long evicted = 0;

	for (unsigned int i = 0, end; i < batch->count; i = end) {
		struct pc_mapping *mapping = batch->folios[i]->mapping;

		for (end = i + 1;
		     end < batch->count && !starts_run(batch, end);)
			end++;
		evicted += evict_folios(mapping, batch->folios + i, end - i);
		mapping_put(mapping);
	}
	return evicted;
}

unsigned long reclaim_pages(struct pc_cache *cache, unsigned long pages)
{
	unsigned long evicted = 0, more;
	struct folio_batch batch;

	do {
		isolate_victims(cache, &batch, pages - evicted);
		more = evict_runs(&batch);
		evicted += more;
		shrink_shadow_nodes(cache);
	} while (more && evicted < pages);
	if (cache->store->start_pageout)
		cache->store->start_pageout(cache);
	return evicted;
}

void reclaim_batch(struct pc_mapping *mapping, struct folio_batch *batch)
{
	struct pc_cache *cache = mapping->cache;
	struct pc_folio *unlisted[PC_MAX_IO_PAGES];
	unsigned int nr_isolated = 0, nr_unlisted = 0;

	lruvec_lock(cache);
	for (unsigned int i = 0; i < batch->count; i++) {
		struct pc_folio *folio = batch->folios[i];

		if (!folio_test(folio, FOLIO_DIRTY) &&
		    lruvec_del(cache->lruvec, folio))
			batch->folios[nr_isolated++] = folio;
		else
			unlisted[nr_unlisted++] = folio;
	}
	lruvec_unlock(cache);
	folios_put(cache, unlisted, nr_unlisted);
	evict_folios(mapping, batch->folios, nr_isolated);
}

uint64_t pc_reclaim(struct pc_cache *cache, uint64_t pages)
{
	const struct backing_store *store = cache->store;
	/* A folio in use comes free within a few tries, or not soon. */
	int retries = 3;
	unsigned long evicted = 0;
	bool first_call = true;

	pc_drain(cache);
	/* Or readers could keep us here for ever. */
	pages = min_of(pages, read_state(cache->state, NR_RESIDENT));
	while (evicted < pages) {
		unsigned int sample = wait_prepare(&cache->progress);
		unsigned long more = reclaim_pages(
			cache, min_of(pages - evicted, RECLAIM_STEP));
		bool cleaned;

		evicted += more;
		if (more)
			continue;
		cleaned = store->clean_pages(cache, first_call);
		first_call = false;
		if (cleaned)
			continue;
		if (!(store->pageout_running &&
		      store->pageout_running(cache)) &&
		    !retries--)
			break;
		wait_sleep(&cache->progress, sample, 1);
	}
	return evicted;
}
