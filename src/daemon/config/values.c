// SPDX-License-Identifier: MIT
/* Parses and prints the values of mount options. */

#include "daemon/config/values.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/size.h"
#include "daemon/config/memory-limit.h"
#include "daemon/config/options.h"

#define MAX_THREADS 1024
#define MAX_SECONDS 1000000000UL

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

static const char *parse_directory(const char *text, void *field)
{
	if (!*text || snprintf(field, PATH_MAX, "%s", text) >= PATH_MAX)
		return "the path of a directory";
	return NULL;
}

static const char *parse_seconds_or_never(const char *text, void *field)
{
	*(uint64_t *)field = REVALIDATE_NEVER;
	if (strcmp(text, "never") != 0 && parse_seconds(text, field))
		return "seconds, such as 5 or 0.5, or never";
	return NULL;
}

static void print_size(const void *field, FILE *out)
{
	fprintf(out, "%" PRIu64, *(const uint64_t *)field);
}

static void print_seconds(const void *field, FILE *out)
{
	uint64_t ms = *(const uint64_t *)field;

	if (ms == REVALIDATE_NEVER)
		fputs("never", out);
	else
		fprintf(out, "%.13g", (double)ms / 1000);
}

static void print_strategy(const void *field, FILE *out)
{
	fputs(pc_strategy_name(*(const unsigned int *)field), out);
}

static const char *lock_mode_name(unsigned int nth)
{
	return nth == LOCKS_SOURCE ? "source" :
	       nth == LOCKS_LOCAL  ? "local" :
				     NULL;
}

const struct value_type a_size = { "SIZE", parse_size, print_size, NULL };
const struct value_type a_share = { "SIZE", parse_share, print_size, NULL };
const struct value_type a_budget = { "SIZE", parse_budget, print_size, NULL };
const struct value_type a_folio = { "SIZE", parse_folio, NULL, NULL };
const struct value_type a_time = { "SECONDS", parse_seconds, print_seconds,
				   NULL };
const struct value_type a_time_or_never = { "SECONDS|never",
					    parse_seconds_or_never,
					    print_seconds, NULL };
const struct value_type a_count = { "N", parse_threads, NULL, NULL };
const struct value_type a_directory = { "DIR", parse_directory, NULL, NULL };
const struct value_type a_strategy = { .print = print_strategy,
				       .choice = pc_strategy_name };
const struct value_type a_policy = { .choice = pc_policy_name };
const struct value_type a_lock_mode = { .choice = lock_mode_name };

static const char *join_choices(const struct value_type *type,
				const char *between, const char *before_last)
{
	static _Thread_local char text[256];
	size_t used = 0;

	for (unsigned int i = 0; type->choice(i) && used < sizeof(text); i++) {
		const char *joint = type->choice(i + 1) ? between : before_last;

		used += snprintf(text + used, sizeof(text) - used, "%s%s",
				 i ? joint : "", type->choice(i));
	}
	return text;
}

const char *value_syntax(const struct value_type *type)
{
	return type->choice ? join_choices(type, "|", "|") : type->syntax;
}

const char *value_parse(const struct value_type *type, const char *text,
			void *field)
{
	if (!type->choice)
		return type->parse(text, field);
	for (unsigned int i = 0; type->choice(i); i++) {
		if (!strcmp(text, type->choice(i))) {
			*(unsigned int *)field = i;
			return NULL;
		}
	}
	return join_choices(type, ", ", " or ");
}
