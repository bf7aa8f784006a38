// SPDX-License-Identifier: MIT
/*
 * Linux's workingset rule.
 *
 * A new folio is on trial on the inactive list. If it is used again before it
 * reaches the tail it is activated, and otherwise evicted. Data that is read
 * once therefore never disturbs the active list. That list gives up its oldest
 * folios, used or not, whenever it outgrows its share; those still in use earn
 * their way back like any other.
 *
 * The trial is unfair to a set that would fit the cache but not the inactive
 * list: each folio is gone before its second use, while the active list may
 * hold nothing of value. Shadows make up for that. A folio moves one page
 * nearer the tail for each page that leaves the list ahead of it, by eviction
 * or by activation. Call the count of those pages the age. The age at a
 * refault, less the age at the eviction, is the refault distance: how much
 * longer the list had to be for this miss to be a hit.
 *
 * The only room to be had is the active list's. So a refault whose distance is
 * at most that list's size is activated at once, and competes with what is
 * there. If the old set is still in use it wins its place back, and if not the
 * new set replaces it.
 *
 * Linux activates a folio at its second use. A hit here takes no lock, so the
 * move waits until the folio reaches the tail.
 */
#include "policy.h"

#define GIB_SHIFT (30 - PC_PAGE_SHIFT)

/*
 * The lists are equal in a cache of under 1 GiB. A larger one can give a long
 * trial with a smaller share: 1 to the square root of ten times its GiB.
 */
static bool inactive_is_short(const struct lru *lru)
{
	unsigned long square = 10 * (lru_pages(lru) >> GIB_SHIFT);
	unsigned long ratio;

	if (!lru->inactive.pages)
		return true;
	if (!square)
		return lru->inactive.pages < lru->active.pages;
	ratio = lru->active.pages / lru->inactive.pages;
	return ratio > square || ratio * ratio > square;
}

static uint64_t *age_of(struct lru *lru)
{
	return POLICY_STATE(lru, uint64_t);
}

static enum lru_state classic_refault(struct lru *lru, struct pc_folio *folio,
				      uint64_t evicted_at)
{
	uint64_t distance = (*age_of(lru) - evicted_at) & LRU_COOKIE_MASK;

	if (distance > lru->active.pages)
		return LRU_INACTIVE;
	*age_of(lru) += folio_pages(folio);
	return LRU_ACTIVE;
}

static struct pc_folio *classic_age(struct lru *lru)
{
	struct pc_folio *folio;

	if (inactive_is_short(lru)) {
		folio = lru_active_tail(lru);
		lru_move(lru, folio, LRU_INACTIVE);
	} else {
		folio = lru_inactive_tail(lru);
		if (!folio_uses(folio))
			return folio;
		*age_of(lru) += folio_pages(folio);
		lru_move(lru, folio, LRU_ACTIVE);
	}
	folio_set_uses(folio, 0);
	return NULL;
}

static uint64_t classic_evict(struct lru *lru, struct pc_folio *folio)
{
	*age_of(lru) += folio_pages(folio);
	return *age_of(lru);
}

const struct lru_policy policy_classic = {
	.name = "classic",
	.refault = classic_refault,
	.age = classic_age,
	.evict = classic_evict,
	.model = REFAULT_KEEPS_NEAREST,
};
