// SPDX-License-Identifier: MIT
/*
 * Freeing the entries that have left a tree.
 *
 * folios_discard() takes any folio. The reaper has a faster way for the usual
 * one, which is clean and unused. Folios that were read together are neighbours
 * both in the pool and on their list, so it cuts such a run out of the list by
 * its two ends, and hands it to the pool as one extent.
 */
#include <string.h>

#include "internal.h"

/* Some tens of microseconds of shadows, or under a millisecond of folios. */
#define STEP_NODES 512
/* Enough descriptors to cover the latency of memory. */
#define PREFETCH_AHEAD 48

/* The folios that a step has found in a cut, and has yet to free. */
struct reap_step {
	struct pc_mapping *mapping;
	unsigned int count;
	struct pc_folio *folios[DISCARD_BATCH];
};

static inline void prefetch_ahead(struct pc_folio **at, struct pc_folio **end)
{
	if (end - at > PREFETCH_AHEAD)
		__builtin_prefetch(at[PREFETCH_AHEAD], 1);
}

void folios_discard(struct pc_mapping *mapping, struct pc_folio **folios,
		    unsigned int count)
{
	struct pc_cache *cache = mapping->cache;
	struct state_delta delta = { .n[NR_FOLIOS] = -(long)count };
	struct pc_folio *with_data[DISCARD_BATCH];
	unsigned int nr_with_data = 0;

	for (unsigned int i = 0; i < count; i++)
		__builtin_prefetch(folios[i], 1);
	lruvec_lock(cache);
	for (unsigned int i = 0; i < count; i++) {
		struct pc_folio *folio = folios[i];
		bool dirty = folio_test(folio, FOLIO_DIRTY);

		lruvec_del(cache->lruvec, folio);
		folio_set_lru_state(folio, LRU_REMOVED);
		delta.n[NR_RESIDENT] -= folio_pages(folio);
		if (dirty)
			delta.n[NR_DIRTY] -= folio_pages(folio);
		if (folio_test(folio, FOLIO_PINNED))
			delta.n[NR_PINNED] -= folio_pages(folio);
		if (dirty || folio->private)
			with_data[nr_with_data++] = folio;
	}
	lruvec_unlock(cache);
	if (nr_with_data)
		cache->store->release_folios(cache, with_data, nr_with_data,
					     &delta);
	mapping_mod_state(mapping, &delta);
	folios_put(cache, folios, count);
}

/*
 * Whether a listed folio from a cut is clean, and has only the tree's
 * reference. The LRU lock is held, and the answer holds for as long as it is.
 *
 * A new reference comes through a tree, through a list, or from a lockless
 * reader that has loaded the descriptor's address, in this life of it or an
 * earlier one. The folio is in no tree, and the lists are locked. Each such
 * reader began before the trim, so the cut's grace period has outlasted it.
 *
 * Acquire: pairs with the release in the last user's folio_drop().
 */
static inline bool folio_is_idle(struct pc_folio *folio)
{
	return atomic_load_explicit(&folio->refs, memory_order_acquire) == 1 &&
	       !folio_test(folio, FOLIO_DIRTY | FOLIO_PINNED);
}

/*
 * Takes the idle folio at *next, and with it those that follow it both in the
 * pool and on its list. Advances *next past them. Nobody can race for their
 * counts, so a plain store drops the tree's reference.
 */
static inline struct pool_extent
take_run(struct lru *lru, struct pc_folio ***next, struct pc_folio **end)
{
	struct pc_folio **at = *next;
	struct lru_run run = lru_run_of(*at);

	do {
		prefetch_ahead(at, end);
		folio_set_lru_state(run.newest, LRU_REMOVED);
		store_relaxed(&run.newest->refs, 0);
	} while (++at < end && *at == run.oldest + run.pages &&
		 folio_is_idle(*at) && lru_run_extend(&run, *at));
	lru_remove_run(lru, &run);
	*next = at;
	return (struct pool_extent){ run.oldest, run.pages };
}

/*
 * Frees the idle folios by runs, visiting each descriptor once. The others go
 * through folios_discard().
 */
static void free_folios(struct reap_step *step)
{
	struct pc_folio **next = step->folios, **end = next + step->count;
	struct pc_cache *cache = step->mapping->cache;
	struct pool_extent extents[DISCARD_BATCH];
	unsigned int nr_extents = 0, nr_others = 0;
	struct state_delta delta = { 0 };

	for (unsigned int i = 0; i < min_of(step->count, PREFETCH_AHEAD); i++)
		__builtin_prefetch(next[i], 1);
	lruvec_lock(cache);
	while (next < end) {
		if (lru_holds(*next) && folio_is_idle(*next)) {
			extents[nr_extents] =
				take_run(&cache->lruvec->lru, &next, end);
			delta.n[NR_RESIDENT] -= extents[nr_extents++].pages;
		} else {
			prefetch_ahead(next, end);
			step->folios[nr_others++] = *next++;
		}
	}
	lruvec_unlock(cache);

	if (nr_extents) {
		delta.n[NR_FOLIOS] -= step->count - nr_others;
		mapping_mod_state(step->mapping, &delta);
		pool_free_extents(&cache->pool, extents, nr_extents);
		wake_up_all(&cache->progress);
	}
	if (nr_others)
		folios_discard(step->mapping, step->folios, nr_others);
	step->count = 0;
}

/* For a store whose values own nothing: the cut hands over only its folios. */
static void reap_folios(void *ctx, void **entries, unsigned int count)
{
	struct reap_step *step = ctx;

	while (count) {
		unsigned int part = min_of(count, DISCARD_BATCH - step->count);

		memcpy(step->folios + step->count, entries,
		       part * sizeof(*entries));
		step->count += part;
		entries += part;
		count -= part;
		if (step->count == DISCARD_BATCH)
			free_folios(step);
	}
}

/* For a store whose values and clean folios may own space in it. */
static void reap_entries(void *ctx, void **entries, unsigned int count)
{
	struct pc_mapping *mapping = ((struct reap_step *)ctx)->mapping;

	while (count) {
		struct pc_folio *folios[DISCARD_BATCH];
		unsigned long slots[DISCARD_BATCH];
		unsigned int nr_folios = 0, nr_slots = 0;

		for (; count && nr_folios + nr_slots < DISCARD_BATCH; count--) {
			void *entry = *entries++;

			if (xa_is_value(entry))
				slots[nr_slots++] = xa_to_value(entry);
			else
				folios[nr_folios++] = entry;
		}
		mapping->cache->store->free_values(mapping->cache, slots,
						   nr_slots);
		if (nr_folios)
			folios_discard(mapping, folios, nr_folios);
	}
}

bool discard_some(struct reap_batch *batch)
{
	struct pc_mapping *mapping = batch->mapping;
	struct reap_step step = { .mapping = mapping };
	bool want_values = mapping->cache->store->free_values;
	struct xa_tally values = { 0 };
	struct xa_reap how = {
		.entries = want_values ? reap_entries : reap_folios,
		.ctx = &step,
		/* A shadow owns nothing, so its slot need not even be read. */
		.want_values = want_values,
		.values = &values,
	};
	bool done = xa_cut_reap(&batch->cut, STEP_NODES, &how);

	if (step.count)
		free_folios(&step);
	mapping_uncount_values(mapping, &values);
	return done;
}
