// SPDX-License-Identifier: MIT
/* The table of mount options, and its parser. */
#include "daemon/config/options.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/escape.h"
#include "common/size.h"
#include "daemon/config/memory-limit.h"

#define DEFAULT_THREADS 16
#define MAX_THREADS 1024
#define MAX_SECONDS 1000000000UL
/* Of what the user typed, a message repeats no more than this. */
#define SHOWN(text) escape((char[128]){ 0 }, 128, (text), ESCAPE_TEXT)

struct value_type {
	const char *syntax;
	/* Returns NULL, or what was expected. May store even then. */
	const char *(*parse)(const char *text, void *field);
};

enum {
	LIVE = 1, /* may change while mounted */
	SCRATCH = 2, /* means nothing with a source */
};

struct option_row {
	const char *name;
	const struct value_type *type; /* NULL for a flag, which sets a bool */
	size_t offset;
	unsigned int traits;
	const char *help;
};

static const char *parse_size(const char *text, void *field)
{
	int err = size_parse(text, field);

	if (err == -ERANGE)
		return "a size below 8E";
	return err ? "a size such as 512M or 1.5G" : NULL;
}

/* A size, or a percentage of memory. */
static const char *parse_share(const char *text, void *field)
{
	const uint64_t all = 1000000;
	size_t length = strlen(text);
	char number[32];
	uint64_t share;

	if (!length || text[length - 1] != '%' || length > sizeof(number))
		return parse_size(text, field);
	snprintf(number, sizeof(number), "%.*s", (int)length - 1, text);
	if (decimal_parse(number, all / 100, &share) || !share || share > all)
		return "a percentage above 0 and up to 100";
	*(uint64_t *)field = (unsigned __int128)memory_limit() * share / all;
	return NULL;
}

static const char *parse_budget(const char *text, void *field)
{
	const char *expected = parse_share(text, field);

	if (!expected && *(uint64_t *)field < OPTIONS_MIN_CACHE)
		return "at least 16M";
	return expected;
}

static const char *parse_folio(const char *text, void *field)
{
	uint64_t *size = field;

	if (size_parse(text, size) || *size < PC_PAGE_SIZE ||
	    *size > PC_MAX_FOLIO || !powerof2(*size))
		return "a power of two from 4k to 2M";
	return NULL;
}

static const char *parse_seconds(const char *text, void *field)
{
	uint64_t *ms = field;

	if (decimal_parse(text, 1000, ms) || *ms > MAX_SECONDS * 1000)
		return "seconds, such as 5 or 0.5";
	return NULL;
}

static const char *parse_threads(const char *text, void *field)
{
	uint64_t *count = field;

	if (strchr(text, '.') || decimal_parse(text, 1, count) || !*count ||
	    *count > MAX_THREADS)
		return "a number from 1 to 1024";
	return NULL;
}

static const char *parse_strategy(const char *text, void *field)
{
	for (enum pc_strategy i = 0; pc_strategy_name(i); i++) {
		if (!strcmp(text, pc_strategy_name(i))) {
			*(enum pc_strategy *)field = i;
			return NULL;
		}
	}
	return "trim, batch or entry";
}

static const char *parse_policy(const char *text, void *field)
{
	for (enum pc_policy i = 0; pc_policy_name(i); i++) {
		if (!strcmp(text, pc_policy_name(i))) {
			*(enum pc_policy *)field = i;
			return NULL;
		}
	}
	return "tuned or classic";
}

static const char *parse_directory(const char *text, void *field)
{
	if (!*text || snprintf(field, PATH_MAX, "%s", text) >= PATH_MAX)
		return "the path of a directory";
	return NULL;
}

static const struct value_type a_size = { "SIZE", parse_size };
static const struct value_type a_share = { "SIZE", parse_share };
static const struct value_type a_budget = { "SIZE", parse_budget };
static const struct value_type a_folio = { "SIZE", parse_folio };
static const struct value_type a_time = { "SECONDS", parse_seconds };
static const struct value_type a_count = { "N", parse_threads };
static const struct value_type a_strategy = { "trim|batch|entry",
					      parse_strategy };
static const struct value_type a_policy = { "tuned|classic", parse_policy };
static const struct value_type a_directory = { "DIR", parse_directory };

#define FIELD(name) offsetof(struct options, name)
#define TUNABLE(name) FIELD(cache.tunables.name)

static const struct option_row rows[] = {
	{ "cache_size", &a_budget, TUNABLE(cache_size), LIVE,
	  "the budget for page data (25% of memory)" },
	{ "shadow_limit", &a_size, TUNABLE(shadow_limit), LIVE,
	  "memory for shadows (2% of cache_size)" },
	{ "truncate", &a_strategy, TUNABLE(strategy), LIVE,
	  "how pages are invalidated (trim)" },
	{ "policy", &a_policy, FIELD(cache.policy), 0,
	  "how pages are evicted (tuned)" },
	{ "max_folio", &a_folio, FIELD(cache.max_folio), 0,
	  "the largest unit of caching (256k)" },
	{ "readahead", &a_size, TUNABLE(readahead), LIVE,
	  "the largest readahead window; 0 is off (8M)" },
	{ "dirty_limit", &a_size, TUNABLE(dirty_limit), LIVE,
	  "when writers wait (25% of cache_size)" },
	{ "dirty_age", &a_time, TUNABLE(dirty_age_ms), LIVE,
	  "when write-back starts (5)" },
	{ "attr_timeout", &a_time, FIELD(attr_timeout_ms), 0,
	  "how long the kernel keeps attributes (1)" },
	{ "entry_timeout", &a_time, FIELD(entry_timeout_ms), 0,
	  "how long it keeps names (1)" },
	{ "negative_timeout", &a_time, FIELD(negative_timeout_ms), 0,
	  "and their absence (entry_timeout; network: 0)" },
	{ "max_threads", &a_count, FIELD(max_threads), 0,
	  "the most requests served at once (16)" },
	{ "nomarkers", NULL, FIELD(nomarkers), 0,
	  "do not detect a plain whole-file DONTNEED" },
	{ "size", &a_share, TUNABLE(scratch_size), LIVE | SCRATCH,
	  "scratch: the most data held (0: no limit)" },
	{ "swap_dir", &a_directory, FIELD(swap_dir), SCRATCH,
	  "scratch: where the swap file goes (/var/tmp)" },
	{ "noswap", NULL, FIELD(noswap), SCRATCH, "scratch: no swap file" },
};

#define NR_ROWS (sizeof(rows) / sizeof(rows[0]))

/* Patterns for what libfuse or the kernel acts on. */
static const char *const passed_on[] = {
	"ro",
	"rw",
	"suid",
	"nosuid",
	"dev",
	"nodev",
	"exec",
	"noexec",
	"sync",
	"async",
	"dirsync",
	"atime",
	"noatime",
	"allow_other",
	"allow_root",
	"auto_unmount",
	"default_permissions",
	"debug",
	"fsname=?*",
	"context=?*",
	"fscontext=?*",
	"defcontext=?*",
	"rootcontext=?*",
	NULL,
};

/* And for what is meant for mount(8), or makes no difference here. */
static const char *const ignored[] = {
	"defaults",	  "auto",     "noauto",	    "nofail",
	"_netdev",	  "user",     "user=*",	    "nouser",
	"users",	  "owner",    "group",	    "comment=*",
	"[xX]-*",	  "relatime", "norelatime", "strictatime",
	"nostrictatime",  "diratime", "nodiratime", "lazytime",
	"nolazytime",	  "silent",   "loud",	    "nonempty",
	"subtype=pagefs", NULL,
};

static bool is_among(const char *const *patterns, const char *option)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, option, 0))
			return true;
	return false;
}

static const struct option_row *find_row(const char *option)
{
	size_t length = strcspn(option, "=");

	for (const struct option_row *row = rows; row < rows + NR_ROWS; row++)
		if (!strncmp(row->name, option, length) && !row->name[length])
			return row;
	return NULL;
}

bool options_given(const struct options *options, const char *name)
{
	const struct option_row *row = find_row(name);

	return row && (options->given >> (row - rows) & 1);
}

static int set_row(struct options *options, const struct option_row *row,
		   const char *option, struct why *why)
{
	const char *value = strchr(option, '=');
	struct options changed = *options;
	void *field = (char *)&changed + row->offset;
	const char *expected = NULL;

	if ((row->traits & SCRATCH) && !options->cache.scratch)
		return explain(
			why, -EINVAL,
			"%s is for scratch mounts, whose source is 'none'",
			row->name);
	if (row->type && !value)
		return explain(why, -EINVAL, "%s needs a value: %s=%s",
			       row->name, row->name, row->type->syntax);
	if (!row->type && value)
		return explain(why, -EINVAL, "%s takes no value", row->name);

	if (row->type)
		expected = row->type->parse(value + 1, field);
	else
		*(bool *)field = true;
	if (expected)
		return explain(why, -EINVAL, "invalid %s '%s': expected %s",
			       row->name, SHOWN(value + 1), expected);
	changed.given |= 1ULL << (row - rows);
	*options = changed;
	return 0;
}

static int pass_on(struct options *options, const char *option, struct why *why)
{
	char *end = strchr(options->for_fuse, '\0');

	if (end + 2 * strlen(option) + 2 >
	    options->for_fuse + sizeof(options->for_fuse))
		return explain(why, -E2BIG, "too many options, at '%s'",
			       SHOWN(option));
	if (!strcmp(option, "ro") || !strcmp(option, "rw"))
		options->read_only = !strcmp(option, "ro");
	if (!strcmp(option, "noatime") || !strcmp(option, "atime"))
		options->noatime = !strcmp(option, "noatime");
	if (!strcmp(option, "allow_other") || !strcmp(option, "allow_root"))
		options->shared = true;

	if (end != options->for_fuse)
		*end++ = ',';
	for (; *option; option++) {
		if (*option == ',' || *option == '\\')
			*end++ = '\\';
		*end++ = *option;
	}
	*end = '\0';
	return 0;
}

static int unknown(const char *option, struct why *why)
{
	return explain(why, -EINVAL, "unknown option '%s'", SHOWN(option));
}

static int parse_one(struct options *options, const char *option,
		     struct why *why)
{
	const struct option_row *row = find_row(option);

	if (row)
		return set_row(options, row, option, why);
	if (is_among(passed_on, option))
		return pass_on(options, option, why);
	if (!*option || is_among(ignored, option))
		return 0;
	if (!strcmp(option, "remount"))
		return explain(
			why, -EINVAL,
			"cannot remount: 'pagefsctl set' changes options");
	return unknown(option, why);
}

/*
 * Copies the first option of a list, and returns the rest. A backslash protects
 * a comma as in libfuse, and double quotes do as in fstab.
 */
static const char *split(const char *list, char *option)
{
	char *end = option;
	bool quoted = false;

	list += strspn(list, " \t");
	for (; *list && (quoted || *list != ','); list++) {
		if (*list == '\\' && list[1])
			list++;
		else if (*list == '"')
			quoted = !quoted;
		*end++ = *list;
	}
	*end = '\0';
	return *list ? list + 1 : list;
}

int options_parse(struct options *options, const char *list, struct why *why)
{
	char *option = malloc(strlen(list) + 1);
	int err = 0;

	if (!option)
		return explain(why, -ENOMEM, "out of memory");
	while (*list && !err) {
		list = split(list, option);
		err = parse_one(options, option, why);
	}
	free(option);
	return err;
}

int options_set_live(struct options *options, const char *assignment,
		     struct why *why)
{
	const struct option_row *row = find_row(assignment);

	if (row && (row->traits & LIVE))
		return set_row(options, row, assignment, why);
	if (row || is_among(passed_on, assignment))
		return explain(why, -EINVAL, "%s cannot change while mounted",
			       row ? row->name : SHOWN(assignment));
	return unknown(assignment, why);
}

void options_init(struct options *options, bool scratch)
{
	*options = (struct options){
		.attr_timeout_ms = 1000,
		.entry_timeout_ms = 1000,
		.max_threads = DEFAULT_THREADS,
		.swap_dir = "/var/tmp",
	};
	pc_config_init(&options->cache,
		       MAX(memory_limit() / 4, OPTIONS_MIN_CACHE));
	options->cache.scratch = scratch;
}

int options_finish(struct options *options, struct why *why)
{
	struct pc_tunables *tunables = &options->cache.tunables;
	struct pc_config derived;

	if (tunables->scratch_size && tunables->scratch_size < PC_PAGE_SIZE)
		return explain(
			why, -EINVAL,
			"size is less than a page: give at least 4k, or 0 for no limit");
	pc_config_init(&derived, tunables->cache_size);
	if (!options_given(options, "shadow_limit"))
		tunables->shadow_limit = derived.tunables.shadow_limit;
	if (!options_given(options, "dirty_limit"))
		tunables->dirty_limit = derived.tunables.dirty_limit;
	if (!options_given(options, "readahead"))
		tunables->readahead = derived.tunables.readahead;
	if (!options_given(options, "max_folio"))
		options->cache.max_folio = derived.max_folio;
	return 0;
}

void options_help(FILE *out)
{
	for (const struct option_row *row = rows; row < rows + NR_ROWS; row++) {
		int width = fprintf(out, "  %s", row->name);

		if (row->type)
			width += fprintf(out, "=%s", row->type->syntax);
		fprintf(out, "%*s%s\n", 29 - width, "", row->help);
	}
}
