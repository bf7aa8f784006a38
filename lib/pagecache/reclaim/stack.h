/* SPDX-License-Identifier: MIT */
/*
 * The LRU stack: which pages a plain LRU cache of our size would hold, resident
 * or not. No list is kept, so a hit can update it with no lock.
 *
 * The clock counts the pages that have gone to the top of the stack, and a
 * folio or a shadow holds the clock's value at its last use. Time is cut into
 * epochs of equal length. Each has a count of its pages that have been used
 * again, so the rest of them still have their place in that epoch. Summing
 * those from the newest back to the cache's size finds the cutoff: LRU would
 * hold just what has been used since then.
 *
 * Races between hits can miscount a folio, until its epoch leaves the ring.
 */

#ifndef PC_STACK_H
#define PC_STACK_H

#include "pagecache/core/pages.h"

/* An epoch is at most this fraction of the cache, and over half of that. */
#define STACK_EPOCHS_PER_CACHE 128

/* So at least 16 cache sizes of the clock are remembered. A power of two. */
#define STACK_EPOCHS 4096

struct stack {
	_Atomic uint32_t clock;
	_Atomic unsigned int shift; /* an epoch is 2^shift pages */
	_Atomic unsigned long capacity;
	_Atomic uint32_t cutoff;
	_Atomic uint32_t reused[STACK_EPOCHS];
};

void stack_resize(struct stack *stack, unsigned long capacity);

/* Puts pages on the top, and returns the time of that. */
uint32_t stack_push(struct stack *stack, unsigned long pages);

/* Takes them out of the place that a push at that time gave them. */
void stack_pull(struct stack *stack, uint32_t time, unsigned long pages);

static inline uint32_t stack_now(struct stack *stack)
{
	return load_relaxed(&stack->clock);
}

/* Clock values wrap, so only their differences mean anything. */
static inline uint32_t stack_age(struct stack *stack, uint32_t time)
{
	return stack_now(stack) - time;
}

/* How many epochs have begun since then. */
static inline uint32_t stack_epochs_since(struct stack *stack, uint32_t time)
{
	unsigned int shift = load_relaxed(&stack->shift);

	return stack_age(stack, time >> shift << shift) >> shift;
}

/* Whether LRU would hold a page that was last used then. */
static inline bool stack_holds(struct stack *stack, uint32_t time)
{
	uint32_t cutoff = load_relaxed(&stack->cutoff);

	return time - cutoff <= stack_age(stack, cutoff);
}

#endif
