// SPDX-License-Identifier: MIT
/* The contended half of the lock. */
#include "lock.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <urcu/arch.h>

/*
 * Most holds are shorter than the system calls that a sleep would take. Each
 * look at the lock steals its cache line from the holder, so they get rarer.
 */
#define LONGEST_PAUSE 64

/* Bounds the race that lock_drop() describes. */
#define SLEEP_NS 2000000

static void futex(unsigned int *lock, int op, unsigned int value,
		  const struct timespec *timeout)
{
	int saved = errno;

	syscall(SYS_futex, lock, op, value, timeout, NULL, 0);
	errno = saved;
}

void xa_lock_wait(unsigned int *lock)
{
	static const struct timespec timeout = { .tv_nsec = SLEEP_NS };

	for (int pause = 4; pause <= LONGEST_PAUSE; pause *= 2) {
		for (int i = 0; i < pause; i++)
			caa_cpu_relax();
		if (load_relaxed(*lock) == LOCK_FREE && lock_try(lock))
			return;
	}
	while (__atomic_exchange_n(lock, LOCK_AWAITED, __ATOMIC_ACQUIRE) !=
	       LOCK_FREE)
		futex(lock, FUTEX_WAIT_PRIVATE, LOCK_AWAITED, &timeout);
}

void xa_lock_wake(unsigned int *lock)
{
	futex(lock, FUTEX_WAKE_PRIVATE, 1, NULL);
}
