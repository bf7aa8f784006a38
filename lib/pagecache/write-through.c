// SPDX-License-Identifier: MIT
/*
 * Writing straight to storage, for a writer that may dirty no pages.
 *
 * Like a truncate, it changes storage first and the cache second, under the
 * exclusive I/O lock. It adds no folios, and leaves each as clean or dirty as
 * it was.
 */
#include <string.h>

#include "cache.h"

/* Copies the bytes into those of their folios that are resident. */
static void update_folios(struct pc_mapping *mapping, const char *data,
			  uint64_t start, uint64_t end)
{
	struct pc_cache *cache = mapping->cache;
	unsigned long index = page_of(start);
	struct folio_batch batch;

	while (lookup_batch(mapping, &index, pages_for(end), &batch)) {
		for (unsigned int i = 0; i < batch.count; i++) {
			struct pc_folio *folio = batch.folios[i];
			struct extent part = folio_extent(folio, start, end);

			memcpy(folio_data(&cache->pool, folio) + part.start,
			       data + (bytes_of(folio->index) + part.start -
				       start),
			       part.end - part.start);
		}
		folios_put(cache, batch.folios, batch.count);
	}
}

int write_through(struct pc_mapping *mapping, const void *data, uint64_t start,
		  uint64_t end)
{
	struct iovec iov = { (void *)data, end - start };
	int err;

	io_lock_exclusive(mapping);
	err = storage_write(mapping, &iov, 1, start);
	if (!err) {
		update_folios(mapping, data, start, end);
		raise_size(&mapping->size, end);
	}
	io_unlock(mapping);
	return err;
}
