// SPDX-License-Identifier: MIT
/* Which open files hear of an error, and how often. */
#include "../fixture.h"

static struct file *start(void)
{
	struct pc_config config = quiet_config(16 * MIB);

	start_cache(&config);
	return file_new(0, MIB);
}

static int new_open_error(struct file *file)
{
	struct pc_ra_state ra;

	pc_ra_init(&ra, file->mapping);
	return pc_check_error(&ra, file->mapping);
}

static void fail_write_back(struct file *file)
{
	fill_failing(file, 0, 10, -ENOSPC);
	ck_assert_int_eq(pc_sync(file->mapping, 0, PC_TO_END), -ENOSPC);
}

static void retry_write_back(struct file *file)
{
	file->write_error = 0;
	ck_assert_int_eq(pc_sync(file->mapping, 0, PC_TO_END), 0);
}

START_TEST(each_open_file_hears_of_an_error_once)
{
	struct file *file = start();
	struct pc_ra_state other;

	pc_ra_init(&other, file->mapping);
	pc_mapping_set_error(file->mapping, 0);
	ck_assert_int_eq(pc_check_error(&other, file->mapping), 0);
	for (int i = 0; i < 2; i++) {
		pc_mapping_set_error(file->mapping, -EIO);
		ck_assert_int_eq(pc_check_error(&other, file->mapping), -EIO);
		ck_assert_int_eq(pc_check_error(&other, file->mapping), 0);
		ck_assert_int_eq(new_open_error(file), 0);
		ck_assert_int_eq(pc_check_error(&file->ra, file->mapping),
				 -EIO);
		ck_assert_int_eq(pc_check_error(&file->ra, file->mapping), 0);
	}
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(a_new_open_hears_of_an_error_that_nobody_has)
{
	struct file *file = start();

	pc_mapping_set_error(file->mapping, -EIO);
	ck_assert_int_eq(new_open_error(file), -EIO);
	ck_assert_int_eq(new_open_error(file), 0);
	fail_write_back(file);
	/* Dropping clean folios rebuilds nodes, and must keep the failure. */
	ck_assert_int_eq(file_truncate(file, MIB), 0);
	read_range(file, 0, MIB);
	ck_assert_int_eq(pc_dontneed(file->mapping, 0, PC_TO_END), 0);
	ck_assert_int_eq(new_open_error(file), -ENOSPC);
	file_close(file);
	stop_cache();
}
END_TEST

/* By a retry, a truncate and a punch. Other data is still dirty. */
START_TEST(a_new_open_does_not_hear_of_a_mended_error)
{
	struct file *file = start();

	ck_assert_int_eq(file_truncate(file, MIB), 0);
	fail_write_back(file);
	if (_i == 0)
		retry_write_back(file);
	else if (_i == 1)
		ck_assert_int_eq(file_truncate(file, 0), 0);
	else
		ck_assert_int_eq(file_punch(file, 0, 10), 0);
	fill_range(file, 2 * PAGE, 1, 'b');
	ck_assert_int_eq(new_open_error(file), 0);
	ck_assert_int_eq(pc_check_error(&file->ra, file->mapping), -ENOSPC);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(a_mended_error_does_not_hide_a_loss)
{
	struct file *file = start();

	pc_mapping_set_error(file->mapping, -EIO);
	fail_write_back(file);
	retry_write_back(file);
	ck_assert_int_eq(new_open_error(file), -EIO);
	file_close(file);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, each_open_file_hears_of_an_error_once);
	tcase_add_test(tests, a_new_open_hears_of_an_error_that_nobody_has);
	tcase_add_loop_test(tests, a_new_open_does_not_hear_of_a_mended_error,
			    0, 3);
	tcase_add_test(tests, a_mended_error_does_not_hide_a_loss);
}
