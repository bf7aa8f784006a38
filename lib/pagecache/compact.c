// SPDX-License-Identifier: MIT
/*
 * Compaction after a shrink, for machines whose pages are 16 or 64 KiB.
 *
 * A shrink retires the coldest folios, wherever they lie in the pool. The
 * kernel takes back only whole system pages, and after random reads nearly each
 * of those still holds a hot folio. So compaction empties the partly retired
 * system pages from the top of the pool down, into the holes at its bottom.
 *
 * Like reclaim it takes no I/O lock, and passes over a folio that is in use.
 */
#include "compact.h"

#include "cache.h"

/* The folio's mapping with a reference, or NULL if this is no listed folio. */
static struct pc_mapping *
get_owner(struct pc_cache *cache, struct pc_folio *folio, unsigned long *index)
{
	struct pc_mapping *mapping = NULL;
	enum folio_place place;

	pthread_mutex_lock(&cache->lru_lock);
	place = folio_place(folio);
	if (place != PLACE_NONE && place != PLACE_GONE) {
		mapping = folio->mapping;
		mapping_get(mapping);
		*index = folio->index;
	}
	pthread_mutex_unlock(&cache->lru_lock);
	return mapping;
}

/* The copy takes over the original's slot, marks and position on its list. */
static void migrate_frozen(struct pool *pool, struct pool_scan *scan,
			   struct xa_state *xas, struct pc_folio *folio)
{
	struct pc_folio *copy = pool_migrate(pool, scan, folio);

	if (!copy) {
		folio_thaw(folio, 1);
		return;
	}
	if (folio_place(copy) != PLACE_PINNED) {
		copy->link.prev->next = &copy->link;
		copy->link.next->prev = &copy->link;
	}
	folio_thaw(copy, 1);
	xas_replace(xas, copy);
}

static void migrate_folio(struct pc_cache *cache, struct pool_scan *scan,
			  struct pc_folio *folio)
{
	unsigned long index;
	struct pc_mapping *mapping = get_owner(cache, folio, &index);

	if (!mapping)
		return;

	XA_STATE(xas, &mapping->tree, index);

	xa_lock(&mapping->tree);
	pthread_mutex_lock(&cache->lru_lock);
	if (xas_load(&xas) == folio && folio_freeze(folio, 1))
		migrate_frozen(&cache->pool, scan, &xas, folio);
	pthread_mutex_unlock(&cache->lru_lock);
	xa_unlock(&mapping->tree);
	mapping_put(mapping);
}

void compact_pool(struct pc_cache *cache)
{
	struct pool *pool = &cache->pool;
	struct pool_scan scan;

	if (!pool_scan_begin(pool, &scan))
		return;
	while (pool_scan_next(pool, &scan)) {
		for (unsigned long i = 0; i < page_of(pool->system_page); i++)
			migrate_folio(cache, &scan,
				      &pool->folios[scan.page + i]);
	}
}
