// SPDX-License-Identifier: MIT
/* Pinning a range of a file in memory, and unpinning the file. */
#include "io.h"

int pin_range_with(struct pc_mapping *mapping, unsigned long index,
		   unsigned long end, folio_fn *pin)
{
	struct fill fill;
	int err;

	fill_begin(&fill, mapping, end - index);
	err = fill_for_each(&fill, index,
			    min_of(end, pages_for(pc_size(mapping))),
			    FILL_UNUSED, pin, NULL);
	fill_end(&fill);
	return err;
}

static unsigned long count_pinned(struct pc_mapping *mapping,
				  unsigned long index, unsigned long end)
{
	XA_STATE(xas, &mapping->tree, index);
	unsigned long pages = 0;
	struct pc_folio *folio;

	xa_lock(&mapping->tree);
	xas_for_each_marked(&xas, folio, end - 1, MARK_PINNED)
		pages += min_of(folio_end(folio), end) -
			 max_of(folio->index, index);
	xa_unlock(&mapping->tree);
	return pages;
}

static int make_pin_room(struct pc_mapping *mapping, unsigned long index,
			 unsigned long end)
{
	struct pc_cache *cache = mapping->cache;
	unsigned long pages;
	int err;

	pc_drain(cache);
	if (index >= end)
		return 0;
	pages = end - index - count_pinned(mapping, index, end);
	if (pages + read_state(cache->state, NR_PINNED) >
	    load_relaxed(&cache->live.pin_limit))
		return -ENOSPC;
	if (pages <= pin_room_beside_dirty(cache))
		return 0;
	err = pc_sync_all(cache);
	return pages <= pin_room_beside_dirty(cache) ? 0 : err;
}

static void raise_pin_mode(struct pc_mapping *mapping, enum pin_mode mode)
{
	enum pin_mode old = load_relaxed(&mapping->pinned);

	while (old < mode &&
	       !atomic_compare_exchange_weak_explicit(
		       &mapping->pinned, &old, mode, memory_order_relaxed,
		       memory_order_relaxed))
		;
}

/* Pins that race for the last room may each find it, and then fail part way. */
static int pin(struct pc_mapping *mapping, uint64_t offset, uint64_t length,
	       enum pin_mode mode)
{
	unsigned long end =
		pages_for(range_end(offset, length, pc_size(mapping)));
	unsigned long index = page_of(offset), next;
	int err;

	pthread_rwlock_rdlock(&mapping->cache->tune_lock);
	err = make_pin_room(mapping, index, end);
	if (!err) {
		raise_pin_mode(mapping, mode);
		for (; index < end && !err; index = next) {
			next = min_of(align_up(index + 1, MIB_PAGES), end);
			err = mapping->cache->store->pin_range(mapping, index,
							       next);
		}
		/* If pc_unpin() came meanwhile, it has missed some pages. */
		raise_pin_mode(mapping, mode);
	}
	pthread_rwlock_unlock(&mapping->cache->tune_lock);
	return err;
}

int pc_pin(struct pc_mapping *mapping, uint64_t offset, uint64_t length)
{
	return pin(mapping, offset, length, PIN_ALL);
}

int pc_pin_range(struct pc_mapping *mapping, uint64_t offset, uint64_t length)
{
	return pin(mapping, offset, length, PIN_RANGES);
}

void pc_unpin(struct pc_mapping *mapping)
{
	pthread_rwlock_rdlock(&mapping->cache->tune_lock);
	/* Exclusively, or a fill that has seen the flag could pin behind us. */
	io_lock_exclusive(mapping);
	store_relaxed(&mapping->pinned, PIN_NONE);
	while (unpin_some(mapping))
		;
	io_unlock(mapping);
	pthread_rwlock_unlock(&mapping->cache->tune_lock);
}
