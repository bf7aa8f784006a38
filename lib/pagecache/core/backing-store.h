/* SPDX-License-Identifier: MIT */
/*
 * A backing store is where a cache's pages come from, and where dirty ones go.
 * This table is all that the rest of the cache knows of one. It plays the part
 * of Linux's address_space_operations, and backing/ has its implementations:
 *
 *	file_store	pages of files; eviction leaves a shadow
 *	scratch_store	pages with no file; eviction leaves a swap entry
 *
 * Shadows and swap entries are the tree's value entries, or "values". A store
 * owns each folio's `private` word. An operation marked optional may be NULL.
 */
#ifndef PC_CORE_BACKING_STORE_H
#define PC_CORE_BACKING_STORE_H

#include "counters.h"
#include "folio.h"

struct edge;
struct folio_batch;
struct invalidation;
struct write;
struct xa_tally;

struct backing_store {
	/* Whether dirty data has a file to go to, and pc_sync() sends it. */
	bool can_writeback;
	enum pc_page_kind value_kind;

	/* Setting up */

	int (*init)(struct pc_cache *cache, const struct pc_config *config);
	/* Optional. */
	void (*destroy)(struct pc_cache *cache);
	/* Calls budget_resize(), if the store's data fits the new limits. */
	int (*resize)(struct pc_cache *cache,
		      const struct pc_tunables *tunables);

	/* Entries. The counters' changes go in the delta. */

	/*
	 * A new folio has replaced values. Returns the shadow in `first`, or 0.
	 */
	unsigned long (*replace_values)(struct pc_folio *folio,
					unsigned long first,
					const struct xa_tally *values,
					struct state_delta *delta);
	/* Returns the value to leave in a clean folio's slot, or 0 for none. */
	unsigned long (*evict_folio)(struct pc_folio *folio,
				     unsigned long shadow,
				     struct state_delta *delta);
	/* Frees what the private words of truncated folios refer to. */
	void (*release_folios)(struct pc_cache *cache, struct pc_folio **folios,
			       unsigned int count, struct state_delta *delta);
	void (*uncount_values)(const struct xa_tally *values,
			       struct state_delta *delta);
	/*
	 * Optional: frees the data that truncated values refer to. A store that
	 * has this loses no values to DONTNEED or to the shadow shrinker.
	 */
	void (*free_values)(struct pc_cache *cache, const unsigned long *values,
			    unsigned int count);
	/* Optional: returns disk space that truncated data no longer needs. */
	void (*release_space)(struct pc_cache *cache);

	/* Reading and writing. The I/O lock is held, except for write(). */

	int (*read_folios)(struct pc_mapping *mapping,
			   struct folio_batch *batch);
	/* Reads a page that has no folio. Returns 1 if it has gained one. */
	int (*read_page)(struct pc_mapping *mapping, unsigned long index,
			 void *page);
	/* Throttles the writer, and then calls write_to_folios() as a rule. */
	int (*write)(struct write *write);
	/* Optional: these bytes of a locked folio are about to be written. */
	int (*write_begin)(struct pc_folio *folio, struct extent bytes);
	/* Marks locked folios dirty, once they have been written. */
	void (*write_end)(struct pc_mapping *mapping, struct pc_folio **folios,
			  unsigned int count);

	/* Pinning */

	/* Loads and pins up to a request's worth of pages. */
	int (*pin_range)(struct pc_mapping *mapping, unsigned long index,
			 unsigned long end);
	/* Pins a pinned mapping's new, locked folios, while there is room. */
	bool (*pin_new_folios)(struct pc_mapping *mapping,
			       struct pc_folio **folios, unsigned int count);

	/* Reclaim */

	/* The unpinned pages that must stay in memory, whatever nodes need. */
	unsigned long (*min_resident)(struct pc_cache *cache);
	/*
	 * Optional: whether reclaim's dirty victims will be written in order.
	 */
	bool (*can_pageout)(struct pc_cache *cache);
	/* Optional: starts writing those victims in the background. */
	void (*start_pageout)(struct pc_cache *cache);
	/* Optional: whether such writing is under way, and going well. */
	bool (*pageout_running)(struct pc_cache *cache);
	/* Optional: a request waits for memory, and nothing can be evicted. */
	void (*reclaim_stalled)(struct pc_cache *cache);
	/*
	 * Cleans pages now, for pc_reclaim(). False if it is no use to retry.
	 */
	bool (*clean_pages)(struct pc_cache *cache, bool first_call);
	/* Cleans all of a mapping's pages now, for pc_evict(). */
	int (*clean_mapping)(struct pc_mapping *mapping);

	/* Invalidation. An edge is a partial page at an end of the range. */

	/* Optional pair, called outside the I/O lock if there may be edges. */
	void (*reserve_edges)(struct invalidation *inv);
	void (*unreserve_edges)(struct invalidation *inv);
	/* Does all that could make zero_edge() fail. */
	int (*prepare_edge)(struct invalidation *inv, struct edge *edge);
	void (*zero_edge)(struct invalidation *inv, struct edge *edge);
	/*
	 * Deals with the MARK_DATA folios that DONTNEED left in [start, end).
	 */
	void (*dontneed)(struct invalidation *inv, uint64_t start,
			 uint64_t end);
};

#endif
