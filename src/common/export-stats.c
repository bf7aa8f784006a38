// SPDX-License-Identifier: MIT
/* Puts the cache's counters in the form that programs get them in. */

#include "common/export-stats.h"

#include <string.h>

_Static_assert(PAGEFS_PAGE_SIZE == PC_PAGE_SIZE,
	       "counts are passed as they are");
_Static_assert(PAGEFS_REFAULT_BUCKETS == PC_REFAULT_BUCKETS,
	       "and so are buckets");

struct pagefs_state export_state(const struct pc_state *state)
{
	return (struct pagefs_state){
		.resident_pages = state->resident_pages,
		.dirty_pages = state->dirty_pages,
		.shadow_pages = state->shadow_pages,
		.swapped_pages = state->swapped_pages,
		.pinned_pages = state->pinned_pages,
		.resident_entries = state->resident_entries,
		.shadow_entries = state->shadow_entries,
	};
}

static struct pagefs_latency export_latency(const struct pc_latency *latency)
{
	struct pagefs_latency out = { .sum_ns = latency->sum_ns };

	_Static_assert(sizeof(out.buckets) == sizeof(latency->buckets),
		       "the buckets are the same");
	memcpy(out.buckets, latency->buckets, sizeof(out.buckets));
	return out;
}

void export_stats(const struct pc_stats *stats, struct pagefs_mount_stats *out)
{
	*out = (struct pagefs_mount_stats){
		.state = export_state(&stats->state),
		.cache_pages = stats->cache_pages,
		.active_pages = stats->active_pages,
		.inactive_pages = stats->inactive_pages,
		.tree_nodes = stats->tree_nodes,
		.pending_free = stats->pending_free,
		.pin_limit_pages = stats->pin_limit_pages,
		.shadow_nodes = stats->shadow_nodes,
		.tree_bytes = stats->tree_bytes,
		.hits = stats->hits,
		.misses = stats->misses,
		.evictions = stats->evictions,
		.refaults = stats->refaults,
		.refault_activations = stats->refault_activations,
		.readahead_pages = stats->readahead_pages,
		.swapins = stats->swapins,
		.swapouts = stats->swapouts,
		.source_read_bytes = stats->source_read_bytes,
		.source_write_bytes = stats->source_write_bytes,
		.writeback_errors = stats->writeback_errors,
		.shadow_nodes_reclaimed = stats->shadow_nodes_reclaimed,
		.invalidations = stats->invalidations,
		.memory_stalls = stats->memory_stalls,
		.more_hits_1_5x = stats->more_hits_1_5x,
		.more_hits_2x = stats->more_hits_2x,
		.more_hits_4x = stats->more_hits_4x,
		.refault_distance_sum = stats->refault_distance_sum,
		.read_bytes = stats->read_bytes,
		.source_read_errors = stats->source_read_errors,
		.oldest_dirty_seconds = stats->oldest_dirty_ms / 1000,
		.more_spared_bytes_1_5x = stats->more_spared_bytes[0],
		.more_spared_bytes_2x = stats->more_spared_bytes[1],
		.more_spared_bytes_4x = stats->more_spared_bytes[2],
		.source_read_latency =
			export_latency(&stats->latency[PC_SOURCE_READ]),
		.source_write_latency =
			export_latency(&stats->latency[PC_SOURCE_WRITE]),
		.invalidate_latency =
			export_latency(&stats->latency[PC_INVALIDATE_RETURN]),
		.settle_latency =
			export_latency(&stats->latency[PC_INVALIDATE_SETTLE]),
	};
	for (int i = 0; i < PAGEFS_REFAULT_BUCKETS; i++)
		out->refault_distances[i] = stats->refault_distances[i];
}
