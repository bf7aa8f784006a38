// SPDX-License-Identifier: MIT
/*
 * The flusher decides when a mapping is written back unasked: when its dirty
 * data is old, when there is much of it, or when someone is waiting for room.
 * The writing is the work queue's.
 */
#include "cache.h"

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
	struct flusher *flusher = &mapping->cache->flusher;
	bool wake;

	pthread_mutex_lock(&flusher->lock);
	if (cds_list_empty(&mapping->dirty_link)) {
		mapping->dirty_since = monotonic_ms();
		cds_list_add_tail(&mapping->dirty_link, &flusher->mappings);
		flusher->nr_mappings++;
	}
	wake = flusher->idle;
	flusher->idle = false;
	flusher->busy_lately = true;
	pthread_mutex_unlock(&flusher->lock);
	if (wake)
		event_signal(&flusher->wake);
}

/* Fibonacci hashing, which spreads keys that differ in any few bits. */
static _Atomic unsigned int *domain_counter(struct pc_mapping *mapping)
{
	uint64_t hash = load_relaxed(&mapping->domain) * 0x9e3779b97f4a7c15;

	return &mapping->cache->flusher
			.nr_failing_in[hash >> (64 - DOMAIN_HASH_BITS)];
}

bool flusher_domain_failing(struct pc_mapping *mapping)
{
	return load_relaxed(&mapping->failing) ||
	       load_relaxed(domain_counter(mapping));
}

static void set_failing(struct pc_mapping *mapping, bool failing)
{
	_Atomic unsigned int *counter = load_relaxed(&mapping->failing);
	struct flusher *flusher = &mapping->cache->flusher;

	if (failing && !counter) {
		counter = domain_counter(mapping);
		add_relaxed(counter, 1);
		flusher->nr_failing++;
		store_relaxed(&mapping->failing, counter);
	} else if (!failing && counter) {
		sub_relaxed(counter, 1);
		flusher->nr_failing--;
		store_relaxed(&mapping->failing, NULL);
	}
}

/*
 * Whoever changes a mark calls this or flusher_watch() afterwards, so under the
 * lock we either see the change or go first.
 */
void flusher_update(struct pc_mapping *mapping)
{
	struct flusher *flusher = &mapping->cache->flusher;

	pthread_mutex_lock(&flusher->lock);
	set_failing(mapping, xa_marked(&mapping->tree, MARK_FAILED));
	if (!pc_is_dirty(mapping) && !cds_list_empty(&mapping->dirty_link)) {
		cds_list_del_init(&mapping->dirty_link);
		flusher->nr_mappings--;
	}
	pthread_mutex_unlock(&flusher->lock);
}

void flusher_urge(struct pc_cache *cache)
{
	pthread_mutex_lock(&cache->flusher.lock);
	cache->flusher.urged = true;
	pthread_mutex_unlock(&cache->flusher.lock);
	event_signal(&cache->flusher.wake);
}

bool flusher_urge_healthy(struct pc_cache *cache)
{
	struct flusher *flusher = &cache->flusher;
	bool hopeful;

	pthread_mutex_lock(&flusher->lock);
	hopeful = !flusher->nr_failing ||
		  flusher->nr_failing < flusher->nr_mappings;
	flusher->throttled |= hopeful;
	pthread_mutex_unlock(&flusher->lock);
	if (hopeful)
		event_signal(&flusher->wake);
	return hopeful;
}

static void flush_work(struct pc_mapping *mapping, unsigned long index,
		       unsigned long end, void *arg)
{
	struct flusher *flusher = &mapping->cache->flusher;
	uint64_t began = monotonic_ms();

	(void)index;
	(void)end;
	(void)arg;
	writeback_mapping(mapping);

	pthread_mutex_lock(&flusher->lock);
	/* What is dirty now was dirtied during the pass, or has failed. */
	if (!--mapping->flushes && !cds_list_empty(&mapping->dirty_link)) {
		mapping->dirty_since = began;
		cds_list_del(&mapping->dirty_link);
		cds_list_add_tail(&mapping->dirty_link, &flusher->mappings);
	}
	pthread_mutex_unlock(&flusher->lock);
	event_signal(&flusher->wake);
}

/* When a mapping should next be flushed. */
static uint64_t due_at(struct pc_mapping *mapping)
{
	struct pc_cache *cache = mapping->cache;

	/* Not at once: the last pass may have found nothing but busy folios. */
	if (cache->flusher.urged)
		return mapping->dirty_since + 1;
	if (load_relaxed(&mapping->failing))
		return mapping->dirty_since + RETRY_MS;
	if (cache->flusher.throttled ||
	    read_state(cache->state, NR_DIRTY) > dirty_limit(cache) / 2)
		return mapping->dirty_since + 1;
	return mapping->dirty_since + max_of(dirty_age(cache), 1);
}

static void queue_flushes(struct pc_mapping *mapping)
{
	for (unsigned int i = writeback_width(mapping); i; i--)
		mapping->flushes +=
			work_queue_add(&mapping->cache->writers, flush_work,
				       mapping, 0, 0, NULL);
}

/* Queues what is due, and returns how long until more may be. */
static uint64_t flush_due(struct flusher *flusher)
{
	uint64_t now = monotonic_ms(), sleep = WAIT_FOREVER;
	struct pc_mapping *mapping;
	bool early = false, healthy_early = false;

	cds_list_for_each_entry(mapping, &flusher->mappings, dirty_link) {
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
	flusher->urged &= early;
	flusher->throttled &= healthy_early;
	return sleep;
}

static void *flusher_main(void *arg)
{
	struct pc_cache *cache = arg;
	struct flusher *flusher = &cache->flusher;

	for (;;) {
		unsigned int sample = event_sample(&flusher->wake);
		uint64_t sleep;

		if (load_relaxed(&cache->stopping))
			return NULL;
		pthread_mutex_lock(&flusher->lock);
		sleep = flush_due(flusher);
		/*
		 * A timer of one dirty_age is in time for whatever is dirtied
		 * next, so that a stream of small files need not wake us. It
		 * stops once a whole period has passed in peace.
		 */
		if (flusher->busy_lately)
			sleep = min_of(sleep, max_of(dirty_age(cache), 1));
		flusher->idle = !flusher->busy_lately;
		flusher->busy_lately = false;
		pthread_mutex_unlock(&flusher->lock);
		event_wait(&flusher->wake, sample, sleep);
	}
}

int flusher_start(struct pc_cache *cache)
{
	pthread_mutex_init(&cache->flusher.lock, NULL);
	CDS_INIT_LIST_HEAD(&cache->flusher.mappings);
	return spawn_thread(&cache->flusher.thread, "flusher", flusher_main,
			    cache);
}
