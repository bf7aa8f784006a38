/* SPDX-License-Identifier: MIT */
/*
 * The inactive and active lists, and the policy that moves folios between them.
 *
 * These functions decide the order of eviction. They know nothing of trees,
 * dirtiness or references. The caller holds the LRU lock for everything but
 * noting a use.
 */
#ifndef PC_LRU_H
#define PC_LRU_H

#include "pagecache/core/folio.h"
#include "refault.h"
#include "stack.h"

struct lru_list {
	struct cds_list_head folios; /* newest first */
	unsigned long pages;
};

/*
 * The inactive list is in segments, one for each of the stack's latest epochs.
 * A folio that has been used can thus be put where its last use belongs.
 */
struct segmented_list {
	struct cds_list_head
		segments[STACK_EPOCHS]; /* in a ring; newest first */
	/* A bit for each segment. It is clear only if the segment is empty. */
	uint64_t occupied[STACK_EPOCHS / 64];
	uint32_t oldest; /* a time in the first segment that may have a folio */
	unsigned long pages;
};

/* Room for a policy's own state, which starts as zeros. */
#define LRU_POLICY_WORDS 160

struct lru {
	const struct lru_policy *policy;
	unsigned long capacity; /* the budget, in pages */
	struct segmented_list inactive;
	struct lru_list active;
	/* Set it after lru_init() if evictions will leave no shadows. */
	bool shadowless;

	struct stack stack;
	/*
	 * Pages that were hits, and that LRU would have missed. Hits add to it.
	 */
	_Atomic unsigned long wins;

	uint64_t policy_state[LRU_POLICY_WORDS];

	struct refaults refaults;
};

/* Whether the folio is on one of the two lists. */
static inline bool lru_holds(struct pc_folio *folio)
{
	enum lru_state state = folio_lru_state(folio);

	return state == LRU_INACTIVE || state == LRU_ACTIVE;
}

/* Neighbours on one list, as the folios of one read are. */
struct lru_run {
	struct pc_folio *oldest, *newest;
	enum lru_state state;
	unsigned long pages;
	uint64_t history; /* every bit that any of them has */
};

static inline struct lru_run lru_run_of(struct pc_folio *folio)
{
	return (struct lru_run){ .oldest = folio,
				 .newest = folio,
				 .state = folio_lru_state(folio),
				 .pages = folio_pages(folio),
				 .history = folio->history };
}

/* Adds the folio to the run, if it is the next on the list. */
static inline bool lru_run_extend(struct lru_run *run, struct pc_folio *folio)
{
	if (run->newest->link.prev != &folio->link)
		return false;
	run->newest = folio;
	run->pages += folio_pages(folio);
	run->history |= folio->history;
	return true;
}

/* What a shadow remembers. It fits a value entry, and is never 0. */
typedef unsigned long lru_shadow_t;

void lru_init(struct lru *lru, unsigned int policy, unsigned long capacity);
void lru_resize(struct lru *lru, unsigned long capacity);

/*
 * Lists a new folio, and sets up the policy's fields in it. Bringing it in is
 * its first use. `shadow` is what its slot held, or 0. Returns whether that
 * made it a refault that was activated.
 */
bool lru_add(struct lru *lru, struct pc_folio *folio, lru_shadow_t shadow);
/*
 * Notes one further use. Like the next, it takes no lock and touches no list.
 */
void lru_touch(struct lru *lru, struct pc_folio *folio);
/*
 * The same for a use of only some of its pages. Those add up to a use once they
 * match its size, so that a large folio is judged by its average page.
 */
void lru_touch_part(struct lru *lru, struct pc_folio *folio,
		    unsigned long pages);
/* Takes a folio off its list and leaves it in LRU_ISOLATED. */
void lru_remove(struct lru *lru, struct pc_folio *folio);
/*
 * Cuts a run out by its two ends. The caller gives its folios a new LRU state.
 */
void lru_remove_run(struct lru *lru, const struct lru_run *run);
/*
 * Lists `tail`, split off the listed `head`, beside it with the same history.
 * The caller lowers the head's order, so the list has the pages it had.
 */
void lru_add_tail(struct lru *lru, struct pc_folio *head,
		  struct pc_folio *tail);

/*
 * Ages the lists as far as needed, and removes the folio to evict next. NULL
 * only if both lists are empty.
 */
struct pc_folio *lru_pick(struct lru *lru);
/* Whether a picked folio has been used since. */
bool lru_used_since_pick(struct pc_folio *folio);
/* Lists again a folio that was picked or removed, and is staying after all. */
void lru_putback(struct lru *lru, struct pc_folio *folio);
/* Records the eviction of a picked folio, and returns its shadow. */
lru_shadow_t lru_evict(struct lru *lru, struct pc_folio *folio);

/*
 * Fills in active_pages, inactive_pages, refault_distances and more_hits_*.
 * The other fields are filled in already.
 */
void lru_stats(struct lru *lru, struct pc_stats *stats);

#endif
