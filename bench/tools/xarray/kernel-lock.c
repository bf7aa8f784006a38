// SPDX-License-Identifier: MIT
/*
 * Gives the kernel's XArray our lock, so that only the trees are compared. Its
 * userspace harness locks with pthread mutexes, and the linker's --wrap sends
 * those calls here. The first word of a fresh mutex is zero: a free lock.
 */
#include <pthread.h>

#include "lock.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex);
int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex);

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
	lock_take((unsigned int *)mutex);
	return 0;
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	lock_drop((unsigned int *)mutex);
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
