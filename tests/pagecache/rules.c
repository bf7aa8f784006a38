// SPDX-License-Identifier: MIT
/*
 * The rules that keep the cache safe, as pagefs-design(7) numbers them. Each
 * test forces the interleaving that its rule is there for. Rule 8 has its tests
 * in scratch.c.
 */
#include "fixture.h"

static void start(uint64_t max_folio)
{
	struct pc_config config = quiet_config(8 * MIB);

	config.policy = PC_POLICY_LRU; /* so that the victims are known */
	config.max_folio = max_folio;
	config.tunables.shadow_limit = MIB;
	start_cache(&config);
}

/* The thread stands back for pc_drain(). Requests still help. */
static void hold_reaper(void)
{
	cache->reaper->drainers++;
}

static void release_reaper(void)
{
	cache->reaper->drainers--;
}

static long read_first_page(struct file *file)
{
	char data[PAGE];
	ssize_t got = file_read(file, 0, data, PAGE);

	return got > 0 ? data[0] : got;
}

static long read_second_mib(struct file *file)
{
	return file_read(file, MIB, NULL, MIB);
}

static long write_first_page(struct file *file)
{
	char data[PAGE];

	return file_write(file, 0, memset(data, 'w', PAGE), PAGE);
}

static long sync_file(struct file *file)
{
	return pc_sync(file->mapping, 0, PC_TO_END);
}

static long truncate_to_100(struct file *file)
{
	return file_truncate(file, 100);
}

static long reclaim_a_page(struct file *file)
{
	return (long)reclaim_pages(file->mapping->cache, 1);
}

static long drain(struct file *file)
{
	pc_drain(file->mapping->cache);
	return 0;
}

START_TEST(rule_1_reclaim_leaves_detached_folios_to_the_reaper)
{
	struct file *file;

	start(PAGE);
	file = file_new(MIB, 0);
	read_range(file, 0, MIB);
	hold_reaper();
	ck_assert_int_eq(file_truncate(file, 0), 0);
	/* New folios now sit where the detached ones believe they are. */
	fill_range(file, 0, MIB, 'n');
	ck_assert_int_eq(sync_file(file), 0);

	ck_assert_uint_eq(reclaim_pages(cache, 100), 0);
	ck_assert_uint_eq(stats().state.shadow_pages, 0);
	release_reaper();
	ck_assert_uint_eq(file_state(file).resident_pages, MIB / PAGE);
	assert_bytes(file, 0, MIB, 'n');
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_1_the_shrinker_leaves_detached_nodes_to_the_reaper)
{
	struct file *file;

	start(PAGE);
	file = hole_new(4 * MIB);
	read_range(file, 0, 4 * MIB);
	pc_reclaim(cache, UINT64_MAX);
	hold_reaper();
	file_close(file);
	ck_assert_uint_gt(stats().shadow_nodes, 0);
	ck_assert_uint_eq(xa_pool_shrink(cache->nodes, 100, NULL), 0);
	release_reaper();
	stop_cache();
}
END_TEST

START_TEST(rule_1_the_reaper_waits_for_readers_inside_the_cut)
{
	struct pc_folio *folio;
	struct file *file;
	struct task reaping;

	start(PAGE);
	file = file_new(MIB, 0);
	read_range(file, 0, MIB);
	xa_read_lock();
	folio = xa_load(&file->mapping->tree, 100);
	ck_assert_int_eq(file_truncate(file, 0), 0);
	task_start(&reaping, drain, file);
	assert_blocked(&reaping);
	ck_assert_uint_eq(folio->refs, 1);
	xa_read_unlock();
	task_join(&reaping);
	ck_assert_uint_eq(folio->refs, 0);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_1_a_folio_vec_outlives_the_truncate_of_its_pages)
{
	struct file *file, *other;
	struct pc_folio_vec vec;

	start(PAGE);
	file = file_new(MIB, 0);
	other = hole_new(16 * MIB);
	ck_assert_int_eq(pc_read(file->mapping, &file->ra, 0, PAGE, &vec),
			 PAGE);
	ck_assert_int_eq(file_truncate(file, 0), 0);
	read_range(other, 0, 16 * MIB);
	ck_assert_int_eq(*(char *)vec.iov[0].iov_base, pattern(0));
	pc_folio_vec_release(&vec);
	file_close(file);
	file_close(other);
	stop_cache();
}
END_TEST

START_TEST(rule_2_an_allocation_reaps_before_it_evicts)
{
	struct file *live, *dead;

	start(PAGE);
	live = hole_new(8 * MIB);
	dead = hole_new(4 * MIB);
	read_range(live, 0, 4 * MIB);
	read_range(dead, 0, 4 * MIB);
	hold_reaper();
	ck_assert_int_eq(file_truncate(dead, 0), 0);
	ck_assert_uint_eq(stats().pending_free, 1);
	read_range(live, 4 * MIB, 4 * MIB);
	ck_assert_uint_eq(stats().evictions, 0);
	release_reaper();
	file_close(live);
	file_close(dead);
	stop_cache();
}
END_TEST

START_TEST(rule_2_a_files_own_counters_are_exact)
{
	struct file *file;

	start(PAGE);
	file = hole_new(16 * MIB);
	read_range(file, 0, 16 * MIB);
	hold_reaper();
	ck_assert_int_eq(file_truncate(file, 0), 0);
	ck_assert_uint_gt(stats().state.shadow_pages, 0);
	ck_assert_uint_eq(file_state(file).shadow_pages, 0);
	release_reaper();
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_3_a_request_waits_for_memory_outside_the_io_lock)
{
	struct pc_folio_vec *vecs = calloc(8, sizeof(*vecs));
	struct file *hog, *file;
	struct task reading;

	start(256 * KIB);
	hog = hole_new(8 * MIB);
	file = file_new(4 * MIB, 0);
	for (int i = 0; i < 8; i++)
		ck_assert_int_eq(
			pc_read(hog->mapping, &hog->ra, i * MIB, MIB, &vecs[i]),
			MIB);
	task_start(&reading, read_second_mib, file);
	wait_until(stats().memory_stalls);
	/* Neither of these may wait behind it. */
	ck_assert_int_eq(file_truncate(file, MIB + 5), 0);
	ck_assert(!budget_try_reserve(cache, 1));
	assert_blocked(&reading);

	for (int i = 0; i < 8; i++)
		pc_folio_vec_release(&vecs[i]);
	ck_assert_int_eq(task_join(&reading), 5);
	free(vecs);
	file_close(hog);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_3_large_folios_fall_back_to_small_ones)
{
	struct file *small, *large;

	start(256 * KIB);
	small = hole_new(8 * MIB);
	large = file_new(MIB, 0);
	for (uint64_t at = 0; at < 8 * MIB; at += PAGE)
		read_range(small, at, PAGE);
	for (uint64_t at = 0; at < 8 * MIB; at += 2 * PAGE)
		ck_assert_int_eq(pc_dontneed(small->mapping, at, PAGE), 0);
	assert_pattern(large, 0, MIB);
	ck_assert_uint_eq(file_state(large).resident_entries, MIB / PAGE);
	ck_assert_uint_eq(stats().evictions, 0);
	file_close(small);
	file_close(large);
	stop_cache();
}
END_TEST

START_TEST(rule_4_a_truncate_goes_before_later_fills)
{
	struct task first, truncating, second;
	struct file *file;

	start(PAGE);
	file = file_new(4 * MIB, 0);
	file->reads.shut = true;
	task_start(&first, read_first_page, file);
	wait_until(file->reads.waiting);
	task_start(&truncating, truncate_to_100, file);
	/* Once the truncate is queued, the lock refuses readers. */
	while (!pthread_rwlock_tryrdlock(&file->mapping->io_lock)) {
		io_unlock(file->mapping);
		usleep(200);
	}
	task_start(&second, read_second_mib, file);
	assert_blocked(&second);
	file->reads.shut = false;
	ck_assert_int_eq(task_join(&first), pattern(0));
	ck_assert_int_eq(task_join(&truncating), 0);
	ck_assert_int_eq(task_join(&second), 0);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_5_reclaim_spares_a_folio_dirtied_after_it_was_chosen)
{
	struct pc_folio *folio;
	struct file *file;
	struct task reclaiming;

	start(PAGE);
	file = file_new(PAGE, 0);
	read_range(file, 0, PAGE);
	folio = xa_load(&file->mapping->tree, 0);

	/* Stop reclaim between the lists and the tree, and dirty it there. */
	xa_lock(&file->mapping->tree);
	task_start(&reclaiming, reclaim_a_page, file);
	wait_until(folio_lru_state(folio) == LRU_ISOLATED);
	folio_set(folio, FOLIO_DIRTY);
	xa_unlock(&file->mapping->tree);
	ck_assert_int_eq(task_join(&reclaiming), 0);
	ck_assert_ptr_eq(xa_load(&file->mapping->tree, 0), folio);
	folio_clear(folio, FOLIO_DIRTY);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_5_reclaim_spares_a_folio_found_after_it_was_chosen)
{
	struct pc_folio *folio;
	struct task reclaiming;
	struct pc_folio_vec vec;
	struct file *file;

	start(PAGE);
	file = file_new(PAGE, 0);
	read_range(file, 0, PAGE);
	folio = xa_load(&file->mapping->tree, 0);

	xa_lock(&file->mapping->tree);
	task_start(&reclaiming, reclaim_a_page, file);
	wait_until(folio_lru_state(folio) == LRU_ISOLATED);
	/* This also shows that a hit takes no lock. */
	ck_assert_int_eq(pc_read(file->mapping, &file->ra, 0, PAGE, &vec),
			 PAGE);
	xa_unlock(&file->mapping->tree);
	ck_assert_int_eq(task_join(&reclaiming), 0);
	pc_folio_vec_release(&vec);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_6_a_slow_fill_cannot_overwrite_a_write)
{
	struct task reading, writing;
	struct file *file;

	start(PAGE);
	file = file_new(PAGE, 0);
	file->reads.shut = true;
	task_start(&reading, read_first_page, file);
	wait_until(file->reads.waiting);
	task_start(&writing, write_first_page, file);
	assert_blocked(&writing);
	file->reads.shut = false;
	task_join(&reading);
	ck_assert_int_eq(task_join(&writing), PAGE);
	assert_bytes(file, 0, PAGE, 'w');
	ck_assert_uint_eq(stats().source_read_bytes, PAGE);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_6_write_back_blocks_eviction_and_sync_waits_for_it)
{
	struct task syncing, writing;
	struct file *file;

	start(PAGE);
	file = file_new(0, PAGE);
	fill_range(file, 0, 10, 'a');
	file->writes.shut = true;
	writeback_start(file->mapping, 0, 1);
	wait_until(file->writes.waiting);
	ck_assert_uint_eq(reclaim_pages(cache, 1), 0);
	task_start(&syncing, sync_file, file);
	task_start(&writing, write_first_page, file);
	assert_blocked(&syncing);
	ck_assert_int_eq(file->writes.waiting, 1);

	file->writes.shut = false;
	ck_assert_int_eq(task_join(&syncing), 0);
	ck_assert_int_eq(task_join(&writing), PAGE);
	ck_assert_int_eq(sync_file(file), 0);
	ck_assert_uint_eq(file->stored_size, PAGE);
	ck_assert_int_eq(file->stored[0], 'w');
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_6_a_truncate_waits_for_write_back_and_stays)
{
	struct task truncating;
	struct file *file;

	start(256 * KIB);
	file = file_new(0, MIB);
	fill_range(file, 0, MIB / 2, 'a');
	file->writes.shut = true;
	writeback_start(file->mapping, 0, ULONG_MAX);
	wait_until(file->writes.waiting);
	task_start(&truncating, truncate_to_100, file);
	assert_blocked(&truncating);
	file->writes.shut = false;
	ck_assert_int_eq(task_join(&truncating), 0);
	ck_assert_int_eq(sync_file(file), 0);
	ck_assert_uint_eq(file->stored_size, 100);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_6_a_failed_write_back_keeps_the_data_and_tells_everyone)
{
	struct pc_ra_state other, later;
	struct file *file;

	start(PAGE);
	file = file_new(0, MIB);
	pc_ra_init(&other, file->mapping);
	fill_range(file, 0, 10000, 'a');
	file->write_error = -EDQUOT;
	ck_assert_int_eq(sync_file(file), -EDQUOT);
	ck_assert_uint_eq(pc_reclaim(cache, UINT64_MAX), 0);
	ck_assert_int_eq(pc_dontneed(file->mapping, 0, PC_TO_END), 0);
	assert_sound();
	assert_bytes(file, 0, 10000, 'a');

	file->write_error = 0;
	ck_assert_int_eq(sync_file(file), 0);
	ck_assert_uint_eq(file->stored_size, 10000);
	ck_assert_int_eq(pc_check_error(&other, file->mapping), -EDQUOT);
	ck_assert_int_eq(pc_check_error(&other, file->mapping), 0);
	ck_assert_int_eq(pc_check_error(&file->ra, file->mapping), -EDQUOT);
	pc_ra_init(&later, file->mapping);
	ck_assert_int_eq(pc_check_error(&later, file->mapping), 0);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_6_a_failed_fill_is_an_error_and_is_tried_again)
{
	struct file *file;

	start(256 * KIB);
	file = file_new(2 * MIB, 0);
	file->read_error = -EIO;
	ck_assert_int_eq(read_second_mib(file), -EIO);
	ck_assert_int_eq(file_write(file, 10, "x", 1), -EIO);
	assert_sound();
	file->read_error = 0;
	/* Storage that ends too early is an error too, and not zeros. */
	file->stored_size = MIB + 1;
	ck_assert_int_eq(read_second_mib(file), -ESTALE);
	file->stored_size = 2 * MIB;
	assert_pattern(file, 0, 2 * MIB);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_7_a_writer_waits_for_slow_storage)
{
	struct task writing;
	struct file *file;

	start(PAGE);
	file = file_new(0, 4 * MIB);
	file->writes.shut = true;
	fill_range(file, MIB, 2 * MIB, 'a');
	task_start(&writing, write_first_page, file);
	assert_blocked(&writing);
	file->writes.shut = false;
	ck_assert_int_eq(task_join(&writing), PAGE);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(rule_7_pins_leave_room_beside_data_that_cannot_be_written)
{
	struct pc_config config = quiet_config(8 * MIB);
	struct file *full, *pinned;

	config.tunables.dirty_limit = UINT64_MAX;
	start_cache(&config);
	pinned = file_new(4 * MIB, 0);
	ck_assert_int_eq(pc_pin(pinned->mapping, 0, PAGE), 0);
	full = file_new(0, 5 * MIB);
	fill_failing(full, 0, 5 * MIB, -EIO);

	/*
	 * Neither asking for pins nor gaining them may take the last quarter.
	 */
	ck_assert_int_eq(pc_pin(pinned->mapping, 0, 3 * MIB), -EIO);
	ck_assert_uint_eq(stats().state.pinned_pages, 1);
	assert_pattern(pinned, 0, 4 * MIB);
	ck_assert_uint_le(stats().state.pinned_pages, MIB / PAGE);

	full->write_error = 0;
	ck_assert_int_eq(pc_pin(pinned->mapping, 0, 3 * MIB), 0);
	file_close(full);
	file_close(pinned);
	stop_cache();
}
END_TEST

START_TEST(rule_2_a_pinned_file_that_is_rewritten_is_pinned_again)
{
	struct file *file;

	start(PAGE);
	file = file_new(3 * MIB, 0);
	ck_assert_int_eq(pc_pin(file->mapping, 0, PC_TO_END), 0);
	hold_reaper();
	ck_assert_int_eq(file_truncate(file, 0), 0);
	fill_range(file, 0, 2 * MIB, 'n');
	release_reaper();
	ck_assert_uint_eq(file_state(file).pinned_pages, 2 * MIB / PAGE);
	file_close(file);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests,
		       rule_1_reclaim_leaves_detached_folios_to_the_reaper);
	tcase_add_test(tests,
		       rule_1_the_shrinker_leaves_detached_nodes_to_the_reaper);
	tcase_add_test(tests,
		       rule_1_the_reaper_waits_for_readers_inside_the_cut);
	tcase_add_test(tests,
		       rule_1_a_folio_vec_outlives_the_truncate_of_its_pages);
	tcase_add_test(tests, rule_2_an_allocation_reaps_before_it_evicts);
	tcase_add_test(tests, rule_2_a_files_own_counters_are_exact);
	tcase_add_test(tests,
		       rule_3_a_request_waits_for_memory_outside_the_io_lock);
	tcase_add_test(tests, rule_3_large_folios_fall_back_to_small_ones);
	tcase_add_test(tests, rule_4_a_truncate_goes_before_later_fills);
	tcase_add_test(
		tests,
		rule_5_reclaim_spares_a_folio_dirtied_after_it_was_chosen);
	tcase_add_test(tests,
		       rule_5_reclaim_spares_a_folio_found_after_it_was_chosen);
	tcase_add_test(tests, rule_6_a_slow_fill_cannot_overwrite_a_write);
	tcase_add_test(tests,
		       rule_6_write_back_blocks_eviction_and_sync_waits_for_it);
	tcase_add_test(tests, rule_6_a_truncate_waits_for_write_back_and_stays);
	tcase_add_test(
		tests,
		rule_6_a_failed_write_back_keeps_the_data_and_tells_everyone);
	tcase_add_test(tests,
		       rule_6_a_failed_fill_is_an_error_and_is_tried_again);
	tcase_add_test(tests, rule_7_a_writer_waits_for_slow_storage);
	tcase_add_test(
		tests,
		rule_7_pins_leave_room_beside_data_that_cannot_be_written);
	tcase_add_test(tests,
		       rule_2_a_pinned_file_that_is_rewritten_is_pinned_again);
}
