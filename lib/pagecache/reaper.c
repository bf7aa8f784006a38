// SPDX-License-Identifier: MIT
/*
 * The reaper frees what invalidation has unhooked.
 *
 * It is a job more than a thread. Whoever needs the result does the work, a
 * step at a time: a request that is short of memory, and pc_settle(). The
 * thread is there for when nobody does, and keeps out of the way.
 */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "cache.h"

/* Lets a burst of truncates end first, and share one grace period. */
#define REAP_DELAY_MS 10
/* Some tens of microseconds of shadows, or under a millisecond of folios. */
#define STEP_NODES 512
/* Enough to share the cost of the locks. The descriptors fit an L1 cache. */
#define DISCARD_BATCH 128
/* As many descriptors as a CPU can be fetching at once. */
#define PREFETCH_AHEAD 24

/* The folios that a step has found in a cut, and has yet to free. */
struct reap_step {
	struct pc_mapping *mapping;
	unsigned int count;
	/* What lies past the count is only ever prefetched. */
	struct pc_folio *folios[DISCARD_BATCH + PREFETCH_AHEAD];
};

void folios_discard(struct pc_mapping *mapping, struct pc_folio **folios,
		    unsigned int count)
{
	struct pc_cache *cache = mapping->cache;
	unsigned long slots[DISCARD_BATCH];
	struct state_delta delta = { 0 };
	unsigned int nr_slots = 0;

	for (unsigned int i = 0; i < count; i++)
		__builtin_prefetch(folios[i], 1);
	pthread_mutex_lock(&cache->lru_lock);
	for (unsigned int i = 0; i < count; i++) {
		lists_remove(cache, folios[i]);
		folio_set_place(folios[i], PLACE_GONE);
		uncount_folio(cache, &delta, folios[i]);
		if (cache->scratch && folios[i]->swap)
			slots[nr_slots++] = folios[i]->swap;
	}
	pthread_mutex_unlock(&cache->lru_lock);
	swap_free(&cache->swap, slots, nr_slots);
	account(mapping, &delta);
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
		__builtin_prefetch(at[PREFETCH_AHEAD], 1);
		folio_set_place(run.newest, PLACE_GONE);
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

	for (unsigned int i = 0; i < PREFETCH_AHEAD; i++)
		__builtin_prefetch(next[i], 1);
	pthread_mutex_lock(&cache->lru_lock);
	while (next < end) {
		if (lru_holds(*next) && folio_is_idle(*next)) {
			extents[nr_extents] = take_run(&cache->lru, &next, end);
			delta.n[NR_RESIDENT] -= extents[nr_extents++].pages;
		} else {
			__builtin_prefetch(next[PREFETCH_AHEAD], 1);
			step->folios[nr_others++] = *next++;
		}
	}
	pthread_mutex_unlock(&cache->lru_lock);

	if (nr_extents) {
		delta.n[NR_FOLIOS] -= step->count - nr_others;
		account(step->mapping, &delta);
		pool_free_extents(&cache->pool, extents, nr_extents);
		event_signal(&cache->progress);
	}
	if (nr_others)
		folios_discard(step->mapping, step->folios, nr_others);
	step->count = 0;
}

/* A file's cut hands over only its folios. */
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

/* In a scratch cache, values and folios alike may own swap slots. */
static void reap_scratch(void *ctx, void **entries, unsigned int count)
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
		swap_free(&mapping->cache->swap, slots, nr_slots);
		if (nr_folios)
			folios_discard(mapping, folios, nr_folios);
	}
}

/* Returns whether that was the last of the batch. */
static bool reap_some(struct reap_batch *batch)
{
	struct pc_mapping *mapping = batch->mapping;
	struct reap_step step = { .mapping = mapping };
	struct state_delta delta = { 0 };
	struct xa_tally values = { 0 };
	struct xa_reap how = {
		.entries = mapping->cache->scratch ? reap_scratch : reap_folios,
		.ctx = &step,
		/* A shadow owns nothing, so its slot need not even be read. */
		.want_values = mapping->cache->scratch,
		.values = &values,
	};
	bool done = xa_cut_reap(&batch->cut, STEP_NODES, &how);

	if (step.count)
		free_folios(&step);
	uncount_values(mapping->cache, &delta, &values);
	account(mapping, &delta);
	return done;
}

static void free_batch(struct reap_batch *batch)
{
	if (batch != &batch->mapping->last_batch)
		free(batch);
}

void reap_batch_cancel(struct reap_batch *batch)
{
	xa_cut_reap(&batch->cut, ULONG_MAX, NULL);
	free_batch(batch);
}

/* Release: who sees the counts move sees the freeing. */
static void retire_batch(struct pc_cache *cache, struct reap_batch *batch)
{
	struct pc_mapping *mapping = batch->mapping;

	cds_list_del(&batch->link);
	free_batch(batch);
	atomic_fetch_sub_explicit(&mapping->unreaped, 1, memory_order_release);
	mapping_put(mapping);
	if (cache->scratch && cds_list_empty(&cache->reaper.ripe))
		scratch_release_space(cache);
	atomic_fetch_add_explicit(&cache->reaper.nr_reaped, 1,
				  memory_order_release);
}

static void ripen(struct reaper *reaper)
{
	pthread_mutex_lock(&reaper->lock);
	cds_list_splice(&reaper->queued, &reaper->ripe);
	CDS_INIT_LIST_HEAD(&reaper->queued);
	pthread_mutex_unlock(&reaper->lock);
	if (!cds_list_empty(&reaper->ripe))
		xa_synchronize();
}

unsigned long reaper_pending(struct pc_cache *cache)
{
	unsigned long reaped = atomic_load_explicit(&cache->reaper.nr_reaped,
						    memory_order_acquire);

	return load_relaxed(&cache->reaper.nr_queued) - reaped;
}

bool reaper_help(struct pc_cache *cache)
{
	struct reaper *reaper = &cache->reaper;

	if (!reaper_pending(cache))
		return false;
	pthread_mutex_lock(&reaper->work_lock);
	if (cds_list_empty(&reaper->ripe))
		ripen(reaper);
	if (!cds_list_empty(&reaper->ripe)) {
		struct reap_batch *batch = cds_list_first_entry(
			&reaper->ripe, struct reap_batch, link);

		if (reap_some(batch))
			retire_batch(cache, batch);
	}
	pthread_mutex_unlock(&reaper->work_lock);
	return true;
}

void reaper_queue(struct reap_batch *batch)
{
	struct pc_mapping *mapping = batch->mapping;
	struct reaper *reaper = &mapping->cache->reaper;
	bool wake;

	mapping_get(mapping);
	add_relaxed(&mapping->unreaped, 1);
	pthread_mutex_lock(&reaper->lock);
	cds_list_add_tail(&batch->link, &reaper->queued);
	add_relaxed(&reaper->nr_queued, 1);
	wake = reaper->idle;
	reaper->idle = false;
	pthread_mutex_unlock(&reaper->lock);
	if (wake)
		event_signal(&reaper->wake);
}

/* Batches are reaped in the order of their queueing, so a count will do. */
void pc_settle(struct pc_cache *cache)
{
	struct reaper *reaper = &cache->reaper;
	unsigned long goal = load_relaxed(&reaper->nr_queued);

	add_relaxed(&reaper->settlers, 1);
	while (atomic_load_explicit(&reaper->nr_reaped, memory_order_acquire) <
	       goal)
		reaper_help(cache);
	sub_relaxed(&reaper->settlers, 1);
}

static bool go_idle(struct pc_cache *cache)
{
	bool idle;

	pthread_mutex_lock(&cache->reaper.lock);
	idle = cache->reaper.idle = !reaper_pending(cache);
	pthread_mutex_unlock(&cache->reaper.lock);
	return idle;
}

static void *reaper_main(void *arg)
{
	struct pc_cache *cache = arg;
	struct reaper *reaper = &cache->reaper;

	/* A batch thread gets its share of a CPU, but preempts nobody. */
	pthread_setschedparam(pthread_self(), SCHED_BATCH,
			      &(struct sched_param){ 0 });
	for (;;) {
		unsigned int sample = event_sample(&reaper->wake);

		if (load_relaxed(&cache->stopping))
			return NULL;
		if (go_idle(cache)) {
			xa_pool_release(cache->nodes);
			event_wait(&reaper->wake, sample, WAIT_FOREVER);
		}
		event_wait(&reaper->wake, event_sample(&reaper->wake),
			   REAP_DELAY_MS);
		/* Two at one lock would be slower than the one who is waiting.
		 */
		while (!load_relaxed(&reaper->settlers) && reaper_help(cache))
			;
	}
}

int reaper_start(struct pc_cache *cache)
{
	struct reaper *reaper = &cache->reaper;

	pthread_mutex_init(&reaper->lock, NULL);
	pthread_mutex_init(&reaper->work_lock, NULL);
	CDS_INIT_LIST_HEAD(&reaper->queued);
	CDS_INIT_LIST_HEAD(&reaper->ripe);
	return spawn_thread(&reaper->thread, "reaper", reaper_main, cache);
}
