// SPDX-License-Identifier: MIT
/* The limits that can change while a cache runs: checking and applying them. */
#include "tunables.h"

#include "writeback/writeback.h"

int tunables_check(const struct pc_tunables *tunables)
{
	if (page_of(tunables->cache_size) < PC_MIN_PAGES ||
	    !pc_strategy_name(tunables->strategy))
		return -EINVAL;
	return 0;
}

void tunables_publish(struct pc_cache *cache,
		      const struct pc_tunables *tunables)
{
	/* Far beyond any use, and sums of these cannot overflow. */
	const uint64_t huge = 1ULL << 56;

	cache->tunables = *tunables;
	store_relaxed(&cache->live.shadow_limit,
		      min_of(tunables->shadow_limit, huge));
	store_relaxed(&cache->live.readahead, page_of(tunables->readahead));
	store_relaxed(&cache->live.dirty_limit, page_of(tunables->dirty_limit));
	store_relaxed(&cache->live.dirty_age_ms,
		      min_of(tunables->dirty_age_ms, huge));
	store_relaxed(&cache->live.pin_limit,
		      pin_limit(page_of(tunables->cache_size)));
	store_relaxed(&cache->live.strategy, tunables->strategy);
}

void pc_get_tunables(struct pc_cache *cache, struct pc_tunables *tunables)
{
	pthread_mutex_lock(&cache->tunables_lock);
	*tunables = cache->tunables;
	pthread_mutex_unlock(&cache->tunables_lock);
}

static int apply_sizes(struct pc_cache *cache,
		       const struct pc_tunables *tunables)
{
	if (!set_pin_limit(cache, page_of(tunables->cache_size)))
		return -EBUSY;
	return cache->store->resize(cache, tunables);
}

int pc_set_tunables(struct pc_cache *cache, const struct pc_tunables *tunables)
{
	int err = tunables_check(tunables);

	if (err)
		return err;
	if (page_of(tunables->cache_size) > cache->pool.span)
		return -ERANGE;

	pthread_rwlock_wrlock(&cache->tune_lock);
	pc_drain(cache);
	err = apply_sizes(cache, tunables);
	if (err) {
		/* Growing back cannot fail. */
		apply_sizes(cache, &cache->tunables);
	} else {
		pthread_mutex_lock(&cache->tunables_lock);
		tunables_publish(cache, tunables);
		pthread_mutex_unlock(&cache->tunables_lock);
		wake_up_all(&cache->writeback->wake);
		wake_up_all(&cache->progress);
		shrink_shadow_nodes(cache);
		xa_barrier();
		xa_pool_release(cache->nodes);
	}
	pthread_rwlock_unlock(&cache->tune_lock);
	return err;
}

void pc_hurry_writeback(struct pc_cache *cache)
{
	store_relaxed(&cache->live.dirty_age_ms, 0);
	wake_up_all(&cache->writeback->wake);
}
