/* SPDX-License-Identifier: MIT */
/* The daemon's unit tests: what it does with text, which needs no mount. */
#ifndef TESTS_DAEMON_SUITES_H
#define TESTS_DAEMON_SUITES_H

#include <check.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

TCase *size_tests(void);
TCase *escape_tests(void);
TCase *option_tests(void);
TCase *option_fuzz_tests(void);

#endif
