// SPDX-License-Identifier: MIT
/* What the cache's memory holds, what it costs, and how it is steered. */
#include <sys/mman.h>

#include "../fixture.h"

static void start(uint64_t size, uint64_t max_folio, uint64_t shadow_limit)
{
	struct pc_config config = quiet_config(size);

	config.max_folio = max_folio;
	config.tunables.shadow_limit = shadow_limit;
	start_cache(&config);
}

/* The pool's pages that the kernel has memory behind. */
static uint64_t pool_in_core(void)
{
	size_t size = getpagesize();
	size_t count = align_up(cache->pool.extent * PAGE, size) / size;
	unsigned char *core = malloc(count);
	uint64_t bytes = 0;

	ck_assert_int_eq(mincore(cache->pool.memory, count * size, core), 0);
	for (size_t i = 0; i < count; i++)
		bytes += core[i] & 1 ? size : 0;
	free(core);
	return bytes / PAGE;
}

START_TEST(every_page_of_a_tiny_cache_is_usable)
{
	struct file *file;

	start(300 * PAGE, PAGE, MIB);
	file = hole_new(MIB * 2);
	for (int pass = 0; pass < 2; pass++) {
		for (int page = 0; page < 300; page++)
			read_range(file, page * PAGE, PAGE);
	}
	ck_assert_uint_eq(stats().hits, 300);
	read_range(file, 300 * PAGE, PAGE);
	ck_assert_uint_eq(stats().evictions, 1);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(a_shadow_costs_at_most_ten_bytes)
{
	struct xa_pool_stats nodes;
	struct file *file;

	start(2 * MIB, PAGE, 64 * MIB);
	file = hole_new(256 * MIB);
	read_range(file, 0, 256 * MIB);
	pc_reclaim(cache, UINT64_MAX);
	ck_assert_uint_eq(stats().state.shadow_entries, 256 * MIB / PAGE);
	xa_pool_stats(cache->nodes, &nodes);
	ck_assert_uint_le(nodes.nodes * nodes.node_size, 10 * 256 * MIB / PAGE);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(the_shrinker_holds_the_limit_and_takes_the_oldest)
{
	uint64_t kinds[PC_PAGE_KINDS];
	struct xa_pool_stats nodes;
	struct file *file;

	start(2 * MIB, PAGE, 64 * KIB);
	file = hole_new(128 * MIB);
	for (uint64_t at = 0; at < 128 * MIB; at += MIB) {
		read_range(file, at, MIB);
		xa_pool_stats(cache->nodes, &nodes);
		ck_assert_uint_le(nodes.value_nodes * nodes.node_size,
				  64 * KIB);
	}
	ck_assert_uint_gt(stats().shadow_nodes_reclaimed, 0);
	pc_census(file->mapping, 8 * MIB / PAGE, 64 * MIB / PAGE, kinds);
	ck_assert_uint_eq(kinds[PC_PAGE_SHADOW], 0);
	pc_census(file->mapping, 112 * MIB / PAGE, 8 * MIB / PAGE, kinds);
	ck_assert_uint_eq(kinds[PC_PAGE_SHADOW], 8 * MIB / PAGE);
	assert_sound();
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(the_nodes_of_sparse_pages_come_out_of_the_budget)
{
	const uint64_t size = 64 * MIB, stride = 1UL << 42;
	struct file *file;

	start(size, PAGE, MIB);
	file = hole_new(INT64_MAX);
	for (uint64_t page = 0; page < 2 * size / PAGE; page++)
		ck_assert(file_read(file, page * stride, NULL, 1) == 1);
	ck_assert_uint_lt(stats().state.resident_pages, size / PAGE * 3 / 4);
	ck_assert_uint_le(pool_in_core() * PAGE + stats().tree_bytes,
			  size + size / 50 + MIB + 14 * MIB);
	assert_sound();
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(shrinking_returns_memory_and_growing_uses_it_again)
{
	struct file *file;

	start(64 * MIB, _i ? PAGE : 256 * KIB, MIB);
	file = file_new(64 * MIB, 0);
	read_range(file, 0, 64 * MIB);
	ck_assert_uint_eq(pool_in_core(), 64 * MIB / PAGE);
	set_cache_size(16 * MIB + PAGE, 0);
	ck_assert_uint_le(pool_in_core(), (16 * MIB + getpagesize()) / PAGE);
	assert_sound();
	set_cache_size(80 * MIB, 0);
	read_range(file, 0, 64 * MIB);
	ck_assert_uint_eq(stats().state.resident_pages, 64 * MIB / PAGE);
	assert_pattern(file, 30 * MIB, 4 * MIB);
	set_cache_size(1UL << 60, -ERANGE);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(a_shrink_that_would_strand_dirty_data_is_refused)
{
	struct file *file;

	start(64 * MIB, PAGE, MIB);
	file = file_new(0, 16 * MIB);
	/* A file that is known to fail could not dirty this much. */
	file->writes.shut = true;
	fill_range(file, 0, 15 * MIB, 'a');
	file->write_error = -EIO;
	file->writes.shut = false;
	set_cache_size(16 * MIB, -EIO);
	ck_assert_uint_eq(stats().cache_pages, 64 * MIB / PAGE);
	assert_sound();
	file->write_error = 0;
	set_cache_size(16 * MIB, 0);
	assert_bytes(file, 0, 15 * MIB, 'a');
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(a_pinned_file_survives_a_scan_and_so_does_what_it_gains)
{
	struct file *file, *scan;
	uint64_t misses;

	start(16 * MIB, 256 * KIB, MIB);
	file = file_new(4 * MIB, 5 * MIB);
	scan = hole_new(160 * MIB);
	ck_assert_int_eq(pc_pin(file->mapping, 0, PC_TO_END), 0);
	fill_range(file, 4 * MIB, MIB, 'g');
	ck_assert_int_eq(pc_evict(file->mapping), 0);
	read_range(scan, 0, 160 * MIB);
	pc_reclaim(cache, UINT64_MAX);
	misses = stats().misses;
	read_range(file, 0, 5 * MIB);
	ck_assert_uint_eq(stats().misses, misses);

	ck_assert_int_eq(pc_pin(scan->mapping, 0, 4 * MIB), -ENOSPC);
	ck_assert(!pc_is_pinned(scan->mapping));
	set_cache_size(8 * MIB, -EBUSY);
	pc_unpin(file->mapping);
	ck_assert_uint_eq(pc_reclaim(cache, UINT64_MAX), 5 * MIB / PAGE);
	file_close(file);
	file_close(scan);
	stop_cache();
}
END_TEST

START_TEST(a_small_write_to_a_large_folio_is_a_small_write_back)
{
	struct file *file;

	start(16 * MIB, 256 * KIB, MIB);
	file = file_new(MIB, 0);
	read_range(file, 0, MIB);
	ck_assert_uint_eq(file_state(file).resident_entries, 4);
	fill_range(file, 70000, 10, 'x');
	ck_assert_int_eq(pc_sync(file->mapping, 0, PC_TO_END), 0);
	ck_assert_uint_eq(stats().source_write_bytes, 10);
	file_close(file);
	stop_cache();
}
END_TEST

static bool flusher_is_idle(void)
{
	bool idle;

	pthread_mutex_lock(&cache->writeback->lock);
	idle = cache->writeback->idle;
	pthread_mutex_unlock(&cache->writeback->lock);
	return idle;
}

START_TEST(old_dirty_data_is_written_unasked)
{
	struct pc_config config = quiet_config(16 * MIB);
	struct file *file;

	config.tunables.dirty_age_ms = 30;
	start_cache(&config);
	file = file_new(0, MIB);
	/* The second time, the flusher has gone to sleep with no timer. */
	for (uint64_t size = 1; size <= 2; size++) {
		fill_range(file, 0, size, 'x');
		wait_until(stats().source_write_bytes == 2 * size - 1);
		wait_until(!pc_is_dirty(file->mapping) && flusher_is_idle());
	}
	ck_assert(!pc_is_dirty(file->mapping));
	file_close(file);
	stop_cache();
}
END_TEST

/* Lets each read's readahead finish, so that the counts are the rule's. */
static uint64_t misses_of_a_pass(enum pc_advice advice, uint64_t stride)
{
	struct file *file = hole_new(48 * MIB);
	uint64_t before = stats().misses;

	pc_ra_advise(&file->ra, advice);
	for (uint64_t at = 0; at < 48 * MIB; at += stride) {
		read_range(file, at, 128 * KIB);
		wait_until(work_queue_idle(&cache->readers));
	}
	file_close(file);
	return stats().misses - before;
}

START_TEST(readahead_serves_a_scan_and_leaves_random_reads_alone)
{
	struct pc_config config;
	uint64_t ahead;

	pc_config_init(&config, 16 * MIB);
	config.policy = _i ? PC_POLICY_CLASSIC : PC_POLICY_TUNED;
	start_cache(&config);
	ck_assert_uint_eq(misses_of_a_pass(PC_ADVICE_NORMAL, 128 * KIB), 32);
	/* Nothing was evicted before its reader came, and read twice. */
	ck_assert_uint_eq(stats().source_read_bytes, 48 * MIB);

	ahead = stats().readahead_pages;
	misses_of_a_pass(PC_ADVICE_RANDOM, 128 * KIB);
	ck_assert_uint_eq(stats().readahead_pages, ahead);
	misses_of_a_pass(PC_ADVICE_NORMAL, MIB);
	ck_assert_uint_le(stats().readahead_pages, ahead + 128);
	stop_cache();
}
END_TEST

START_TEST(a_peek_changes_nothing)
{
	char *page = aligned_alloc(PAGE, PAGE);
	struct file *file;

	start(16 * MIB, PAGE, MIB);
	file = file_new(PAGE + 1, 0);
	ck_assert_int_eq(pc_peek(file->mapping, 1, page), 0);
	ck_assert_int_eq(page[0], pattern(PAGE));
	ck_assert_int_eq(page[1], 0);
	ck_assert_uint_eq(stats().misses + stats().source_read_bytes +
				  pc_span(file->mapping),
			  0);
	free(page);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(pages_return_once_the_nodes_that_took_their_place_are_gone)
{
	const uint64_t size = 64 * MIB, stride = 1UL << 42;
	struct file *sparse, *dense;

	start(size, 256 * KIB, 0);
	sparse = hole_new(INT64_MAX);
	dense = hole_new(4 * size);
	for (uint64_t page = 0; page < size / PAGE; page++)
		ck_assert(file_read(sparse, page * stride, NULL, 1) == 1);
	ck_assert_uint_lt(stats().state.resident_pages, size / PAGE * 3 / 4);

	/* By eviction, which never wakes the reaper. */
	pc_reclaim(cache, UINT64_MAX);
	xa_barrier();
	read_range(dense, 0, 2 * size);
	/* Less what the dense file's own nodes may take. */
	ck_assert_uint_gt(stats().state.resident_pages, size / PAGE * 99 / 100);
	file_close(sparse);
	file_close(dense);
	stop_cache();
}
END_TEST

START_TEST(a_bad_spot_does_not_keep_the_flusher_from_the_rest)
{
	struct file *file;

	start(16 * MIB, PAGE, MIB);
	file = file_new(0, MIB);
	file->write_error = -EIO;
	file->good_from = PAGE;
	fill_range(file, 0, PAGE, 'a');
	fill_range(file, 2 * PAGE, PAGE, 'b');
	while (stats().writeback_errors < 3) {
		flusher_urge(cache);
		usleep(200);
	}
	ck_assert_uint_eq(file_state(file).dirty_pages, 1);
	file_close(file);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, every_page_of_a_tiny_cache_is_usable);
	tcase_add_test(tests, a_shadow_costs_at_most_ten_bytes);
	tcase_add_test(tests,
		       the_shrinker_holds_the_limit_and_takes_the_oldest);
	tcase_add_test(tests, the_nodes_of_sparse_pages_come_out_of_the_budget);
	tcase_add_loop_test(tests,
			    shrinking_returns_memory_and_growing_uses_it_again,
			    0, 2);
	tcase_add_test(tests, a_shrink_that_would_strand_dirty_data_is_refused);
	tcase_add_test(tests,
		       a_pinned_file_survives_a_scan_and_so_does_what_it_gains);
	tcase_add_test(tests,
		       a_small_write_to_a_large_folio_is_a_small_write_back);
	tcase_add_test(tests, old_dirty_data_is_written_unasked);
	tcase_add_loop_test(
		tests, readahead_serves_a_scan_and_leaves_random_reads_alone, 0,
		2);
	tcase_add_test(tests, a_peek_changes_nothing);
	tcase_add_test(
		tests,
		pages_return_once_the_nodes_that_took_their_place_are_gone);
	tcase_add_test(tests,
		       a_bad_spot_does_not_keep_the_flusher_from_the_rest);
}
