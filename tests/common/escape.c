// SPDX-License-Identifier: MIT
/* File names, as escaped for each kind of output. */
#include <string.h>

#include "common/escape.h"
#include "suites.h"

static const struct {
	const char *name, *text, *json, *prometheus;
} names[] = {
	{ "", "", "", "" },
	{ "na\xc3\xafve \xf0\x9f\x93\x84", "na\xc3\xafve \xf0\x9f\x93\x84",
	  "na\xc3\xafve \xf0\x9f\x93\x84", "na\xc3\xafve \xf0\x9f\x93\x84" },
	{ "\"\\\n", "\"\\\\\\n", "\\\"\\\\\\n", "\\\"\\\\\\n" },
	{ "\t", "\\t", "\\t", "\\\\x09" },
	{ "\033[2J", "\\x1b[2J", "\\u001b[2J", "\\\\x1b[2J" },
	/* CSI, a line separator, an overlong '/', and a character cut short. */
	{ "\xc2\x9b", "\\xc2\\x9b", "\\u009b", "\\\\xc2\\\\x9b" },
	{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8", "\\u2028",
	  "\\\\xe2\\\\x80\\\\xa8" },
	{ "\xc0\xaf", "\\xc0\\xaf", "\\\\xc0\\\\xaf", "\\\\xc0\\\\xaf" },
	{ "\xe2\x82", "\\xe2\\x82", "\\\\xe2\\\\x82", "\\\\xe2\\\\x82" },
};

START_TEST(each_style_escapes_what_it_must)
{
	const char *name = names[_i].name;
	char out[64];

	ck_assert_str_eq(escape(out, sizeof(out), name, ESCAPE_TEXT),
			 names[_i].text);
	ck_assert_str_eq(escape(out, sizeof(out), name, ESCAPE_JSON),
			 names[_i].json);
	ck_assert_str_eq(escape(out, sizeof(out), name, ESCAPE_PROMETHEUS),
			 names[_i].prometheus);
}
END_TEST

START_TEST(csv_doubles_quotes_and_keeps_to_one_line)
{
	char out[64];

	ck_assert_str_eq(escape(out, sizeof(out), "a,\"b\"\n\033", ESCAPE_CSV),
			 "a,\"\"b\"\"\\n\\x1b");
}
END_TEST

START_TEST(long_name_is_cut_between_characters)
{
	char out[8];

	ck_assert_str_eq(escape(out, 8, "1234567", ESCAPE_TEXT), "1234567");
	ck_assert_str_eq(escape(out, 8, "12345678", ESCAPE_TEXT), "1234...");
	ck_assert_str_eq(escape(out, 8, "123\nabcd", ESCAPE_TEXT), "123...");
	ck_assert_str_eq(escape(out, 4, "\001", ESCAPE_TEXT), "...");
}
END_TEST

START_TEST(escape_size_fits_any_byte)
{
	for (int byte = 1; byte < 256; byte++) {
		char name[] = { (char)byte, (char)byte, 0 };
		char tight[ESCAPE_SIZE(2)], ample[64];

		ck_assert_str_eq(escape(tight, sizeof(tight), name, _i),
				 escape(ample, sizeof(ample), name, _i));
	}
}
END_TEST

TCase *escape_tests(void)
{
	TCase *tests = tcase_create("escape");

	tcase_add_loop_test(tests, each_style_escapes_what_it_must, 0,
			    COUNT(names));
	tcase_add_test(tests, csv_doubles_quotes_and_keeps_to_one_line);
	tcase_add_test(tests, long_name_is_cut_between_characters);
	tcase_add_loop_test(tests, escape_size_fits_any_byte, ESCAPE_TEXT,
			    ESCAPE_PROMETHEUS + 1);
	return tests;
}
