// SPDX-License-Identifier: MIT
/*
 * Handing reclaim's dirty victims, oldest first, to a backing store that writes
 * them ahead of their eviction. Swap-out does; files are written in file order.
 */
#include "internal.h"

/* Bounds the search for one mapping's folios, as a multiple of those wanted. */
#define SCAN_FACTOR 16

struct pc_mapping *pageout_next_mapping(struct pc_cache *cache)
{
	struct pc_mapping *mapping = NULL;
	struct pc_folio *folio;

	lruvec_lock(cache);
	cds_list_for_each_entry_reverse(folio, &cache->lruvec->writeback.folios,
					link) {
		if (folio_test(folio, FOLIO_LOCKED))
			continue;
		mapping = folio->mapping;
		mapping_get(mapping);
		break;
	}
	lruvec_unlock(cache);
	return mapping;
}

void pageout_take_folios(struct pc_mapping *mapping, struct folio_batch *batch,
			 unsigned int most)
{
	struct pc_cache *cache = mapping->cache;
	struct cds_list_head *list = &cache->lruvec->writeback.folios, *link,
			     *newer;
	unsigned int scanned = 0;

	batch->count = 0;
	lruvec_lock(cache);
	for (link = list->prev; link != list && batch->count < most &&
				scanned < SCAN_FACTOR * most;
	     link = newer) {
		struct pc_folio *folio =
			cds_list_entry(link, struct pc_folio, link);

		newer = link->prev;
		scanned += batch->count != 0;
		if (folio->mapping != mapping ||
		    folio_test(folio, FOLIO_LOCKED))
			continue;
		if (xa_load(&mapping->tree, folio->index) != folio) {
			lruvec_del(cache->lruvec,
				   folio); /* a trim has cut it off */
		} else if (folio_trylock(folio)) {
			folio_get(folio);
			batch->folios[batch->count++] = folio;
		}
	}
	lruvec_unlock(cache);
}

unsigned long pageout_backlog(struct pc_cache *cache, unsigned long unit)
{
	unsigned long pages;

	lruvec_lock(cache);
	pages = cache->lruvec->writeback.pages;
	if (cache->lruvec->clean.pages >= unit)
		pages = align_down(pages, unit);
	lruvec_unlock(cache);
	return pages;
}
