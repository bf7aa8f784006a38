// SPDX-License-Identifier: MIT
/*
 * Keeps the two lists, and puts each decision about them to the policy.
 *
 * A shadow is, from its low end: a set bit, so that it is never 0; the epoch of
 * the eviction, for refault.c; and the policy's cookie. The top bit stays clear
 * for the tree.
 */
#include <sys/param.h>

#include "policy.h"

#define SHADOW_EPOCH_SHIFT 1
#define SHADOW_COOKIE_SHIFT (SHADOW_EPOCH_SHIFT + REFAULT_EPOCH_BITS)

static const struct lru_policy *const policies[] = {
	&lru_tuned,
	&lru_classic,
};

const char *pc_policy_name(unsigned int policy)
{
	return policy < sizeof(policies) / sizeof(*policies) ?
		       policies[policy]->name :
		       NULL;
}

static lru_shadow_t make_shadow(unsigned int epoch, uint64_t cookie)
{
	return (cookie & LRU_COOKIE_MASK) << SHADOW_COOKIE_SHIFT |
	       (lru_shadow_t)epoch << SHADOW_EPOCH_SHIFT | 1;
}

static unsigned int shadow_epoch(lru_shadow_t shadow)
{
	return shadow >> SHADOW_EPOCH_SHIFT & REFAULT_EPOCH_MASK;
}

static uint64_t shadow_cookie(lru_shadow_t shadow)
{
	return shadow >> SHADOW_COOKIE_SHIFT;
}

static struct lru_list *list_at(struct lru *lru, enum lru_state state)
{
	return state == LRU_ACTIVE ? &lru->active : &lru->inactive;
}

static void lru_list_add(struct lru *lru, struct pc_folio *folio,
			 enum lru_state state)
{
	struct lru_list *list = list_at(lru, state);

	cds_list_add(&folio->link, &list->folios);
	list->pages += folio_pages(folio);
	folio_set_lru_state(folio, state);
}

static void lru_list_del(struct lru *lru, struct pc_folio *folio)
{
	cds_list_del(&folio->link);
	list_at(lru, folio_lru_state(folio))->pages -= folio_pages(folio);
}

void lru_move(struct lru *lru, struct pc_folio *folio, enum lru_state state)
{
	lru_list_del(lru, folio);
	lru_list_add(lru, folio, state);
}

void lru_init(struct lru *lru, unsigned int policy, unsigned long capacity)
{
	*lru = (struct lru){
		.policy = policies[policy],
		.capacity = capacity,
	};
	CDS_INIT_LIST_HEAD(&lru->inactive.folios);
	CDS_INIT_LIST_HEAD(&lru->active.folios);
	refaults_init(&lru->refaults, lru->policy->model, capacity);
}

void lru_resize(struct lru *lru, unsigned long capacity)
{
	if (capacity == lru->capacity)
		return;
	if (capacity > lru->capacity)
		lru->free_active += capacity - lru->capacity;
	lru->capacity = capacity;
	refaults_resize(&lru->refaults, capacity);
}

bool lru_add(struct lru *lru, struct pc_folio *folio, lru_shadow_t shadow)
{
	uint32_t now = lru_clock(lru) + folio_pages(folio);
	enum lru_state state;

	atomic_store_explicit(&lru->clock, now, memory_order_relaxed);
	folio_set_used_at(folio, now);
	folio_set_uses(folio, 0);
	folio->history = 0;
	if (!lru_pages(lru))
		lru->free_active = lru->capacity;

	if (shadow) {
		refaults_note_refault(&lru->refaults, shadow_epoch(shadow),
				      folio_pages(folio));
		state = lru->policy->refault(lru, folio, shadow_cookie(shadow));
	} else {
		state = lru->policy->admit(lru, folio);
	}
	lru_list_add(lru, folio, state);
	return shadow && state == LRU_ACTIVE;
}

void lru_set_use_time(struct lru *lru, struct pc_folio *folio)
{
	uint32_t now = lru_clock(lru);

	if (folio_used_at(folio) != now)
		folio_set_used_at(folio, now);
}

void lru_touch(struct lru *lru, struct pc_folio *folio)
{
	unsigned int uses = folio_uses(folio);

	if (uses < LRU_MAX_USES)
		folio_set_uses(folio, uses + 1);
	lru_set_use_time(lru, folio);
}

void lru_touch_part(struct lru *lru, struct pc_folio *folio,
		    unsigned long pages)
{
	unsigned int parts =
		atomic_load_explicit(&folio->uses, memory_order_relaxed);
	unsigned long more = MAX(pages << LRU_USE_SHIFT >> folio->order, 1);

	if (parts % (1 << LRU_USE_SHIFT) + more < 1 << LRU_USE_SHIFT) {
		atomic_store_explicit(&folio->uses, parts + more,
				      memory_order_relaxed);
		return;
	}
	/* Spends the parts, even if the count is full. */
	folio_set_uses(folio, parts >> LRU_USE_SHIFT);
	lru_touch(lru, folio);
}

static inline void remove_run(struct lru *lru, const struct lru_run *run)
{
	struct cds_list_head *older = run->oldest->link.next;
	struct cds_list_head *newer = run->newest->link.prev;

	if (run->history & lru->policy->remove_mask) {
		for (struct cds_list_head *link = newer->next; link != older;
		     link = link->next)
			lru->policy->remove(
				lru,
				cds_list_entry(link, struct pc_folio, link));
	}
	newer->next = older;
	older->prev = newer;
	list_at(lru, run->state)->pages -= run->pages;
	if (run->state == LRU_ACTIVE)
		lru->free_active += run->pages;
}

void lru_remove_run(struct lru *lru, const struct lru_run *run)
{
	remove_run(lru, run);
}

void lru_remove(struct lru *lru, struct pc_folio *folio)
{
	struct lru_run run = lru_run_of(folio);

	remove_run(lru, &run);
	folio_set_lru_state(folio, LRU_ISOLATED);
}

void lru_add_tail(struct lru *lru, struct pc_folio *head, struct pc_folio *tail)
{
	(void)lru;
	folio_set_used_at(tail, folio_used_at(head));
	folio_set_uses(tail, folio_uses(head));
	tail->history = head->history;
	cds_list_add_tail(&tail->link, &head->link);
	folio_set_lru_state(tail, folio_lru_state(head));
}

/* Each step but the last is paid for by a hit, or by a folio's arrival. */
static struct pc_folio *find_victim(struct lru *lru)
{
	unsigned long steps = LRU_MAX_STEPS * lru_pages(lru);

	while (steps--) {
		struct pc_folio *folio = lru->policy->age(lru);

		if (folio)
			return folio;
	}
	return lru_tail(lru->inactive.pages ? &lru->inactive : &lru->active);
}

struct pc_folio *lru_pick(struct lru *lru)
{
	struct pc_folio *folio;

	if (!lru_pages(lru))
		return NULL;
	folio = find_victim(lru);
	lru_remove(lru, folio);
	folio_set_uses(folio, 0);
	lru->free_active = 0;
	return folio;
}

bool lru_used_since_pick(struct pc_folio *folio)
{
	return folio_uses(folio);
}

void lru_putback(struct lru *lru, struct pc_folio *folio)
{
	lru_list_add(lru, folio, LRU_INACTIVE);
}

lru_shadow_t lru_evict(struct lru *lru, struct pc_folio *folio)
{
	unsigned int epoch =
		refaults_note_eviction(&lru->refaults, folio_pages(folio));

	return make_shadow(epoch, lru->policy->evict(lru, folio));
}

void lru_stats(struct lru *lru, struct pc_stats *stats)
{
	stats->active_pages = lru->active.pages;
	stats->inactive_pages = lru->inactive.pages;
	refaults_stats(&lru->refaults, stats);
}
