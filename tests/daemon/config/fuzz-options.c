// SPDX-License-Identifier: MIT
/*
 * Feeds the option decoder damaged lists. Whatever it accepts must be usable,
 * and whatever it refuses must get one printable line.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/config/options.h"
#include "suites.h"

#define ROUNDS 20000
#define TEXT_MAX 6000

static const char *const names[] = {
	"cache_size=",
	"shadow_limit=",
	"truncate=",
	"policy=",
	"max_folio=",
	"readahead=",
	"dirty_limit=",
	"dirty_age=",
	"attr_timeout=",
	"max_threads=",
	"size=",
	"swap_dir=",
	"fsname=",
	"x-",
	"noswap",
	"ro",
	"",
};

static const char *const values[] = {
	"",	 "0",  "1",	"4k",	"16M",	   "1.5GiB",
	"25%",	 "%",  "0.001", "trim", "classic", "18446744073709551616",
	"7.99E", "\"", "\\",	"/tmp",
};

static size_t append(char *text, size_t length, const char *word)
{
	return stpcpy(text + length, word) - text;
}

static void invent(char text[TEXT_MAX], int nr_options)
{
	size_t length = 0;

	while (nr_options--) {
		length = append(text, length, names[random() % COUNT(names)]);
		length = append(text, length, values[random() % COUNT(values)]);
		length = append(text, length, nr_options ? "," : "");
	}
	if (length && random() % 3 == 0)
		text[random() % length] = (char)random();
	if (length && random() % 20 == 0) {
		size_t extra = random() % (TEXT_MAX - length);

		memset(text + length, "9,\\\n"[random() % 4], extra);
		text[length + extra] = '\0';
	}
}

static bool is_usable(const struct options *options)
{
	const struct pc_config *cache = &options->cache;

	return cache->tunables.cache_size >= OPTIONS_MIN_CACHE &&
	       cache->tunables.cache_size <= INT64_MAX &&
	       pc_strategy_name(cache->tunables.strategy) &&
	       cache->max_folio >= PC_PAGE_SIZE &&
	       cache->max_folio <= PC_MAX_FOLIO && powerof2(cache->max_folio) &&
	       options->max_threads && options->swap_dir[0] &&
	       memchr(options->swap_dir, 0, sizeof(options->swap_dir)) &&
	       memchr(options->for_fuse, 0, sizeof(options->for_fuse));
}

static bool is_one_line(const char *text)
{
	for (const char *c = text; *c; c++)
		if ((unsigned char)*c < ' ')
			return false;
	return *text;
}

/* Even iterations mount, odd ones change a running mount. */
START_TEST(decoder_survives_damaged_input)
{
	bool live = _i % 2;
	struct options initial;
	int accepted = 0;

	options_init(&initial, _i / 2);
	for (int round = 0; round < ROUNDS; round++) {
		struct options options = initial;
		struct why why = { "" };
		char text[TEXT_MAX] = "";
		int err;

		invent(text, live ? 1 : 1 + random() % 3);
		err = live ? options_set_live(&options, text, &why) :
			     options_parse(&options, text, &why);
		if (err && live && options.given)
			ck_abort_msg("refused, but applied: %.200s", text);
		if (!err)
			err = options_finish(&options, &why);
		if (!is_usable(&options) || (err && !is_one_line(why.text)))
			ck_abort_msg("mishandled: %.200s", text);
		accepted += !err;
	}
	ck_assert_int_gt(accepted, ROUNDS / 100);
	ck_assert_int_lt(accepted, ROUNDS / 2);
}
END_TEST

TCase *option_fuzz_tests(void)
{
	TCase *tests = tcase_create("fuzz");

	tcase_set_timeout(tests, 60);
	tcase_add_loop_test(tests, decoder_survives_damaged_input, 0, 4);
	return tests;
}
