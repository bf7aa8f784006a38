/* SPDX-License-Identifier: MIT */
/*
 * The interface of an eviction policy, and the list operations that one may
 * use. To add a policy, write its table in a file policy-NAME.c, and add
 * a line to policies.def.
 *
 * A hit does not call the policy. It raises the folio's `uses` and sets its
 * `used_at`, and the policy reads those when the folio reaches the tail of its
 * list.
 */
#ifndef PC_POLICY_H
#define PC_POLICY_H

#include "lru.h"

/* Hits stop counting here, so that a hot folio's descriptor is only read. */
#define LRU_MAX_USES 3
/* A folio's `uses` counts in these parts of a use. */
#define LRU_USE_SHIFT 6
/*
 * Without further hits, no search of the lists takes more steps than this for
 * each page. Hits go on meanwhile, though, so each search is cut off there.
 */
#define LRU_MAX_STEPS 16

/* The eviction cookie: the bits of a shadow that are the policy's to use. */
#define LRU_COOKIE_BITS (62 - REFAULT_EPOCH_BITS)
#define LRU_COOKIE_MASK ((1UL << LRU_COOKIE_BITS) - 1)

struct lru_policy {
	const char *name;
	/*
	 * Optional: the list for a folio that has no shadow, if not the
	 * inactive.
	 */
	enum lru_state (*admit)(struct lru *lru, struct pc_folio *folio);
	/* Optional: the same for one whose shadow holds `cookie`. */
	enum lru_state (*refault)(struct lru *lru, struct pc_folio *folio,
				  uint64_t cookie);
	/*
	 * Moves one folio and returns NULL, or returns the one to evict. At
	 * least one list has a folio.
	 */
	struct pc_folio *(*age)(struct lru *lru);
	/*
	 * The folio is leaving its list. This may be skipped when history &
	 * remove_mask is 0, and is never called if the mask is 0.
	 */
	void (*remove)(struct lru *lru, struct pc_folio *folio);
	uint64_t remove_mask;
	/*
	 * Optional: the cookie for this folio's shadow. It is cut to
	 * LRU_COOKIE_BITS.
	 */
	uint64_t (*evict)(struct lru *lru, struct pc_folio *folio);
	/* How the policy would spend more memory. */
	enum refault_model model;
};

/* The policy's own state, as a structure of its choice. */
#define POLICY_STATE(lru, type)                                             \
	({                                                                  \
		_Static_assert(sizeof(type) <= sizeof((lru)->policy_state), \
			       "it must fit");                              \
		(type *)(void *)(lru)->policy_state;                        \
	})

#define POLICY(name) extern const struct lru_policy policy_##name;
#include "policies.def"
#undef POLICY

/* lists.c */

/* Moves a listed folio to the head of a list, which may be its own. */
void lru_move(struct lru *lru, struct pc_folio *folio, enum lru_state state);

/*
 * Moves a listed folio to the place on the inactive list that it would have if
 * that were in LRU order. False if it was the tail, and is still.
 */
bool lru_sort_in(struct lru *lru, struct pc_folio *folio);

/* The list must not be empty. */
struct pc_folio *lru_inactive_tail(struct lru *lru);

static inline struct pc_folio *lru_active_tail(struct lru *lru)
{
	return cds_list_entry(lru->active.folios.prev, struct pc_folio, link);
}

static inline struct pc_folio *lru_active_head(struct lru *lru)
{
	return cds_list_entry(lru->active.folios.next, struct pc_folio, link);
}

/* For lru.c. */
void lists_init(struct lru *lru);
void lists_add(struct lru *lru, struct pc_folio *folio, enum lru_state state);
/* Resizes the stack, whose epochs may change their length. */
void lists_resize(struct lru *lru, unsigned long capacity);

static inline unsigned long *lru_pages_on(struct lru *lru, enum lru_state state)
{
	return state == LRU_ACTIVE ? &lru->active.pages : &lru->inactive.pages;
}

/* Less than the capacity by what is free, pinned or on its way out. */
static inline unsigned long lru_pages(const struct lru *lru)
{
	return lru->inactive.pages + lru->active.pages;
}

static inline uint32_t lru_clock(struct lru *lru)
{
	return stack_now(&lru->stack);
}

static inline uint32_t folio_used_at(struct pc_folio *folio)
{
	return atomic_load_explicit(&folio->used_at, memory_order_relaxed);
}

static inline void folio_set_used_at(struct pc_folio *folio, uint32_t clock)
{
	atomic_store_explicit(&folio->used_at, clock, memory_order_relaxed);
}

static inline unsigned int folio_uses(struct pc_folio *folio)
{
	return atomic_load_explicit(&folio->uses, memory_order_relaxed) >>
	       LRU_USE_SHIFT;
}

/* Races with hits. At worst one use is lost, or a spent one comes back. */
static inline void folio_set_uses(struct pc_folio *folio, unsigned int uses)
{
	atomic_store_explicit(&folio->uses, uses << LRU_USE_SHIFT,
			      memory_order_relaxed);
}

#endif
