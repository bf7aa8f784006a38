// SPDX-License-Identifier: MIT
/* What trim and the reaper promise beyond their result: cost and ownership. */
#include <string.h>
#include <sys/mman.h>

#include "pool.h"
#include "suite.h"

#define LEAVES (4 * XA_SLOTS)
#define ENTRIES (LEAVES * XA_SLOTS)

static struct xa_cut trim(unsigned long first, unsigned long last)
{
	struct xa_cut cut;

	xa_cut_init(&cut, &array);
	xa_lock(&array);
	expect(!xa_trim_locked(&cut, first, last, 0));
	xa_unlock(&array);
	return cut;
}

static struct xa_node *leaf_at(unsigned long index)
{
	XA_STATE(xas, &array, index);

	expect(xas_load(&xas));
	return xas.node;
}

START_TEST(trim_does_not_touch_what_it_unhooks)
{
	unsigned long chunk_entries = XA_CHUNK_NODES * XA_SLOTS;
	struct xa_chunk *middle;
	struct xa_cut cut;

	fill_values(&array, 0, 3 * chunk_entries + XA_SLOTS);
	middle = chunk_of(leaf_at(chunk_entries * 3 / 2));
	xa_cut_init(&cut, &array);

	/* With this, the trim is not of the whole tree. */
	xa_store(&array, 1UL << 40, xa_mk_value(0));
	expect(!mprotect(middle, XA_CHUNK_SIZE, PROT_NONE));
	xa_lock(&array);
	expect(!xa_trim_locked(&cut, 0, (1UL << 30) - 1, 0));
	xa_unlock(&array);
	expect(!mprotect(middle, XA_CHUNK_SIZE, PROT_READ | PROT_WRITE));
	expect(!xa_load(&array, chunk_entries));
	expect(xa_cut_reap(&cut, ULONG_MAX, NULL));
}
END_TEST

START_TEST(the_reaper_counts_a_leaf_of_values_from_its_header)
{
	struct xa_tally values = { 0, 0 };
	struct xa_reap how = { .values = &values };
	struct xa_node *leaf;
	struct xa_cut cut;

	fill_values(&array, 0, ENTRIES);
	store_order(&array, XA_SLOTS, 2, xa_mk_value(0));
	leaf = leaf_at(XA_SLOTS);
	cut = trim(0, ULONG_MAX);
	memset(leaf->slots, 0, sizeof(leaf->slots));
	expect(xa_cut_reap(&cut, ULONG_MAX, &how));
	expect(values.entries == ENTRIES - 3 && values.indices == ENTRIES);
}
END_TEST

START_TEST(a_reap_step_frees_what_it_is_allowed)
{
	unsigned long nodes;
	struct xa_cut cut;

	fill_values(&array, 0, ENTRIES);
	xa_pool_fail_after(pool, 0);
	xa_cut_init(&cut, &array);
	expect(!xa_cut_reserve(&cut, 0, ULONG_MAX));
	cut = trim(0, ULONG_MAX);
	expect(!xa_cut_reap(&cut, 0, NULL));
	for (nodes = pool_stats().nodes; nodes > 7; nodes -= 7) {
		expect(!xa_cut_reap(&cut, 7, NULL));
		expect(pool_stats().nodes == nodes - 7);
	}
	expect(xa_cut_reap(&cut, 7, NULL) && xa_cut_empty(&cut));
}
END_TEST

START_TEST(a_reserve_covers_a_tree_that_grows_after_it)
{
	struct xa_cut cut;

	xa_cut_init(&cut, &array);
	expect(!xa_cut_reserve(&cut, 1, ULONG_MAX - 1));
	fill_values(&array, 0, 2);
	expect(!xa_store(&array, ULONG_MAX - 1, mk_pointer(0)));
	xa_pool_fail_after(pool, 0);
	xa_lock(&array);
	expect(!xa_trim_locked(&cut, 1, ULONG_MAX - 1, 0));
	expect(xa_trim_locked(&cut, 0, 0, 0) == -EBUSY);
	xa_unlock(&array);
	expect(xa_cut_reap(&cut, ULONG_MAX, NULL));
	expect(xa_load(&array, 0) && pool_stats().nodes == 1);
}
END_TEST

START_TEST(the_shrinker_leaves_unhooked_nodes_to_the_reaper)
{
	struct xa_tally values = { 0, 0 };
	struct xa_reap how = { .values = &values };
	struct xa_cut cut;

	fill_values(&array, 0, ENTRIES);
	cut = trim(0, ULONG_MAX);
	/* New nodes now stand where the unhooked ones did. */
	fill_values(&array, 0, 2 * XA_SLOTS);
	expect(xa_pool_shrink(pool, 1, NULL) == 1);
	expect(!xa_load(&array, 0) && xa_load(&array, XA_SLOTS));
	expect(pool_stats().value_nodes == 1);
	expect(xa_cut_reap(&cut, ULONG_MAX, &how) && values.entries == ENTRIES);
}
END_TEST

void add_trim_tests(TCase *tests)
{
	tcase_add_test(tests, trim_does_not_touch_what_it_unhooks);
	tcase_add_test(tests,
		       the_reaper_counts_a_leaf_of_values_from_its_header);
	tcase_add_test(tests, a_reap_step_frees_what_it_is_allowed);
	tcase_add_test(tests, a_reserve_covers_a_tree_that_grows_after_it);
	tcase_add_test(tests, the_shrinker_leaves_unhooked_nodes_to_the_reaper);
}
