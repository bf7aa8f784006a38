/* SPDX-License-Identifier: MIT */
/* The tests of what the daemon and pagefsctl share. */
#ifndef TESTS_COMMON_SUITES_H
#define TESTS_COMMON_SUITES_H

#include <check.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

TCase *size_tests(void);
TCase *escape_tests(void);

#endif
