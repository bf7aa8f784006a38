// SPDX-License-Identifier: MIT
/* Runs the tests of mount options. SEED repeats a run of the random ones. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "suites.h"

int main(void)
{
	const char *given = getenv("SEED");
	unsigned int seed =
		given ? strtoul(given, NULL, 0) : (size_t)time(NULL);
	Suite *suite = suite_create("config");
	SRunner *runner = srunner_create(suite);
	int failed;

	printf("SEED=%u\n", seed);
	fflush(stdout);
	srandom(seed);
	suite_add_tcase(suite, option_tests());
	suite_add_tcase(suite, option_fuzz_tests());
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
