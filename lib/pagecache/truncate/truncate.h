/* SPDX-License-Identifier: MIT */
/*
 * Invalidation: removing a range of a file from the cache. Truncate, hole
 * punch, DONTNEED and closing a mapping are all invalidations. A strategy is
 * the way in which one takes the range's whole pages out of the tree.
 */
#ifndef PC_TRUNCATE_H
#define PC_TRUNCATE_H

#include "pagecache/writeback/writeback.h"

#define NO_END ULONG_MAX

/* Bytes within one page at an end of the range, which are zeroed in place. */
struct edge {
	uint64_t start, end;
	struct pc_folio *folio; /* the store may hold its folio here */
};

struct invalidation {
	struct pc_mapping *mapping;
	const struct truncate_strategy *strategy;
	unsigned long first, end; /* the whole pages to remove */
	unsigned int keep_marks; /* entries with these stay; 0 to truncate */
	uint64_t began_ns;
	bool committed;
	bool closing; /* the mapping's last, which must not fail */
	struct reap_batch *batch; /* what a strategy leaves to the reaper */

	struct edge edges[2];
	uint64_t dirty_from; /* zeroed bytes from here on stay dirty */
	bool edges_reserved;
	/* The store's, from reserve_edges(). */
	unsigned long reserved;
	int reserve_error;
};

static inline unsigned long last_index(const struct invalidation *inv)
{
	return inv->end == NO_END ? ULONG_MAX : inv->end - 1;
}

/* Called with the I/O lock held exclusively, and no entry across either end. */
struct truncate_strategy {
	const char *name;
	/* Optional: does all that could make remove() fail. */
	int (*prepare)(struct invalidation *inv);
	/* With keep_marks, this must work even if prepare() has failed. */
	void (*remove)(struct invalidation *inv);
};

#define STRATEGY(name) extern const struct truncate_strategy truncate_##name;
#include "strategies.def"
#undef STRATEGY

/* split.c: the I/O lock is held exclusively. */
/* Makes sure that no entry holds both `index` and the page before it. */
int split_at(struct pc_mapping *mapping, unsigned long index);
/* Waits until the caller's is the only reference besides the tree's. */
void folio_exclude_readers(struct pc_folio *folio);

/* invalidate.c */
/* Locks a folio and zeroes the edge in it. Unlock it with FOLIO_UPTODATE. */
void folio_lock_and_zero(struct pc_folio *folio, const struct edge *edge);

#endif
