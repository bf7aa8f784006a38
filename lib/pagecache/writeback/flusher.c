// SPDX-License-Identifier: MIT
/*
 * The flusher decides when a mapping is written back unasked: when its dirty
 * data is old, when there is much of it, or when someone is waiting for room.
 * The writing is the work queue's.
 */
#include <stdlib.h>

#include "util/thread.h"
#include "writeback.h"

/* Between unprompted attempts on storage that is failing. */
#define RETRY_MS 1000
/* Between attempts to queue work, when there was no memory or thread for it. */
#define BACKOFF_MS 10

static uint64_t dirty_age(struct pc_cache *cache)
{
	return load_relaxed(&cache->live.dirty_age_ms);
}

void flusher_watch(struct pc_mapping *mapping)
{
	struct writeback *wb = mapping->cache->writeback;
	bool wake;

	pthread_mutex_lock(&wb->lock);
	if (cds_list_empty(&mapping->dirty_link)) {
		mapping->dirty_since = mapping->first_dirtied = monotonic_ms();
		cds_list_add_tail(&mapping->dirty_link, &wb->mappings);
		wb->nr_mappings++;
	}
	wake = wb->idle;
	wb->idle = false;
	wb->busy_lately = true;
	pthread_mutex_unlock(&wb->lock);
	if (wake)
		wake_up_all(&wb->wake);
}

/* Fibonacci hashing, which spreads keys that differ in any few bits. */
static _Atomic unsigned int *domain_counter(struct pc_mapping *mapping)
{
	uint64_t hash = load_relaxed(&mapping->domain) * 0x9e3779b97f4a7c15;

	return &mapping->cache->writeback
			->nr_failing_in[hash >> (64 - DOMAIN_HASH_BITS)];
}

bool flusher_domain_failing(struct pc_mapping *mapping)
{
	return load_relaxed(&mapping->failing) ||
	       load_relaxed(domain_counter(mapping));
}

static void set_failing(struct pc_mapping *mapping, bool failing)
{
	_Atomic unsigned int *counter = load_relaxed(&mapping->failing);
	struct writeback *wb = mapping->cache->writeback;

	if (failing && !counter) {
		counter = domain_counter(mapping);
		add_relaxed(counter, 1);
		wb->nr_failing++;
		/* Its retry may be due before the flusher's timer. */
		wake_up_all(&wb->wake);
		store_relaxed(&mapping->failing, counter);
	} else if (!failing && counter) {
		sub_relaxed(counter, 1);
		wb->nr_failing--;
		store_relaxed(&mapping->failing, NULL);
	}
}

/*
 * A thread that changes a mark calls this or flusher_watch() afterwards, so
 * under the lock we either see the change or go first.
 */
void flusher_update(struct pc_mapping *mapping)
{
	struct writeback *wb = mapping->cache->writeback;

	pthread_mutex_lock(&wb->lock);
	set_failing(mapping, xa_marked(&mapping->tree, MARK_FAILED));
	if (!pc_is_dirty(mapping) && !cds_list_empty(&mapping->dirty_link)) {
		cds_list_del_init(&mapping->dirty_link);
		wb->nr_mappings--;
	}
	pthread_mutex_unlock(&wb->lock);
}

uint64_t flusher_oldest_dirty_ms(struct pc_cache *cache)
{
	struct writeback *wb = cache->writeback;
	uint64_t now = monotonic_ms(), oldest = now;
	struct pc_mapping *mapping;

	pthread_mutex_lock(&wb->lock);
	cds_list_for_each_entry(mapping, &wb->mappings, dirty_link)
		oldest = min_of(oldest, mapping->first_dirtied);
	pthread_mutex_unlock(&wb->lock);
	return now - oldest;
}

void flusher_urge(struct pc_cache *cache)
{
	pthread_mutex_lock(&cache->writeback->lock);
	cache->writeback->urged = true;
	pthread_mutex_unlock(&cache->writeback->lock);
	wake_up_all(&cache->writeback->wake);
}

bool flusher_urge_healthy(struct pc_cache *cache)
{
	struct writeback *wb = cache->writeback;
	bool hopeful;

	pthread_mutex_lock(&wb->lock);
	hopeful = !wb->nr_failing || wb->nr_failing < wb->nr_mappings;
	wb->throttled |= hopeful;
	pthread_mutex_unlock(&wb->lock);
	if (hopeful)
		wake_up_all(&wb->wake);
	return hopeful;
}

static void flush_work(struct pc_mapping *mapping, unsigned long index,
		       unsigned long end, void *arg)
{
	struct writeback *wb = mapping->cache->writeback;
	unsigned int writebacks = load_relaxed(&mapping->writebacks);
	uint64_t began = monotonic_ms();

	(void)index;
	(void)end;
	(void)arg;
	writeback_mapping(mapping);

	pthread_mutex_lock(&wb->lock);
	/* What is dirty now was dirtied during the pass, or has failed. */
	if (!--mapping->flushes && !cds_list_empty(&mapping->dirty_link)) {
		mapping->dirty_since = began;
		/* Or it is all locked, by a sync that may have stalled. */
		if (!load_relaxed(&mapping->failing) &&
		    load_relaxed(&mapping->writebacks) != writebacks)
			mapping->first_dirtied = began;
		cds_list_del(&mapping->dirty_link);
		cds_list_add_tail(&mapping->dirty_link, &wb->mappings);
	}
	pthread_mutex_unlock(&wb->lock);
	wake_up_all(&wb->wake);
}

/* When a mapping should next be flushed. */
static uint64_t due_at(struct pc_mapping *mapping)
{
	struct pc_cache *cache = mapping->cache;

	/*
	 * Not at once: the last pass may have found nothing but locked folios.
	 */
	if (cache->writeback->urged)
		return mapping->dirty_since + 1;
	if (load_relaxed(&mapping->failing))
		return mapping->dirty_since + RETRY_MS;
	if (cache->writeback->throttled ||
	    read_state(cache->state, NR_DIRTY) > dirty_limit(cache) / 2)
		return mapping->dirty_since + 1;
	return mapping->dirty_since + max_of(dirty_age(cache), 1);
}

static void queue_flushes(struct pc_mapping *mapping)
{
	for (unsigned int i = writeback_width(mapping); i; i--)
		mapping->flushes +=
			mapping_queue_work(&mapping->cache->writeback->workers,
					   flush_work, mapping, 0, 0, NULL);
}

/* Queues what is due, and returns how long until more may be. */
static uint64_t flush_due(struct writeback *wb)
{
	uint64_t now = monotonic_ms(), sleep = WAIT_FOREVER;
	struct pc_mapping *mapping;
	bool early = false, healthy_early = false;

	cds_list_for_each_entry(mapping, &wb->mappings, dirty_link) {
		uint64_t due = due_at(mapping);

		if (mapping->flushes)
			continue;
		if (due > now) {
			early = true;
			healthy_early |= !load_relaxed(&mapping->failing);
			sleep = min_of(sleep, due - now);
			continue;
		}
		queue_flushes(mapping);
		if (!mapping->flushes)
			sleep = min_of(sleep, BACKOFF_MS);
	}
	wb->urged &= early;
	wb->throttled &= healthy_early;
	return sleep;
}

static void *flusher_main(void *arg)
{
	struct pc_cache *cache = arg;
	struct writeback *wb = cache->writeback;

	for (;;) {
		unsigned int sample = wait_prepare(&wb->wake);
		uint64_t sleep;

		if (load_relaxed(&wb->stopping))
			return NULL;
		pthread_mutex_lock(&wb->lock);
		sleep = flush_due(wb);
		/*
		 * A timer of one dirty_age is in time for whatever is dirtied
		 * next, so that a stream of small files need not wake us. It
		 * stops once a whole period has passed in peace.
		 */
		if (wb->busy_lately)
			sleep = min_of(sleep, max_of(dirty_age(cache), 1));
		wb->idle = !wb->busy_lately;
		wb->busy_lately = false;
		pthread_mutex_unlock(&wb->lock);
		wait_sleep(&wb->wake, sample, sleep);
	}
}

int flusher_start(struct pc_cache *cache)
{
	struct writeback *wb = calloc(1, sizeof(*wb));

	if (!wb)
		return -ENOMEM;
	pthread_mutex_init(&wb->lock, NULL);
	CDS_INIT_LIST_HEAD(&wb->mappings);
	/*
	 * Far more than one file may use, so that a stalled one stops no other.
	 */
	work_queue_init(&wb->workers, "writeback", WORK_MAX_THREADS);
	cache->writeback = wb;
	if (cache->pool.simulated)
		return 0;
	return spawn_thread(&wb->thread, "flusher", flusher_main, cache);
}

void flusher_stop(struct pc_cache *cache)
{
	store_relaxed(&cache->writeback->stopping, true);
	wake_up_all(&cache->writeback->wake);
	if (!cache->pool.simulated)
		pthread_join(cache->writeback->thread, NULL);
}
