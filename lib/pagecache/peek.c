// SPDX-License-Identifier: MIT
/*
 * Copying one page out of a file without caching it or counting the access.
 *
 * If the page has no folio, storage or swap holds every write that has
 * finished. No placeholder holds writers off, so a peek that overlaps a write
 * may see part of it, as a read may.
 */
#include <string.h>

#include "cache.h"

/* Takes over the reference. */
static void peek_folio(struct pc_cache *cache, struct pc_folio *folio,
		       unsigned long index, void *page)
{
	memcpy(page,
	       folio_data(&cache->pool, folio) + bytes_of(index - folio->index),
	       PC_PAGE_SIZE);
	folio_put(cache, folio);
}

static int peek_storage(struct pc_mapping *mapping, unsigned long index,
			void *page)
{
	struct iovec iov = { page, PC_PAGE_SIZE };
	ssize_t got = storage_read(mapping, &iov, 1, bytes_of(index));

	return got < 0 ? (int)got : 0;
}

/* Returns false if another thread swapped the page in meanwhile. */
static bool peek_swap(struct pc_mapping *mapping, unsigned long index,
		      void *page, int *err)
{
	struct swap *swap = &mapping->cache->swap;
	struct swap_page swapped = { .data = page };
	void *entry;

	xa_lock(&mapping->tree);
	entry = xa_load(&mapping->tree, index);
	if (xa_is_value(entry)) {
		swapped.entry = xa_to_value(entry);
		swap_file_get(swap, swap_file_of(swapped.entry));
	}
	xa_unlock(&mapping->tree);
	if (!swapped.entry) {
		memset(page, 0, PC_PAGE_SIZE);
		return !entry;
	}
	*err = swap_read(swap, &swapped, 1);
	swap_file_put(swap, swap_file_of(swapped.entry));
	return xa_load(&mapping->tree, index) == entry;
}

static int peek_locked(struct pc_mapping *mapping, unsigned long index,
		       void *page)
{
	struct pc_folio *folio;

	while (!(folio = lookup_filled(mapping, index))) {
		int err = 0;

		if (!mapping->cache->scratch)
			return peek_storage(mapping, index, page);
		if (peek_swap(mapping, index, page, &err))
			return err;
	}
	peek_folio(mapping->cache, folio, index, page);
	return 0;
}

int pc_peek(struct pc_mapping *mapping, uint64_t index, void *page)
{
	struct pc_folio *folio;
	int count = 0, err;

	if (index >= pages_for(pc_size(mapping))) {
		memset(page, 0, PC_PAGE_SIZE);
		return 0;
	}
	lookup_run(mapping, index, index + 1, &folio, &count);
	if (count) {
		peek_folio(mapping->cache, folio, index, page);
		return 0;
	}
	io_lock_shared(mapping);
	err = peek_locked(mapping, index, page);
	io_unlock(mapping);
	return err;
}
