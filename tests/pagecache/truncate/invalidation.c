// SPDX-License-Identifier: MIT
/* Truncate, punch and DONTNEED give the same results under every strategy. */
#include "../fixture.h"

/* Each strategy, with small folios and with large ones. */
#define VARIANTS 6

static void start(int variant)
{
	struct pc_config config = quiet_config(16 * MIB);

	config.tunables.strategy = variant % 3;
	config.max_folio = variant < 3 ? PAGE : 256 * KIB;
	start_cache(&config);
}

static uint64_t cached_pages(struct file *file, uint64_t index, uint64_t count)
{
	uint64_t kinds[PC_PAGE_KINDS], sum = 0;

	pc_census(file->mapping, index, count, kinds);
	for (int kind = 0; kind < PC_PAGE_KINDS; kind++)
		sum += kinds[kind];
	return sum;
}

START_TEST(truncate_leaves_no_pages_shadows_or_nodes)
{
	struct file *file;

	start(_i);
	file = hole_new(64 * MIB);
	read_range(file, 0, 64 * MIB);
	ck_assert_uint_eq(file_state(file).resident_pages, 16 * MIB / PAGE);
	ck_assert_uint_eq(file_state(file).shadow_pages, 48 * MIB / PAGE);
	ck_assert_int_eq(file_truncate(file, 0), 0);
	pc_drain(cache);
	ck_assert_uint_eq(stats().state.resident_pages, 0);
	ck_assert_uint_eq(stats().state.shadow_pages, 0);
	ck_assert_uint_eq(stats().tree_nodes, 0);
	ck_assert_uint_eq(stats().pending_free, 0);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(what_was_truncated_comes_back_as_zeros)
{
	struct file *file;

	start(_i);
	file = file_new(0, MIB);
	fill_range(file, 0, MIB, 'x');
	ck_assert_int_eq(file_truncate(file, 100), 0);
	ck_assert_int_eq(file_truncate(file, MIB), 0);
	for (int evicted = 0; evicted < 2; evicted++) {
		assert_bytes(file, 0, 100, 'x');
		assert_bytes(file, 100, MIB - 100, 0);
		ck_assert_int_eq(pc_evict(file->mapping), 0);
	}
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(a_change_that_storage_refuses_leaves_the_data)
{
	struct file *file;

	start(_i);
	file = file_new(0, MIB);
	fill_range(file, 0, MIB, 'x');
	file->change_error = -EPERM;
	ck_assert_int_eq(file_truncate(file, 5000), -EPERM);
	ck_assert_int_eq(file_punch(file, 5000, 300000), -EPERM);
	assert_bytes(file, 0, MIB, 'x');
	ck_assert_uint_eq(file_state(file).dirty_pages, MIB / PAGE);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(punching_the_unwritten_end_still_extends_storage)
{
	struct file *file;

	start(_i);
	file = file_new(0, MIB);
	fill_range(file, 0, MIB, 'x');
	ck_assert_int_eq(file_punch(file, 10, 2 * MIB), 0);
	ck_assert_int_eq(pc_evict(file->mapping), 0);
	ck_assert_uint_eq(file->stored_size, MIB);
	assert_bytes(file, 0, 10, 'x');
	assert_bytes(file, 10, MIB - 10, 0);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(dontneed_drops_exactly_the_whole_pages_of_its_range)
{
	const uint64_t pages = 8 * MIB / PAGE, first = 71, end = 1501;
	struct file *file;

	start(_i);
	file = file_new(8 * MIB, 0);
	read_range(file, 0, 8 * MIB);
	ck_assert_uint_eq(pc_reclaim(cache, pages / 2), pages / 2);
	ck_assert_int_eq(pc_dontneed(file->mapping, first * PAGE - 1,
				     (end - first) * PAGE + 2),
			 0);
	ck_assert_uint_eq(cached_pages(file, first, end - first), 0);
	ck_assert_uint_eq(cached_pages(file, 0, pages), pages - (end - first));
	assert_sound();
	assert_pattern(file, 0, 8 * MIB);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(dontneed_keeps_dirty_and_pinned_pages_and_starts_write_back)
{
	struct file *file;

	start(_i);
	file = file_new(4 * MIB + 1, 0);
	fill_range(file, 2 * MIB, PAGE, 'd');
	read_range(file, MIB, 3 * MIB + 1);
	ck_assert_int_eq(pc_pin(file->mapping, 0, MIB), 0);
	ck_assert_int_eq(pc_dontneed(file->mapping, 0, 4 * MIB + 1), 0);
	ck_assert_uint_eq(file_state(file).resident_pages, MIB / PAGE + 1);
	wait_until(!pc_is_dirty(file->mapping));
	assert_sound();
	ck_assert_int_eq(file->stored[2 * MIB], 'd');
	file_close(file);
	stop_cache();
}
END_TEST

static long truncate_to_100(struct file *file)
{
	return file_truncate(file, 100);
}

START_TEST(a_reader_of_the_edge_page_is_not_sent_its_zeros)
{
	struct task truncating;
	struct pc_folio_vec vec;
	struct file *file;

	start(_i);
	file = file_new(MIB, 0);
	read_range(file, 0, MIB);
	ck_assert_int_eq(pc_read(file->mapping, &file->ra, 0, PAGE, &vec),
			 PAGE);
	task_start(&truncating, truncate_to_100, file);
	assert_blocked(&truncating);
	ck_assert_int_eq(((char *)vec.iov[0].iov_base)[200], pattern(200));
	pc_folio_vec_release(&vec);
	ck_assert_int_eq(task_join(&truncating), 0);
	file_close(file);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, truncate_leaves_no_pages_shadows_or_nodes, 0,
			    VARIANTS);
	tcase_add_loop_test(tests, what_was_truncated_comes_back_as_zeros, 0,
			    VARIANTS);
	tcase_add_loop_test(tests,
			    a_change_that_storage_refuses_leaves_the_data, 0,
			    VARIANTS);
	tcase_add_loop_test(tests,
			    punching_the_unwritten_end_still_extends_storage, 0,
			    VARIANTS);
	tcase_add_loop_test(tests,
			    dontneed_drops_exactly_the_whole_pages_of_its_range,
			    0, VARIANTS);
	tcase_add_loop_test(
		tests,
		dontneed_keeps_dirty_and_pinned_pages_and_starts_write_back, 0,
		VARIANTS);
	tcase_add_loop_test(tests,
			    a_reader_of_the_edge_page_is_not_sent_its_zeros, 0,
			    VARIANTS);
}
