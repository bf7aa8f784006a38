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
#include <string.h>

#include "internal.h"
#include "pagecache/core/circulation.h"

/* Two positions in the pool, which move towards each other. */
struct pool_scan {
	unsigned long page; /* the start of the system page being emptied */
	unsigned long hole[POOL_MAX_ORDER + 1]; /* no lower block is absent */
};

/*
 * False if too few retired pages share a system page with others to matter. The
 * budget's bound has room for a 256th more than is present.
 */
static bool scan_begin(struct pool *pool, struct pool_scan *scan)
{
	unsigned long pages = page_of(pool->system_page);
	bool worthwhile;

	pthread_mutex_lock(&pool->lock);
	worthwhile = pool->backed > pool->present + pool->present / 256 + pages;
	scan->page = align_up(pool->extent, pages);
	for (int order = 0; order <= POOL_MAX_ORDER; order++)
		scan->hole[order] =
			align_down(pool->first_absent, 1UL << order);
	pthread_mutex_unlock(&pool->lock);
	return worthwhile;
}

/* Whether a block of this order is absent below the scan's system page. */
static bool find_hole(struct pool *pool, struct pool_scan *scan,
		      unsigned int order)
{
	unsigned long *hole = &scan->hole[order];

	while (*hole < scan->page && any_circulates(pool, *hole, 1UL << order))
		*hole += 1UL << order;
	return *hole < scan->page;
}

static bool partly_retired(const struct pool *pool, unsigned long page,
			   unsigned long pages)
{
	unsigned long present = 0;

	for (unsigned long i = 0; i < pages; i++)
		present += circulates(pool, page + i);
	return present && present < pages;
}

/*
 * Steps down to the next system page that is partly retired, and retires its
 * free blocks too. False once there is no hole below to move folios to.
 */
static bool scan_next(struct pool *pool, struct pool_scan *scan)
{
	unsigned long pages = page_of(pool->system_page);
	bool found = false, more = true;

	while (more && !found && scan->page) {
		scan->page -= pages;
		pthread_mutex_lock(&pool->lock);
		more = find_hole(pool, scan, 0);
		found = more && partly_retired(pool, scan->page, pages);
		if (found)
			pool_retire_free_locked(pool, scan->page, pages);
		pthread_mutex_unlock(&pool->lock);
	}
	return found;
}

/* Leaves out the count, which a reader with a stale address may be loading. */
static void copy_descriptor(struct pc_folio *to, const struct pc_folio *from)
{
	size_t before = offsetof(struct pc_folio, refs);
	size_t after = before + sizeof(to->refs);

	memcpy(to, from, before);
	memcpy((char *)to + after, (const char *)from + after,
	       sizeof(*to) - after);
}

/*
 * Copies a frozen folio, descriptor and data, to the lowest hole that fits, and
 * retires the original. Returns the copy, still frozen, or NULL.
 */
static struct pc_folio *move_to_hole(struct pool *pool, struct pool_scan *scan,
				     struct pc_folio *folio)
{
	unsigned int order = folio->order;
	struct pc_folio *copy = NULL;

	pthread_mutex_lock(&pool->lock);
	if (find_hole(pool, scan, order)) {
		copy = &pool->folios[scan->hole[order]];
		memcpy(folio_data(pool, copy), folio_data(pool, folio),
		       bytes_of(folio_pages(folio)));
		copy_descriptor(copy, folio);
		folio_init_lru_state(folio);
		circulation_add(pool, scan->hole[order], order);
		circulation_remove(pool, folio - pool->folios, order);
	}
	pthread_mutex_unlock(&pool->lock);
	return copy;
}

/* The folio's mapping with a reference, or NULL if this is no listed folio. */
static struct pc_mapping *
get_owner(struct pc_cache *cache, struct pc_folio *folio, unsigned long *index)
{
	struct pc_mapping *mapping = NULL;
	enum lru_state state;

	lruvec_lock(cache);
	state = folio_lru_state(folio);
	if (state != LRU_ISOLATED && state != LRU_REMOVED) {
		mapping = folio->mapping;
		mapping_get(mapping);
		*index = folio->index;
	}
	lruvec_unlock(cache);
	return mapping;
}

/* The copy takes over the original's slot, marks and position on its list. */
static void migrate_frozen(struct pool *pool, struct pool_scan *scan,
			   struct xa_state *xas, struct pc_folio *folio)
{
	struct pc_folio *copy = move_to_hole(pool, scan, folio);

	if (!copy) {
		folio_thaw(folio, 1);
		return;
	}
	if (folio_lru_state(copy) != LRU_PINNED) {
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
	lruvec_lock(cache);
	if (xas_load(&xas) == folio && folio_freeze(folio, 1))
		migrate_frozen(&cache->pool, scan, &xas, folio);
	lruvec_unlock(cache);
	xa_unlock(&mapping->tree);
	mapping_put(mapping);
}

void compact_pool(struct pc_cache *cache)
{
	struct pool *pool = &cache->pool;
	struct pool_scan scan;

	if (!scan_begin(pool, &scan))
		return;
	while (scan_next(pool, &scan)) {
		for (unsigned long i = 0; i < page_of(pool->system_page); i++)
			migrate_folio(cache, &scan,
				      &pool->folios[scan.page + i]);
	}
}
