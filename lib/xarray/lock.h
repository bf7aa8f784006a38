/* SPDX-License-Identifier: MIT */
/*
 * The sleeping lock of arrays and pools: four bytes, and one locked instruction
 * to take and drop it, where a pthread mutex has forty bytes and two. Those two
 * would be most of the cost of a store.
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
 * A waiter that announces itself between this load and store is not woken. It
 * hardly ever gets to sleep, since the futex call sees the store. If the holder
 * is preempted just there, the worst result is that it sleeps out its timeout.
 */
static inline void lock_drop(unsigned int *lock)
{
	unsigned int state = READ_ONCE(*lock);

	store_release(*lock, LOCK_FREE);
	if (unlikely(state == LOCK_AWAITED))
		xa_lock_wake(lock);
}

#endif
