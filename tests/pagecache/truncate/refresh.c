// SPDX-License-Identifier: MIT
/* Files whose storage changes behind the cache. */
#include "../fixture.h"

static struct file *start(unsigned int strategy)
{
	struct pc_config config = quiet_config(16 * MIB);

	config.tunables.strategy = strategy;
	config.max_folio = PAGE;
	start_cache(&config);
	return file_new(MIB, 2 * MIB);
}

struct measure {
	struct file *file;
	uint64_t size;
};

static int measure_size(void *arg)
{
	struct measure *measure = arg;

	ck_assert(!pc_is_dirty(measure->file->mapping));
	measure->size = measure->file->stored_size;
	return 0;
}

static long refresh(struct file *file)
{
	struct measure measure = { file, 0 };

	return pc_refresh(file->mapping, &measure.size, measure_size, &measure);
}

START_TEST(a_read_past_shrunken_storage_is_stale_until_a_refresh)
{
	struct file *file = start(PC_TRIM);

	file->stored_size = PAGE + 1;
	ck_assert_int_eq(file_read(file, 0, NULL, MIB), -ESTALE);
	ck_assert_int_eq(file_write(file, 5 * PAGE, "a", 1), -ESTALE);
	ck_assert_uint_eq(file_state(file).resident_pages, 0);
	ck_assert_int_eq(refresh(file), 0);
	ck_assert_int_eq(file_read(file, 0, NULL, MIB), PAGE + 1);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(a_refresh_keeps_both_parties_bytes)
{
	struct file *file = start(_i);

	fill_range(file, 0, 10, 'a');
	file->stored[10] = 'b';
	file->stored_size = PAGE;
	ck_assert_int_eq(refresh(file), 0);
	ck_assert_uint_eq(pc_size(file->mapping), PAGE);
	assert_bytes(file, 0, 10, 'a');
	assert_bytes(file, 10, 1, 'b');
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(a_refresh_writes_what_was_dirtied_during_its_first_pass)
{
	struct file *file = start(PC_TRIM);
	struct task refreshing;

	fill_range(file, 8 * PAGE, PAGE, 'a');
	file->writes.shut = true;
	task_start(&refreshing, refresh, file);
	wait_until(file->writes.waiting);
	fill_range(file, 0, PAGE, 'b');
	file->writes.shut = false;
	ck_assert_int_eq(task_join(&refreshing), 0);
	ck_assert_uint_eq(file_state(file).resident_pages, 0);
	assert_bytes(file, 0, PAGE, 'b');
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(a_refresh_that_cannot_write_keeps_only_the_dirty_folios)
{
	struct file *file = start(_i);

	ck_assert_int_eq(pc_pin(file->mapping, 0, PC_TO_END), 0);
	fill_failing(file, PAGE, PAGE, -EDQUOT);
	file->stored[0] = 'b';
	ck_assert_int_eq(refresh(file), -EDQUOT);
	ck_assert_uint_eq(pc_size(file->mapping), MIB);
	ck_assert_uint_eq(file_state(file).resident_pages, 1);
	assert_bytes(file, 0, 1, 'b');
	assert_bytes(file, PAGE, PAGE, 'a');
	assert_sound();
	file_close(file);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests,
		       a_read_past_shrunken_storage_is_stale_until_a_refresh);
	tcase_add_loop_test(tests, a_refresh_keeps_both_parties_bytes, 0, 3);
	tcase_add_test(tests,
		       a_refresh_writes_what_was_dirtied_during_its_first_pass);
	tcase_add_loop_test(
		tests, a_refresh_that_cannot_write_keeps_only_the_dirty_folios,
		0, 3);
}
