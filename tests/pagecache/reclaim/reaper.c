// SPDX-License-Identifier: MIT
/*
 * Freeing what a trim has detached, however it lies in the pool and the lists.
 */
#include "pagecache/reclaim/internal.h"
#include "pagecache/reclaim/policy-tuned.h"

#include "../fixture.h"

#define FILE_PAGES 1000UL
#define CACHE_SIZE (16 * MIB)

enum layout {
	IN_ORDER,
	BACKWARDS,
	INTERLEAVED,
	SCATTERED,
	MIXED_SIZES,
	LAYOUTS
};

static void start(uint64_t max_folio)
{
	struct pc_config config = quiet_config(CACHE_SIZE);

	config.max_folio = max_folio;
	start_cache(&config);
}

static void read_pages(struct file *file, uint64_t page, uint64_t pages)
{
	read_range(file, page * PAGE, min_of(pages, FILE_PAGES - page) * PAGE);
}

static void fill_both(struct file *files[2], enum layout layout)
{
	uint64_t random = test_seed();

	for (uint64_t i = 0; i < FILE_PAGES && layout != IN_ORDER; i++) {
		if (layout == BACKWARDS)
			read_pages(files[0], FILE_PAGES - 1 - i, 1);
		for (int f = 0; f < 2 && layout == INTERLEAVED; f++)
			read_pages(files[f], i, 1);
		if (layout >= SCATTERED)
			read_pages(files[random_below(&random, 2)],
				   random_below(&random, FILE_PAGES),
				   layout == MIXED_SIZES ? i % 23 + 1 : 1);
	}
	for (int f = 0; f < 2; f++)
		read_pages(files[f], 0, FILE_PAGES);
}

/* An empty pool has merged every page back into a block of the largest size. */
static void assert_pool_whole(void)
{
	ck_assert_uint_eq(cache->pool.free, cache->pool.present);
	for (int order = 0; order < POOL_MAX_ORDER; order++)
		ck_assert(cds_list_empty(&cache->pool.blocks[order]));
}

static void truncate_and_drain(struct file *file, uint64_t pages)
{
	ck_assert_int_eq(file_truncate(file, pages * PAGE), 0);
	pc_drain(cache);
}

START_TEST(a_truncate_frees_its_own_pages_and_no_others)
{
	struct file *files[2], *next;

	start(_i == MIXED_SIZES ? 64 * KIB : PAGE);
	for (int f = 0; f < 2; f++)
		files[f] = file_new(FILE_PAGES * PAGE, 0);
	fill_both(files, _i);
	truncate_and_drain(files[0], 37);
	ck_assert_uint_eq(stats().state.resident_pages, FILE_PAGES + 37);
	assert_sound();

	/* Zeros land in every page that was freed. */
	next = hole_new(CACHE_SIZE);
	read_range(next, 0, CACHE_SIZE - (FILE_PAGES + 37) * PAGE);
	ck_assert_uint_eq(stats().evictions, 0);
	assert_pattern(files[0], 0, 37 * PAGE);
	assert_pattern(files[1], 0, FILE_PAGES * PAGE);

	file_close(next);
	for (int f = 0; f < 2; f++)
		file_close(files[f]);
	assert_sound();
	assert_pool_whole();
	stop_cache();
}
END_TEST

START_TEST(a_page_in_use_outlives_the_run_around_it)
{
	struct file *file, *next;
	struct pc_folio_vec vec;

	start(PAGE);
	file = file_new(FILE_PAGES * PAGE, 0);
	read_pages(file, 0, FILE_PAGES);
	ck_assert_int_eq(
		pc_read(file->mapping, &file->ra, 301 * PAGE, PAGE, &vec),
		PAGE);
	truncate_and_drain(file, 0);
	ck_assert_uint_eq(cache->pool.free, cache->pool.present - 1);

	next = hole_new(2 * CACHE_SIZE);
	read_range(next, 0, 2 * CACHE_SIZE);
	ck_assert_int_eq(*(char *)vec.iov[0].iov_base, pattern(301 * PAGE));
	pc_folio_vec_release(&vec);
	file_close(next);
	file_close(file);
	assert_sound();
	assert_pool_whole();
	stop_cache();
}
END_TEST

START_TEST(dirty_pages_within_a_run_are_uncounted)
{
	struct file *file;

	start(PAGE);
	file = file_new(FILE_PAGES * PAGE, 0);
	read_pages(file, 0, FILE_PAGES);
	for (uint64_t page = 0; page < FILE_PAGES; page += 10)
		fill_range(file, page * PAGE, PAGE, 'd');
	ck_assert_uint_eq(stats().state.dirty_pages, FILE_PAGES / 10);
	truncate_and_drain(file, 0);
	ck_assert_uint_eq(stats().state.dirty_pages, 0);
	assert_sound();
	assert_pool_whole();
	file_close(file);
	stop_cache();
}
END_TEST

/*
 * A reader may try for a reference on a free descriptor, and must not get it.
 */
START_TEST(freed_descriptors_refuse_references)
{
	struct file *file;

	start(PAGE);
	file = hole_new(FILE_PAGES * PAGE);
	read_pages(file, 0, FILE_PAGES);
	truncate_and_drain(file, 0);
	for (unsigned long page = 0; page < cache->pool.extent; page++)
		ck_assert(!folio_try_get(&cache->pool.folios[page]));
	file_close(file);
	stop_cache();
}
END_TEST

static unsigned long waiting_pages(void)
{
	return POLICY_STATE(&cache->lruvec->lru, struct tuned)->waiting;
}

START_TEST(the_policy_hears_of_readahead_that_leaves_in_a_run)
{
	struct file *file;

	start(PAGE);
	file = hole_new(4 * CACHE_SIZE);
	read_range(file, 0, 2 * CACHE_SIZE);
	pc_willneed(file->mapping, 3 * CACHE_SIZE, 64 * PAGE);
	wait_until(work_queue_idle(&cache->readers));
	read_range(file, 2 * CACHE_SIZE, 2 * MIB);
	ck_assert_uint_gt(waiting_pages(), 1);
	truncate_and_drain(file, 3 * CACHE_SIZE / PAGE);
	ck_assert_uint_eq(waiting_pages(), 0);
	file_close(file);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_truncate_frees_its_own_pages_and_no_others,
			    0, LAYOUTS);
	tcase_add_test(tests, a_page_in_use_outlives_the_run_around_it);
	tcase_add_test(tests, dirty_pages_within_a_run_are_uncounted);
	tcase_add_test(tests, freed_descriptors_refuse_references);
	tcase_add_test(tests,
		       the_policy_hears_of_readahead_that_leaves_in_a_run);
}
