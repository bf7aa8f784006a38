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
#include "cache.h"
#include "compact.h"

/* For the node allocator's part-filled chunks, and frees awaiting RCU. */
#define NODE_SLACK (12UL << 20)
/* Views end without telling anyone, so a stalled request has to look. */
#define STALL_POLL_MS 1
/* How often a request may lose the room it made, before it joins the queue. */
#define UNQUEUED_TRIES 4
#define SHRINK_BATCH 1024

static size_t node_allowance(struct pc_cache *cache)
{
	return load_relaxed(&cache->live.shadow_limit) +
	       bytes_of(cache_pages(cache)) / 50 + NODE_SLACK;
}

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

unsigned long budget_spare_pages(unsigned long pages)
{
	return max_of(pages / 64, 2 * PC_MAX_IO_PAGES);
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
	if (cache->scratch)
		floor = scratch_unswappable(cache);
	else
		floor = read_state(cache->state, NR_DIRTY) + pages / 8;
	floor +=
		read_state(cache->state, NR_PINNED) + budget_spare_pages(pages);
	return max_of(excess_of(pages, taken), min_of(floor, pages));
}

static void shadows_dropped(struct xarray *tree, const struct xa_tally *values)
{
	struct pc_mapping *mapping =
		caa_container_of(tree, struct pc_mapping, tree);
	struct state_delta delta = { 0 };

	uncount_values(mapping->cache, &delta, values);
	account(mapping, &delta);
}

/*
 * The limit is on nodes that hold only shadows. In a very sparse file each of
 * those keeps a chain of others above it, so the total is watched too.
 */
static unsigned long excess_shadow_nodes(struct pc_cache *cache)
{
	size_t limit = load_relaxed(&cache->live.shadow_limit);
	size_t most = node_allowance(cache) + bytes_of(cache_pages(cache)) / 4;
	struct xa_pool_stats nodes;

	xa_pool_stats(cache->nodes, &nodes);
	if (nodes.nodes * nodes.node_size > most)
		return min_of(nodes.value_nodes, SHRINK_BATCH);
	if (nodes.value_nodes * nodes.node_size <= limit)
		return 0;
	return nodes.value_nodes - limit / nodes.node_size;
}

void budget_limit_shadows(struct pc_cache *cache)
{
	unsigned long excess, deleted;

	while ((excess = excess_shadow_nodes(cache))) {
		if (reaper_help(cache))
			continue;
		deleted = xa_pool_shrink(cache->nodes,
					 min_of(excess, SHRINK_BATCH),
					 shadows_dropped);
		count_event(cache, EV_SHADOW_NODES_RECLAIMED, deleted);
		/* Their trees are locked. The next eviction tries again. */
		if (!deleted)
			break;
	}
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
		if (turnstile_busy(&cache->memory_queue))
			return false;
		err = reserve_or_make_room(cache, pages);
	}
	return !err;
}

static int reserve_at_head(struct pc_cache *cache, unsigned long pages)
{
	_Atomic uint64_t *failures = &cache->events[EV_WRITEBACK_ERRORS];
	uint64_t failures_before = load_relaxed(failures);
	bool stalled = false;

	for (;;) {
		unsigned int sample = event_sample(&cache->progress);
		int err = reserve_or_make_room(cache, pages);

		if (!err)
			return 0;
		if (err == -EAGAIN)
			continue;
		/*
		 * Nothing caps a scratch cache's dirty pages, so they can be
		 * all there is when swap breaks. A resize can meet the same.
		 */
		if ((cache->scratch || !pages) &&
		    load_relaxed(failures) != failures_before &&
		    lists_exhausted(cache))
			return cache->scratch ? swap_error(&cache->swap) : -EIO;
		if (!cache->scratch)
			flusher_urge(cache);
		count_event(cache, EV_MEMORY_STALLS, !stalled);
		stalled = true;
		event_wait(&cache->progress, sample, STALL_POLL_MS);
	}
}

int budget_reserve(struct pc_cache *cache, unsigned long pages)
{
	int err = 0;

	if (!budget_try_reserve(cache, pages)) {
		turnstile_enter(&cache->memory_queue);
		err = reserve_at_head(cache, pages);
		turnstile_leave(&cache->memory_queue);
	}
	/* A shrink reserves nothing, and waits for the memory to go back. */
	if (!pages)
		compact_pool(cache);
	return err;
}

void budget_unreserve(struct pc_cache *cache, unsigned long pages)
{
	if (!pages)
		return;
	pool_unreserve(&cache->pool, pages);
	event_signal(&cache->progress);
}
