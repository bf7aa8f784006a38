/* SPDX-License-Identifier: MIT */
/*
 * Refault distances, and the hits that a larger cache would have had.
 *
 * This only watches: no policy depends on it. The caller holds the LRU lock.
 */
#ifndef PC_REFAULT_H
#define PC_REFAULT_H

#include "pagecache/pagecache.h"

/* A shadow holds the number of the epoch in which it was made. */
#define REFAULT_EPOCH_BITS 18
#define REFAULT_EPOCH_MASK ((1U << REFAULT_EPOCH_BITS) - 1)

/* An epoch, and a step of distance, is this fraction of the cache. */
#define REFAULT_STEPS_PER_CACHE 16
/* How many epochs are remembered, and how many steps are told apart. */
#define REFAULT_EPOCHS 1024
#define REFAULT_STEPS 512
/* 1.5, 2 and 4 times the cache. */
#define REFAULT_SIZES 3

/*
 * What a policy does with pages that come back from too far to keep them all.
 */
enum refault_model {
	REFAULT_KEEPS_NEAREST, /* loses them all, as LRU does */
	REFAULT_KEEPS_SHARE, /* holds on to as many as fit */
};

struct refaults {
	enum refault_model model;
	unsigned long capacity;

	unsigned long epoch;
	unsigned long epoch_evicted; /* pages, so far */
	/* Each epoch's pages that have not come back, in a ring. */
	unsigned long away[REFAULT_EPOCHS];
	/* A Fenwick tree over the ring, but for the current epoch. */
	unsigned long sums[REFAULT_EPOCHS + 1];

	/* Pages refaulted at each distance, since the capacity last changed. */
	uint64_t steps[REFAULT_STEPS];
	/* Since the start. */
	uint64_t buckets[PC_REFAULT_BUCKETS];
	uint64_t step_sum; /* over the pages in those */
	/* The prediction for the time before the capacity last changed. */
	uint64_t earlier_hits[REFAULT_SIZES];
};

void refaults_init(struct refaults *refaults, enum refault_model model,
		   unsigned long capacity);
void refaults_resize(struct refaults *refaults, unsigned long capacity);

/* Returns the epoch to keep in the shadow. */
unsigned int refaults_note_eviction(struct refaults *refaults,
				    unsigned long pages);
void refaults_note_refault(struct refaults *refaults, unsigned int epoch,
			   unsigned long pages);

/* Fills in refault_distance* and more_*, given the other counters. */
void refaults_stats(const struct refaults *refaults, struct pc_stats *stats);

#endif
