// SPDX-License-Identifier: MIT
/* Counts the pages of each epoch, and finds the cutoff as each one begins. */

#include "stack.h"

/* Small caches have short epochs, and so would spend their time on this. */
#define MIN_PAGES_PER_SEARCH 8

static _Atomic uint32_t *reused_in(struct stack *stack, uint32_t epoch)
{
	return &stack->reused[epoch % STACK_EPOCHS];
}

void stack_resize(struct stack *stack, unsigned long capacity)
{
	/* The ring must fit in the clock, which it does up to 512 GiB. */
	unsigned int shift =
		min_of(log2_floor(capacity / STACK_EPOCHS_PER_CACHE),
		       31 - log2_floor(STACK_EPOCHS));

	store_relaxed(&stack->capacity, capacity);
	if (shift == load_relaxed(&stack->shift))
		return;
	store_relaxed(&stack->shift, shift);
	for (uint32_t epoch = 0; epoch < STACK_EPOCHS; epoch++)
		store_relaxed(reused_in(stack, epoch), 0);
}

static void find_cutoff(struct stack *stack, uint32_t epoch, unsigned int shift)
{
	long left = (long)load_relaxed(&stack->capacity) - (1L << shift) / 2;

	for (int i = 1; i < STACK_EPOCHS && left > 0; i++)
		left -= (1L << shift) - load_relaxed(reused_in(stack, --epoch));
	store_relaxed(&stack->cutoff, epoch << shift);
}

uint32_t stack_push(struct stack *stack, unsigned long pages)
{
	unsigned int shift = load_relaxed(&stack->shift);
	uint32_t before = add_relaxed(&stack->clock, pages),
		 now = before + pages;
	uint32_t begun = (now - (before >> shift << shift)) >> shift;

	for (uint32_t i = 0; i < min_of(begun, STACK_EPOCHS); i++)
		store_relaxed(reused_in(stack, (now >> shift) - i), 0);
	if (begun && (before ^ now) >= MIN_PAGES_PER_SEARCH)
		find_cutoff(stack, now >> shift, shift);
	return now;
}

void stack_pull(struct stack *stack, uint32_t time, unsigned long pages)
{
	_Atomic uint32_t *reused =
		reused_in(stack, time >> load_relaxed(&stack->shift));

	if (stack_epochs_since(stack, time) < STACK_EPOCHS)
		store_relaxed(reused, load_relaxed(reused) + pages);
}
