// SPDX-License-Identifier: MIT
/* Sizes, as parsed and as printed. */
#include <errno.h>

#include "common/size.h"
#include "suites.h"

struct example {
	const char *text;
	uint64_t bytes;
};

static const struct example spellings[] = {
	{ "0", 0 },
	{ "010", 10 },
	{ "4096B", 4096 },
	{ "4k", 4096 },
	{ "512m", 512UL << 20 },
	{ "1.5G", 3UL << 29 },
	{ ".5g", 1UL << 29 },
	{ "2GiB", 2UL << 30 },
	{ "2GB", 2UL << 30 },
	{ "2gIb", 2UL << 30 },
	{ "2 GiB", 2UL << 30 },
	{ "3T", 3UL << 40 },
	{ "0.1k", 102 },
	{ "7E", 7UL << 60 },
	{ "9223372036854775807", INT64_MAX },
	{ "0.99999999999999999999999999999999999999999k", 1023 },
};

static const char *const malformed[] = {
	"",    "G",	 ".",	"1.G",	 "-1",	  "+1",	  " 1",
	"1 ",  "1x",	 "1GG", "1Gi B", "1e3",	  "0x10", "1,5G",
	"1.5", "1.2.3k", "inf", "25%",	 "1\xff",
};

static const char *const too_large[] = {
	"8E",
	"9223372036854775808",
	"99999999999T",
	"340282366920938463463374607431768211457",
};

static const struct example printed[] = {
	{ "0", 0 },
	{ "1023", 1023 },
	{ "1K", 1024 },
	{ "1.5G", 3UL << 29 },
	{ "16M", 16UL << 20 },
	{ "1M", (1UL << 20) - 1 },
	{ "16E", UINT64_MAX },
};

START_TEST(each_spelling_has_its_exact_value)
{
	uint64_t bytes = 1;

	ck_assert_int_eq(size_parse(spellings[_i].text, &bytes), 0);
	ck_assert_uint_eq(bytes, spellings[_i].bytes);
}
END_TEST

START_TEST(malformed_size_is_refused)
{
	uint64_t bytes = 1;

	ck_assert_int_eq(size_parse(malformed[_i], &bytes), -EINVAL);
	ck_assert_uint_eq(bytes, 1);
}
END_TEST

START_TEST(huge_size_does_not_wrap)
{
	uint64_t bytes;

	ck_assert_int_eq(size_parse(too_large[_i], &bytes), -ERANGE);
}
END_TEST

START_TEST(size_prints_rounded)
{
	char text[SIZE_TEXT_MAX];

	ck_assert_str_eq(size_format(text, printed[_i].bytes),
			 printed[_i].text);
}
END_TEST

TCase *size_tests(void)
{
	TCase *tests = tcase_create("size");

	tcase_add_loop_test(tests, each_spelling_has_its_exact_value, 0,
			    COUNT(spellings));
	tcase_add_loop_test(tests, malformed_size_is_refused, 0,
			    COUNT(malformed));
	tcase_add_loop_test(tests, huge_size_does_not_wrap, 0,
			    COUNT(too_large));
	tcase_add_loop_test(tests, size_prints_rounded, 0, COUNT(printed));
	return tests;
}
