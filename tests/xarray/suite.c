// SPDX-License-Identifier: MIT
/* Runs the XArray's unit tests, and checks that none of them leaks a node. */
#include "suite.h"

#include "random.h"

struct xa_pool *pool;
struct xarray array;

static unsigned long random_state;

unsigned long random_word(void)
{
	return random_next(&random_state);
}

unsigned long random_below(unsigned long limit)
{
	return random_word() % limit;
}

struct xa_pool_stats pool_stats(void)
{
	struct xa_pool_stats stats;

	xa_pool_stats(pool, &stats);
	return stats;
}

void expect_sound(struct xarray *xa)
{
	const char *fault;

	xa_lock(xa);
	fault = xa_check(xa);
	xa_unlock(xa);
	if (fault)
		ck_abort_msg("invariant %s", fault);
}

void fill_values(struct xarray *xa, unsigned long first, unsigned long count)
{
	for (unsigned long index = first; index < first + count; index++)
		expect(!xa_is_err(xa_store(xa, index, xa_mk_value(index))));
}

void store_order(struct xarray *xa, unsigned long index, unsigned int order,
		 void *entry)
{
	XA_STATE_ORDER(xas, xa, index, order);

	xa_lock(xa);
	xas_store(&xas, entry);
	xa_unlock(xa);
	expect(!xas_error(&xas));
}

static void set_up(void)
{
	pool = xa_pool_new();
	expect(pool);
	xa_init_pool(&array, pool, XA_FLAGS_TRACK_VALUES);
}

static void tear_down(void)
{
	expect_sound(&array);
	xa_destroy(&array);
	xa_barrier();
	expect(xa_empty(&array));
	ck_assert_uint_eq(pool_stats().nodes, 0);
	ck_assert_uint_eq(pool_stats().value_nodes, 0);
	ck_assert_uint_eq(pool_stats().deferred, 0);
	xa_pool_release(pool);
	ck_assert_uint_eq(pool_stats().bytes, 0);
	xa_pool_free(pool);
}

static void add_case(Suite *suite, const char *name, void (*add)(TCase *tests))
{
	TCase *tests = tcase_create(name);

	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_set_timeout(tests, 300);
	add(tests);
	suite_add_tcase(suite, tests);
}

int main(void)
{
	Suite *suite = suite_create("xarray");
	SRunner *runner = srunner_create(suite);
	int failed;

	random_state = choose_seed();
	add_case(suite, "api", add_api_tests);
	add_case(suite, "cursor", add_cursor_tests);
	add_case(suite, "defer", add_defer_tests);
	add_case(suite, "model", add_model_tests);
	add_case(suite, "pool", add_pool_tests);
	add_case(suite, "race", add_race_tests);
	add_case(suite, "replace", add_replace_tests);
	add_case(suite, "trim", add_trim_tests);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed != 0;
}
