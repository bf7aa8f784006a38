// SPDX-License-Identifier: MIT
/* A peek changes nothing, and holds nobody up. */
#include "../fixture.h"

static _Alignas(PAGE) char page[PAGE];

static long peek_second_page(struct file *file)
{
	return pc_peek(file->mapping, 1, page);
}

/* At a shadow, and at a swap entry. */
START_TEST(a_peek_leaves_the_counters_as_they_were)
{
	struct pc_config config = quiet_config(16 * MIB);
	struct pc_stats before, after;
	struct file *file;

	config.scratch = _i;
	start_cache(&config);
	if (config.scratch)
		add_swap(NULL);
	file = file_new(0, MIB);
	fill_range(file, 0, MIB, 'a');
	ck_assert_int_eq(config.scratch ? pc_evict(file->mapping) :
					  pc_sync_all(cache),
			 0);
	pc_reclaim(cache, UINT64_MAX);
	assert_sound();
	before = stats();
	ck_assert_uint_eq(before.state.resident_pages, 0);
	ck_assert_int_eq(peek_second_page(file), 0);
	ck_assert_int_eq(page[PAGE - 1], 'a');
	after = stats();
	ck_assert_mem_eq(&before, &after, sizeof(before));
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(writes_go_on_while_a_peek_waits_for_storage)
{
	struct pc_config config = quiet_config(16 * MIB);
	struct task peeking;
	struct file *file;

	start_cache(&config);
	file = file_new(MIB, 0);
	file->reads.shut = true;
	task_start(&peeking, peek_second_page, file);
	wait_until(file->reads.waiting);
	fill_range(file, 0, PAGE, 'a');
	file->reads.shut = false;
	ck_assert_int_eq(task_join(&peeking), 0);
	ck_assert_int_eq(page[0], pattern(PAGE));
	file_close(file);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_peek_leaves_the_counters_as_they_were, 0,
			    2);
	tcase_add_test(tests, writes_go_on_while_a_peek_waits_for_storage);
}
