// SPDX-License-Identifier: MIT
/*
 * Choosing the next folio to evict.
 *
 * The policy picks victims by their use alone, but two kinds cannot go at once.
 * They wait on lists of their own, so that the policy can pick others:
 *
 *	         dirty                  written
 *	picked --------> LRU_WRITEBACK ---------> LRU_CLEAN ---> evicted
 *	   |                                                       ^
 *	   +-----------> LRU_READAHEAD ----------------------------+
 *	     read ahead, and its reader has yet to come
 *
 * A folio that is used while it waits goes back to the policy.
 */
#include "internal.h"

/* Swap-out runs this far ahead of eviction, so that the disk never idles. */
#define PAGEOUT_AHEAD (16 * MIB_PAGES)

static struct pc_folio *oldest(struct lru_list *list)
{
	if (!list->pages)
		return NULL;
	return cds_list_entry(list->folios.prev, struct pc_folio, link);
}

/* Twice the largest readahead window. */
static unsigned long readahead_limit(struct pc_cache *cache)
{
	return cache_pages(cache) / 8;
}

/*
 * The oldest unused readahead, once it has been read or has waited long enough.
 */
static struct pc_folio *expired_readahead(struct pc_cache *cache)
{
	struct pc_folio *folio = oldest(&cache->lruvec->readahead);

	if (!folio || !folio_test(folio, FOLIO_READAHEAD))
		cache->lruvec->readahead_wait = 0;
	else if (max_of(cache->lruvec->readahead.pages,
			cache->lruvec->readahead_wait) <=
		 readahead_limit(cache))
		return NULL;
	return folio;
}

static bool can_pageout(struct pc_cache *cache)
{
	return cache->store->can_pageout && cache->store->can_pageout(cache);
}

static unsigned long pageout_window(struct pc_cache *cache)
{
	return min_of(cache_pages(cache) / 4, PAGEOUT_AHEAD);
}

/*
 * A scratch cache's oldest folios are dirty as a rule. Waiting for them keeps
 * the policy's order, and stops the whole cache from being queued for swap-out.
 */
static bool should_await_pageout(struct pc_cache *cache)
{
	return can_pageout(cache) &&
	       cache->lruvec->writeback.pages >= pageout_window(cache);
}

/* Puts a victim on a list to wait, if it cannot be evicted yet. */
static bool defer_victim(struct pc_cache *cache, struct pc_folio *folio)
{
	if (folio_test(folio, FOLIO_DIRTY))
		lruvec_add_victim(cache->lruvec, folio, LRU_WRITEBACK);
	else if (folio_test(folio, FOLIO_READAHEAD))
		lruvec_add_victim(cache->lruvec, folio, LRU_READAHEAD);
	else
		return false;
	return true;
}

/* The hits that the cache cannot see count as one, when the folio is picked. */
static bool keep_referenced(struct lru *lru, struct pc_folio *folio,
			    unsigned long *kept)
{
	if (!load_relaxed(&folio->mapping->referenced) ||
	    *kept >= lru->capacity)
		return false;
	*kept += folio_pages(folio);
	folio_clear(folio, FOLIO_READAHEAD);
	lru_touch(lru, folio);
	lru_putback(lru, folio);
	return true;
}

/* Takes a folio that has waited. False if it is no longer one to evict. */
static bool take_deferred_victim(struct pc_cache *cache, struct pc_folio *folio)
{
	lruvec_del(cache->lruvec, folio);
	if (lru_used_since_pick(folio))
		lru_putback(&cache->lruvec->lru, folio);
	else if (folio_test(folio, FOLIO_DIRTY))
		lruvec_add_victim(cache->lruvec, folio, LRU_WRITEBACK);
	else
		return true;
	return false;
}

struct pc_folio *next_victim(struct pc_cache *cache)
{
	unsigned long kept = 0;

	for (;;) {
		struct pc_folio *folio = expired_readahead(cache);

		if (!folio)
			folio = oldest(&cache->lruvec->clean);
		if (!folio && should_await_pageout(cache))
			return NULL;
		if (!folio && (folio = lru_pick(&cache->lruvec->lru))) {
			if (keep_referenced(&cache->lruvec->lru, folio,
					    &kept) ||
			    defer_victim(cache, folio))
				continue;
		} else {
			if (!folio &&
			    !(folio = oldest(&cache->lruvec->readahead)))
				return NULL;
			if (!take_deferred_victim(cache, folio))
				continue;
		}
		cache->lruvec->readahead_wait += folio_pages(folio);
		return folio;
	}
}

void pick_victims_ahead(struct pc_cache *cache)
{
	struct pc_folio *folio;

	if (!can_pageout(cache) || !read_state(cache->state, NR_DIRTY))
		return;
	while (cache->lruvec->writeback.pages + cache->lruvec->clean.pages <
		       pageout_window(cache) &&
	       cache->lruvec->readahead.pages < readahead_limit(cache) &&
	       (folio = lru_pick(&cache->lruvec->lru))) {
		if (!defer_victim(cache, folio))
			lruvec_add_victim(cache->lruvec, folio, LRU_CLEAN);
	}
}
