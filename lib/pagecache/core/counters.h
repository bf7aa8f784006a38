/* SPDX-License-Identifier: MIT */
/*
 * The cache's counters. State counters say what is cached now, and are kept for
 * each mapping and for the whole cache. Event counters only ever rise.
 */
#ifndef PC_CORE_COUNTERS_H
#define PC_CORE_COUNTERS_H

#include "pages.h"

enum state_counter {
	NR_RESIDENT,
	NR_FOLIOS,
	NR_DIRTY,
	NR_PINNED,
	NR_SHADOW,
	NR_SHADOW_ENTRIES,
	NR_SWAPPED,
	NR_DATA, /* scratch: pages that are not holes */
	STATE_COUNTERS,
};

/* Changes gathered over a batch of folios, for mapping_mod_state(). */
struct state_delta {
	long n[STATE_COUNTERS];
};

enum event_counter {
	EV_HITS,
	EV_MISSES,
	EV_EVICTIONS,
	EV_REFAULTS,
	EV_REFAULT_ACTIVATIONS,
	EV_READAHEAD,
	EV_SWAPINS,
	EV_SWAPOUTS,
	EV_SERVED_BYTES,
	EV_READ_BYTES,
	EV_READ_ERRORS,
	EV_WRITE_BYTES,
	EV_WRITEBACK_ERRORS,
	EV_SHADOW_NODES_RECLAIMED,
	EV_INVALIDATIONS,
	EV_MEMORY_STALLS,
	EVENT_COUNTERS,
};

struct latency_histogram {
	_Atomic uint64_t sum_ns;
	_Atomic uint64_t buckets[PC_LATENCY_BUCKETS];
};

static inline void histogram_add(struct latency_histogram *histogram,
				 uint64_t ns)
{
	unsigned long bucket = ns > 1000 ? log2_floor((ns - 1) / 1000) + 1 : 0;

	add_relaxed(&histogram->sum_ns, ns);
	add_relaxed(&histogram->buckets[min_of(bucket, PC_LATENCY_BUCKETS - 1)],
		    1);
}

/* Changes are applied outside locks, so a sum can dip below zero in passing. */
static inline unsigned long read_state(_Atomic long *state,
				       enum state_counter counter)
{
	long n = load_relaxed(&state[counter]);

	return n < 0 ? 0 : n;
}

#endif
