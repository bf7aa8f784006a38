// SPDX-License-Identifier: MIT
/*
 * The budget: how much memory there may be, and waiting for a share of it.
 *
 * Pages take cache_size, and their descriptors 1.6% of that. Tree nodes may
 * take shadow_limit, 2% of cache_size (dense files need 0.25%) and NODE_SLACK.
 * What they take beyond that, as they do when files are cached a page here and
 * a page there, comes out of the pages' share. The sum stays under
 *
 *	1.04 * cache_size + shadow_limit + NODE_SLACK
 *
 * In a scratch cache each swapped page may keep a node besides.
 */
#include "internal.h"

/* Dropping a reference wakes no waiter, so a stalled request has to poll. */
#define STALL_POLL_MS 1
/* How often a request may lose the room it made, before it joins the queue. */
#define UNQUEUED_TRIES 4
/* Requests get their turn at memory between the steps of a shrink. */
#define SHRINK_STEP (32 * MIB_PAGES)

unsigned long budget_node_pages(struct pc_cache *cache)
{
	size_t allowance = node_allowance(cache);
	struct xa_pool_stats nodes;

	xa_pool_stats(cache->nodes, &nodes);
	allowance += read_state(cache->state, NR_SWAPPED) * nodes.node_size;
	/* In coarse steps, so that the pool is not resized for every node. */
	return align_up(page_of(excess_of(nodes.bytes, allowance)),
			2 * MIB_PAGES);
}

/* How many pages may be in circulation. */
static unsigned long page_target(struct pc_cache *cache)
{
	unsigned long pages = cache_pages(cache);
	unsigned long taken = budget_node_pages(cache);
	unsigned long floor;

	if (!taken)
		return pages;
	/* What cannot be evicted has to stay, and requests have to go on. */
	floor = cache->store->min_resident(cache) +
		read_state(cache->state, NR_PINNED) + budget_spare_pages(pages);
	return max_of(excess_of(pages, taken), min_of(floor, pages));
}

/* Gives back idle node memory, if it is costing pages. False if none went. */
static bool release_nodes(struct pc_cache *cache)
{
	unsigned long taken = budget_node_pages(cache);
	struct xa_pool_stats nodes;

	if (!taken)
		return false;
	xa_pool_stats(cache->nodes, &nodes);
	/* A little is left, or a chunk could come and go with each request. */
	if (nodes.bytes < nodes.nodes * nodes.node_size + NODE_SLACK / 2)
		return false;
	xa_pool_release(cache->nodes);
	return budget_node_pages(cache) < taken;
}

/* Returns 0 once reserved, -EAGAIN after making some room, else -ENOMEM. */
static int reserve_or_make_room(struct pc_cache *cache, unsigned long pages)
{
	unsigned long shortage =
		pool_reserve(&cache->pool, pages, page_target(cache));

	if (!shortage)
		return 0;
	if (reaper_help(cache) || release_nodes(cache) ||
	    reclaim_pages(cache, shortage))
		return -EAGAIN;
	return -ENOMEM;
}

bool budget_try_reserve(struct pc_cache *cache, unsigned long pages)
{
	int err = -EAGAIN;

	for (int i = 0; i < UNQUEUED_TRIES && err == -EAGAIN; i++) {
		if (ticket_is_locked(&cache->memory_waiters))
			return false;
		err = reserve_or_make_room(cache, pages);
	}
	return !err;
}

/* Whether every folio is pinned, or a victim that waits to be written. */
static bool nothing_evictable(struct pc_cache *cache)
{
	unsigned long evictable;

	lruvec_lock(cache);
	evictable = cache->lruvec->lru.inactive.pages +
		    cache->lruvec->lru.active.pages +
		    cache->lruvec->clean.pages + cache->lruvec->readahead.pages;
	lruvec_unlock(cache);
	return !evictable;
}

/* Fails only for a shrink, which asks for no pages. */
static int reserve_at_head(struct pc_cache *cache, unsigned long pages)
{
	_Atomic uint64_t *failures = &cache->events[EV_WRITEBACK_ERRORS];
	uint64_t failures_before = load_relaxed(failures);
	bool stalled = false;

	for (;;) {
		unsigned int sample = wait_prepare(&cache->progress);
		int err = reserve_or_make_room(cache, pages);

		if (!err)
			return 0;
		if (err == -EAGAIN)
			continue;
		/*
		 * Dirty throttling keeps room for requests, but not for this.
		 */
		if (!pages && load_relaxed(failures) != failures_before &&
		    nothing_evictable(cache))
			return -EIO;
		if (cache->store->reclaim_stalled)
			cache->store->reclaim_stalled(cache);
		count_event(cache, EV_MEMORY_STALLS, !stalled);
		stalled = true;
		wait_sleep(&cache->progress, sample, STALL_POLL_MS);
	}
}

static int reserve_in_order(struct pc_cache *cache, unsigned long pages)
{
	int err;

	if (budget_try_reserve(cache, pages))
		return 0;
	ticket_lock(&cache->memory_waiters);
	err = reserve_at_head(cache, pages);
	ticket_unlock(&cache->memory_waiters);
	return err;
}

void budget_reserve(struct pc_cache *cache, unsigned long pages)
{
	if (pages)
		reserve_in_order(cache, pages);
}

void budget_unreserve(struct pc_cache *cache, unsigned long pages)
{
	if (!pages)
		return;
	pool_unreserve(&cache->pool, pages);
	wake_up_all(&cache->progress);
}

static void set_pages(struct pc_cache *cache, unsigned long pages)
{
	lruvec_lock(cache);
	store_relaxed(&cache->live.pages, pages);
	lru_resize(&cache->lruvec->lru, pages);
	lruvec_unlock(cache);
}

int budget_resize(struct pc_cache *cache, unsigned long pages)
{
	int err = 0;

	while (cache_pages(cache) > pages && !err) {
		set_pages(cache,
			  max_of(excess_of(cache_pages(cache), SHRINK_STEP),
				 pages));
		/* Reserving no pages waits until the pool fits its target. */
		err = reserve_in_order(cache, 0);
		compact_pool(cache);
	}
	if (!err)
		set_pages(cache, pages);
	return err;
}
