// SPDX-License-Identifier: MIT
/*
 * S3-FIFO, from Yang and others, "FIFO queues are all you need for cache
 * eviction", SOSP 2023, with the sizes that libCacheSim gives it.
 *
 * New folios enter a small queue, the inactive list. Those that are used twice
 * more before they leave it go to the main queue, the active list, where each
 * use buys another pass. The others go to a ghost queue, and a folio that comes
 * back from there goes straight to the main queue.
 *
 * Shadows are the ghost queue. It holds a fixed number of pages, and those that
 * come back make room, which is how refault.c measures a distance too.
 */

#include "policy.h"

#define SMALL_QUEUE_DIVISOR 10
#define USES_TO_PROMOTE 2

/* In a folio's history: it was picked from the main queue. */
#define FROM_MAIN 1

/* The ghost queue is counted in segments of this fraction of the cache. */
#define SEGMENTS_PER_CACHE 64
#define SEGMENTS 256

struct s3fifo {
	uint64_t newest, oldest; /* segments that are in the ghost queue */
	unsigned long entered; /* the newest, so far */
	unsigned long ghosts;
	uint32_t ghosts_in[SEGMENTS];
	bool draining_small;
};

static unsigned long main_size(const struct lru *lru)
{
	return lru->capacity - lru->capacity / SMALL_QUEUE_DIVISOR;
}

/* A cookie is one more than the segment, or 0. */
static enum lru_state s3fifo_refault(struct lru *lru, struct pc_folio *folio,
				     uint64_t cookie)
{
	struct s3fifo *state = POLICY_STATE(lru, struct s3fifo);
	uint32_t *ghosts = &state->ghosts_in[(cookie - 1) % SEGMENTS];
	unsigned long pages = min_of(folio_pages(folio), *ghosts);

	if (cookie <= state->oldest)
		return LRU_INACTIVE;
	*ghosts -= pages;
	state->ghosts -= pages;
	return LRU_ACTIVE;
}

static uint64_t s3fifo_evict(struct lru *lru, struct pc_folio *folio)
{
	struct s3fifo *state = POLICY_STATE(lru, struct s3fifo);

	if (folio->history == FROM_MAIN)
		return 0;
	if (state->entered > lru->capacity / SEGMENTS_PER_CACHE) {
		state->newest++;
		state->entered = 0;
	}
	while (state->oldest < state->newest &&
	       (state->ghosts - state->ghosts_in[state->oldest % SEGMENTS] / 2 >
			main_size(lru) ||
		state->newest - state->oldest == SEGMENTS)) {
		state->ghosts -= state->ghosts_in[state->oldest % SEGMENTS];
		state->ghosts_in[state->oldest++ % SEGMENTS] = 0;
	}

	state->entered += folio_pages(folio);
	state->ghosts += folio_pages(folio);
	state->ghosts_in[state->newest % SEGMENTS] += folio_pages(folio);
	return state->newest + 1;
}

static struct pc_folio *age_main(struct lru *lru)
{
	struct pc_folio *folio = lru_active_tail(lru);
	unsigned int uses = folio_uses(folio);

	folio->history = FROM_MAIN;
	if (!uses)
		return folio;
	folio_set_uses(folio, uses - 1);
	lru_move(lru, folio, LRU_ACTIVE);
	return NULL;
}

static struct pc_folio *s3fifo_age(struct lru *lru)
{
	struct s3fifo *state = POLICY_STATE(lru, struct s3fifo);
	struct pc_folio *folio;

	/* Once it has begun on the small queue, it goes on until it evicts. */
	if (!lru->inactive.pages ||
	    (!state->draining_small && lru->active.pages > main_size(lru))) {
		state->draining_small = false;
		return age_main(lru);
	}

	folio = lru_inactive_tail(lru);
	folio->history = 0;
	state->draining_small = folio_uses(folio) >= USES_TO_PROMOTE;
	if (!state->draining_small)
		return folio;
	folio_set_uses(folio, 0);
	lru_move(lru, folio, LRU_ACTIVE);
	return NULL;
}

const struct lru_policy policy_s3fifo = {
	.name = "s3fifo",
	.refault = s3fifo_refault,
	.age = s3fifo_age,
	.evict = s3fifo_evict,
	.model = REFAULT_KEEPS_NEAREST,
};
