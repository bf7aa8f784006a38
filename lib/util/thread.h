/* SPDX-License-Identifier: MIT */
/* Starting a thread. Inline, so that libxarray can use it and link alone. */
#ifndef UTIL_THREAD_H
#define UTIL_THREAD_H

#include <pthread.h>
#include <signal.h>

/*
 * The thread has every signal blocked. Its name, of at most 15 bytes, shows in
 * ps(1) and perf(1). Returns 0 or a negative errno.
 */
static inline int spawn_thread(pthread_t *thread, const char *name,
			       void *(*run)(void *), void *arg)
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

#endif
