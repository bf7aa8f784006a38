// SPDX-License-Identifier: MIT
/*
 * Keeps the two lists, and puts each decision about them to the policy.
 *
 * A shadow is, from its low end: a set bit, so that it is never 0; the epoch of
 * the eviction, for refault.c; and the policy's cookie. The top bit stays clear
 * for the tree.
 */
#include <string.h>
#include <sys/param.h>

#include "policy.h"

#define SHADOW_EPOCH_SHIFT 1
#define SHADOW_COOKIE_SHIFT (SHADOW_EPOCH_SHIFT + REFAULT_EPOCH_BITS)

static const struct lru_policy *const policies[] = {
#define POLICY(name) &policy_##name,
#include "policies.def"
};

const char *pc_policy_name(unsigned int policy)
{
	return policy < sizeof(policies) / sizeof(*policies) ?
		       policies[policy]->name :
		       NULL;
}

int pc_policy_find(const char *name)
{
	for (int i = 0; pc_policy_name(i); i++)
		if (!strcmp(name, pc_policy_name(i)))
			return i;
	return -1;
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

void lru_init(struct lru *lru, unsigned int policy, unsigned long capacity)
{
	*lru = (struct lru){
		.policy = policies[policy],
		.capacity = capacity,
	};
	lists_init(lru);
	lists_resize(lru, capacity);
	refaults_init(&lru->refaults, lru->policy->model, capacity);
}

void lru_resize(struct lru *lru, unsigned long capacity)
{
	if (capacity == lru->capacity)
		return;
	lru->capacity = capacity;
	lists_resize(lru, capacity);
	refaults_resize(&lru->refaults, capacity);
}

bool lru_add(struct lru *lru, struct pc_folio *folio, lru_shadow_t shadow)
{
	const struct lru_policy *policy = lru->policy;
	enum lru_state state = LRU_INACTIVE;

	folio_set_used_at(folio, stack_push(&lru->stack, folio_pages(folio)));
	folio_set_uses(folio, 0);
	folio->history = 0;

	if (shadow)
		refaults_note_refault(&lru->refaults, shadow_epoch(shadow),
				      folio_pages(folio));
	if (shadow && policy->refault)
		state = policy->refault(lru, folio, shadow_cookie(shadow));
	else if (policy->admit)
		state = policy->admit(lru, folio);
	lists_add(lru, folio, state);
	return shadow && state == LRU_ACTIVE;
}

/* A folio that is used again in one epoch writes to nothing that is shared. */
static void set_use_time(struct lru *lru, struct pc_folio *folio)
{
	uint32_t used_at = folio_used_at(folio);
	unsigned long pages = folio_pages(folio);

	if (!stack_epochs_since(&lru->stack, used_at))
		return;
	if (!stack_holds(&lru->stack, used_at))
		store_relaxed(&lru->wins, load_relaxed(&lru->wins) + pages);
	stack_pull(&lru->stack, used_at, pages);
	folio_set_used_at(folio, stack_push(&lru->stack, pages));
}

void lru_touch(struct lru *lru, struct pc_folio *folio)
{
	unsigned int uses = folio_uses(folio);

	if (uses < LRU_MAX_USES)
		folio_set_uses(folio, uses + 1);
	set_use_time(lru, folio);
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
	*lru_pages_on(lru, run->state) -= run->pages;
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
	return lru->inactive.pages ? lru_inactive_tail(lru) :
				     lru_active_tail(lru);
}

struct pc_folio *lru_pick(struct lru *lru)
{
	struct pc_folio *folio;

	if (!lru_pages(lru))
		return NULL;
	folio = find_victim(lru);
	lru_remove(lru, folio);
	folio_set_uses(folio, 0);
	return folio;
}

bool lru_used_since_pick(struct pc_folio *folio)
{
	return folio_uses(folio);
}

void lru_putback(struct lru *lru, struct pc_folio *folio)
{
	lists_add(lru, folio, LRU_INACTIVE);
}

lru_shadow_t lru_evict(struct lru *lru, struct pc_folio *folio)
{
	unsigned int epoch =
		refaults_note_eviction(&lru->refaults, folio_pages(folio));

	return make_shadow(
		epoch, lru->policy->evict ? lru->policy->evict(lru, folio) : 0);
}

void lru_stats(struct lru *lru, struct pc_stats *stats)
{
	stats->active_pages = lru->active.pages;
	stats->inactive_pages = lru->inactive.pages;
	refaults_stats(&lru->refaults, stats);
}
