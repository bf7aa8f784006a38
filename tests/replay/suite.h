/* SPDX-License-Identifier: MIT */
/* What the tests of pagefs-replay share: a seed, and running them. */
#ifndef REPLAY_SUITE_H
#define REPLAY_SUITE_H

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline size_t random_below(size_t limit)
{
	return lrand48() % limit;
}

/* The list ends with NULL. */
static inline int run_suite(const char *name, const TTest *const *tests)
{
	const char *given = getenv("SEED");
	long seed = given ? strtol(given, NULL, 10) : time(NULL);
	Suite *suite = suite_create(name);
	TCase *all = tcase_create(name);
	SRunner *runner = srunner_create(suite);
	int failed;

	printf("SEED=%ld\n", seed);
	srand48(seed);
	tcase_set_timeout(all, 30);
	for (; *tests; tests++)
		tcase_add_test(all, *tests);
	suite_add_tcase(suite, all);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed != 0;
}

#endif
