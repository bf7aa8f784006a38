// SPDX-License-Identifier: MIT
/* The ways in which the cache's threads start, sleep and wake. */
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "folio.h"
#include "wait.h"

uint64_t monotonic_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

void futex_sleep(_Atomic unsigned int *word, unsigned int value, uint64_t ms)
{
	struct timespec timeout = { ms / 1000, ms % 1000 * 1000000 };

	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value,
		ms == WAIT_FOREVER ? NULL : &timeout, NULL, 0);
}

void futex_wake_all(_Atomic unsigned int *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

unsigned int event_sample(struct event *event)
{
	return atomic_load_explicit(&event->count, memory_order_acquire);
}

/* Sequentially consistent: either we see the count or the signal sees us. */
void event_wait(struct event *event, unsigned int sample, uint64_t ms)
{
	atomic_fetch_add_explicit(&event->sleepers, 1, memory_order_seq_cst);
	futex_sleep(&event->count, sample, ms);
	atomic_fetch_sub_explicit(&event->sleepers, 1, memory_order_relaxed);
}

void event_signal(struct event *event)
{
	atomic_fetch_add_explicit(&event->count, 1, memory_order_seq_cst);
	if (atomic_load_explicit(&event->sleepers, memory_order_seq_cst))
		futex_wake_all(&event->count);
}

bool turnstile_busy(struct turnstile *turnstile)
{
	return atomic_load_explicit(&turnstile->next, memory_order_seq_cst) !=
	       atomic_load_explicit(&turnstile->serving, memory_order_seq_cst);
}

void turnstile_enter(struct turnstile *turnstile)
{
	unsigned int ticket = atomic_fetch_add_explicit(&turnstile->next, 1,
							memory_order_seq_cst);
	unsigned int serving;

	while ((serving = atomic_load_explicit(&turnstile->serving,
					       memory_order_seq_cst)) != ticket)
		futex_sleep(&turnstile->serving, serving, WAIT_FOREVER);
}

void turnstile_leave(struct turnstile *turnstile)
{
	atomic_fetch_add_explicit(&turnstile->serving, 1, memory_order_seq_cst);
	if (turnstile_busy(turnstile))
		futex_wake_all(&turnstile->serving);
}

int spawn_thread(pthread_t *thread, const char *name, void *(*run)(void *),
		 void *arg)
{
	sigset_t all, old;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!err)
		pthread_setname_np(*thread, name);
	return -err;
}

/* Acquire: pairs with the release in folio_unlock(). */
bool folio_trylock(struct pc_folio *folio)
{
	return !(atomic_fetch_or_explicit(&folio->flags, FOLIO_BUSY,
					  memory_order_acquire) &
		 FOLIO_BUSY);
}

void folio_lock(struct pc_folio *folio)
{
	while (!folio_trylock(folio)) {
		unsigned int flags = atomic_fetch_or_explicit(
			&folio->flags, FOLIO_WAITERS, memory_order_relaxed);

		if (flags & FOLIO_BUSY)
			futex_sleep(&folio->flags, flags | FOLIO_WAITERS,
				    WAIT_FOREVER);
	}
}

void folio_unlock(struct pc_folio *folio, unsigned int set)
{
	unsigned int flags =
		atomic_load_explicit(&folio->flags, memory_order_relaxed);

	while (!atomic_compare_exchange_weak_explicit(
		&folio->flags, &flags,
		(flags | set) & ~(FOLIO_BUSY | FOLIO_WAITERS),
		memory_order_release, memory_order_relaxed))
		;
	if (flags & FOLIO_WAITERS)
		futex_wake_all(&folio->flags);
}
