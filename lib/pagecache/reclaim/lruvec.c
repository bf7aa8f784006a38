// SPDX-License-Identifier: MIT
/*
 * The lruvec holds every list of folios, under one lock. This file moves folios
 * on and off the lists for the rest of the cache, and notes their uses.
 */
#include <stdlib.h>

#include "internal.h"

int lruvec_init(struct pc_cache *cache, const struct pc_config *config)
{
	struct lruvec *lruvec = calloc(1, sizeof(*lruvec));

	if (!lruvec)
		return -ENOMEM;
	pthread_mutex_init(&lruvec->lock, NULL);
	lru_init(&lruvec->lru, config->policy, cache_pages(cache));
	lruvec->lru.shadowless = cache->store->value_kind != PC_PAGE_SHADOW;
	CDS_INIT_LIST_HEAD(&lruvec->writeback.folios);
	CDS_INIT_LIST_HEAD(&lruvec->clean.folios);
	CDS_INIT_LIST_HEAD(&lruvec->readahead.folios);
	cache->lruvec = lruvec;
	return 0;
}

static struct lru_list *list_of(struct lruvec *lruvec, enum lru_state state)
{
	switch (state) {
	case LRU_WRITEBACK:
		return &lruvec->writeback;
	case LRU_CLEAN:
		return &lruvec->clean;
	case LRU_READAHEAD:
		return &lruvec->readahead;
	default:
		return NULL;
	}
}

void lruvec_add_victim(struct lruvec *lruvec, struct pc_folio *folio,
		       enum lru_state state)
{
	struct lru_list *list = list_of(lruvec, state);

	cds_list_add(&folio->link, &list->folios);
	list->pages += folio_pages(folio);
	folio_set_lru_state(folio, state);
}

bool lruvec_del(struct lruvec *lruvec, struct pc_folio *folio)
{
	struct lru_list *list = list_of(lruvec, folio_lru_state(folio));

	if (lru_holds(folio)) {
		lru_remove(&lruvec->lru, folio);
		return true;
	}
	if (!list)
		return false;
	cds_list_del(&folio->link);
	list->pages -= folio_pages(folio);
	folio_set_lru_state(folio, LRU_ISOLATED);
	return true;
}

void lruvec_putback(struct lruvec *lruvec, struct pc_folio *folio)
{
	if (folio_test(folio, FOLIO_PINNED))
		folio_set_lru_state(folio, LRU_PINNED);
	else
		lru_putback(&lruvec->lru, folio);
}

/* Lists a page that was split off `head` beside it, with the same history. */
static void add_split_page(struct lruvec *lruvec, struct pc_folio *head,
			   struct pc_folio *tail)
{
	enum lru_state state = folio_lru_state(head);

	folio_init_lru_state(tail);
	if (lru_holds(head)) {
		lru_add_tail(&lruvec->lru, head, tail);
		return;
	}
	store_relaxed(&tail->uses, load_relaxed(&head->uses));
	store_relaxed(&tail->used_at, load_relaxed(&head->used_at));
	tail->history = head->history;
	/* Its pages were counted with the head's. */
	if (state == LRU_WRITEBACK && !folio_test(tail, FOLIO_DIRTY)) {
		lruvec->writeback.pages -= folio_pages(tail);
		lruvec_add_victim(lruvec, tail, LRU_CLEAN);
		return;
	}
	folio_set_lru_state(tail, state);
	if (list_of(lruvec, state))
		cds_list_add(&tail->link, &head->link);
}

unsigned long lruvec_add_folios(struct pc_cache *cache,
				struct folio_batch *batch,
				const unsigned long *shadows)
{
	unsigned long activated = 0;

	lruvec_lock(cache);
	for (unsigned int i = 0; i < batch->count; i++) {
		debug_assert(folio_lru_state(batch->folios[i]) == LRU_ISOLATED);
		if (lru_add(&cache->lruvec->lru, batch->folios[i], shadows[i]))
			activated += folio_pages(batch->folios[i]);
	}
	lruvec_unlock(cache);
	return activated;
}

static void move_if_cleaned(struct lruvec *lruvec, struct pc_folio *folio)
{
	if (folio_lru_state(folio) == LRU_WRITEBACK &&
	    !folio_test(folio, FOLIO_DIRTY)) {
		lruvec_del(lruvec, folio);
		lruvec_add_victim(lruvec, folio, LRU_CLEAN);
	}
}

void lruvec_end_writeback(struct pc_cache *cache, struct pc_folio **folios,
			  unsigned int count)
{
	lruvec_lock(cache);
	for (unsigned int i = 0; i < count; i++)
		move_if_cleaned(cache->lruvec, folios[i]);
	lruvec_unlock(cache);
}

/* Reclaim takes references to listed folios, so none may be seen frozen. */
bool lruvec_split_folio(struct pc_folio *head,
			void (*split)(struct pc_folio *head, void *arg),
			void *arg)
{
	struct pc_cache *cache = head->mapping->cache;
	unsigned long pages = folio_pages(head);
	bool frozen;

	lruvec_lock(cache);
	frozen = folio_freeze(head, 2);
	if (frozen) {
		split(head, arg);
		for (unsigned long nth = 1; nth < pages; nth++) {
			add_split_page(cache->lruvec, head, head + nth);
			folio_thaw(head + nth, 1);
		}
		move_if_cleaned(cache->lruvec, head);
		folio_thaw(head, 2);
	}
	lruvec_unlock(cache);
	return frozen;
}

/*
 * Working through a folio in small steps is one use, or a scan would look like
 * a working set. Coming back for all of its first page is another. Landing in
 * its middle is a use of only those pages.
 */
void folio_mark_accessed(struct pc_cache *cache, struct pc_folio *folio,
			 uint64_t previous, uint64_t offset, size_t length)
{
	uint64_t start = bytes_of(folio->index);
	unsigned long end =
		min_of(pages_for(offset + length), folio_end(folio));
	bool same_folio =
		previous > start && previous <= bytes_of(folio_end(folio));
	bool anew = offset <= start && length >= PC_PAGE_SIZE;

	if (folio_test(folio, FOLIO_READAHEAD)) {
		folio_clear(folio, FOLIO_READAHEAD);
	} else if (anew || (!same_folio && offset <= start)) {
		lru_touch(&cache->lruvec->lru, folio);
	} else if (!same_folio) {
		lru_touch_part(&cache->lruvec->lru, folio,
			       end - page_of(offset));
	}
}

void folio_mark_wanted(struct pc_cache *cache, struct pc_folio *folio)
{
	folio_clear(folio, FOLIO_READAHEAD);
	lru_touch(&cache->lruvec->lru, folio);
}

void lruvec_stats(struct pc_cache *cache, struct pc_stats *stats)
{
	struct lruvec *lruvec = cache->lruvec;

	lruvec_lock(cache);
	lru_stats(&lruvec->lru, stats);
	stats->inactive_pages += lruvec->writeback.pages + lruvec->clean.pages +
				 lruvec->readahead.pages;
	lruvec_unlock(cache);
}

/* Returns its pages, or -1 if a folio takes itself to be on another list. */
static long count_list(struct cds_list_head *list, enum lru_state state)
{
	struct pc_folio *folio;
	long pages = 0;

	cds_list_for_each_entry(folio, list, link) {
		if (folio_lru_state(folio) != state)
			return -1;
		pages += (long)folio_pages(folio);
	}
	return pages;
}

static const char *check_lists(struct lruvec *lruvec, long expected)
{
	long listed = 0;

	for (int i = 0; i < STACK_EPOCHS; i++)
		listed += count_list(&lruvec->lru.inactive.segments[i],
				     LRU_INACTIVE);
	if (listed != (long)lruvec->lru.inactive.pages)
		return "3: the inactive list mistakes its size or a folio";

	for (enum lru_state state = LRU_ACTIVE; state <= LRU_READAHEAD;
	     state++) {
		struct lru_list *list =
			list_of(lruvec, state) ?: &lruvec->lru.active;

		if (count_list(&list->folios, state) != (long)list->pages)
			return "3: a list mistakes its size or a folio";
		listed += (long)list->pages;
	}
	if (listed != expected)
		return "3: the lists and the trees hold different folios";
	return NULL;
}

const char *lruvec_check(struct pc_cache *cache, long pages)
{
	const char *broken;

	lruvec_lock(cache);
	broken = check_lists(cache->lruvec, pages);
	lruvec_unlock(cache);
	return broken;
}
