/* SPDX-License-Identifier: MIT */
/* Gang lookups, which the kernel's truncate and its old swapoff are built on.
 */
#ifndef BENCH_XARRAY_GANG_H
#define BENCH_XARRAY_GANG_H

#include <xarray.h>

/* The kernel's PAGEVEC_SIZE in 2011. */
#define GANG_2011 14

/* Copies out up to @size entries from @first on, and their indices. */
static inline unsigned int gang_lookup(struct xarray *xa, unsigned long first,
				       unsigned int size, void **entries,
				       unsigned long *indices)
{
	XA_STATE(xas, xa, first);
	unsigned int count = 0;
	void *entry;

	xa_read_lock();
	xas_for_each(&xas, entry, ULONG_MAX) {
		entries[count] = entry;
		indices[count] = xas_index(&xas);
		if (++count == size)
			break;
	}
	xa_read_unlock();
	return count;
}

/* Does xa_locate()'s job by scanning such copies. */
static inline bool gang_locate(struct xarray *xa, const void *wanted,
			       unsigned long *index)
{
	unsigned long indices[GANG_2011];
	void *entries[GANG_2011];
	unsigned int count;

	while ((count = gang_lookup(xa, *index, GANG_2011, entries, indices))) {
		for (unsigned int i = 0; i < count; i++) {
			if (entries[i] == wanted) {
				*index = indices[i];
				return true;
			}
		}
		*index = indices[count - 1] + 1;
	}
	return false;
}

#endif
