// SPDX-License-Identifier: MIT
/* Making and freeing a cache. */
#include <stdlib.h>

#include "backing/backing.h"
#include "tunables.h"

void pc_config_init(struct pc_config *config, uint64_t cache_size)
{
	*config = (struct pc_config){
		.tunables = {
			.cache_size = cache_size,
			.shadow_limit = cache_size / 50,
			/* A chunk for each of the reader threads. */
			.readahead = READER_THREADS * PC_MAX_IO,
			.dirty_limit = cache_size / 4,
			.dirty_age_ms = 5000,
		},
		/* The smallest folio whose entry needs no leaf node. */
		.max_folio = 64 * PC_PAGE_SIZE,
	};
}

static int check_config(const struct pc_config *config)
{
	if (config->max_folio < PC_PAGE_SIZE ||
	    config->max_folio > PC_MAX_FOLIO ||
	    config->max_folio & (config->max_folio - 1) ||
	    !pc_policy_name(config->policy))
		return -EINVAL;
	return tunables_check(&config->tunables);
}

static void init_fields(struct pc_cache *cache, const struct pc_config *config)
{
	cache->store = config->scratch ? &scratch_store : &file_store;
	pthread_rwlock_init(&cache->tune_lock, NULL);
	pthread_mutex_init(&cache->tunables_lock, NULL);
	tunables_publish(cache, &config->tunables);
	store_relaxed(&cache->live.pages, page_of(config->tunables.cache_size));
	pthread_mutex_init(&cache->mappings_lock, NULL);
	CDS_INIT_LIST_HEAD(&cache->mappings);
	work_queue_init(&cache->readers, "readahead",
			config->simulated ? 0 : READER_THREADS);
}

/* Any of the parts may be missing. */
static void free_parts(struct pc_cache *cache)
{
	if (cache->nodes)
		xa_pool_free(cache->nodes);
	free(cache->writeback);
	free(cache->reaper);
	free(cache->lruvec);
	free(cache);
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
	init_fields(cache, config);
	cache->nodes = xa_pool_new();
	err = cache->nodes ? lruvec_init(cache, config) : -ENOMEM;
	if (!err)
		err = pool_init(&cache->pool, cache_pages(cache),
				config->simulated);
	if (err)
		goto free_cache;
	err = cache->store->init(cache, config);
	if (err)
		goto free_pool;
	err = reaper_start(cache);
	if (err)
		goto destroy_store;
	err = flusher_start(cache);
	if (err)
		goto stop_reaper;
	*cachep = cache;
	return 0;

stop_reaper:
	reaper_stop(cache);
destroy_store:
	if (cache->store->destroy)
		cache->store->destroy(cache);
free_pool:
	pool_destroy(&cache->pool);
free_cache:
	free_parts(cache);
	return err;
}

void pc_cache_free(struct pc_cache *cache)
{
	flusher_stop(cache);
	reaper_stop(cache);
	work_queue_stop(&cache->readers);
	work_queue_stop(&cache->writeback->workers);
	pc_drain(cache);
	if (cache->store->destroy)
		cache->store->destroy(cache);
	pool_destroy(&cache->pool);
	free_parts(cache);
}
