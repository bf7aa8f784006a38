// SPDX-License-Identifier: MIT
/* Changing a running cache's limits. */
#include "cache.h"

/* Requests get their turn at memory between the steps of a shrink. */
#define SHRINK_STEP (32 * MIB_PAGES)

int tunables_check(const struct pc_tunables *tunables)
{
	if (page_of(tunables->cache_size) < PC_MAX_IO_PAGES ||
	    tunables->strategy > PC_ENTRY)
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

/* Under the LRU lock, which is what pinning counts under. */
static bool set_pin_limit(struct pc_cache *cache, unsigned long pages)
{
	bool fits;

	pthread_mutex_lock(&cache->lru_lock);
	fits = read_state(cache->state, NR_PINNED) <= pin_limit(pages);
	if (fits)
		store_relaxed(&cache->live.pin_limit, pin_limit(pages));
	pthread_mutex_unlock(&cache->lru_lock);
	return fits;
}

static void set_pages(struct pc_cache *cache, unsigned long pages)
{
	pthread_mutex_lock(&cache->lru_lock);
	store_relaxed(&cache->live.pages, pages);
	lru_resize(&cache->lru, pages);
	pthread_mutex_unlock(&cache->lru_lock);
}

/* Fails if the pages that must go are dirty, and cannot be written. */
static int resize(struct pc_cache *cache, unsigned long pages)
{
	int err = 0;

	while (cache_pages(cache) > pages && !err) {
		set_pages(cache,
			  max_of(excess_of(cache_pages(cache), SHRINK_STEP),
				 pages));
		/* Reserving nothing is waiting until the pool fits its target.
		 */
		err = budget_reserve(cache, 0);
	}
	if (!err)
		set_pages(cache, pages);
	return err;
}

/* Data that storage refuses has to fit a smaller cache with room to spare. */
static int make_dirty_fit(struct pc_cache *cache, unsigned long pages)
{
	int err;

	if (cache->scratch || pages >= cache_pages(cache) ||
	    read_state(cache->state, NR_DIRTY) <= pages / 4)
		return 0;
	err = pc_sync_all(cache);
	return read_state(cache->state, NR_DIRTY) <= pages / 4 ? 0 : err;
}

static int apply(struct pc_cache *cache, const struct pc_tunables *tunables)
{
	unsigned long pages = page_of(tunables->cache_size);
	bool shrinks = pages < cache_pages(cache);
	int err;

	if (!set_pin_limit(cache, pages))
		return -EBUSY;
	err = cache->scratch ? scratch_resize(cache, tunables) :
			       make_dirty_fit(cache, pages);
	if (!err)
		err = resize(cache, pages);
	/* A claim of nothing waits until enough pages are clean for reads. */
	if (!err && cache->scratch && shrinks)
		err = swap_throttle(cache, 0);
	return err;
}

int pc_set_tunables(struct pc_cache *cache, const struct pc_tunables *tunables)
{
	int err = tunables_check(tunables);

	if (err)
		return err;
	if (page_of(tunables->cache_size) > cache->pool.span)
		return -ERANGE;

	pthread_mutex_lock(&cache->tune_lock);
	pc_drain(cache);
	err = apply(cache, tunables);
	if (err) {
		/* Growing back cannot fail. */
		apply(cache, &cache->tunables);
	} else {
		pthread_mutex_lock(&cache->tunables_lock);
		tunables_publish(cache, tunables);
		pthread_mutex_unlock(&cache->tunables_lock);
		event_signal(&cache->flusher.wake);
		event_signal(&cache->progress);
		budget_limit_shadows(cache);
		xa_barrier();
		xa_pool_release(cache->nodes);
	}
	pthread_mutex_unlock(&cache->tune_lock);
	return err;
}
