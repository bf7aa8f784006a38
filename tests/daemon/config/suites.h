/* SPDX-License-Identifier: MIT */
/* The tests of mount options. */
#ifndef TESTS_CONFIG_SUITES_H
#define TESTS_CONFIG_SUITES_H

#include <check.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

TCase *option_tests(void);
TCase *option_fuzz_tests(void);

#endif
