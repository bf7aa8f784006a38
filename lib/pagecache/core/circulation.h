/* SPDX-License-Identifier: MIT */
/*
 * The set of pages that the pool may hand out. For the pool and compaction, who
 * hold the pool's lock. Pages are numbered from the start of the pool.
 */
#ifndef PC_CIRCULATION_H
#define PC_CIRCULATION_H

#include "pool.h"

/* Sets the address space aside, with no page in circulation. */
int circulation_init(struct pool *pool, unsigned long pages);

bool circulates(const struct pool *pool, unsigned long page);
/* The range is an aligned power of two. */
bool any_circulates(const struct pool *pool, unsigned long page,
		    unsigned long pages);

void circulation_add(struct pool *pool, unsigned long page, unsigned int order);
/*
 * Retires a block that is neither listed as free nor in use. Each system page
 * that this empties goes back to the kernel.
 */
void circulation_remove(struct pool *pool, unsigned long page,
			unsigned int order);

#endif
