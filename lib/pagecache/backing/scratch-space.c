// SPDX-License-Identifier: MIT
/*
 * Space in a scratch cache.
 *
 * A page is data from its first write until it is truncated, and is accepted
 * only while
 *
 *	data <= RAM allowance + slots that the disk has promised
 *
 * The allowance is the budget, less a reserve for reads. Any slot in use
 * belongs to a page of data that is not dirty, so the free slots always suffice
 * to bring the dirty pages down to the allowance. Hence the reserve can always
 * be freed, and a request never waits for memory in vain, with swap or without.
 */
#include <unistd.h>

#include "backing.h"

static unsigned long ram_pages(struct pc_cache *cache)
{
	return excess_of(cache->swap->ram_pages, budget_node_pages(cache));
}

static unsigned long promised(struct pc_cache *cache)
{
	return read_state(cache->state, NR_DATA) + cache->swap->claimed;
}

static unsigned long slots_needed(struct pc_cache *cache, unsigned long more)
{
	return excess_of(promised(cache) + more, ram_pages(cache));
}

/* The resize lock is held. */
static bool swap_covers(struct pc_cache *cache)
{
	struct swap *swap = cache->swap;
	unsigned long slots;

	pthread_mutex_lock(&swap->lock);
	slots = slots_needed(cache, 0);
	pthread_mutex_unlock(&swap->lock);
	return swap_capacity(swap) >= slots ||
	       (swap_capacity(swap) + swap_headroom(swap) >= slots &&
		swap_grow(swap, slots));
}

/*
 * Claims up to `pages` of the space that there is now. Sets *slots to the
 * capacity that the rest would take, or to 0 if more swap would not help.
 */
static unsigned long claim_backed(struct pc_cache *cache, unsigned long pages,
				  unsigned long *slots)
{
	struct swap *swap = cache->swap;
	unsigned long claimed;

	pthread_mutex_lock(&swap->lock);
	pages = min_of(pages, excess_of(swap->limit_pages, promised(cache)));
	claimed =
		min_of(pages, excess_of(ram_pages(cache) + swap_capacity(swap),
					promised(cache)));
	*slots = claimed < pages ? slots_needed(cache, pages) : 0;
	swap->claimed += claimed;
	pthread_mutex_unlock(&swap->lock);
	return claimed;
}

static unsigned long claim_space(struct pc_cache *cache, unsigned long pages)
{
	struct swap *swap = cache->swap;
	unsigned long slots, claimed = claim_backed(cache, pages, &slots);
	bool grew = true;

	if (!slots)
		return claimed;
	pthread_mutex_lock(&swap->resize_lock);
	/* Others may claim what we add, so go on while the disk gives more. */
	while (slots && grew) {
		grew = swap_grow(swap, slots);
		claimed += claim_backed(cache, pages - claimed, &slots);
	}
	pthread_mutex_unlock(&swap->resize_lock);
	return claimed;
}

/* Counts the holes from `index`, up to *end or `most`, and stops *end there. */
static unsigned long count_holes(struct pc_mapping *mapping,
				 unsigned long index, unsigned long *end,
				 unsigned long most)
{
	XA_STATE(xas, &mapping->tree, index);
	unsigned long holes = 0;

	xa_lock(&mapping->tree);
	while (index < *end) {
		unsigned long data =
			xas_find_marked(&xas, *end - 1, MARK_DATA) ?
				xas_index(&xas) :
				*end;

		if (data - index > most - holes) {
			*end = index + most - holes;
			data = *end;
		}
		holes += data - index;
		index = data + 1;
	}
	xa_unlock(&mapping->tree);
	return holes;
}

/* Under the I/O lock holes can only become fewer, so the count is enough. */
unsigned long scratch_claim(struct pc_mapping *mapping, unsigned long first,
			    unsigned long *end)
{
	struct pc_cache *cache = mapping->cache;
	unsigned long holes = count_holes(mapping, first, end, ULONG_MAX);
	unsigned long claimed = holes ? claim_space(cache, holes) : 0;

	if (claimed < holes) {
		/* A file that was just removed may still hold its space. */
		pc_drain(cache);
		claimed += claim_space(cache, holes - claimed);
		count_holes(mapping, first, end, claimed);
	}
	return claimed;
}

unsigned long scratch_unswappable(struct pc_cache *cache)
{
	unsigned long pages;

	pthread_mutex_lock(&cache->swap->lock);
	pages = excess_of(promised(cache), swap_capacity(cache->swap));
	pthread_mutex_unlock(&cache->swap->lock);
	if (swap_working(cache->swap))
		return pages;
	return max_of(pages, excess_of(read_state(cache->state, NR_DIRTY),
				       read_state(cache->state, NR_PINNED)));
}

void scratch_release_space(struct pc_cache *cache)
{
	struct swap *swap = cache->swap;
	struct swap_hole hole;
	bool found;

	pthread_mutex_lock(&swap->resize_lock);
	do {
		pthread_mutex_lock(&swap->lock);
		found = swap_shrink_locked(swap, slots_needed(cache, 0), &hole);
		pthread_mutex_unlock(&swap->lock);
		if (found)
			swap_punch(&hole);
	} while (found);
	pthread_mutex_unlock(&swap->resize_lock);
}

/* The resize lock is held. Does nothing if the data is over the new limit. */
static bool set_limits(struct pc_cache *cache, unsigned long ram,
		       unsigned long limit)
{
	struct swap *swap = cache->swap;
	bool fits;

	pthread_mutex_lock(&swap->lock);
	fits = promised(cache) <= limit;
	if (fits) {
		swap->ram_pages = ram;
		swap->limit_pages = limit;
	}
	pthread_mutex_unlock(&swap->lock);
	return fits;
}

int scratch_set_limits(struct pc_cache *cache,
		       const struct pc_tunables *tunables)
{
	unsigned long pages = page_of(tunables->cache_size);
	unsigned long ram = excess_of(pages, budget_spare_pages(pages));
	unsigned long limit = tunables->scratch_size ?
				      pages_for(tunables->scratch_size) :
				      ULONG_MAX;
	struct swap *swap = cache->swap;
	unsigned long old_ram, old_limit;
	bool fits;

	pthread_mutex_lock(&swap->resize_lock);
	old_ram = swap->ram_pages;
	old_limit = swap->limit_pages;
	fits = set_limits(cache, ram, limit) &&
	       (ram >= old_ram || swap_covers(cache));
	if (!fits)
		set_limits(cache, old_ram, old_limit);
	pthread_mutex_unlock(&swap->resize_lock);
	if (fits)
		return 0;
	scratch_release_space(cache);
	return -EBUSY;
}

int scratch_retire_file(struct pc_cache *cache, int id)
{
	struct swap *swap = cache->swap;
	int err = -ENOENT;

	pthread_mutex_lock(&swap->resize_lock);
	if (swap->files[id].open) {
		swap_set_draining(swap, id, true);
		err = swap_covers(cache) ? 0 : -ENOSPC;
		swap_set_draining(swap, id, !err);
	}
	pthread_mutex_unlock(&swap->resize_lock);
	return err;
}

void pc_scratch_space(struct pc_cache *cache, struct pc_space *space)
{
	struct swap *swap = cache->swap;
	unsigned long room, used;

	pc_drain(cache);
	pthread_mutex_lock(&swap->resize_lock);
	used = read_state(cache->state, NR_DATA);
	room = min_of(ram_pages(cache) + swap_capacity(swap) +
			      swap_headroom(swap),
		      swap->limit_pages);
	pthread_mutex_unlock(&swap->resize_lock);
	space->total_pages = max_of(room, used);
	space->free_pages = space->total_pages - used;
}

int64_t pc_seek(struct pc_mapping *mapping, uint64_t offset, int whence)
{
	uint64_t size = pc_size(mapping);
	unsigned long index = page_of(offset), end = pages_for(size);

	if (offset >= size)
		return -ENXIO;
	if (whence == SEEK_HOLE) {
		count_holes(mapping, index, &end, 0);
		return (int64_t)min_of(max_of(bytes_of(end), offset), size);
	}
	if (!xa_find(&mapping->tree, &index, end - 1, MARK_DATA))
		return -ENXIO;
	return (int64_t)max_of(bytes_of(index), offset);
}

static int allocate_folio(struct pc_folio *folio, void *arg)
{
	(void)arg;
	folio_clear(folio, FOLIO_READAHEAD);
	folio->mapping->cache->store->write_end(folio->mapping, &folio, 1);
	return 0;
}

static int allocate_chunk(struct pc_mapping *mapping, unsigned long index,
			  unsigned long end)
{
	unsigned long pages = end - index, granted = end, claimed;
	int err = swap_throttle(mapping->cache, pages);
	struct fill fill;

	if (err)
		return err;
	fill_begin(&fill, mapping, pages);
	claimed = scratch_claim(mapping, index, &granted);
	if (granted < end)
		err = -ENOSPC;
	for (; index < end && !err; index++) {
		if (!xa_get_mark(&mapping->tree, index, MARK_DATA))
			err = fill_for_each(&fill, index, index + 1,
					    FILL_UNUSED, allocate_folio, NULL);
	}
	swap_unclaim(mapping->cache->swap, claimed);
	fill_end(&fill);
	dirty_unclaim(mapping->cache, pages);
	return err;
}

int pc_allocate(struct pc_mapping *mapping, uint64_t offset, uint64_t length)
{
	unsigned long end = pages_for(range_end(offset, length, INT64_MAX));
	unsigned long index = page_of(offset), next;
	struct pc_space space;
	int err = 0;

	/* What plainly cannot fit should not fill all there is on its way. */
	pc_scratch_space(mapping->cache, &space);
	if (count_holes(mapping, index, &end, ULONG_MAX) > space.free_pages)
		return -ENOSPC;
	for (; index < end && !err; index = next) {
		next = min_of(index + MIB_PAGES, end);
		err = allocate_chunk(mapping, index, next);
	}
	return err;
}
