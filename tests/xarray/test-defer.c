// SPDX-License-Identifier: MIT
/* xa_defer_free(), and the waking of the lock's waiters. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "lock.h"
#include "suite.h"

/* What the library lets wait before it holds a writer back. */
#define BACKLOG (64 * 1023UL)
#define WAITERS 6

static atomic_ulong released, deferred;
static atomic_bool stop;

static void release(void *object)
{
	expect(object == mk_pointer(0));
	released++;
}

static void defer_more(void *object)
{
	for (unsigned long i = 0; i < 2 * BACKLOG; i++)
		expect(!xa_defer_free(object, release));
}

START_TEST(an_object_waits_for_readers_and_then_goes_unasked)
{
	xa_read_lock();
	expect(!xa_defer_free(mk_pointer(0), release));
	usleep(50000);
	expect(!released);
	xa_read_unlock();
	while (!released)
		usleep(1000);
	xa_barrier();
	expect(released == 1);
}
END_TEST

START_TEST(only_pointers_are_released)
{
	expect(!xa_defer_free(NULL, release));
	expect(!xa_defer_free(xa_mk_value(7), release));
	expect(!xa_defer_free(xa_store(&array, 0, XA_RESERVED_ENTRY), release));
	expect(!xa_defer_free(mk_pointer(0), release));
	xa_barrier();
	expect(released == 1);
}
END_TEST

static void *defer_until_stopped(void *unused)
{
	for (; !stop; deferred++)
		expect(!xa_defer_free(mk_pointer(0), release));
	return unused;
}

START_TEST(a_slow_reader_holds_the_writer_back_but_not_for_ever)
{
	pthread_t writer;

	xa_read_lock();
	expect(!pthread_create(&writer, NULL, defer_until_stopped, NULL));
	while (deferred < BACKLOG + 2048)
		usleep(1000);
	usleep(100000);
	stop = true;
	pthread_join(writer, NULL);
	expect(deferred < 2 * BACKLOG && !released);
	xa_read_unlock();
	xa_barrier();
	expect(released == deferred);
}
END_TEST

START_TEST(readers_and_release_functions_may_defer)
{
	xa_read_lock();
	defer_more(mk_pointer(0));
	xa_read_unlock();
	expect(!xa_defer_free(mk_pointer(0), defer_more));
	xa_barrier();
	xa_barrier();
	expect(released == 4 * BACKLOG);
}
END_TEST

static void *lock_once(void *unused)
{
	xa_lock(&array);
	released++;
	xa_unlock(&array);
	return unused;
}

/* Waiters have no timeout, so one that is missed hangs the test. */
START_TEST(one_unlock_leads_to_every_waiter)
{
	pthread_t threads[WAITERS];

	for (unsigned long round = 1; round <= 200; round++) {
		xa_lock(&array);
		for (int i = 0; i < WAITERS; i++)
			expect(!pthread_create(&threads[i], NULL, lock_once,
					       NULL));
		while (READ_ONCE(array.lock) != LOCK_AWAITED)
			sched_yield();
		xa_unlock(&array);
		for (int i = 0; i < WAITERS; i++)
			pthread_join(threads[i], NULL);
		expect(released == round * WAITERS);
	}
}
END_TEST

void add_defer_tests(TCase *tests)
{
	tcase_add_test(tests,
		       an_object_waits_for_readers_and_then_goes_unasked);
	tcase_add_test(tests, only_pointers_are_released);
	tcase_add_test(tests,
		       a_slow_reader_holds_the_writer_back_but_not_for_ever);
	tcase_add_test(tests, readers_and_release_functions_may_defer);
	tcase_add_test(tests, one_unlock_leads_to_every_waiter);
}
