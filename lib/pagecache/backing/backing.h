/* SPDX-License-Identifier: MIT */
/* The two backing stores, and what the files of the scratch store share. */
#ifndef PC_BACKING_H
#define PC_BACKING_H

#include "pagecache/io/io.h"
#include "pagecache/swap/swap.h"
#include "pagecache/truncate/truncate.h"

extern const struct backing_store file_store, scratch_store;

/* scratch.c */
/* Marks locked folios dirty, and frees their copies in swap. */
void scratch_mark_dirty(struct pc_mapping *mapping, struct pc_folio **folios,
			unsigned int count);

/* scratch-space.c */
/*
 * With the I/O lock held: claims space for the holes in [first, *end), and
 * lowers *end if there is not enough. Returns the pages claimed.
 */
unsigned long scratch_claim(struct pc_mapping *mapping, unsigned long first,
			    unsigned long *end);
/* The pages of data that swap has no room for, or is failing to take. */
unsigned long scratch_unswappable(struct pc_cache *cache);
/* Gives the disk back what the data no longer needs. */
void scratch_release_space(struct pc_cache *cache);
/* Sets the limits on data. -EBUSY, with nothing done, if it would not fit. */
int scratch_set_limits(struct pc_cache *cache,
		       const struct pc_tunables *tunables);
/* Stops new use of a swap file. -ENOSPC if the data cannot do without it. */
int scratch_retire_file(struct pc_cache *cache, int id);

/* swap-throttle.c: end each claim with dirty_unclaim(). */
/* Waits until this many more pages may be dirtied. Fails if swap-out does. */
int swap_throttle(struct pc_cache *cache, unsigned long pages);
bool swap_throttle_try(struct pc_cache *cache, unsigned long pages);

/* swapout.c */
/* Has reclaim's dirty victims written to swap in the background. */
void swapout_start(struct pc_cache *cache);
/* Writes one batch of reclaim's dirty victims. False if there was none, or it
 * failed. */
bool swapout_victims(struct pc_cache *cache);
bool swapout_under_way(struct pc_cache *cache);
int swapout_mapping(struct pc_mapping *mapping);

#endif
