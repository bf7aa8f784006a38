/* SPDX-License-Identifier: MIT */
/* Fills an array for a benchmark. */
#ifndef BENCH_XARRAY_FILL_H
#define BENCH_XARRAY_FILL_H

#include <err.h>
#include <xarray.h>

/* Stores the values below @count, one at every @stride indices. */
static inline void fill(struct xarray *xa, unsigned long count,
			unsigned long stride)
{
	for (unsigned long i = 0; i < count; i++)
		if (xa_is_err(xa_store(xa, i * stride, xa_mk_value(i))))
			errx(1, "out of memory");
}

#endif
