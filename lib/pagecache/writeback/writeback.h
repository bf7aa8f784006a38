/* SPDX-License-Identifier: MIT */
/*
 * Dirty folios: marking them, limiting how many there are, and writing them
 * back to their files.
 */
#ifndef PC_WRITEBACK_H
#define PC_WRITEBACK_H

#include "pagecache/reclaim/reclaim.h"

/* Domains that hash alike count as one, which costs only some write-through. */
#define DOMAIN_HASH_BITS 10

/* Four writes in flight fill a disk's queue, or hide a network's latency. */
#define WRITERS_PER_FILE 4

struct writeback {
	pthread_mutex_t lock;
	struct cds_list_head mappings; /* the dirty ones, oldest first */
	bool idle; /* the flusher's timer may be too late for a new mapping */
	bool busy_lately; /* a mapping was listed since it last woke */
	bool urged; /* a request is waiting for clean pages */
	bool throttled; /* likewise, but not for those of failing mappings */
	unsigned long nr_mappings, nr_failing;
	_Atomic unsigned int nr_failing_in[1 << DOMAIN_HASH_BITS];

	struct ticket_lock throttle; /* writers that wait for room */
	_Atomic unsigned long claimed; /* pages that writers may yet dirty */

	/* Since when, in ms, writers have waited with nothing cleaned; or 0. */
	_Atomic uint64_t starved_since;
	_Atomic bool stopping;
	struct wait_queue wake;
	pthread_t thread; /* the flusher */
	struct work_queue workers;
};

static inline unsigned long dirty_limit(struct pc_cache *cache)
{
	unsigned long cap = unevictable_cap(cache);

	return min_of(load_relaxed(&cache->live.dirty_limit),
		      excess_of(cap, read_state(cache->state, NR_PINNED)));
}

/* dirty.c: the folios are locked. */
/* Returns the pages that were clean. *first: no other entry had MARK_DATA. */
unsigned long folios_mark_dirty(struct pc_mapping *mapping,
				struct pc_folio **folios, unsigned int count,
				bool *first);
/* With the tree locked: makes dirty folios clean. They keep their marks. */
void folios_clear_dirty_locked(struct pc_mapping *mapping,
			       struct pc_folio **folios, unsigned int count);
/* The same for a file's folios, which also lose their extents and marks. */
void folios_mark_clean(struct pc_mapping *mapping, struct pc_folio **folios,
		       unsigned int count);
/* Ends a write-back or swap-out: unlocks the folios and puts them. */
void folios_end_write(struct pc_cache *cache, struct folio_batch *batch);

/* throttle.c */
/* Waits until this many more pages may be dirtied. False: write through. */
bool dirty_claim(struct pc_mapping *mapping, unsigned long pages);
/* Claims them only if the dirty pages stay within a limit. Never waits. */
bool dirty_try_claim(struct pc_cache *cache, unsigned long pages,
		     unsigned long limit);
void dirty_unclaim(struct pc_cache *cache, unsigned long pages);

/* writeback.c */
/* Writes and cleans dirty folios, which are locked and in file order. */
int writeback_folios(struct pc_mapping *mapping, struct pc_folio **folios,
		     unsigned int count);
/* Writes what is dirty and not locked. Stops at an error. */
void writeback_mapping(struct pc_mapping *mapping);
/* With the I/O lock held exclusively: writes all. Returns the first error. */
int writeback_all_locked(struct pc_mapping *mapping);
/* Has the range written in the background. */
void writeback_start(struct pc_mapping *mapping, unsigned long index,
		     unsigned long end);
/* How many threads are worth setting on a mapping's dirty pages. */
unsigned int writeback_width(struct pc_mapping *mapping);

/* flusher.c */
int flusher_start(struct pc_cache *cache);
/* Ends the flusher. Work that it has queued may still be running. */
void flusher_stop(struct pc_cache *cache);
/* The mapping has its first dirty folio. */
void flusher_watch(struct pc_mapping *mapping);
/* The mapping may have lost its last, or have begun or ceased to fail. */
void flusher_update(struct pc_mapping *mapping);
/* How long ago the oldest dirty data was written, at most. */
uint64_t flusher_oldest_dirty_ms(struct pc_cache *cache);
/* Whether this mapping, or another of its domain, is failing. */
bool flusher_domain_failing(struct pc_mapping *mapping);
/* Asks for clean pages now, even from mappings that have been failing. */
void flusher_urge(struct pc_cache *cache);
/* Asks only the others. False if only failing mappings are dirty. */
bool flusher_urge_healthy(struct pc_cache *cache);

#endif
