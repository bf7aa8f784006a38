// SPDX-License-Identifier: MIT
/*
 * Holds xas_replace() equal to xas_store(). Twin arrays, in twin pools, get the
 * same history, but one replaces where the other stores.
 */
#include "model.h"

#define STEPS 150

static struct model model;
static struct xa_pool *twin_pool;
static struct xarray twin;

/* The corners where a replace is more than one write to the cursor's slot. */
enum corner {
	MID_ENTRY,
	MARKED_ERASE,
	NODE_DELETED,
	ROOT_DELETED,
	TRACKED,
	UNTRACKED,
	NR_CORNERS
};

static unsigned long met[NR_CORNERS];

static void grow_both(void)
{
	unsigned long index = random_index(&model);
	unsigned int order = random_below(2) ? random_order() : 0;
	xa_mark_t mark = random_below(XA_MARK_MAX + 1);
	void *entry = random_entry();

	store_order(&array, index, order, entry);
	store_order(&twin, index, order, entry);
	model_store(&model, index, order, entry);
	if (entry && random_below(2)) {
		xa_set_mark(&array, index, mark);
		xa_set_mark(&twin, index, mark);
		model_find(&model, index)->marks |= XA_MARK_BIT(mark);
	}
}

/* Also returns the next entry, to show where the call left the cursor. */
static void *find_and(void *(*change)(struct xa_state *xas, void *entry),
		      struct xarray *xa, unsigned long *index, void *entry)
{
	XA_STATE(xas, xa, *index);
	void *old;

	xa_lock(xa);
	old = xas_find(&xas, ULONG_MAX);
	expect(old && change(&xas, entry) == old);
	expect(xas_reload(&xas) == entry);
	entry = xas_find(&xas, ULONG_MAX);
	xa_unlock(xa);
	expect(!xas_error(&xas));
	*index = xas_index(&xas);
	return entry;
}

static void replace_one(void)
{
	struct item item = model.items[random_below(model.count)];
	unsigned long index =
		item.first + random_below(item.last - item.first + 1);
	unsigned long twin_index = index;
	void *entry = random_below(2) ? random_entry() : NULL;
	struct xa_pool_stats before = pool_stats(), after, twin_stats;

	met[MID_ENTRY] += index != item.first;
	met[MARKED_ERASE] += item.marks && !entry;
	model_store(&model, index, 0, entry);
	expect(find_and(xas_replace, &array, &index, entry) ==
	       find_and(xas_store, &twin, &twin_index, entry));
	expect(index == twin_index);

	after = pool_stats();
	xa_pool_stats(twin_pool, &twin_stats);
	expect(after.nodes == twin_stats.nodes);
	expect(after.value_nodes == twin_stats.value_nodes);
	met[NODE_DELETED] += after.nodes < before.nodes;
	met[ROOT_DELETED] += !after.nodes;
	met[TRACKED] += after.value_nodes > before.value_nodes;
	met[UNTRACKED] += after.value_nodes < before.value_nodes;
}

START_TEST(replace_equals_store)
{
	twin_pool = xa_pool_new();
	xa_init_pool(&twin, twin_pool, XA_FLAGS_TRACK_VALUES);
	for (int region = 0; region < REGIONS; region++) {
		choose_region();
		for (int i = 0; i < STEPS || model.count; i++) {
			if (i < STEPS && (!model.count || random_below(2)))
				grow_both();
			else
				replace_one();
			model_compare(&model, &array);
			model_compare(&model, &twin);
		}
	}
	for (int corner = 0; corner < NR_CORNERS; corner++)
		ck_assert_msg(met[corner] >= REGIONS / 2, "corner %d is rare",
			      corner);
	xa_destroy(&twin);
	xa_pool_free(twin_pool);
}
END_TEST

static void expect_refused(struct xa_state *xas)
{
	expect(!xas_replace(xas, mk_pointer(9)));
	expect(xas_error(xas) == -EINVAL);
	xas_set_err(xas, 0);
}

START_TEST(replace_refuses_a_cursor_that_is_on_no_entry)
{
	XA_STATE(xas, &array, 1);

	fill_values(&array, 1, 1);
	xa_lock(&array);
	expect_refused(&xas); /* never walked */
	xas_set(&xas, 2);
	xas_load(&xas);
	expect_refused(&xas); /* on an empty slot */
	xas_set(&xas, 1);
	xas_load(&xas);
	xas_pause(&xas);
	expect_refused(&xas);
	xas_load(&xas);
	expect(xas_replace(&xas, NULL) == xa_mk_value(1));
	expect_refused(&xas); /* its node is gone */
	xa_unlock(&array);
	expect(xa_empty(&array));
}
END_TEST

void add_replace_tests(TCase *tests)
{
	tcase_add_test(tests, replace_equals_store);
	tcase_add_test(tests, replace_refuses_a_cursor_that_is_on_no_entry);
}
