// SPDX-License-Identifier: MIT
/*
 * Adding and removing swap files.
 *
 * Linux once searched every tree for every slot of the file. Here each tree is
 * walked once, and each entry is asked which file it is in. Its page comes into
 * memory dirty, and reclaim sends it on to another file if it must.
 */
#include "backing.h"

/* Entries looked at under one hold of a tree's lock. */
#define SEARCH_BUDGET 4096

int pc_swapon(struct pc_cache *cache, int fd)
{
	return cache->swap ? swap_add_file(cache->swap, fd) : -EINVAL;
}

/* A dirty folio has no slot, but a locked one may be getting one. */
static bool may_be_in_file(void *entry, int id)
{
	if (xa_is_value(entry))
		return swap_file_of(xa_to_value(entry)) == id;
	return folio_test(entry, FOLIO_LOCKED) ||
	       !folio_test(entry, FOLIO_DIRTY);
}

/*
 * Finds the next run of such entries from *index. Returns where it ends; it may
 * be empty. At the end of the tree, *index becomes ULONG_MAX.
 */
static unsigned long find_run(struct pc_mapping *mapping, unsigned long *index,
			      int id)
{
	XA_STATE(xas, &mapping->tree, *index);
	unsigned int budget = SEARCH_BUDGET;
	unsigned long end;
	void *entry;

	xa_lock(&mapping->tree);
	do {
		entry = xas_find_marked(&xas, ULONG_MAX, MARK_DATA);
	} while (entry && !may_be_in_file(entry, id) && --budget);
	end = *index = entry ? xas_index(&xas) : ULONG_MAX;
	while (entry && may_be_in_file(entry, id) && end - *index < MIB_PAGES) {
		xas_set(&xas, ++end);
		entry = xas_load(&xas);
	}
	xa_unlock(&mapping->tree);
	return end;
}

static int leave_file(struct pc_folio *folio, void *id)
{
	if (swap_file_of(folio->swap) == *(int *)id)
		scratch_mark_dirty(folio->mapping, &folio, 1);
	return 0;
}

static int unuse_run(struct pc_mapping *mapping, unsigned long index,
		     unsigned long end, int id)
{
	unsigned long pages = end - index;
	int err = swap_throttle(mapping->cache, pages);
	struct fill fill;

	if (err)
		return err;
	fill_begin(&fill, mapping, pages);
	while (index < end && !err) {
		unsigned long hole = index;

		/* Pages may have been truncated since the run was found. */
		while (hole < end && xa_load(&mapping->tree, hole))
			hole++;
		err = fill_for_each(&fill, index, hole, 0, leave_file, &id);
		index = hole + 1;
	}
	fill_end(&fill);
	dirty_unclaim(mapping->cache, pages);
	return err;
}

static int unuse_mapping(struct pc_mapping *mapping, int id)
{
	unsigned long index = 0;
	int err = 0;

	while (!err && index != ULONG_MAX) {
		unsigned long end = find_run(mapping, &index, id);

		if (index < end)
			err = unuse_run(mapping, index, end, id);
		index = end;
	}
	return err;
}

static int unuse_file(struct pc_cache *cache, int id)
{
	struct pc_mapping *mapping = NULL;
	int err = 0;

	while (!err && (mapping = mapping_next(cache, mapping)))
		err = unuse_mapping(mapping, id);
	if (mapping)
		mapping_put(mapping);
	/* What was detached before the walk came by still has its slots. */
	pc_drain(cache);
	return err;
}

int pc_swapoff(struct pc_cache *cache, int id)
{
	int err;

	if (!cache->swap || id < 1 || id >= SWAP_FILES)
		return -EINVAL;
	pthread_rwlock_wrlock(&cache->tune_lock);
	pc_drain(cache);
	err = scratch_retire_file(cache, id);
	/* One pass does it, unless an invalidation is just then under way. */
	while (!err && swap_close_file(cache->swap, id))
		err = unuse_file(cache, id);
	if (err) {
		pthread_mutex_lock(&cache->swap->resize_lock);
		swap_set_draining(cache->swap, id, false);
		pthread_mutex_unlock(&cache->swap->resize_lock);
		scratch_release_space(cache);
	}
	pthread_rwlock_unlock(&cache->tune_lock);
	return err;
}
