// SPDX-License-Identifier: MIT
/* Read sections and grace periods, and the threads' registration for them. */
#include "rcu.h"

#include <pthread.h>
#include <stdlib.h>

#include "xarray.h"

#ifdef XA_TSAN
char xa_grace_start, xa_grace_end;
#endif

static pthread_key_t exit_key;

static void unregister_thread(void *unused)
{
	(void)unused;
	if (URCU_TLS(urcu_memb_reader).registered)
		urcu_memb_unregister_thread();
}

/*
 * A reader has no way to report an error, and one that exits registered would
 * corrupt liburcu's list. Making the key before the program runs ensures that
 * there is one to be had, and that setting it needs no memory.
 */
__attribute__((constructor(101))) static void create_exit_key(void)
{
	if (pthread_key_create(&exit_key, unregister_thread))
		abort();
}

void xa_register_thread(void)
{
	if (pthread_setspecific(exit_key, &exit_key))
		abort();
	urcu_memb_register_thread();
}

void xa_read_lock(void)
{
	read_begin();
}

void xa_read_unlock(void)
{
	read_end();
}

void xa_synchronize(void)
{
	tsan_release(xa_grace_start);
	urcu_memb_synchronize_rcu();
	tsan_acquire(xa_grace_end);
}
