// SPDX-License-Identifier: MIT
/*
 * The reaper frees what invalidation has unhooked.
 *
 * It is a job more than a thread. Whoever needs the result does the work, a
 * step at a time: a request that is short of memory, and pc_drain(). The
 * thread is there for when nobody does, and keeps out of the way.
 */
#include <sched.h>
#include <stdlib.h>

#include "cache.h"
#include "discard.h"

/* Lets a burst of truncates end first, and share one grace period. */
#define REAP_DELAY_MS 10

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

		if (discard_some(batch))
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
void pc_drain(struct pc_cache *cache)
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
