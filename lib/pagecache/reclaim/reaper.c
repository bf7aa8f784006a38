// SPDX-License-Identifier: MIT
/*
 * The reaper frees the subtrees that a trim has cut off.
 *
 * A background thread does this, and preempts no other. A thread that needs the
 * result does the work itself instead of waiting, a step at a time: a request
 * that is short of memory, and pc_drain().
 */
#include <sched.h>
#include <stdlib.h>

#include "internal.h"
#include "util/thread.h"

/* Lets a burst of truncates end first, and share one grace period. */
#define REAP_DELAY_MS 10

void note_settled(struct pc_mapping *mapping, uint64_t began_ns)
{
	PROBE(invalidate_settled, mapping);
	count_latency(mapping->cache, PC_INVALIDATE_SETTLE, began_ns);
}

static void free_batch(struct reap_batch *batch)
{
	if (batch->began_ns)
		note_settled(batch->mapping, batch->began_ns);
	if (batch != &batch->mapping->last_batch)
		free(batch);
}

/* Release: a thread that sees the counts move also sees the freeing. */
static void retire_batch(struct pc_cache *cache, struct reap_batch *batch)
{
	struct pc_mapping *mapping = batch->mapping;

	cds_list_del(&batch->link);
	free_batch(batch);
	atomic_fetch_sub_explicit(&mapping->unreaped, 1, memory_order_release);
	mapping_put(mapping);
	if (cache->store->release_space &&
	    cds_list_empty(&cache->reaper->rcu_done))
		cache->store->release_space(cache);
	atomic_fetch_add_explicit(&cache->reaper->nr_reaped, 1,
				  memory_order_release);
}

static void wait_for_readers(struct reaper *reaper)
{
	pthread_mutex_lock(&reaper->lock);
	cds_list_splice(&reaper->queued, &reaper->rcu_done);
	CDS_INIT_LIST_HEAD(&reaper->queued);
	pthread_mutex_unlock(&reaper->lock);
	if (!cds_list_empty(&reaper->rcu_done))
		xa_synchronize();
}

unsigned long reaper_pending(struct pc_cache *cache)
{
	unsigned long reaped = atomic_load_explicit(&cache->reaper->nr_reaped,
						    memory_order_acquire);

	return load_relaxed(&cache->reaper->nr_queued) - reaped;
}

bool reaper_help(struct pc_cache *cache)
{
	struct reaper *reaper = cache->reaper;

	if (!reaper_pending(cache))
		return false;
	pthread_mutex_lock(&reaper->work_lock);
	if (cds_list_empty(&reaper->rcu_done))
		wait_for_readers(reaper);
	if (!cds_list_empty(&reaper->rcu_done)) {
		struct reap_batch *batch = cds_list_first_entry(
			&reaper->rcu_done, struct reap_batch, link);

		if (discard_some(batch))
			retire_batch(cache, batch);
	}
	pthread_mutex_unlock(&reaper->work_lock);
	return true;
}

void reaper_queue(struct reap_batch *batch)
{
	struct pc_mapping *mapping = batch->mapping;
	struct reaper *reaper = mapping->cache->reaper;
	bool wake;

	if (xa_cut_empty(&batch->cut)) {
		/* This frees only the nodes that were reserved for it. */
		xa_cut_reap(&batch->cut, ULONG_MAX, NULL);
		free_batch(batch);
		return;
	}
	mapping_get(mapping);
	add_relaxed(&mapping->unreaped, 1);
	pthread_mutex_lock(&reaper->lock);
	cds_list_add_tail(&batch->link, &reaper->queued);
	add_relaxed(&reaper->nr_queued, 1);
	wake = reaper->idle;
	reaper->idle = false;
	pthread_mutex_unlock(&reaper->lock);
	if (wake)
		wake_up_all(&reaper->wake);
}

/* Batches are reaped in the order of their queueing, so a count will do. */
void pc_drain(struct pc_cache *cache)
{
	struct reaper *reaper = cache->reaper;
	unsigned long goal = load_relaxed(&reaper->nr_queued);

	add_relaxed(&reaper->drainers, 1);
	while (atomic_load_explicit(&reaper->nr_reaped, memory_order_acquire) <
	       goal)
		reaper_help(cache);
	sub_relaxed(&reaper->drainers, 1);
}

static bool go_idle(struct pc_cache *cache)
{
	bool idle;

	pthread_mutex_lock(&cache->reaper->lock);
	idle = cache->reaper->idle = !reaper_pending(cache);
	pthread_mutex_unlock(&cache->reaper->lock);
	return idle;
}

static void *reaper_main(void *arg)
{
	struct pc_cache *cache = arg;
	struct reaper *reaper = cache->reaper;

	/* A batch thread gets its share of a CPU, but preempts nobody. */
	pthread_setschedparam(pthread_self(), SCHED_BATCH,
			      &(struct sched_param){ 0 });
	for (;;) {
		unsigned int sample = wait_prepare(&reaper->wake);

		if (load_relaxed(&reaper->stopping))
			return NULL;
		if (go_idle(cache)) {
			xa_pool_release(cache->nodes);
			wait_sleep(&reaper->wake, sample, WAIT_FOREVER);
		}
		wait_sleep(&reaper->wake, wait_prepare(&reaper->wake),
			   REAP_DELAY_MS);
		/* Competing for the lock would only slow pc_drain() down. */
		while (!load_relaxed(&reaper->drainers) && reaper_help(cache))
			;
	}
}

int reaper_start(struct pc_cache *cache)
{
	struct reaper *reaper = calloc(1, sizeof(*reaper));

	if (!reaper)
		return -ENOMEM;
	pthread_mutex_init(&reaper->lock, NULL);
	pthread_mutex_init(&reaper->work_lock, NULL);
	CDS_INIT_LIST_HEAD(&reaper->queued);
	CDS_INIT_LIST_HEAD(&reaper->rcu_done);
	cache->reaper = reaper;
	if (cache->pool.simulated)
		return 0;
	return spawn_thread(&reaper->thread, "reaper", reaper_main, cache);
}

void reaper_stop(struct pc_cache *cache)
{
	store_relaxed(&cache->reaper->stopping, true);
	wake_up_all(&cache->reaper->wake);
	if (!cache->pool.simulated)
		pthread_join(cache->reaper->thread, NULL);
}
