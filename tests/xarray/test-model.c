// SPDX-License-Identifier: MIT
/*
 * Applies random operations to an array and to the model, and compares them
 * after each. In half of the runs an operation is first made to fail at each of
 * its allocations in turn.
 */
#include "model.h"

#define STEPS 250

static struct model model;

/* One cursor serves a whole run, so its remembered node often goes stale. */
static struct xa_state cursor;

struct args {
	unsigned long index, last; /* in order */
	unsigned int order;
	unsigned int marks; /* a set */
	xa_mark_t filter;
	void *entry;
};

static void *visible(void *entry)
{
	return entry == XA_RESERVED_ENTRY ? NULL : entry;
}

/* Unlocks, and takes the cursor's error. */
static int cursor_done(void)
{
	int err = xas_error(&cursor);

	xa_unlock(&array);
	xas_set_err(&cursor, 0);
	return err;
}

/* An operation returns -ENOMEM before it has touched the model, or else 0. */

static int op_store(const struct args *args)
{
	void *old = xa_store(&array, args->index, args->entry);

	if (xa_is_err(old))
		return xa_err(old);
	expect(old == visible(model_load(&model, args->index)));
	model_store(&model, args->index, 0, args->entry);
	return 0;
}

/* A burst of neighbours fills nodes, and goes through the recent leaf. */
static int op_store_run(const struct args *args)
{
	struct args step = *args;
	int err = 0;

	for (int i = 0; i < 70 && !err; i++, step.index++)
		err = op_store(&step);
	return err;
}

static int op_store_order(const struct args *args)
{
	void *old;
	int err;

	xa_lock(&array);
	xas_set_order(&cursor, args->index, args->order);
	old = xas_store(&cursor, args->entry);
	if (!xas_error(&cursor))
		expect(xas_reload(&cursor) == args->entry);
	err = cursor_done();
	if (err)
		return err;
	expect(old == model_load(&model, xas_index(&cursor)));
	model_store(&model, args->index, args->order, args->entry);
	return 0;
}

static int op_store_range(const struct args *args)
{
	int err = xa_store_range(&array, args->index, args->last, args->entry);

	if (!err)
		model_store_range(&model, args->index, args->last, args->entry);
	return err;
}

static int op_insert(const struct args *args)
{
	int err = xa_insert(&array, args->index, args->entry);

	if (err == -ENOMEM)
		return err;
	expect(err == (model_find(&model, args->index) ? -EBUSY : 0));
	if (!err)
		model_store(&model, args->index, 0,
			    args->entry ? args->entry : XA_RESERVED_ENTRY);
	return 0;
}

static int op_cmpxchg(const struct args *args)
{
	void *now = visible(model_load(&model, args->index));
	void *guess = args->marks & 1 ? now : xa_mk_value(1);
	void *found = xa_cmpxchg(&array, args->index, guess, args->entry);

	if (xa_is_err(found))
		return xa_err(found);
	expect(found == now);
	if (guess == now)
		model_store(&model, args->index, 0, args->entry);
	return 0;
}

static int op_alloc(const struct args *args)
{
	unsigned long id = 12345, lowest = args->index;
	int err = xa_alloc(&array, &id, args->entry, args->index, args->last);
	struct item *item;

	if (err == -ENOMEM) {
		expect(id == 12345);
		return err;
	}
	while ((item = model_find(&model, lowest))) {
		if (item->last >= args->last) {
			expect(err == -EBUSY);
			return 0;
		}
		lowest = item->last + 1;
	}
	expect(!err && id == lowest);
	model_store(&model, id, 0,
		    args->entry ? args->entry : XA_RESERVED_ENTRY);
	return 0;
}

static int op_split(const struct args *args)
{
	unsigned int order = xa_get_order(&array, args->index);
	int err;

	order -= order < args->marks ? order : args->marks;
	xa_lock(&array);
	xas_set(&cursor, args->index);
	xas_split(&cursor, order);
	err = cursor_done();
	if (!err)
		model_split(&model, args->index, order);
	return err;
}

static int op_mark(const struct args *args)
{
	struct item *item = model_find(&model, args->index);
	xa_mark_t mark = args->filter % XA_PRESENT;
	bool on = args->marks > 1;

	expect(xa_get_mark(&array, args->index, mark) ==
	       (item && item->marks >> mark & 1));
	(on ? xa_set_mark : xa_clear_mark)(&array, args->index, mark);
	if (item)
		item->marks = (item->marks & ~(1U << mark)) | on << mark;
	return 0;
}

static bool selects(const struct args *args, const struct item *item)
{
	return item->last >= args->index && item->first <= args->last &&
	       (args->filter == XA_PRESENT || item->marks >> args->filter & 1);
}

static unsigned long start_of(const struct args *args, const struct item *item)
{
	return item->first > args->index ? item->first : args->index;
}

static int op_search(const struct args *args)
{
	static void *extracted[MODEL_CAPACITY];
	unsigned int count =
		xa_extract(&array, extracted, args->index, args->last,
			   MODEL_CAPACITY, args->filter);
	unsigned long index = args->index;
	void *entry = xa_find(&array, &index, args->last, args->filter);
	unsigned int seen = 0;

	model_for_each(item, &model) {
		if (!selects(args, item) || !visible(item->entry))
			continue;
		expect(entry == item->entry && index == start_of(args, item));
		expect(seen < count && extracted[seen++] == entry);
		expect(xa_load(&array, item->last) == entry);
		entry = xa_find_after(&array, &index, args->last, args->filter);
	}
	expect(!entry && seen == count);
	return 0;
}

static int op_locate(const struct args *args)
{
	unsigned long index = args->index;
	bool found = xa_locate(&array, args->entry, &index);

	model_for_each(item, &model) {
		if (item->entry == args->entry && item->last >= args->index) {
			expect(found && index == start_of(args, item));
			return 0;
		}
	}
	expect(!found && index == args->index);
	return 0;
}

/* Iterates under the lock, while pausing, erasing and replacing. */
static int op_sweep(const struct args *args)
{
	void *entry;

	xa_lock(&array);
	xas_set(&cursor, args->index);
	for (unsigned int at = 0; at < model.count; at++) {
		struct item *item = &model.items[at];

		if (!selects(args, item))
			continue;
		entry = args->filter == XA_PRESENT ?
				xas_find(&cursor, args->last) :
				xas_find_marked(&cursor, args->last,
						args->filter);
		expect(entry == item->entry);
		expect(xas_index(&cursor) == start_of(args, item));
		if (random_below(8) <= args->marks) {
			expect(xas_store(&cursor, args->entry) == entry);
			item->entry = args->entry;
			if (!args->entry)
				model_remove(&model, &model.items[at--]);
		}
		if (!random_below(4))
			xas_pause(&cursor);
	}
	expect(!xas_find_marked(&cursor, args->last, args->filter));
	return cursor_done();
}

static struct {
	unsigned int count;
	void *entries[MODEL_CAPACITY];
} reaped;

static void collect(void *ctx, void **entries, unsigned int count)
{
	expect(ctx == &reaped && count);
	while (count--)
		reaped.entries[reaped.count++] = *entries++;
}

static void expect_reaped(const struct args *args, const struct xa_reap *how)
{
	struct xa_tally values = { 0, 0 };
	unsigned int seen = 0;

	for (unsigned int at = 0; at < model.count; at++) {
		struct item *item = &model.items[at];

		if (item->first < args->index || item->last > args->last ||
		    item->marks & args->marks)
			continue;
		if (xa_is_value(item->entry)) {
			values.entries++;
			values.indices += item->last - item->first + 1;
		}
		if (xa_is_value(item->entry) ? how->want_values :
					       !!visible(item->entry))
			expect(reaped.entries[seen++] == item->entry);
		model_remove(&model, &model.items[at--]);
	}
	expect(seen == reaped.count);
	expect(values.entries == how->values->entries);
	expect(values.indices == how->values->indices);
}

static int op_trim(const struct args *args)
{
	struct xa_tally values = { 0, 0 };
	struct xa_reap how = { collect, &reaped, args->filter & 1, &values };
	unsigned int before = model.count;
	struct xa_cut cut;
	bool empty;
	int err;

	xa_cut_init(&cut, &array);
	xa_lock(&array);
	err = xa_trim_locked(&cut, args->index, args->last, args->marks);
	xa_unlock(&array);
	empty = xa_cut_empty(&cut);
	reaped.count = 0;
	while (!xa_cut_reap(&cut, 1 + random_below(4), &how))
		;
	if (!err)
		expect_reaped(args, &how);
	expect(empty == (model.count == before));
	return err;
}

static int op_trim_reserved(const struct args *args)
{
	struct xa_tally values = { 0, 0 };
	struct xa_reap how = { collect, &reaped, false, &values };
	struct args all = *args;
	struct xa_cut cut;

	xa_cut_init(&cut, &array);
	if (xa_cut_reserve(&cut, args->index, args->last))
		return -ENOMEM;
	xa_pool_fail_after(pool, 0);
	xa_lock(&array);
	expect(!xa_trim_locked(&cut, args->index, args->last, 0));
	xa_unlock(&array);
	reaped.count = 0;
	expect(xa_cut_reap(&cut, ULONG_MAX, &how));
	all.marks = 0;
	expect_reaped(&all, &how);
	return 0;
}

static struct xa_tally dropped;

static void note_dropped(struct xarray *xa, const struct xa_tally *values)
{
	expect(xa == &array && !xa_trylock(xa));
	dropped = *values;
}

/* The model knows no nodes, so it checks that just values went, as tallied. */
static int op_shrink(const struct args *args)
{
	bool any = pool_stats().value_nodes;

	(void)args;
	expect(xa_pool_shrink(pool, 1, note_dropped) == any);
	for (unsigned int at = model.count; at--;) {
		struct item *item = &model.items[at];

		if (!xa_is_value(item->entry) || xa_load(&array, item->first))
			continue;
		dropped.entries--;
		dropped.indices -= item->last - item->first + 1;
		model_remove(&model, item);
	}
	expect(!dropped.entries && !dropped.indices);
	return 0;
}

static const struct {
	int (*run)(const struct args *args);
	unsigned int weight;
} ops[] = {
	{ op_store, 20 },      { op_store_run, 2 }, { op_store_order, 15 },
	{ op_store_range, 2 }, { op_insert, 4 },    { op_cmpxchg, 3 },
	{ op_alloc, 8 },       { op_split, 6 },	    { op_mark, 22 },
	{ op_search, 5 },      { op_locate, 3 },    { op_sweep, 3 },
	{ op_trim, 4 },	       { op_shrink, 2 },    { op_trim_reserved, 1 },
};

static struct args random_args(void)
{
	unsigned long a = random_index(&model), b = random_index(&model);

	return (struct args){
		.index = a < b ? a : b,
		.last = !random_below(10) ? ULONG_MAX : (a < b ? b : a),
		.order = random_order(),
		.marks = random_below(8),
		.filter = random_below(XA_PRESENT + 1),
		.entry = random_entry(),
	};
}

/* Returns how many times it made the operation fail. */
static long step(bool failing)
{
	struct args args = random_args();
	unsigned int op = 0, ticket = random_below(100);
	long failures = 0;

	while (ticket >= ops[op].weight)
		ticket -= ops[op++].weight;
	for (;; failures++) {
		int err;

		xa_pool_fail_after(pool, failing ? failures : -1);
		err = ops[op].run(&args);
		expect(!err || (failing && err == -ENOMEM));
		model_compare(&model, &array);
		if (!err)
			return failures;
	}
}

START_TEST(random_operations_match_the_model)
{
	long failures = 0;

	for (int i = 0; i < _i; i++)
		random_word();
	cursor = xas_make(&array, 0, 0);
	for (int region = 0; region < REGIONS; region++) {
		choose_region();
		for (int i = 0; i < STEPS && model.count < 1000; i++)
			failures += step(_i);
		if (model.count > 300 || random_below(2)) {
			xa_destroy(&array);
			model.count = 0;
		}
	}
	expect(!_i || failures > REGIONS);
}
END_TEST

void add_model_tests(TCase *tests)
{
	tcase_add_loop_test(tests, random_operations_match_the_model, 0, 2);
}
