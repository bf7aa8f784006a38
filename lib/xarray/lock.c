// SPDX-License-Identifier: MIT
/* The contended half of the lock. */
#include "lock.h"

#include <urcu/arch.h>

#include "../util/futex.h"

/*
 * Most holds are shorter than the system calls that a sleep would take. Each
 * look at the lock steals its cache line from the holder, so they get rarer.
 */
#define LONGEST_PAUSE 64

void xa_lock_wait(unsigned int *lock)
{
	for (int pause = 4; pause <= LONGEST_PAUSE; pause *= 2) {
		for (int i = 0; i < pause; i++)
			caa_cpu_relax();
		if (READ_ONCE(*lock) == LOCK_FREE && lock_try(lock))
			return;
	}
	while (__atomic_exchange_n(lock, LOCK_AWAITED, __ATOMIC_ACQUIRE) !=
	       LOCK_FREE)
		futex_wait(lock, LOCK_AWAITED, WAIT_FOREVER);
}

void xa_lock_wake(unsigned int *lock)
{
	futex_wake(lock, 1);
}
