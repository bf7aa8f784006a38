// SPDX-License-Identifier: MIT
/* Mount options: values, defaults, and the lines that refuse them. */
#include <string.h>

#include "daemon/config/memory-limit.h"
#include "daemon/config/options.h"
#include <sys/mount.h>

#include "suites.h"

static struct options options;
static struct pc_tunables *const tunables = &options.cache.tunables;
static struct why why;

static void parse(bool scratch, const char *list)
{
	options_init(&options, scratch);
	ck_assert_msg(!options_parse(&options, list, &why), "%s", why.text);
	ck_assert_int_eq(options_finish(&options, &why), 0);
}

START_TEST(values_reach_their_fields)
{
	parse(true,
	      "cache_size=1.5G,shadow_limit=1m,truncate=batch,policy=classic,"
	      "max_folio=4k,readahead=0,dirty_limit=8M,dirty_age=0.25,"
	      "attr_timeout=0,entry_timeout=7,max_threads=3,nomarkers,"
	      "size=2g,swap_dir=/a\\,b,noswap");
	ck_assert_uint_eq(tunables->cache_size, 3UL << 29);
	ck_assert_uint_eq(tunables->shadow_limit, 1 << 20);
	ck_assert_str_eq(pc_strategy_name(tunables->strategy), "batch");
	ck_assert_str_eq(pc_policy_name(options.cache.policy), "classic");
	ck_assert_uint_eq(options.cache.max_folio, 4096);
	ck_assert_uint_eq(tunables->readahead, 0);
	ck_assert_uint_eq(tunables->dirty_limit, 8 << 20);
	ck_assert_uint_eq(tunables->dirty_age_ms, 250);
	ck_assert_uint_eq(options.attr_timeout_ms, 0);
	ck_assert_uint_eq(options.entry_timeout_ms, 7000);
	ck_assert_uint_eq(options.max_threads, 3);
	ck_assert_uint_eq(tunables->scratch_size, 2UL << 30);
	ck_assert_str_eq(options.swap_dir, "/a,b");
	ck_assert(options.nomarkers && options.noswap);
}
END_TEST

START_TEST(percentage_is_of_memory)
{
	parse(false, "");
	ck_assert_uint_eq(tunables->cache_size, memory_limit() / 4);
	parse(false, "cache_size=12.5%");
	ck_assert_uint_eq(tunables->cache_size, memory_limit() / 8);
}
END_TEST

START_TEST(limits_follow_cache_size_unless_given)
{
	parse(false, "shadow_limit=1M,cache_size=100M");
	ck_assert_uint_eq(tunables->dirty_limit, 25 << 20);
	ck_assert_int_eq(options_set_live(&options, "cache_size=400M", &why),
			 0);
	ck_assert_int_eq(options_finish(&options, &why), 0);
	ck_assert_uint_eq(tunables->dirty_limit, 100 << 20);
	ck_assert_uint_eq(tunables->shadow_limit, 1 << 20);
	parse(false, "cache_size=100M");
	ck_assert_uint_eq(tunables->shadow_limit, 2 << 20);
}
END_TEST

START_TEST(fstab_options_are_passed_on_or_ignored)
{
	parse(false,
	      "defaults,nofail,ro,,x-systemd.automount, allow_other,_netdev,"
	      "relatime,context=\"a:c1,c2\",");
	ck_assert_str_eq(options.for_fuse,
			 "ro,allow_other,context=\"a:c1\\,c2\"");
	ck_assert((options.mount_flags & MS_RDONLY) && options.shared);
	parse(false, "ro,rw");
	ck_assert(!(options.mount_flags & MS_RDONLY) && !options.shared);
}
END_TEST

static const struct {
	const char *list, *line;
} refusals[] = {
	{ "colour=blue", "unknown option 'colour=blue'" },
	{ "cache=1G", "unknown option 'cache=1G'" },
	{ "a\nb", "unknown option 'a\\nb'" },
	{ "cache_size", "cache_size needs a value: cache_size=SIZE" },
	{ "nomarkers=1", "nomarkers takes no value" },
	{ "cache_size=15M", "invalid cache_size '15M': expected at least 16M" },
	{ "cache_size=1,5G", "expected at least 16M" },
	{ "cache_size=101%", "expected a percentage" },
	{ "shadow_limit=9E", "expected a size below 8E" },
	{ "max_folio=12k", "expected a power of two" },
	{ "truncate=fast", "expected trim, batch or entry" },
	{ "dirty_age=-1", "expected seconds" },
	{ "max_threads=1.5", "expected a number" },
	{ "size=1G", "size is for scratch mounts" },
	{ "subtype=other", "fuse.pagefs" },
	{ "revalidate=always", "or never" },
	{ "locks=both", "expected source or local" },
};

START_TEST(refusal_names_its_cause)
{
	options_init(&options, false);
	ck_assert_int_lt(options_parse(&options, refusals[_i].list, &why), 0);
	ck_assert_msg(strstr(why.text, refusals[_i].line), "%s", why.text);
}
END_TEST

START_TEST(only_live_options_can_be_set)
{
	parse(false, "");
	ck_assert_int_eq(options_set_live(&options, "truncate=entry", &why), 0);
	ck_assert_str_eq(pc_strategy_name(tunables->strategy), "entry");
	ck_assert_int_lt(options_set_live(&options, "policy=classic", &why), 0);
	ck_assert_str_eq(why.text, "policy cannot change while mounted");
	ck_assert_int_lt(options_set_live(&options, "ro", &why), 0);
	ck_assert_str_eq(why.text, "ro cannot change while mounted");
}
END_TEST

TCase *option_tests(void)
{
	TCase *tests = tcase_create("options");

	tcase_add_test(tests, values_reach_their_fields);
	tcase_add_test(tests, percentage_is_of_memory);
	tcase_add_test(tests, limits_follow_cache_size_unless_given);
	tcase_add_test(tests, fstab_options_are_passed_on_or_ignored);
	tcase_add_loop_test(tests, refusal_names_its_cause, 0, COUNT(refusals));
	tcase_add_test(tests, only_live_options_can_be_set);
	return tests;
}
