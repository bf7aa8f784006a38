// SPDX-License-Identifier: MIT
/* Runs the tests of sizes and of escaping. */
#include <stdlib.h>

#include "suites.h"

int main(void)
{
	Suite *suite = suite_create("common");
	SRunner *runner = srunner_create(suite);
	int failed;

	suite_add_tcase(suite, size_tests());
	suite_add_tcase(suite, escape_tests());
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
