// SPDX-License-Identifier: MIT
/*
 * Copying one page out of a file without caching it or counting the access.
 *
 * If the page has no folio, storage or swap holds every write that has
 * finished. No placeholder holds writers off, so a peek that overlaps a write
 * may see part of it, as a read may.
 */
#include <string.h>

#include "io.h"

/* Takes over the reference. */
static void peek_folio(struct pc_cache *cache, struct pc_folio *folio,
		       unsigned long index, void *page)
{
	memcpy(page,
	       folio_data(&cache->pool, folio) + bytes_of(index - folio->index),
	       PC_PAGE_SIZE);
	folio_put(cache, folio);
}

static int peek_locked(struct pc_mapping *mapping, unsigned long index,
		       void *page)
{
	struct pc_folio *folio;

	while (!(folio = lookup_filled(mapping, index))) {
		int result =
			mapping->cache->store->read_page(mapping, index, page);

		if (result <= 0)
			return result;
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
