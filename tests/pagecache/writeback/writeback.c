// SPDX-License-Identifier: MIT
/* Write-back gives storage the bytes that were written, and no others. */
#include "../fixture.h"

static const uint64_t folio_sizes[] = { PAGE, 256 * KIB };

/* A file of 1 MiB, all cached, whose storage a second party then rewrites. */
static struct file *start_stale(uint64_t max_folio)
{
	struct pc_config config = quiet_config(64 * MIB);
	struct file *file;

	config.max_folio = max_folio;
	start_cache(&config);
	file = file_new(MIB, 8 * MIB);
	read_range(file, 0, MIB);
	memset(file->stored, 'x', MIB);
	return file;
}

static void sync_file(struct file *file)
{
	ck_assert_int_eq(pc_sync(file->mapping, 0, PC_TO_END), 0);
}

static uint64_t count_stored(struct file *file, char byte)
{
	uint64_t count = 0;

	for (uint64_t at = 0; at < file->stored_size; at++)
		count += file->stored[at] == byte;
	return count;
}

static void stop(struct file *file)
{
	assert_sound();
	file_close(file);
	stop_cache();
}

START_TEST(the_bytes_between_two_writes_are_not_written)
{
	struct file *file = start_stale(folio_sizes[_i]);

	fill_range(file, 10, 1, 'a');
	fill_range(file, 12, 1, 'a');
	fill_range(file, 3 * PAGE - 1, 2, 'a');
	fill_range(file, 9 * PAGE, PAGE, 'a');
	ck_assert_uint_eq(file->write_calls, 0);
	sync_file(file);
	ck_assert_uint_eq(file->write_calls, 4);
	ck_assert_uint_eq(count_stored(file, 'a'), PAGE + 4);
	ck_assert_uint_eq(count_stored(file, 'x'), MIB - PAGE - 4);
	stop(file);
}
END_TEST

START_TEST(writes_that_touch_go_to_storage_in_one_call)
{
	struct file *file = start_stale(folio_sizes[_i]);

	/* Every other block first, and then the gaps. */
	for (uint64_t pass = 0; pass < 2; pass++) {
		for (uint64_t block = pass; block < 600; block += 2)
			fill_range(file, 700 * KIB + block * 1000, 1000, 'a');
	}
	sync_file(file);
	ck_assert_uint_eq(file->write_calls, 1);
	ck_assert_uint_eq(count_stored(file, 'a'), 600000);
	stop(file);
}
END_TEST

START_TEST(whole_pages_never_force_a_write_back)
{
	struct file *file = start_stale(256 * KIB);

	for (uint64_t at = MIB; at; at -= 2 * PAGE)
		fill_range(file, at - PAGE, PAGE, 'a');
	ck_assert_uint_eq(file->write_calls, 0);
	sync_file(file);
	ck_assert_uint_eq(count_stored(file, 'x'), MIB / 2);
	stop(file);
}
END_TEST

START_TEST(a_page_with_too_many_extents_is_written_back_first)
{
	struct file *file = start_stale(folio_sizes[_i]);

	for (uint64_t i = 0; i < EXTENTS_PER_PAGE; i++)
		fill_range(file, 10 * i, 5, 'a');
	file->write_error = -ENOSPC;
	ck_assert_int_eq(file_write(file, 1000, "a", 1), -ENOSPC);
	ck_assert_int_eq(file_punch(file, 2, 1), -ENOSPC);
	assert_pattern(file, 1000, 1);
	assert_bytes(file, 0, 5, 'a');

	file->write_error = 0;
	fill_range(file, 1000, 1, 'a');
	ck_assert_uint_eq(count_stored(file, 'a'), 5UL * EXTENTS_PER_PAGE);
	sync_file(file);
	ck_assert_uint_eq(count_stored(file, 'x'),
			  MIB - 5UL * EXTENTS_PER_PAGE - 1);
	stop(file);
}
END_TEST

START_TEST(punched_and_truncated_bytes_are_not_written)
{
	struct file *file = start_stale(folio_sizes[_i]);

	fill_range(file, 100, 100, 'a');
	fill_range(file, 5 * PAGE + 100, 10, 'a');
	fill_range(file, 5 * PAGE + 200, 10, 'a');
	fill_range(file, 6 * PAGE + 100, 10, 'a');
	ck_assert_int_eq(file_punch(file, 120, 10), 0);
	ck_assert_int_eq(file_truncate(file, 6 * PAGE + 50), 0);
	memset(file->stored + 120, 'x', 10);
	sync_file(file);
	ck_assert_uint_eq(file->stored_size, 6 * PAGE + 50);
	ck_assert_uint_eq(count_stored(file, 'a'), 110);
	ck_assert_uint_eq(count_stored(file, 'x'), file->stored_size - 110);
	stop(file);
}
END_TEST

START_TEST(storage_learns_the_size_though_the_end_was_punched)
{
	struct file *file = start_stale(folio_sizes[_i]);

	fill_range(file, 2 * MIB, 2 * PAGE + 10, 'a');
	ck_assert_int_eq(file_punch(file, MIB, 4 * MIB), 0);
	sync_file(file);
	ck_assert_uint_eq(file->stored_size, 2 * MIB + 2 * PAGE + 10);
	ck_assert_uint_eq(stats().source_write_bytes, 1);
	ck_assert_uint_eq(count_stored(file, 'a'), 0);
	stop(file);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_bytes_between_two_writes_are_not_written,
			    0, 2);
	tcase_add_loop_test(tests, writes_that_touch_go_to_storage_in_one_call,
			    0, 2);
	tcase_add_test(tests, whole_pages_never_force_a_write_back);
	tcase_add_loop_test(tests,
			    a_page_with_too_many_extents_is_written_back_first,
			    0, 2);
	tcase_add_loop_test(tests, punched_and_truncated_bytes_are_not_written,
			    0, 2);
	tcase_add_loop_test(tests,
			    storage_learns_the_size_though_the_end_was_punched,
			    0, 2);
}
