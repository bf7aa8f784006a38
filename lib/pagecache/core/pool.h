/* SPDX-License-Identifier: MIT */
/*
 * The pool: all page memory, and a descriptor for each page.
 *
 * Address space is set aside once. Pages enter circulation as they are first
 * needed, up to a target, and leave it again when the target falls. Those in
 * circulation are handed out by a buddy allocator.
 *
 * Allocation has two steps. Reserving may fail, and the caller can then make
 * room. Allocating from a reservation cannot, though the folio may be smaller
 * than was asked for. Nothing here waits for I/O, or for a page to be freed.
 */
#ifndef PC_POOL_H
#define PC_POOL_H

#include <pthread.h>

#include "folio.h"

#define POOL_MAX_ORDER 9 /* a huge page */

struct pool {
	/* Fixed. */
	char *memory;
	struct pc_folio *folios;
	unsigned long span; /* pages of address space */
	bool simulated; /* nobody reads or writes `memory` */
	size_t system_page; /* in bytes; it may hold several of our pages */

	pthread_mutex_t lock;
	uint64_t *circulating; /* a bit for each page */
	unsigned long present; /* bits set */
	unsigned long backed; /* pages of the system pages that have one set */
	unsigned long extent; /* none was ever set from here on */
	unsigned long first_absent; /* none is clear below this */
	unsigned long free, reserved;
	unsigned int arriving; /* huge pages that are present, and soon free */
	pthread_cond_t arrived;
	struct cds_list_head blocks[POOL_MAX_ORDER + 1];
};

/* The target may later rise to the machine's memory, or `pages` if more. */
int pool_init(struct pool *pool, unsigned long pages, bool simulated);
void pool_destroy(struct pool *pool);

/*
 * Reserves pages, with at most `target` in circulation. Returns 0, or else
 * reserves nothing and returns how many more must be freed first.
 */
unsigned long pool_reserve(struct pool *pool, unsigned long pages,
			   unsigned long target);
void pool_unreserve(struct pool *pool, unsigned long pages);

/* A frozen folio of at most this order, paid for out of *reserved. */
struct pc_folio *pool_alloc(struct pool *pool, unsigned long *reserved,
			    unsigned int order);
void pool_free(struct pool *pool, struct pc_folio **folios, unsigned int count);

/* Folios that follow each other in the pool. */
struct pool_extent {
	struct pc_folio *first;
	unsigned long pages;
};

/* As pool_free(), at a cost that does not grow with the number of folios. */
void pool_free_extents(struct pool *pool, const struct pool_extent *extents,
		       unsigned int count);

/* If part of a system page has left the pool, removes its free blocks too. */
void pool_retire_free_locked(struct pool *pool, unsigned long page,
			     unsigned long pages);

static inline char *folio_data(const struct pool *pool,
			       const struct pc_folio *folio)
{
	return pool->memory + ((folio - pool->folios) << PC_PAGE_SHIFT);
}

#endif
