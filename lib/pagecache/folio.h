/* SPDX-License-Identifier: MIT */
/*
 * A folio: 2^order pages of one file, contiguous in the pool.
 *
 * Three things are kept apart. A reference keeps the folio from being reused.
 * FOLIO_BUSY is the right to change its content or its dirtiness, and is what
 * a fill, a write and a write-back hold. FOLIO_UPTODATE says that it may be
 * read, which takes a reference and nothing else.
 *
 * Descriptors are never unmapped, so a reader may try for a reference on one
 * that has meanwhile been freed or reused. See pc_lookup() for the rest.
 */
#ifndef PC_FOLIO_H
#define PC_FOLIO_H

#include <urcu/list.h>

#include "extents.h"
#include "pagecache.h"

enum folio_flag {
	FOLIO_UPTODATE = 1 << 0,
	FOLIO_BUSY = 1 << 1,
	FOLIO_WAITERS = 1 << 2, /* someone sleeps on FOLIO_BUSY */
	FOLIO_DIRTY = 1 << 3,
	FOLIO_PINNED = 1 << 4,
	FOLIO_UNUSED = 1 << 5, /* read ahead, and not asked for yet */
};

/* Where the folio's link is. */
enum folio_place {
	PLACE_NONE, /* new, or in reclaim's hands */
	PLACE_PINNED,
	PLACE_INACTIVE,
	PLACE_ACTIVE,
	PLACE_LAUNDRY, /* chosen for eviction, but dirty */
	PLACE_READY, /* chosen for eviction, and clean */
	PLACE_SPARED, /* chosen for eviction before its reader came */
	PLACE_GONE, /* out of its mapping; never to be listed again */
};

struct pc_folio {
	/* Under the LRU lock; under the pool's while the folio is free. */
	struct cds_list_head link;

	/* Fixed while a reference is held. */
	struct pc_mapping *mapping;
	unsigned long index;

	/* Under FOLIO_BUSY. */
	union {
		union extents dirty; /* the bytes that write-back must write */
		unsigned long
			swap; /* scratch: the entry of a clean copy, or 0 */
	};

	_Atomic unsigned int refs; /* the tree holds one; 0 is free or frozen */
	_Atomic unsigned int flags;

	/* The eviction policy's. A hit writes these two with no lock. */
	_Atomic uint32_t used_at;
	_Atomic uint8_t uses;

	uint8_t order; /* fixed while a reference is held */
	_Atomic uint8_t place; /* changes under the LRU lock */
	uint8_t free_order; /* the pool's: order + 1 while this heads a free
			       block */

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

static inline enum folio_place folio_place(struct pc_folio *folio)
{
	return atomic_load_explicit(&folio->place, memory_order_relaxed);
}

static inline void folio_set_place(struct pc_folio *folio,
				   enum folio_place place)
{
	atomic_store_explicit(&folio->place, place, memory_order_relaxed);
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

/* Taking FOLIO_BUSY needs a reference. Take several in ascending order. */
bool folio_trylock(struct pc_folio *folio);
void folio_lock(struct pc_folio *folio);
/* Releases FOLIO_BUSY, setting other flags in the same step. */
void folio_unlock(struct pc_folio *folio, unsigned int set);

#endif
