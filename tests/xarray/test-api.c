// SPDX-License-Identifier: MIT
/* The self-locking calls: what the model test does not reach, and bad input. */
#include "node.h"
#include "suite.h"

START_TEST(entries_are_told_apart)
{
	expect(xa_to_value(xa_mk_value(LONG_MAX)) == LONG_MAX);
	expect(xa_is_value(xa_mk_value(0)) && !xa_is_value(mk_pointer(0)));
	expect(!xa_is_err(xa_mk_value(LONG_MAX)) && !xa_is_err((void *)-4L));
	expect(!xa_err(NULL) && !xa_err(XA_RESERVED_ENTRY));
	expect(xa_err(mk_error(-1)) == -1 && xa_err(mk_error(-4095)) == -4095);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
	void *bad[] = { (void *)0x1002, XA_RESERVED_ENTRY, mk_error(-ENOMEM) };
	unsigned long id = 0;

	fill_values(&array, 0, 1);
	for (int i = 0; i < 3; i++) {
		expect(xa_err(xa_store(&array, 1, bad[i])) == -EINVAL);
		expect(xa_err(xa_cmpxchg(&array, 1, NULL, bad[i])) == -EINVAL);
		expect(xa_insert(&array, 1, bad[i]) == -EINVAL);
		expect(xa_store_range(&array, 1, 2, bad[i]) == -EINVAL);
		expect(xa_alloc(&array, &id, bad[i], 0, 9) == -EINVAL);
	}
	expect(xa_store_range(&array, 2, 1, NULL) == -EINVAL);
	expect(xa_alloc(&array, &id, NULL, 2, 1) == -EINVAL);
	expect(xa_trim(&array, 2, 1, 0, NULL) == -EINVAL);
	expect(xa_trim(&array, 0, 1, XA_MARK_BIT(XA_PRESENT), NULL) == -EINVAL);
	xa_clear_mark(&array, 0, XA_PRESENT);
	xa_set_mark(&array, 0, 7);
	expect(!xa_get_mark(&array, 0, 7) && !xa_marked(&array, 7));
	expect(!xa_find(&array, &id, 9, 7));
	expect(xa_erase(&array, 0) == xa_mk_value(0) && xa_empty(&array));
}
END_TEST

START_TEST(a_zeroed_array_uses_the_default_pool)
{
	static DEFINE_XARRAY(xa);
	struct xa_pool_stats stats;

	fill_values(&xa, 0, 1);
	xa_pool_stats(NULL, &stats);
	expect(stats.nodes == 1 && !stats.value_nodes);
	xa_destroy(&xa);
	expect(!xa_load(&xa, 0));
}
END_TEST

START_TEST(a_reserved_index_is_taken_but_reads_as_absent)
{
	unsigned long index = 0;

	expect(!xa_reserve(&array, 1000) && !xa_reserve(&array, 1000));
	expect(!xa_load(&array, 1000));
	expect(!xa_find(&array, &index, ULONG_MAX, XA_PRESENT));
	expect(xa_insert(&array, 1000, mk_pointer(1)) == -EBUSY);
	xa_pool_fail_after(pool, 0);
	expect(!xa_store(&array, 1000, mk_pointer(1)));
	expect(xa_pool_fail_after(pool, -1) == 0);
	xa_release(&array, 1000);
	expect(xa_erase(&array, 1000) == mk_pointer(1));
	expect(!xa_reserve(&array, 5));
	xa_release(&array, 5);
	expect(xa_empty(&array));
}
END_TEST

START_TEST(allocation_reuses_holes_in_full_subtrees)
{
	unsigned long count = 2 * XA_SLOTS * XA_SLOTS + 1, id;

	for (unsigned long i = 0; i < count; i++)
		expect(!xa_alloc(&array, &id, mk_pointer(i), 0, ULONG_MAX) &&
		       id == i);
	expect(xa_alloc(&array, &id, NULL, 0, count - 1) == -EBUSY);
	xa_erase(&array, XA_SLOTS + 1);
	expect(!xa_trim(&array, count - 3, count - 3, 0, NULL));
	expect_sound(&array);
	expect(!xa_alloc(&array, &id, NULL, 0, count) && id == XA_SLOTS + 1);
	expect(!xa_alloc(&array, &id, NULL, 0, count) && id == count - 3);

	expect(!xa_store_range(&array, 0, ULONG_MAX, mk_pointer(0)));
	expect(xa_alloc(&array, &id, NULL, 0, ULONG_MAX) == -EBUSY);
}
END_TEST

START_TEST(cyclic_allocation_wraps_and_says_so)
{
	unsigned long min = _i ? ULONG_MAX - 2 : 1, max = min + 2, next = 0, id;

	for (int i = 0; i < 3; i++) {
		expect(!xa_alloc_cyclic(&array, &id, NULL, min, max, &next));
		expect(id == min + i);
		if (!i)
			xa_erase(&array, id);
	}
	expect(xa_alloc_cyclic(&array, &id, NULL, min, max, &next) == 1);
	expect(id == min);
	expect(xa_alloc_cyclic(&array, &id, NULL, min, max, &next) == -EBUSY);
	expect(next == min + 1);
}
END_TEST

START_TEST(a_loop_may_erase_and_ends_at_the_last_index)
{
	unsigned long index, seen = 0;
	void *entry;

	fill_values(&array, 0, 100);
	xa_store(&array, ULONG_MAX, mk_pointer(0));
	xa_set_mark(&array, ULONG_MAX, XA_MARK_1);
	xa_for_each_marked(&array, index, entry, XA_MARK_1)
		seen += index == ULONG_MAX ? 1000 : 1;
	xa_for_each(&array, index, entry)
		seen += xa_erase(&array, index) == entry;
	expect(seen == 1101 && xa_empty(&array));
}
END_TEST

START_TEST(the_checker_notices_damage)
{
	struct xa_node *leaf, saved;

	fill_values(&array, 0, XA_SLOTS + 1);
	leaf = to_child(array.root->slots[0]);
	saved = *leaf;
	switch (_i) {
	case 0:
		leaf->index++;
		break;
	case 1:
		leaf->values--;
		break;
	case 2:
		bits_set(&leaf->with[XA_MARK_1], 3);
		break;
	case 3:
		leaf->slots[3] = NULL;
		break;
	default:
		leaf->slots[3] = mk_pointer(0);
		leaf->values--;
	}
	expect(xa_check(&array));
	*leaf = saved;
}
END_TEST

void add_api_tests(TCase *tests)
{
	tcase_add_test(tests, entries_are_told_apart);
	tcase_add_test(tests, bad_arguments_are_refused);
	tcase_add_test(tests, a_zeroed_array_uses_the_default_pool);
	tcase_add_test(tests, a_reserved_index_is_taken_but_reads_as_absent);
	tcase_add_test(tests, allocation_reuses_holes_in_full_subtrees);
	tcase_add_loop_test(tests, cyclic_allocation_wraps_and_says_so, 0, 2);
	tcase_add_test(tests, a_loop_may_erase_and_ends_at_the_last_index);
	tcase_add_loop_test(tests, the_checker_notices_damage, 0, 5);
}
