// SPDX-License-Identifier: MIT
/* The table of mount options, and its parser. */
#include "daemon/config/options.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/param.h>

#include "common/escape.h"
#include "common/size.h"
#include "daemon/config/memory-limit.h"
#include "daemon/config/values.h"

#define DEFAULT_THREADS 16
#define HELP_COLUMN 29
/* Of what the user typed, a message repeats no more than this. */
#define SHOWN(text) escape((char[128]){ 0 }, 128, (text), ESCAPE_TEXT)

enum {
	LIVE = 1, /* may change while mounted */
	SCRATCH = 2, /* means nothing with a source */
	SOURCE = 4, /* and this nothing without one */
};

struct option_row {
	const char *name;
	const struct value_type *type; /* NULL for a flag, which sets a bool */
	size_t offset;
	unsigned int traits;
	const char *help;
};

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
	{ "dirty_limit", &a_size, TUNABLE(dirty_limit), LIVE | SOURCE,
	  "when writers wait (25% of cache_size)" },
	{ "dirty_age", &a_time, TUNABLE(dirty_age_ms), LIVE | SOURCE,
	  "when write-back starts (5)" },
	{ "revalidate", &a_time_or_never, FIELD(live.revalidate_ms),
	  LIVE | SOURCE, "how long the cache is trusted unasked (0)" },
	{ "kernel_cache", &a_size, FIELD(live.kernel_cache), LIVE | SOURCE,
	  "the kernel's share of cache_size (0)" },
	{ "source_timeout", &a_time, FIELD(live.source_timeout_ms),
	  LIVE | SOURCE, "how long a caller waits (0: no limit)" },
	{ "locks", &a_lock_mode, FIELD(locks), 0,
	  "where locks are taken (network: source)" },
	{ "attr_timeout", &a_time, FIELD(attr_timeout_ms), 0,
	  "how long the kernel keeps attributes (1)" },
	{ "entry_timeout", &a_time, FIELD(entry_timeout_ms), 0,
	  "how long it keeps names (1)" },
	{ "negative_timeout", &a_time, FIELD(negative_timeout_ms), 0,
	  "and their absence (entry_timeout; network: 0)" },
	{ "max_threads", &a_count, FIELD(max_threads), 0,
	  "the most requests served at once (16)" },
	{ "max_read", &a_size, FIELD(max_read), 0,
	  "the longest read request (1M)" },
	{ "nomarkers", NULL, FIELD(nomarkers), 0,
	  "do not detect a plain whole-file DONTNEED" },
	{ "size", &a_share, TUNABLE(scratch_size), LIVE | SCRATCH,
	  "scratch: the most data held (0: no limit)" },
	{ "swap_dir", &a_directory, FIELD(swap_dir), SCRATCH,
	  "scratch: where the swap file goes (/var/tmp)" },
	{ "noswap", NULL, FIELD(noswap), SCRATCH, "scratch: no swap file" },
};

#define NR_ROWS (sizeof(rows) / sizeof(rows[0]))

/* The options that are flags of mount(2), each with its opposite. */
static const struct flag_row {
	const char *set, *clear;
	unsigned long flag;
	bool in_libfuse; /* 3.14; session.c applies the others */
} flag_rows[] = {
	{ "ro", "rw", MS_RDONLY, true },
	{ "nosuid", "suid", MS_NOSUID, true },
	{ "nodev", "dev", MS_NODEV, true },
	{ "noexec", "exec", MS_NOEXEC, true },
	{ "sync", "async", MS_SYNCHRONOUS, true },
	{ "dirsync", "", MS_DIRSYNC, true },
	{ "noatime", "atime", MS_NOATIME, true },
	{ "strictatime", "nostrictatime", MS_STRICTATIME, false },
	{ "nodiratime", "diratime", MS_NODIRATIME, false },
	{ "nosymfollow", "symfollow", MS_NOSYMFOLLOW, false },
	{ 0 },
};

/* Patterns for what else libfuse or the kernel acts on. */
static const char *const passed_on[] = {
	"allow_other",	       "allow_root",   "auto_unmount",
	"default_permissions", "debug",	       "fsname=?*",
	"context=?*",	       "fscontext=?*", "defcontext=?*",
	"rootcontext=?*",      NULL,
};

/* And for what is meant for mount(8), or makes no difference here. */
static const char *const ignored[] = {
	"defaults",  "auto",	   "noauto",   "nofail",	 "_netdev",
	"user",	     "user=*",	   "nouser",   "users",		 "owner",
	"group",     "comment=*",  "[xX]-*",   "relatime",	 "norelatime",
	"lazytime",  "nolazytime", "silent",   "loud",		 "nonempty",
	"user_id=*", "group_id=*", "seclabel", "subtype=pagefs", NULL,
};

static const struct flag_row *find_flag(const char *option)
{
	for (const struct flag_row *row = flag_rows; row->set && *option; row++)
		if (!strcmp(option, row->set) || !strcmp(option, row->clear))
			return row;
	return NULL;
}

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
			       row->name, row->name, value_syntax(row->type));
	if (!row->type && value)
		return explain(why, -EINVAL, "%s takes no value", row->name);

	if (row->type)
		expected = value_parse(row->type, value + 1, field);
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

static int set_flag(struct options *options, const struct flag_row *row,
		    const char *option, struct why *why)
{
	if (strcmp(option, row->set) != 0)
		options->mount_flags &= ~row->flag;
	else
		options->mount_flags |= row->flag;
	return row->in_libfuse ? pass_on(options, option, why) : 0;
}

static int parse_one(struct options *options, const char *option,
		     struct why *why)
{
	const struct option_row *row = find_row(option);

	if (row)
		return set_row(options, row, option, why);
	if (find_flag(option))
		return set_flag(options, find_flag(option), option, why);
	if (is_among(passed_on, option))
		return pass_on(options, option, why);
	if (!*option || is_among(ignored, option))
		return 0;
	if (!fnmatch("subtype=*", option, 0))
		return explain(
			why, -EINVAL,
			"the subtype cannot change: pagefsctl knows a mount by its type, fuse.pagefs");
	if (strcmp(option, "remount") != 0)
		return unknown(option, why);
	options->remount = true;
	return 0;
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
	if (row || find_flag(assignment) || is_among(passed_on, assignment))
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
		.locks = LOCKS_BY_SOURCE_TYPE,
		.mount_flags = MS_NOSUID | MS_NODEV,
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
	/* A file must be resident to be copied, so more could never be used. */
	if (options->live.kernel_cache > tunables->cache_size / 2 &&
	    !options->remount)
		return explain(
			why, -EINVAL,
			"kernel_cache=%s is more than half of cache_size=%s, which it comes out of",
			SIZE_TEXT(options->live.kernel_cache),
			SIZE_TEXT(tunables->cache_size));
	if (options->live.kernel_cache && options->cache.scratch)
		return explain(why, -EINVAL,
			       "kernel_cache is for mounts with a source");
	if (options_given(options, "max_read") &&
	    (options->max_read < PC_PAGE_SIZE || options->max_read > UINT_MAX))
		return explain(why, -EINVAL,
			       "max_read must be from 4k to below 4G");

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

struct pc_config options_cache_config(const struct options *options)
{
	struct pc_config config = options->cache;

	config.tunables.cache_size -= options->live.kernel_cache;
	return config;
}

static void print_live(const struct options *options, uint64_t which,
		       char separator, FILE *out)
{
	unsigned int idle = options->cache.scratch ? SOURCE : SCRATCH;

	for (const struct option_row *row = rows; row < rows + NR_ROWS; row++) {
		if ((row->traits & (LIVE | idle)) != LIVE ||
		    !(which >> (row - rows) & 1))
			continue;
		fprintf(out, "%s=", row->name);
		row->type->print((const char *)options + row->offset, out);
		fputc(separator, out);
	}
}

void options_print_live(const struct options *options, FILE *out)
{
	print_live(options, UINT64_MAX, '\n', out);
}

void options_print_given(const struct options *options, FILE *out)
{
	print_live(options, options->given, ',', out);
}

void options_help(FILE *out)
{
	for (const struct option_row *row = rows; row < rows + NR_ROWS; row++) {
		int width = fprintf(out, "  %s", row->name);

		if (row->type)
			width += fprintf(out, "=%s", value_syntax(row->type));
		if (width >= HELP_COLUMN)
			width = fprintf(out, "\n") - 1;
		fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", row->help);
	}
}
