/* SPDX-License-Identifier: MIT */
/* What pagefs and the tests may use of libxarray-internal. Not installed. */
#ifndef XARRAY_INTERNAL_H
#define XARRAY_INTERNAL_H

#include "xarray.h"

/*
 * Gives the cursor the nodes to split an entry of @order all the way, so that
 * xas_split() will not allocate. False if there is no memory.
 */
bool xas_reserve_split(struct xa_state *xas, unsigned int order);

/*
 * Lets @n node allocations pass and fails the next, once: with 0 the very next
 * one fails. A negative @n turns this off. Returns what was left of the
 * previous count, which is negative if its failure has happened.
 */
long xa_pool_fail_after(struct xa_pool *pool, long n);

/* Names a broken invariant, or returns NULL. The caller holds xa_lock(). */
const char *xa_check(const struct xarray *xa);

#endif
