/* SPDX-License-Identifier: MIT */
/* The ways in which the cache's threads start, sleep and wake. */
#ifndef PC_WAIT_H
#define PC_WAIT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WAIT_FOREVER UINT64_MAX

uint64_t monotonic_ms(void);

/* Sleeps while *word is `value`. May return early. */
void futex_sleep(_Atomic unsigned int *word, unsigned int value, uint64_t ms);
void futex_wake_all(_Atomic unsigned int *word);

/*
 * "Something happened; look again." Sample it, test your condition, then wait
 * on the sample: a signal in between ends the wait at once. Zero is ready.
 */
struct event {
	_Atomic unsigned int count;
	_Atomic unsigned int sleepers;
};

unsigned int event_sample(struct event *event);
void event_wait(struct event *event, unsigned int sample, uint64_t ms);
void event_signal(struct event *event);

/* Lets threads through one at a time, in order of arrival. Zero is ready. */
struct turnstile {
	_Atomic unsigned int next;
	_Atomic unsigned int serving;
};

bool turnstile_busy(struct turnstile *turnstile);
void turnstile_enter(struct turnstile *turnstile);
void turnstile_leave(struct turnstile *turnstile);

/* Starts a named thread with every signal blocked. */
int spawn_thread(pthread_t *thread, const char *name, void *(*run)(void *),
		 void *arg);

#endif
