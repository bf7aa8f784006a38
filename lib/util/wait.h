/* SPDX-License-Identifier: MIT */
/* Two ways for a thread to wait for another: wait queues and ticket locks. */
#ifndef UTIL_WAIT_H
#define UTIL_WAIT_H

#include <stdatomic.h>
#include <stdbool.h>

#include "futex.h"

uint64_t monotonic_ns(void);
uint64_t monotonic_ms(void);

/*
 * A waiter calls wait_prepare(), tests its condition, and passes the result of
 * that call to wait_sleep(). A wake_up_all() in between ends the sleep at once.
 * A zeroed wait queue is ready for use.
 */
struct wait_queue {
	_Atomic unsigned int count; /* of wake-ups */
	_Atomic unsigned int sleepers;
};

unsigned int wait_prepare(struct wait_queue *queue);
void wait_sleep(struct wait_queue *queue, unsigned int sample, uint64_t ms);
void wake_up_all(struct wait_queue *queue);

/* A sleeping lock that is granted in order of arrival. Zeroed is unlocked. */
struct ticket_lock {
	_Atomic unsigned int next;
	_Atomic unsigned int serving;
};

bool ticket_is_locked(struct ticket_lock *lock);
void ticket_lock(struct ticket_lock *lock);
void ticket_unlock(struct ticket_lock *lock);

#endif
