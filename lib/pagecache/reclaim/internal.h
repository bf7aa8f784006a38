/* SPDX-License-Identifier: MIT */
/* The LRU lists and their lock, which only the files of reclaim/ may use. */
#ifndef PC_RECLAIM_INTERNAL_H
#define PC_RECLAIM_INTERNAL_H

#include "lru.h"
#include "reclaim.h"

/* For the node allocator's part-filled chunks, and frees awaiting RCU. */
#define NODE_SLACK (12UL << 20)

struct lruvec {
	pthread_mutex_t lock;
	struct lru lru; /* the policy's two lists */
	/* Victims that the policy has picked, and reclaim has yet to take. */
	struct lru_list writeback, clean, readahead;
	/* Pages evicted while the oldest folio on `readahead` has waited. */
	unsigned long readahead_wait;
};

static inline void lruvec_lock(struct pc_cache *cache)
{
	pthread_mutex_lock(&cache->lruvec->lock);
}

static inline void lruvec_unlock(struct pc_cache *cache)
{
	pthread_mutex_unlock(&cache->lruvec->lock);
}

/* The bytes that tree nodes may take without costing the cache pages. */
static inline size_t node_allowance(struct pc_cache *cache)
{
	return load_relaxed(&cache->live.shadow_limit) +
	       bytes_of(cache_pages(cache)) / 50 + NODE_SLACK;
}

/* lruvec.c and victims.c: the LRU lock is held. */
/* Puts an isolated victim on one of the three lists of victims. */
void lruvec_add_victim(struct lruvec *lruvec, struct pc_folio *folio,
		       enum lru_state state);
/* Isolates a folio from whichever list it is on. False if it is on none. */
bool lruvec_del(struct lruvec *lruvec, struct pc_folio *folio);
/* Gives the policy back an isolated folio, unless that has been pinned. */
void lruvec_putback(struct lruvec *lruvec, struct pc_folio *folio);
/* Isolates the next clean folio to evict, or returns NULL if there is none. */
struct pc_folio *next_victim(struct pc_cache *cache);
/* Picks victims ahead of need, so that pageout can write them in time. */
void pick_victims_ahead(struct pc_cache *cache);

/*
 * discard.c: frees part of a batch whose grace period is over. True at its end.
 */
bool discard_some(struct reap_batch *batch);

/* compact.c: moves folios so that what a shrink retired can go back to the
 * system. Waits for no I/O. */
void compact_pool(struct pc_cache *cache);

#endif
