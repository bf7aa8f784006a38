/* SPDX-License-Identifier: MIT */
/*
 * A folio: 2^order pages of one file, contiguous in the pool.
 *
 * Three things are kept apart. A reference keeps the folio from being reused.
 * The folio lock is the right to change its content or its dirtiness; a fill, a
 * write and a write-back each hold it. FOLIO_UPTODATE says that it may be read,
 * which takes a reference and nothing else.
 *
 * The life of a folio:
 *
 *	 +--------------------> FREE <---------------------------+
 *	 |                       |                               |
 *	 | fill_abort()          | fill_insert()                 |
 *	 |                       v                               |
 *	 +------------------- FILLING    in the tree, locked,    |
 *	 |                       |       not up to date          |
 *	 |                       | fill_publish()                |
 *	 | evict_folios()        v                               |
 *	 +-------------------- CLEAN --------------+             |
 *	                        |  ^               |             |
 *	    folios_mark_dirty() |  | (1)           | (2)         |
 *	                        v  |               v             |
 *	                       DIRTY ---------> TRUNCATED -------+
 *	                                (2)           folios_discard()
 *
 *	(1) folios_clear_dirty_locked()   (2) pc_truncate() and its kin
 *
 * A write of whole pages dirties its folios while they are still FILLING. A
 * cached folio also has an LRU state, LRU_*, which says what list it is on:
 *
 *	              lruvec_add_folios(), lru_putback()
 *	ISOLATED ---------------------------------------> INACTIVE <-+
 *	   | ^ |  <-------------------------------------- ACTIVE <---+
 *	   | | |        lru_pick(), lruvec_del()           lru_move()
 *	   | | |
 *	   | | +-- defer_victim() --> WRITEBACK, READAHEAD or CLEAN
 *	   | +---- lruvec_del() ----------------------------+
 *	   +------ pin_folio() -----> PINNED -- unpin_some() --> INACTIVE
 *
 * folios_discard() takes it from any of these to REMOVED, where it stays.
 *
 * Descriptors are never unmapped, so a lockless reader may try for a reference
 * on one that has meanwhile been freed or reused.
 */
#ifndef PC_FOLIO_H
#define PC_FOLIO_H

#include <assert.h>
#include <urcu/list.h>

#include "extents.h"
#include "pages.h"

/* For hot paths. The unit tests and the sanitizer builds turn it on. */
#if defined(PC_DEBUG) || defined(__SANITIZE_ADDRESS__) || \
	defined(__SANITIZE_THREAD__)
#define debug_assert(condition) assert(condition)
#else
#define debug_assert(condition) ((void)sizeof(!(condition)))
#endif

enum folio_flag {
	FOLIO_UPTODATE = 1 << 0,
	FOLIO_LOCKED = 1 << 1,
	FOLIO_WAITERS = 1 << 2, /* a thread sleeps on the lock */
	FOLIO_DIRTY = 1 << 3,
	FOLIO_PINNED = 1 << 4,
	FOLIO_READAHEAD = 1 << 5, /* read ahead, and not asked for yet */
};

enum lru_state {
	LRU_ISOLATED, /* on no list: new, or taken by reclaim */
	LRU_PINNED, /* on no list */
	LRU_INACTIVE,
	LRU_ACTIVE,
	LRU_WRITEBACK, /* a victim that has to be written first */
	LRU_CLEAN, /* a victim that can be evicted at once */
	LRU_READAHEAD, /* a victim that its reader has yet to reach */
	LRU_REMOVED, /* out of its mapping; never to be listed again */
};

struct pc_folio {
	/* Under the LRU lock; under the pool's while the folio is free. */
	struct cds_list_head link;

	/* Fixed while a reference is held. */
	struct pc_mapping *mapping;
	unsigned long index;

	/* The backing store's, under the folio lock. */
	union {
		unsigned long private; /* 0 if it refers to nothing */
		union extents dirty; /* file: the bytes to write back */
		unsigned long swap; /* scratch: the entry of a clean copy */
	};

	_Atomic unsigned int refs; /* the tree holds one; 0 is free or frozen */
	_Atomic unsigned int flags;

	/* The eviction policy's. A hit writes these two with no lock. */
	_Atomic uint32_t used_at;
	_Atomic uint8_t uses;

	uint8_t order; /* fixed while a reference is held */
	_Atomic uint8_t lru_state; /* changes under the LRU lock */
	uint8_t free_order; /* order + 1 while this heads a free block */

	/* The eviction policy's, under the LRU lock. */
	uint64_t history;
};

_Static_assert(sizeof(struct pc_folio) == 64, "a descriptor is one cache line");

static inline unsigned long folio_pages(const struct pc_folio *folio)
{
	return 1UL << folio->order;
}

/* The index after the folio's last. */
static inline unsigned long folio_end(const struct pc_folio *folio)
{
	return folio->index + folio_pages(folio);
}

/* The part of the file's bytes [start, end) that lies in the folio. */
static inline struct extent folio_extent(const struct pc_folio *folio,
					 uint64_t start, uint64_t end)
{
	uint64_t base = (uint64_t)folio->index << PC_PAGE_SHIFT;
	uint64_t size = PC_PAGE_SIZE << folio->order;

	return (struct extent){ start > base ? start - base : 0,
				end - base < size ? end - base : size };
}

static inline bool folio_test(struct pc_folio *folio, unsigned int flags)
{
	return atomic_load_explicit(&folio->flags, memory_order_acquire) &
	       flags;
}

static inline void folio_set(struct pc_folio *folio, unsigned int flags)
{
	atomic_fetch_or_explicit(&folio->flags, flags, memory_order_release);
}

static inline void folio_clear(struct pc_folio *folio, unsigned int flags)
{
	atomic_fetch_and_explicit(&folio->flags, ~flags, memory_order_release);
}

static inline enum lru_state folio_lru_state(struct pc_folio *folio)
{
	return atomic_load_explicit(&folio->lru_state, memory_order_relaxed);
}

/* Whether the diagram above has this edge. */
static inline bool lru_edge_exists(enum lru_state from, enum lru_state to)
{
	switch (from) {
	case LRU_ISOLATED:
		return true;
	case LRU_PINNED:
		return to == LRU_INACTIVE || to == LRU_REMOVED;
	case LRU_INACTIVE:
	case LRU_ACTIVE:
		return to == LRU_INACTIVE || to == LRU_ACTIVE ||
		       to == LRU_ISOLATED || to == LRU_REMOVED;
	case LRU_REMOVED:
		return false;
	default:
		return to == LRU_ISOLATED;
	}
}

static inline void folio_set_lru_state(struct pc_folio *folio,
				       enum lru_state state)
{
	debug_assert(lru_edge_exists(folio_lru_state(folio), state));
	store_relaxed(&folio->lru_state, state);
}

/* For a descriptor that is starting a new life. */
static inline void folio_init_lru_state(struct pc_folio *folio)
{
	store_relaxed(&folio->lru_state, LRU_ISOLATED);
}

/* For a caller that knows the folio to be neither free nor frozen. */
static inline void folio_get(struct pc_folio *folio)
{
	atomic_fetch_add_explicit(&folio->refs, 1, memory_order_relaxed);
}

/* Acquire: pairs with the release in folio_thaw(). */
static inline bool folio_try_get(struct pc_folio *folio)
{
	unsigned int refs =
		atomic_load_explicit(&folio->refs, memory_order_relaxed);

	while (refs) {
		if (atomic_compare_exchange_weak_explicit(
			    &folio->refs, &refs, refs + 1, memory_order_acquire,
			    memory_order_relaxed))
			return true;
	}
	return false;
}

/* True if that was the last reference. The caller then frees the folio. */
static inline bool folio_drop(struct pc_folio *folio)
{
	return atomic_fetch_sub_explicit(&folio->refs, 1,
					 memory_order_acq_rel) == 1;
}

/*
 * Takes the count from exactly `refs` to zero, so that nobody can get another.
 * Acquire: pairs with the release in the last user's folio_drop().
 */
static inline bool folio_freeze(struct pc_folio *folio, unsigned int refs)
{
	return atomic_compare_exchange_strong_explicit(&folio->refs, &refs, 0,
						       memory_order_acquire,
						       memory_order_relaxed);
}

/* Publishes a frozen or new folio, with all that was written to it. */
static inline void folio_thaw(struct pc_folio *folio, unsigned int refs)
{
	atomic_store_explicit(&folio->refs, refs, memory_order_release);
}

/* Locking a folio needs a reference. Take several in ascending order. */
bool folio_trylock(struct pc_folio *folio);
void folio_lock(struct pc_folio *folio);
/* Sets other flags in the same atomic step. */
void folio_unlock(struct pc_folio *folio, unsigned int set);

/* Waits for a fill that is under way. False if that fill failed. */
static inline bool folio_wait_uptodate(struct pc_folio *folio)
{
	if (!folio_test(folio, FOLIO_UPTODATE)) {
		folio_lock(folio);
		folio_unlock(folio, 0);
	}
	return folio_test(folio, FOLIO_UPTODATE);
}

#endif
