/* SPDX-License-Identifier: MIT */
/* Arithmetic on pages, bytes and folio orders. */
#ifndef PC_PAGES_H
#define PC_PAGES_H

#include "pagecache/pagecache.h"
#include "util/atomic.h"

#define MIB_PAGES ((1UL << 20) >> PC_PAGE_SHIFT)

static inline unsigned long min_of(unsigned long a, unsigned long b)
{
	return a < b ? a : b;
}

static inline unsigned long max_of(unsigned long a, unsigned long b)
{
	return a > b ? a : b;
}

/* By how much a is above b, if at all. */
static inline unsigned long excess_of(unsigned long a, unsigned long b)
{
	return a > b ? a - b : 0;
}

/* Units are powers of two. */
static inline unsigned long align_down(unsigned long n, unsigned long unit)
{
	return n & -unit;
}

static inline unsigned long align_up(unsigned long n, unsigned long unit)
{
	return align_down(n + unit - 1, unit);
}

static inline unsigned int log2_floor(unsigned long n)
{
	return 63 - __builtin_clzl(n | 1);
}

/* The largest order, up to a limit, that is aligned at index and fits pages. */
static inline unsigned int order_at(unsigned long index, unsigned long pages,
				    unsigned int limit)
{
	return min_of(__builtin_ctzl(index | 1UL << limit), log2_floor(pages));
}

/* The page that holds this byte. */
static inline unsigned long page_of(uint64_t offset)
{
	return offset >> PC_PAGE_SHIFT;
}

/* The pages that these bytes take. */
static inline unsigned long pages_for(uint64_t bytes)
{
	return page_of(bytes) + (bytes % PC_PAGE_SIZE != 0);
}

static inline uint64_t bytes_of(unsigned long pages)
{
	return (uint64_t)pages << PC_PAGE_SHIFT;
}

/* Where a range ends, or the limit if that comes first. Never overflows. */
static inline uint64_t range_end(uint64_t offset, uint64_t length,
				 uint64_t limit)
{
	return length < excess_of(limit, offset) ? offset + length : limit;
}

#endif
