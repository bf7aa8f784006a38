// SPDX-License-Identifier: MIT
/* Reporting the counters, and counting the pages of a range by their kind. */
#include <string.h>

#include "writeback/writeback.h"

/* Entries looked at under one hold of a tree's lock. */
#define CENSUS_BUDGET 4096

static struct pc_state export_state(_Atomic long *state)
{
	return (struct pc_state){
		.resident_pages = read_state(state, NR_RESIDENT),
		.dirty_pages = read_state(state, NR_DIRTY),
		.shadow_pages = read_state(state, NR_SHADOW),
		.swapped_pages = read_state(state, NR_SWAPPED),
		.pinned_pages = read_state(state, NR_PINNED),
		.resident_entries = read_state(state, NR_FOLIOS),
		.shadow_entries = read_state(state, NR_SHADOW_ENTRIES),
	};
}

static void export_latency(struct latency_histogram *histogram,
			   struct pc_latency *latency)
{
	latency->sum_ns = load_relaxed(&histogram->sum_ns);
	for (int i = 0; i < PC_LATENCY_BUCKETS; i++)
		latency->buckets[i] = load_relaxed(&histogram->buckets[i]);
}

void pc_stats(struct pc_cache *cache, struct pc_stats *stats)
{
	/* First, so that with none pending the rest are final. */
	unsigned long pending = reaper_pending(cache);
	_Atomic uint64_t *events = cache->events;
	struct xa_pool_stats nodes;

	xa_pool_stats(cache->nodes, &nodes);
	*stats = (struct pc_stats){
		.state = export_state(cache->state),
		.cache_pages = cache_pages(cache),
		.pin_limit_pages = load_relaxed(&cache->live.pin_limit),
		.tree_nodes = nodes.nodes,
		.shadow_nodes = nodes.value_nodes,
		.tree_bytes = nodes.bytes,
		.pending_free = pending,
		.hits = load_relaxed(&events[EV_HITS]),
		.misses = load_relaxed(&events[EV_MISSES]),
		.evictions = load_relaxed(&events[EV_EVICTIONS]),
		.refaults = load_relaxed(&events[EV_REFAULTS]),
		.refault_activations =
			load_relaxed(&events[EV_REFAULT_ACTIVATIONS]),
		.readahead_pages = load_relaxed(&events[EV_READAHEAD]),
		.swapins = load_relaxed(&events[EV_SWAPINS]),
		.swapouts = load_relaxed(&events[EV_SWAPOUTS]),
		.source_read_bytes = load_relaxed(&events[EV_READ_BYTES]),
		.source_write_bytes = load_relaxed(&events[EV_WRITE_BYTES]),
		.writeback_errors = load_relaxed(&events[EV_WRITEBACK_ERRORS]),
		.shadow_nodes_reclaimed =
			load_relaxed(&events[EV_SHADOW_NODES_RECLAIMED]),
		.invalidations = load_relaxed(&events[EV_INVALIDATIONS]),
		.memory_stalls = load_relaxed(&events[EV_MEMORY_STALLS]),
		.read_bytes = load_relaxed(&events[EV_SERVED_BYTES]),
		.source_read_errors = load_relaxed(&events[EV_READ_ERRORS]),
		.oldest_dirty_ms = flusher_oldest_dirty_ms(cache),
	};
	for (int kind = 0; kind < PC_LATENCY_KINDS; kind++)
		export_latency(&cache->latency[kind], &stats->latency[kind]);
	lruvec_stats(cache, stats);
}

void pc_mapping_stats(struct pc_mapping *mapping,
		      struct pc_mapping_stats *stats)
{
	/* Acquire: pairs with retire_batch(). */
	if (atomic_load_explicit(&mapping->unreaped, memory_order_acquire))
		pc_drain(mapping->cache);
	/* Counters move under the tree's lock, so these are of one moment. */
	xa_lock(&mapping->tree);
	stats->state = export_state(mapping->state);
	xa_unlock(&mapping->tree);
	stats->hits = load_relaxed(&mapping->hits);
	stats->misses = load_relaxed(&mapping->misses);
	stats->written_pages = load_relaxed(&mapping->written);
}

static enum pc_page_kind kind_of(struct pc_cache *cache, void *entry)
{
	if (xa_is_value(entry))
		return cache->store->value_kind;
	if (folio_test(entry, FOLIO_DIRTY))
		return PC_PAGE_DIRTY;
	if (folio_test(entry, FOLIO_PINNED))
		return PC_PAGE_PINNED;
	return folio_lru_state(entry) == LRU_ACTIVE ? PC_PAGE_ACTIVE :
						      PC_PAGE_INACTIVE;
}

/* Counts some of [index, end), and returns how far it came. */
static unsigned long census_step(struct pc_mapping *mapping,
				 unsigned long index, unsigned long end,
				 uint64_t *counts)
{
	XA_STATE(xas, &mapping->tree, index);
	unsigned int budget = CENSUS_BUDGET;
	unsigned long next = end;
	void *entry;

	xa_lock(&mapping->tree);
	xas_for_each(&xas, entry, end - 1) {
		unsigned long pages = 1UL << xas_get_order(&xas);
		unsigned long first = align_down(xas_index(&xas), pages);

		counts[kind_of(mapping->cache, entry)] +=
			min_of(first + pages, end) - max_of(first, index);
		if (!--budget) {
			next = first + pages;
			break;
		}
	}
	xa_unlock(&mapping->tree);
	return next;
}

void pc_census(struct pc_mapping *mapping, uint64_t index, uint64_t nr_pages,
	       uint64_t counts[PC_PAGE_KINDS])
{
	unsigned long end = range_end(index, nr_pages, ULONG_MAX);

	memset(counts, 0, PC_PAGE_KINDS * sizeof(*counts));
	while (index < end)
		index = census_step(mapping, index, end, counts);
}
