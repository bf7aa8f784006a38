// SPDX-License-Identifier: MIT
/* Wait queues and ticket locks, each built on a futex. */
#include "wait.h"

uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

uint64_t monotonic_ms(void)
{
	return monotonic_ns() / 1000000;
}

unsigned int wait_prepare(struct wait_queue *queue)
{
	return atomic_load_explicit(&queue->count, memory_order_acquire);
}

/* Sequentially consistent: either we see the count or the signal sees us. */
void wait_sleep(struct wait_queue *queue, unsigned int sample, uint64_t ms)
{
	atomic_fetch_add_explicit(&queue->sleepers, 1, memory_order_seq_cst);
	futex_wait(&queue->count, sample, ms);
	atomic_fetch_sub_explicit(&queue->sleepers, 1, memory_order_relaxed);
}

void wake_up_all(struct wait_queue *queue)
{
	atomic_fetch_add_explicit(&queue->count, 1, memory_order_seq_cst);
	if (atomic_load_explicit(&queue->sleepers, memory_order_seq_cst))
		futex_wake(&queue->count, INT_MAX);
}

bool ticket_is_locked(struct ticket_lock *lock)
{
	return atomic_load_explicit(&lock->next, memory_order_seq_cst) !=
	       atomic_load_explicit(&lock->serving, memory_order_seq_cst);
}

void ticket_lock(struct ticket_lock *lock)
{
	unsigned int ticket =
		atomic_fetch_add_explicit(&lock->next, 1, memory_order_seq_cst);
	unsigned int serving;

	while ((serving = atomic_load_explicit(&lock->serving,
					       memory_order_seq_cst)) != ticket)
		futex_wait(&lock->serving, serving, WAIT_FOREVER);
}

void ticket_unlock(struct ticket_lock *lock)
{
	atomic_fetch_add_explicit(&lock->serving, 1, memory_order_seq_cst);
	if (ticket_is_locked(lock))
		futex_wake(&lock->serving, INT_MAX);
}
