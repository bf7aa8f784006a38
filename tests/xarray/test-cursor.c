// SPDX-License-Identifier: MIT
/* The cursor's errors, its memory protocol, and its place across changes. */
#include "suite.h"

START_TEST(errors_stick_until_nomem_sets_nodes_aside)
{
	XA_STATE(xas, &array, 1UL << 40);

	fill_values(&array, 0, 1);
	xa_pool_fail_after(pool, 1);
	xa_lock(&array);
	xas_store(&xas, mk_pointer(1));
	expect(xas_error(&xas) == -ENOMEM);
	xas_set(&xas, 0);
	expect(!xas_load(&xas) && !xas_find(&xas, ULONG_MAX));
	expect(!xas_store(&xas, NULL) && xa_load(&array, 0));
	xa_unlock(&array);

	xa_pool_fail_after(pool, 0);
	expect(!xas_nomem(&xas) && xas_error(&xas) == -ENOMEM);
	expect(xas_nomem(&xas) && !xas_error(&xas));

	xa_pool_fail_after(pool, 0);
	xa_lock(&array);
	xas_set(&xas, 1UL << 40);
	xas_store(&xas, mk_pointer(1));
	xa_unlock(&array);
	expect(!xas_nomem(&xas) && !xas_error(&xas));
	expect(xa_load(&array, 1UL << 40) == mk_pointer(1));
}
END_TEST

START_TEST(impossible_orders_and_splits_fail)
{
	XA_STATE_ORDER(xas, &array, 5, 64);

	store_order(&array, 0, 63, mk_pointer(1));
	xa_lock(&array);
	xas_store(&xas, mk_pointer(2));
	expect(xas_error(&xas) == -EINVAL);
	xas_set_err(&xas, 0);
	xas_split(&xas, 0);
	expect(xas_error(&xas) == -ENOMEM && !xas_nomem(&xas));
	xa_unlock(&array);
	expect(xa_get_order(&array, LONG_MAX) == 63);
	expect(xa_load(&array, 0) == mk_pointer(1));
}
END_TEST

/* The page cache's lockless lookup depends on this. */
START_TEST(reload_sees_every_kind_of_removal)
{
	XA_STATE(xas, &array, XA_SLOTS + 1);
	struct xa_cut cut;

	xa_cut_init(&cut, &array);
	fill_values(&array, 0, 3 * XA_SLOTS);
	xa_read_lock();
	expect(xas_load(&xas) == xa_mk_value(XA_SLOTS + 1));
	if (_i == 0) {
		xa_erase(&array, XA_SLOTS + 1);
	} else if (_i == 1) {
		expect(xa_pool_shrink(pool, 2, NULL) == 2);
	} else if (_i == 2) {
		xa_destroy(&array);
	} else {
		xa_lock(&array);
		expect(!xa_trim_locked(&cut, _i - 3, ULONG_MAX, 0));
		xa_unlock(&array);
	}
	expect(!xas_reload(&xas));
	xa_read_unlock();
	expect(xa_cut_reap(&cut, ULONG_MAX, NULL));
}
END_TEST

START_TEST(a_paused_search_outlives_its_node)
{
	XA_STATE(xas, &array, 3);

	store_order(&array, 0, 2, mk_pointer(1));
	xa_read_lock();
	expect(xas_find(&xas, ULONG_MAX) == mk_pointer(1));
	xas_pause(&xas);
	xa_read_unlock();

	xa_destroy(&array);
	xa_barrier();
	xa_pool_release(pool);
	fill_values(&array, 0, 6);
	xa_read_lock();
	expect(xas_find(&xas, ULONG_MAX) == xa_mk_value(4));
	xa_read_unlock();
}
END_TEST

START_TEST(next_and_prev_visit_every_index_and_wrap)
{
	XA_STATE(xas, &array, ULONG_MAX);

	store_order(&array, 0, 1, mk_pointer(1));
	xa_store(&array, ULONG_MAX, mk_pointer(2));
	xa_read_lock();
	expect(xas_next(&xas) == mk_pointer(2));
	expect(xas_next(&xas) == mk_pointer(1) && xas_index(&xas) == 0);
	expect(xas_next(&xas) == mk_pointer(1) && !xas_next(&xas));
	expect(xas_prev(&xas) && xas_prev(&xas));
	expect(xas_prev(&xas) == mk_pointer(2));
	xa_read_unlock();
}
END_TEST

START_TEST(a_store_follows_a_walk_of_its_conflicts)
{
	XA_STATE_ORDER(xas, &array, 128, 7);
	unsigned long conflicts = 0;
	void *entry;

	fill_values(&array, 120, 200);
	xa_lock(&array);
	xas_for_each_conflict(&xas, entry)
		expect(entry == xa_mk_value(128 + conflicts++));
	xas_store(&xas, mk_pointer(1));
	xa_unlock(&array);
	expect(conflicts == 128 && xa_get_order(&array, 128) == 7);
	expect(xa_load(&array, 127) == xa_mk_value(127));
	expect(xa_load(&array, 256) == xa_mk_value(256));
}
END_TEST

START_TEST(erasing_beside_the_first_child_lowers_the_root)
{
	fill_values(&array, 0, 1);
	store_order(&array, XA_SLOTS, XA_SLOT_BITS, mk_pointer(1));
	expect(xa_erase(&array, XA_SLOTS) == mk_pointer(1));
	expect(pool_stats().nodes == 1);
}
END_TEST

void add_cursor_tests(TCase *tests)
{
	tcase_add_test(tests, erasing_beside_the_first_child_lowers_the_root);
	tcase_add_test(tests, errors_stick_until_nomem_sets_nodes_aside);
	tcase_add_test(tests, impossible_orders_and_splits_fail);
	tcase_add_loop_test(tests, reload_sees_every_kind_of_removal, 0, 5);
	tcase_add_test(tests, a_paused_search_outlives_its_node);
	tcase_add_test(tests, next_and_prev_visit_every_index_and_wrap);
	tcase_add_test(tests, a_store_follows_a_walk_of_its_conflicts);
}
