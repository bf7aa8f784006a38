// SPDX-License-Identifier: MIT
/* Making and freeing a cache. */
#include <stdlib.h>

#include "cache.h"

/* Four writes in flight fill a disk's queue, or hide a network's latency. */
#define WRITER_THREADS 4

void pc_config_init(struct pc_config *config, uint64_t cache_size)
{
	*config = (struct pc_config){
		.tunables = {
			.cache_size = cache_size,
			.shadow_limit = cache_size / 50,
			/* A chunk for each of the reader threads. */
			.readahead = WORK_MAX_THREADS * PC_MAX_IO,
			.dirty_limit = cache_size / 4,
			.dirty_age_ms = 5000,
			.strategy = PC_TRIM,
		},
		.policy = PC_POLICY_TUNED,
		/* The smallest folio whose entry needs no leaf node. */
		.max_folio = 64 * PC_PAGE_SIZE,
	};
}

static int check_config(const struct pc_config *config)
{
	if (config->max_folio < PC_PAGE_SIZE ||
	    config->max_folio > PC_MAX_FOLIO ||
	    config->max_folio & (config->max_folio - 1))
		return -EINVAL;
	return tunables_check(&config->tunables);
}

static void init_fields(struct pc_cache *cache, const struct pc_config *config)
{
	unsigned long pages = page_of(config->tunables.cache_size);

	cache->scratch = config->scratch;
	/* Swap is by the page, and so is the space that a write claims. */
	cache->max_order =
		config->scratch ? 0 : log2_floor(page_of(config->max_folio));
	pthread_mutex_init(&cache->tune_lock, NULL);
	pthread_mutex_init(&cache->tunables_lock, NULL);
	tunables_publish(cache, &config->tunables);
	store_relaxed(&cache->live.pages, pages);

	pthread_mutex_init(&cache->lru_lock, NULL);
	lru_init(&cache->lru, config->policy, pages);
	cache->lru.shadowless = config->scratch;
	CDS_INIT_LIST_HEAD(&cache->laundry.folios);
	CDS_INIT_LIST_HEAD(&cache->ready.folios);
	CDS_INIT_LIST_HEAD(&cache->spared.folios);

	pthread_mutex_init(&cache->mappings_lock, NULL);
	CDS_INIT_LIST_HEAD(&cache->mappings);
	work_queue_init(&cache->readers, "readahead", WORK_MAX_THREADS);
	work_queue_init(&cache->writers, "writeback", WRITER_THREADS);
	swap_init(&cache->swap);
	if (cache->scratch)
		scratch_resize(cache, &config->tunables);
}

static void stop_thread(struct pc_cache *cache, pthread_t thread,
			struct event *wake)
{
	store_relaxed(&cache->stopping, true);
	event_signal(wake);
	pthread_join(thread, NULL);
}

int pc_cache_new(const struct pc_config *config, struct pc_cache **cachep)
{
	struct pc_cache *cache;
	int err = check_config(config);

	if (err)
		return err;
	cache = calloc(1, sizeof(*cache));
	if (!cache)
		return -ENOMEM;
	cache->nodes = xa_pool_new();
	if (!cache->nodes) {
		err = -ENOMEM;
		goto free_cache;
	}
	err = pool_init(&cache->pool, page_of(config->tunables.cache_size));
	if (err)
		goto free_nodes;
	init_fields(cache, config);
	err = reaper_start(cache);
	if (err)
		goto free_pool;
	err = flusher_start(cache);
	if (err)
		goto stop_reaper;
	*cachep = cache;
	return 0;

stop_reaper:
	stop_thread(cache, cache->reaper.thread, &cache->reaper.wake);
free_pool:
	pool_destroy(&cache->pool);
free_nodes:
	xa_pool_free(cache->nodes);
free_cache:
	free(cache);
	return err;
}

void pc_cache_free(struct pc_cache *cache)
{
	stop_thread(cache, cache->flusher.thread, &cache->flusher.wake);
	stop_thread(cache, cache->reaper.thread, &cache->reaper.wake);
	work_queue_stop(&cache->readers);
	work_queue_stop(&cache->writers);
	pc_drain(cache);
	swap_destroy(&cache->swap);
	pool_destroy(&cache->pool);
	xa_pool_free(cache->nodes);
	free(cache);
}
