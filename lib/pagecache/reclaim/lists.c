// SPDX-License-Identifier: MIT
/* Puts folios on the two lists, and finds the inactive list's tail. */

#include "policy.h"

static uint32_t epoch_pages(struct lru *lru)
{
	return 1U << load_relaxed(&lru->stack.shift);
}

static unsigned int segment_number(struct lru *lru, uint32_t time)
{
	return (time >> load_relaxed(&lru->stack.shift)) % STACK_EPOCHS;
}

static struct cds_list_head *segment_at(struct lru *lru, uint32_t time)
{
	return &lru->inactive.segments[segment_number(lru, time)];
}

/* The same, for a caller that will add folios to it. */
static struct cds_list_head *occupy_segment(struct lru *lru, uint32_t time)
{
	unsigned int number = segment_number(lru, time);

	lru->inactive.occupied[number / 64] |= 1ULL << number % 64;
	return &lru->inactive.segments[number];
}

/* Moves all of one list behind the tail of another. */
static void append(struct cds_list_head *older, struct cds_list_head *to)
{
	cds_list_splice(older, to->prev);
	CDS_INIT_LIST_HEAD(older);
}

/* Takes out the folios of up to this many segments, from the oldest on. */
static void take_oldest(struct lru *lru, uint32_t segments,
			struct cds_list_head *taken)
{
	CDS_INIT_LIST_HEAD(taken);
	for (uint32_t i = min_of(segments, STACK_EPOCHS); i--;)
		append(segment_at(lru,
				  lru->inactive.oldest + i * epoch_pages(lru)),
		       taken);
}

/* Returns the present, for which the ring then has a segment. */
static uint32_t turn_ring(struct lru *lru)
{
	uint32_t now = lru_clock(lru);
	uint32_t span =
		(now - align_down(lru->inactive.oldest, epoch_pages(lru))) >>
		load_relaxed(&lru->stack.shift);
	struct cds_list_head taken;

	if (span < STACK_EPOCHS)
		return now;
	take_oldest(lru, span - STACK_EPOCHS + 1, &taken);
	lru->inactive.oldest = now - (STACK_EPOCHS - 1) * epoch_pages(lru);
	append(&taken, occupy_segment(lru, lru->inactive.oldest));
	return now;
}

void lists_init(struct lru *lru)
{
	CDS_INIT_LIST_HEAD(&lru->active.folios);
	for (int i = 0; i < STACK_EPOCHS; i++)
		CDS_INIT_LIST_HEAD(&lru->inactive.segments[i]);
}

void lists_resize(struct lru *lru, unsigned long capacity)
{
	struct cds_list_head taken;

	take_oldest(lru, STACK_EPOCHS, &taken);
	stack_resize(&lru->stack, capacity);
	append(&taken, occupy_segment(lru, lru->inactive.oldest));
}

void lists_add(struct lru *lru, struct pc_folio *folio, enum lru_state state)
{
	if (state == LRU_ACTIVE) {
		cds_list_add(&folio->link, &lru->active.folios);
		lru->active.pages += folio_pages(folio);
	} else {
		cds_list_add(&folio->link, occupy_segment(lru, turn_ring(lru)));
		lru->inactive.pages += folio_pages(folio);
	}
	folio_set_lru_state(folio, state);
}

static void lists_del(struct lru *lru, struct pc_folio *folio)
{
	cds_list_del(&folio->link);
	*lru_pages_on(lru, folio_lru_state(folio)) -= folio_pages(folio);
}

void lru_move(struct lru *lru, struct pc_folio *folio, enum lru_state state)
{
	lists_del(lru, folio);
	lists_add(lru, folio, state);
}

/* How far it is from this empty segment to one that may not be. */
static unsigned int skip_empty(struct segmented_list *list, unsigned int number)
{
	uint64_t *word = &list->occupied[number / 64];
	unsigned int bit = number % 64;

	*word &= ~(1ULL << bit);
	return *word >> bit ? (unsigned int)__builtin_ctzll(*word >> bit) :
			      64 - bit;
}

struct pc_folio *lru_inactive_tail(struct lru *lru)
{
	struct segmented_list *list = &lru->inactive;

	while (cds_list_empty(segment_at(lru, list->oldest)))
		list->oldest =
			align_down(list->oldest, epoch_pages(lru)) +
			skip_empty(list, segment_number(lru, list->oldest)) *
				epoch_pages(lru);
	return cds_list_entry(segment_at(lru, list->oldest)->prev,
			      struct pc_folio, link);
}

bool lru_sort_in(struct lru *lru, struct pc_folio *folio)
{
	struct segmented_list *list = &lru->inactive;
	uint32_t used_at = folio_used_at(folio), now = turn_ring(lru);
	uint32_t first = align_down(now - (STACK_EPOCHS - 1) * epoch_pages(lru),
				    epoch_pages(lru));
	struct cds_list_head *segment;

	if (now - used_at > now - first)
		used_at = first;
	segment = occupy_segment(lru, used_at);
	if (segment->prev == &folio->link)
		return false;

	lists_del(lru, folio);
	cds_list_add(&folio->link, segment);
	list->pages += folio_pages(folio);
	folio_set_lru_state(folio, LRU_INACTIVE);
	if (now - used_at >
	    now - (uint32_t)align_down(list->oldest, epoch_pages(lru)))
		list->oldest = used_at;
	return true;
}
