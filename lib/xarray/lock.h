/* SPDX-License-Identifier: MIT */
/*
 * The sleeping lock of arrays and pools: the usual futex mutex of three states,
 * inline and in four bytes, where a pthread mutex has forty.
 *
 * Lock order: array, pool, deferred nodes. The shrinker goes from a pool to an
 * array, so it only tries.
 */
#ifndef XARRAY_LOCK_H
#define XARRAY_LOCK_H

#include "bits.h"

enum {
	LOCK_FREE,
	LOCK_HELD,
	LOCK_AWAITED
};

void xa_lock_wait(unsigned int *lock);
void xa_lock_wake(unsigned int *lock);

static inline bool lock_try(unsigned int *lock)
{
	unsigned int state = LOCK_FREE;

	return __atomic_compare_exchange_n(lock, &state, LOCK_HELD, false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline void lock_take(unsigned int *lock)
{
	if (unlikely(!lock_try(lock)))
		xa_lock_wait(lock);
}

/*
 * No waiter is left asleep. One goes to sleep only if the kernel finds the word
 * LOCK_AWAITED, and only this exchange takes that value away, so it sees it and
 * wakes someone. That thread sets LOCK_AWAITED again, whether it then gets the
 * lock or sleeps, and so the next drop wakes another.
 */
static inline void lock_drop(unsigned int *lock)
{
	if (unlikely(__atomic_exchange_n(lock, LOCK_FREE, __ATOMIC_RELEASE) ==
		     LOCK_AWAITED))
		xa_lock_wake(lock);
}

#endif
