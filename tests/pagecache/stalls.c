// SPDX-License-Identifier: MIT
/* Slow work stays outside the locks that other requests need. */
#include <time.h>
#include <xarray-internal.h>

#include "fixture.h"

static _Atomic int splits, fallocates[2];

void __real_xas_split(struct xa_state *xas, unsigned int order);
void __wrap_xas_split(struct xa_state *xas, unsigned int order);
int __real_fallocate(int fd, int mode, off_t offset, off_t length);
int __wrap_fallocate(int fd, int mode, off_t offset, off_t length);

/* The tree is locked, so the split must have its nodes already. */
void __wrap_xas_split(struct xa_state *xas, unsigned int order)
{
	xa_pool_fail_after(cache->nodes, 0);
	__real_xas_split(xas, order);
	ck_assert_int_eq(xa_pool_fail_after(cache->nodes, -1), 0);
	splits++;
}

/* If the caller holds the swap's lock, this times out. */
int __wrap_fallocate(int fd, int mode, off_t offset, off_t length)
{
	struct timespec deadline = { .tv_sec = time(NULL) + 20 };

	ck_assert_int_eq(pthread_mutex_timedlock(&cache->swap->lock, &deadline),
			 0);
	pthread_mutex_unlock(&cache->swap->lock);
	fallocates[mode != 0]++;
	return __real_fallocate(fd, mode, offset, length);
}

/* A folio, and a shadow. */
START_TEST(a_split_allocates_no_node_under_its_locks)
{
	struct pc_config config = quiet_config(16 * MIB);
	struct file *file;

	config.max_folio = MIB;
	start_cache(&config);
	file = file_new(MIB, 0);
	read_range(file, 0, MIB);
	if (_i)
		pc_reclaim(cache, UINT64_MAX);
	splits = 0;
	ck_assert_int_eq(file_truncate(file, 3 * PAGE), 0);
	ck_assert_int_eq(splits, 1);
	assert_sound();
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(swap_grows_and_shrinks_without_its_lock)
{
	struct pc_config config = quiet_config(8 * MIB);
	struct file *file;

	config.scratch = true;
	start_cache(&config);
	add_swap(NULL);
	file = hole_new(0);
	/* First for a swap-out, then for a write. */
	fill_range(file, 0, MIB, 'a');
	ck_assert_int_eq(pc_evict(file->mapping), 0);
	fill_range(file, MIB, 24 * MIB, 'a');
	ck_assert_int_ge(fallocates[0], 2);
	file_close(file);
	stop_cache();
	ck_assert_int_ge(fallocates[1], 1);
}
END_TEST

START_TEST(truncating_a_pinned_file_frees_nothing_until_the_room_is_needed)
{
	struct pc_config config = quiet_config(16 * MIB);
	struct file *file, *other;

	start_cache(&config);
	other = file_new(0, 8 * MIB);
	ck_assert_int_eq(pc_pin(other->mapping, 0, PC_TO_END), 0);
	file = hole_new(8 * MIB);
	ck_assert_int_eq(pc_pin(file->mapping, 0, PC_TO_END), 0);
	ck_assert_uint_eq(stats().state.pinned_pages, stats().pin_limit_pages);

	/* This keeps the reaper's thread from freeing anything. */
	cache->reaper->drainers++;
	ck_assert_int_eq(file_truncate(file, 0), 0);
	ck_assert_uint_eq(stats().pending_free, 1);
	fill_range(other, 0, MIB, 'a');
	ck_assert_uint_eq(file_state(other).pinned_pages, MIB / PAGE);
	cache->reaper->drainers--;
	file_close(file);
	file_close(other);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_split_allocates_no_node_under_its_locks, 0,
			    2);
	tcase_add_test(tests, swap_grows_and_shrinks_without_its_lock);
	tcase_add_test(
		tests,
		truncating_a_pinned_file_frees_nothing_until_the_room_is_needed);
}
