// SPDX-License-Identifier: MIT
/* The pool's memory, its shrinker, deferred freeing, and the lock. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "pool.h"
#include "suite.h"

START_TEST(memory_follows_the_entries)
{
	unsigned long count = 4 * XA_CHUNK_NODES * XA_SLOTS;
	struct xa_pool_stats stats;

	fill_values(&array, 0, 1);
	expect(pool_stats().bytes <= 8192);
	fill_values(&array, 0, count);
	stats = pool_stats();
	expect(stats.bytes >= stats.nodes * stats.node_size);
	expect(stats.bytes <
	       stats.nodes * stats.node_size + XA_CHUNK_SIZE * 9 / 8);
	if (XA_SLOTS == 64)
		expect(stats.nodes * stats.node_size < 10 * count);

	expect(!xa_trim(&array, 1, ULONG_MAX, 0, NULL));
	xa_barrier();
	xa_pool_release(pool);
	expect(pool_stats().bytes <= XA_CHUNK_SIZE && xa_load(&array, 0));
}
END_TEST

START_TEST(the_shrinker_takes_the_oldest_nodes_of_only_values)
{
	for (int leaf = 4; leaf--;)
		fill_values(&array, leaf * XA_SLOTS, 2);
	xa_store(&array, 3 * XA_SLOTS, mk_pointer(0));
	xa_store(&array, 2 * XA_SLOTS, mk_pointer(0));
	xa_erase(&array, 2 * XA_SLOTS);

	expect(xa_pool_shrink(pool, 1, NULL) == 1);
	expect(!xa_load(&array, XA_SLOTS) && xa_load(&array, 0));
	expect(xa_pool_shrink(pool, 1, NULL) == 1);
	expect(!xa_load(&array, 0) && xa_load(&array, 2 * XA_SLOTS + 1));
	expect(xa_pool_shrink(pool, 9, NULL) == 1);
	expect(xa_load(&array, 3 * XA_SLOTS + 1));
}
END_TEST

START_TEST(the_shrinker_passes_over_locked_and_untracked_arrays)
{
	struct xarray other, plain;

	xa_init_pool(&other, pool, XA_FLAGS_TRACK_VALUES);
	xa_init_pool(&plain, pool, 0);
	fill_values(&plain, 0, 1);
	fill_values(&array, 0, 2 * XA_SLOTS);
	fill_values(&other, 0, 1);
	xa_lock(&array);
	expect(xa_pool_shrink(pool, 9, NULL) == 1);
	xa_unlock(&array);
	expect(xa_empty(&other) && xa_load(&plain, 0));
	expect(xa_pool_shrink(pool, 9, NULL) == 2);
	xa_destroy(&other);
	xa_destroy(&plain);
}
END_TEST

START_TEST(a_deleted_node_waits_for_readers_and_then_goes_unasked)
{
	fill_values(&array, 0, 1);
	xa_read_lock();
	xa_erase(&array, 0);
	usleep(100000);
	expect(pool_stats().deferred == 1);
	xa_read_unlock();
	while (pool_stats().deferred)
		usleep(1000);
}
END_TEST

START_TEST(churn_does_not_grow_the_pool)
{
	unsigned long rounds = 40 * XA_CHUNK_NODES / XA_MAX_HEIGHT;

	while (rounds--) {
		expect(!xa_store(&array, ULONG_MAX, mk_pointer(0)));
		xa_erase(&array, ULONG_MAX);
	}
	/* Two chunks, and more only if the freeing thread is starved. */
	expect(pool_stats().bytes <= 10 * XA_CHUNK_SIZE);
}
END_TEST

START_TEST(the_freeing_thread_takes_no_signals)
{
	sigset_t usr1;
	int signal;

	fill_values(&array, 0, 1);
	xa_erase(&array, 0);
	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &usr1, NULL);
	kill(getpid(), SIGUSR1);
	usleep(20000);
	expect(!sigwait(&usr1, &signal));
}
END_TEST

#define THREADS 4
#define INCREMENTS 20000

static void *increment(void *counter)
{
	for (int i = 0; i < INCREMENTS; i++) {
		xa_lock(&array);
		++*(unsigned long *)counter;
		xa_store_locked(
			&array, 0,
			xa_mk_value(xa_to_value(xa_load(&array, 0)) + 1));
		if (i % 1000 == 0)
			usleep(100);
		xa_unlock(&array);
	}
	return NULL;
}

START_TEST(the_lock_excludes_and_readers_may_exit)
{
	pthread_t threads[THREADS];
	unsigned long counter = 0;

	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < THREADS; i++)
			expect(!pthread_create(&threads[i], NULL, increment,
					       &counter));
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
		xa_synchronize();
	}
	expect(counter == 2 * THREADS * INCREMENTS);
	expect(xa_load(&array, 0) == xa_mk_value(counter));
}
END_TEST

void add_pool_tests(TCase *tests)
{
	tcase_add_test(tests, memory_follows_the_entries);
	tcase_add_test(tests,
		       the_shrinker_takes_the_oldest_nodes_of_only_values);
	tcase_add_test(tests,
		       the_shrinker_passes_over_locked_and_untracked_arrays);
	tcase_add_test(tests,
		       a_deleted_node_waits_for_readers_and_then_goes_unasked);
	tcase_add_test(tests, churn_does_not_grow_the_pool);
	tcase_add_test(tests, the_freeing_thread_takes_no_signals);
	tcase_add_test(tests, the_lock_excludes_and_readers_may_exit);
}
