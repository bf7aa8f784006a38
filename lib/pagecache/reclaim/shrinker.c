// SPDX-License-Identifier: MIT
/* The shrinker frees the oldest shadow-only nodes when there are too many. */
#include "internal.h"

#define SHRINK_BATCH 1024

static void shadows_dropped(struct xarray *tree, const struct xa_tally *values)
{
	mapping_uncount_values(caa_container_of(tree, struct pc_mapping, tree),
			       values);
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

void shrink_shadow_nodes(struct pc_cache *cache)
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
