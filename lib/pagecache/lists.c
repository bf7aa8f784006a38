// SPDX-License-Identifier: MIT
/*
 * Between the policy's choice and eviction.
 *
 * The policy picks by use alone, and two kinds of its picks must wait. They
 * wait off its lists, so that it goes on to others:
 *
 *	          dirty               written
 *	picked ---------> laundry -----------> ready ---> evicted
 *	   |                                                ^
 *	   +------------> spared ---------------------------+
 *	     read ahead, and its reader is yet to come
 *
 * A folio that is used while it waits goes back to the policy.
 */
#include "cache.h"

/* Swap-out runs this far ahead of eviction, so that the disk never idles. */
#define LAUNDRY_PAGES (16 * MIB_PAGES)

static struct lru_list *list_of(struct pc_cache *cache, enum folio_place place)
{
	switch (place) {
	case PLACE_LAUNDRY:
		return &cache->laundry;
	case PLACE_READY:
		return &cache->ready;
	case PLACE_SPARED:
		return &cache->spared;
	default:
		return NULL;
	}
}

static struct pc_folio *oldest(struct lru_list *list)
{
	if (!list->pages)
		return NULL;
	return cds_list_entry(list->folios.prev, struct pc_folio, link);
}

void lists_add(struct pc_cache *cache, struct pc_folio *folio,
	       enum folio_place place)
{
	struct lru_list *list = list_of(cache, place);

	cds_list_add(&folio->link, &list->folios);
	list->pages += folio_pages(folio);
	folio_set_place(folio, place);
}

bool lists_remove(struct pc_cache *cache, struct pc_folio *folio)
{
	struct lru_list *list = list_of(cache, folio_place(folio));

	if (lru_holds(folio)) {
		lru_remove(&cache->lru, folio);
		return true;
	}
	if (!list)
		return false;
	cds_list_del(&folio->link);
	list->pages -= folio_pages(folio);
	folio_set_place(folio, PLACE_NONE);
	return true;
}

void lists_putback(struct pc_cache *cache, struct pc_folio *folio)
{
	if (folio_test(folio, FOLIO_PINNED))
		folio_set_place(folio, PLACE_PINNED);
	else
		lru_putback(&cache->lru, folio);
}

void lists_add_tail(struct pc_cache *cache, struct pc_folio *head,
		    struct pc_folio *tail)
{
	enum folio_place place = folio_place(head);

	if (lru_holds(head)) {
		lru_add_tail(&cache->lru, head, tail);
		return;
	}
	store_relaxed(&tail->uses, load_relaxed(&head->uses));
	store_relaxed(&tail->used_at, load_relaxed(&head->used_at));
	tail->history = head->history;
	/* Its pages were counted with the head's. */
	if (place == PLACE_LAUNDRY && !folio_test(tail, FOLIO_DIRTY)) {
		cache->laundry.pages -= folio_pages(tail);
		lists_add(cache, tail, PLACE_READY);
		return;
	}
	folio_set_place(tail, place);
	if (list_of(cache, place))
		cds_list_add(&tail->link, &head->link);
}

/* Twice the largest readahead window. */
static unsigned long spared_limit(struct pc_cache *cache)
{
	return cache_pages(cache) / 8;
}

/* The oldest spared folio, once it has been read or has waited long enough. */
static struct pc_folio *expired_spared(struct pc_cache *cache)
{
	struct pc_folio *folio = oldest(&cache->spared);

	if (!folio || !folio_test(folio, FOLIO_UNUSED))
		cache->spared_wait = 0;
	else if (max_of(cache->spared.pages, cache->spared_wait) <=
		 spared_limit(cache))
		return NULL;
	return folio;
}

static unsigned long laundry_window(struct pc_cache *cache)
{
	return min_of(cache_pages(cache) / 4, LAUNDRY_PAGES);
}

/*
 * A scratch cache's oldest folios are dirty as a rule. Waiting for them keeps
 * the policy's order, and stops the whole cache from ending up in the laundry.
 */
static bool should_await_laundry(struct pc_cache *cache)
{
	return cache->scratch && swap_working(&cache->swap) &&
	       cache->laundry.pages >= laundry_window(cache);
}

/* Has a folio that the policy picked wait, if it must. */
static bool set_aside(struct pc_cache *cache, struct pc_folio *folio)
{
	if (folio_test(folio, FOLIO_DIRTY))
		lists_add(cache, folio, PLACE_LAUNDRY);
	else if (folio_test(folio, FOLIO_UNUSED))
		lists_add(cache, folio, PLACE_SPARED);
	else
		return false;
	return true;
}

/* Takes a folio that has waited. False if it is no longer one to evict. */
static bool end_wait(struct pc_cache *cache, struct pc_folio *folio)
{
	lists_remove(cache, folio);
	if (lru_used_since_pick(folio))
		lru_putback(&cache->lru, folio);
	else if (folio_test(folio, FOLIO_DIRTY))
		lists_add(cache, folio, PLACE_LAUNDRY);
	else
		return true;
	return false;
}

struct pc_folio *lists_next_victim(struct pc_cache *cache)
{
	for (;;) {
		struct pc_folio *folio = expired_spared(cache);

		if (!folio)
			folio = oldest(&cache->ready);
		if (!folio && should_await_laundry(cache))
			return NULL;
		if (!folio && (folio = lru_pick(&cache->lru))) {
			if (set_aside(cache, folio))
				continue;
		} else {
			if (!folio && !(folio = oldest(&cache->spared)))
				return NULL;
			if (!end_wait(cache, folio))
				continue;
		}
		cache->spared_wait += folio_pages(folio);
		return folio;
	}
}

void lists_fill_laundry(struct pc_cache *cache)
{
	struct pc_folio *folio;

	if (!swap_working(&cache->swap) || !read_state(cache->state, NR_DIRTY))
		return;
	while (cache->laundry.pages + cache->ready.pages <
		       laundry_window(cache) &&
	       cache->spared.pages < spared_limit(cache) &&
	       (folio = lru_pick(&cache->lru))) {
		if (!set_aside(cache, folio))
			lists_add(cache, folio, PLACE_READY);
	}
}

bool lists_exhausted(struct pc_cache *cache)
{
	unsigned long evictable;

	pthread_mutex_lock(&cache->lru_lock);
	evictable = cache->lru.inactive.pages + cache->lru.active.pages +
		    cache->ready.pages + cache->spared.pages;
	pthread_mutex_unlock(&cache->lru_lock);
	return !evictable;
}
