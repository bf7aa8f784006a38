// SPDX-License-Identifier: MIT
/* The names of the counters, and what each means. */

#include "common/counter-names.h"

#define STATE(name, help)                                               \
	{                                                               \
#name, offsetof(struct pagefs_state, name), false, help \
	}
#define LEVEL(name, help)                                                     \
	{                                                                     \
#name, offsetof(struct pagefs_mount_stats, name), false, help \
	}
#define EVENT(name, help)                                                    \
	{                                                                    \
#name, offsetof(struct pagefs_mount_stats, name), true, help \
	}

const struct counter state_counters[] = {
	STATE(resident_pages, "Pages in memory"),
	STATE(dirty_pages, "Resident pages not yet written back"),
	STATE(shadow_pages, "Evicted pages that are still remembered"),
	STATE(swapped_pages, "Pages in swap"),
	STATE(pinned_pages, "Resident pages that cannot be evicted"),
	STATE(resident_entries, "Folios in memory"),
	STATE(shadow_entries, "Shadow entries"),
	{ 0 },
};

const struct counter mount_counters[] = {
	LEVEL(pid, "The daemon's process ID"),
	LEVEL(cache_pages, "The budget, in pages"),
	LEVEL(active_pages, "Pages on the active list"),
	LEVEL(inactive_pages, "Pages on the inactive list"),
	LEVEL(tree_nodes, "Nodes in all trees"),
	LEVEL(pending_free, "Invalidation work whose freeing is not done"),
	LEVEL(pin_limit_pages, "The most pages that can be pinned"),
	LEVEL(shadow_nodes, "Tree nodes that hold only shadows"),
	LEVEL(tree_bytes, "Memory in tree nodes"),
	EVENT(hits, "Pages read from the cache"),
	EVENT(misses, "Pages read that were not in the cache"),
	EVENT(evictions, "Pages evicted"),
	EVENT(refaults, "Pages loaded again while they had a shadow"),
	EVENT(refault_activations,
	      "Refaults that went straight to the active list"),
	EVENT(readahead_pages, "Pages read ahead"),
	EVENT(swapins, "Pages read from swap"),
	EVENT(swapouts, "Pages written to swap"),
	EVENT(source_read_bytes, "Bytes read from the source"),
	EVENT(source_write_bytes, "Bytes written to the source"),
	EVENT(writeback_errors, "Failed writes to the source"),
	EVENT(shadow_nodes_reclaimed,
	      "Shadow nodes freed to keep shadow_limit"),
	EVENT(invalidations, "Truncations, hole punches and drops"),
	EVENT(marker_drops, "Files dropped after a plain fadvise"),
	EVENT(memory_stalls, "Requests that waited for memory"),
	EVENT(more_hits_1_5x, "Further hits predicted at 1.5 times the cache"),
	EVENT(more_hits_2x, "Further hits predicted at 2 times the cache"),
	EVENT(more_hits_4x, "Further hits predicted at 4 times the cache"),
	EVENT(read_bytes, "Bytes that readers were given"),
	EVENT(source_read_errors, "Failed reads of the source"),
	LEVEL(oldest_dirty_seconds,
	      "The age of the oldest data not yet written back"),
	LEVEL(kernel_cache_pages, "Pages that the kernel may keep copies of"),
	EVENT(more_spared_bytes_1_5x,
	      "Source reads predicted to be saved at 1.5 times the cache"),
	EVENT(more_spared_bytes_2x,
	      "Source reads predicted to be saved at 2 times the cache"),
	EVENT(more_spared_bytes_4x,
	      "Source reads predicted to be saved at 4 times the cache"),
	{ 0 },
};

__u64 *counter_field(const void *record, const struct counter *counter)
{
	return (__u64 *)((const char *)record + counter->offset);
}
