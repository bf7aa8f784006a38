// SPDX-License-Identifier: MIT
/*
 * Tests eviction order through the whole cache, with the default shadow_limit:
 * both policies, in small folios and in large ones with readahead.
 */
#include "../fixture.h"

#define CACHE (48 * MIB)
#define VARIANTS 4

static void begin(int variant)
{
	struct pc_config config;

	pc_config_init(&config, CACHE);
	config.policy = variant / 2 ? PC_POLICY_CLASSIC : PC_POLICY_TUNED;
	config.max_folio = variant % 2 ? 256 * KIB : PAGE;
	if (config.max_folio == PAGE)
		config.tunables.readahead = 0;
	start_cache(&config);
}

/* Readahead makes hits of what was not cached, so ask the source instead. */
static double percent_fetched(struct file *file, int passes)
{
	uint64_t before = stats().source_read_bytes;
	uint64_t size = pc_size(file->mapping);

	while (passes--) {
		/*
		 * Readahead that lags would make the result a matter of luck.
		 */
		for (uint64_t at = 0; at < size; at += MIB) {
			read_range(file, at, min_of(MIB, size - at));
			while (!work_queue_idle(&cache->readers))
				sched_yield();
		}
	}
	return 100.0 * (stats().source_read_bytes - before) / size;
}

START_TEST(hot_third_survives_a_scan)
{
	struct file *old, *hot, *scanned;

	begin(_i % VARIANTS);
	old = hole_new(2 * CACHE);
	hot = hole_new(CACHE / 3);
	scanned = hole_new(10 * CACHE);
	percent_fetched(old, _i / VARIANTS);
	percent_fetched(hot, 2);
	ck_assert_double_lt(percent_fetched(scanned, 1), 101);
	ck_assert_double_lt(percent_fetched(hot, 1), 5);
	file_close(old);
	file_close(hot);
	file_close(scanned);
	stop_cache();
}
END_TEST

START_TEST(new_working_set_takes_over_by_refaults)
{
	struct file *old, *next;

	begin(_i);
	old = hole_new(CACHE * 3 / 4);
	next = hole_new(CACHE * 3 / 4);
	percent_fetched(old, 5);
	percent_fetched(next, 4);
	ck_assert_double_lt(percent_fetched(next, 1), 5);
	ck_assert_uint_gt(stats().refault_activations, 0);
	file_close(old);
	file_close(next);
	stop_cache();
}
END_TEST

START_TEST(tuned_keeps_part_of_a_long_loop)
{
	struct file *file;

	begin(_i);
	file = hole_new(2 * CACHE);
	percent_fetched(file, 4);
	ck_assert_double_lt(percent_fetched(file, 1), 65);
	file_close(file);
	stop_cache();
}
END_TEST

/* 150 MiB through 64 MiB, once the cache is full of other files. */
START_TEST(tuned_takes_up_a_loop_by_its_third_pass)
{
	struct file *others[4], *file;

	begin(1);
	for (int i = 0; i < 4; i++) {
		others[i] = hole_new(CACHE / 3);
		percent_fetched(others[i], 1 + _i);
	}
	file = hole_new(CACHE / 64 * 150);
	/* Files that were used twice keep their place for two more passes. */
	percent_fetched(file, 2 + 2 * _i);
	ck_assert_double_lt(percent_fetched(file, 1), 65);
	for (int i = 0; i < 4; i++)
		file_close(others[i]);
	file_close(file);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	/* From a cold cache, and then from a full one. */
	tcase_add_loop_test(tests, hot_third_survives_a_scan, 0, 2 * VARIANTS);
	tcase_add_loop_test(tests, new_working_set_takes_over_by_refaults, 0,
			    VARIANTS);
	tcase_add_loop_test(tests, tuned_keeps_part_of_a_long_loop, 0, 2);
	tcase_add_loop_test(tests, tuned_takes_up_a_loop_by_its_third_pass, 0,
			    2);
}
