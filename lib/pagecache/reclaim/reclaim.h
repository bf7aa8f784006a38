/* SPDX-License-Identifier: MIT */
/*
 * Getting memory back: the LRU lists and eviction, the budget that requests
 * reserve their pages from, and the reaper, which frees what a trim has cut
 * off. Only this folder takes the LRU lock or touches a list.
 */
#ifndef PC_RECLAIM_H
#define PC_RECLAIM_H

#include "pagecache/core/core.h"

/* lruvec.c */
int lruvec_init(struct pc_cache *cache, const struct pc_config *config);
/*
 * Lists new folios, given the shadow that each replaced or 0. Returns the pages
 * of those that were activated as refaults.
 */
unsigned long lruvec_add_folios(struct pc_cache *cache,
				struct folio_batch *batch,
				const unsigned long *shadows);
/* These folios have been cleaned, so any that are victims can be evicted. */
void lruvec_end_writeback(struct pc_cache *cache, struct pc_folio **folios,
			  unsigned int count);
/*
 * Freezes a large folio that only the caller and the tree refer to, has split()
 * turn it into frozen single pages, and lists and thaws those. False if it has
 * other users. The tree is locked.
 */
bool lruvec_split_folio(struct pc_folio *head,
			void (*split)(struct pc_folio *head, void *arg),
			void *arg);
void lruvec_stats(struct pc_cache *cache, struct pc_stats *stats);
/* For pc_check(): whether the lists are sound, and hold this many pages. */
const char *lruvec_check(struct pc_cache *cache, long pages);
/*
 * Counts a read or write as a use, with no lock. The same open file's last one
 * ended at `previous`.
 */
void folio_mark_accessed(struct pc_cache *cache, struct pc_folio *folio,
			 uint64_t previous, uint64_t offset, size_t length);
/* Counts one use of the whole folio, even if it is unused readahead. */
void folio_mark_wanted(struct pc_cache *cache, struct pc_folio *folio);

/* pageout.c: the dirty victims, for a store that writes them in LRU order. */
/* The mapping of the oldest that is not locked, with a reference, or NULL. */
struct pc_mapping *pageout_next_mapping(struct pc_cache *cache);
/* Locks and references up to `most` of a mapping's. The I/O lock is held. */
void pageout_take_folios(struct pc_mapping *mapping, struct folio_batch *batch,
			 unsigned int most);
/* Their pages, rounded down to `unit` while that many victims are clean. */
unsigned long pageout_backlog(struct pc_cache *cache, unsigned long unit);

/* evict.c */
/* Evicts about this many pages, waiting for no I/O. Returns how many it did. */
unsigned long reclaim_pages(struct pc_cache *cache, unsigned long pages);
/* Evicts those of a batch that it can, and drops the batch's references. */
void reclaim_batch(struct pc_mapping *mapping, struct folio_batch *batch);

/* budget.c */
/* Waits until the pages can be reserved. Requests are served in order. */
void budget_reserve(struct pc_cache *cache, unsigned long pages);
bool budget_try_reserve(struct pc_cache *cache, unsigned long pages);
void budget_unreserve(struct pc_cache *cache, unsigned long pages);
/* Sets the cache's size. -EIO if pages that must go cannot be written. */
int budget_resize(struct pc_cache *cache, unsigned long pages);
/* The pages that tree nodes have taken out of the budget. */
unsigned long budget_node_pages(struct pc_cache *cache);

/* What a cache of this many pages keeps evictable, so that requests go on. */
static inline unsigned long budget_spare_pages(unsigned long pages)
{
	return max_of(pages / 64, 2 * PC_MAX_IO_PAGES);
}

/* shrinker.c */
/* Brings the memory of shadow-only nodes within its limit. */
void shrink_shadow_nodes(struct pc_cache *cache);

/* unevictable.c */
/* The most pages that a cache of this size lets be pinned. */
unsigned long pin_limit(unsigned long pages);
/* Takes the limit for a cache of this size. False if more is pinned. */
bool set_pin_limit(struct pc_cache *cache, unsigned long pages);
/* How many more clean pages may be pinned, given how many are dirty. */
unsigned long pin_room_beside_dirty(struct pc_cache *cache);
/* Pins locked folios while there is room. False if there was not. */
bool folios_pin(struct pc_mapping *mapping, struct pc_folio **folios,
		unsigned int count);
/* Unpins a bounded number of folios. Returns whether there may be more. */
bool unpin_some(struct pc_mapping *mapping);

/* reaper.c */
struct reaper {
	pthread_mutex_t lock;
	struct cds_list_head queued; /* readers may still be inside these */
	bool idle; /* the thread sleeps with no timer */

	pthread_mutex_t work_lock;
	struct cds_list_head rcu_done; /* a grace period has passed */

	_Atomic unsigned long nr_queued, nr_reaped; /* batches, ever */
	_Atomic unsigned int drainers; /* threads in pc_drain() */
	_Atomic bool stopping;
	struct wait_queue wake;
	pthread_t thread;
};

int reaper_start(struct pc_cache *cache);
/* Ends the thread. pc_drain() still works. */
void reaper_stop(struct pc_cache *cache);
/* Takes over a batch, whose cut may be empty. */
void reaper_queue(struct reap_batch *batch);
/* An invalidation that began then has had all its pages freed. */
void note_settled(struct pc_mapping *mapping, uint64_t began_ns);
unsigned long reaper_pending(struct pc_cache *cache);
/* Does a bounded piece of the reaper's work. False if there was none. */
bool reaper_help(struct pc_cache *cache);

/* discard.c */
#define DISCARD_BATCH 512 /* shares the locks' cost, and fits an L1 cache */
/* Unlists up to that many truncated folios, and drops the tree's references. */
void folios_discard(struct pc_mapping *mapping, struct pc_folio **folios,
		    unsigned int count);

#endif
