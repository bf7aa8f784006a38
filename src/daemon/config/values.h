/* SPDX-License-Identifier: MIT */
/* The kinds of value that mount options take. */

#ifndef DAEMON_CONFIG_VALUES_H
#define DAEMON_CONFIG_VALUES_H

#include <stdio.h>

struct value_type {
	const char *syntax;
	/* Returns NULL, or what was expected. May store even then. */
	const char *(*parse)(const char *text, void *field);
	/* Only for the types of live options. parse() reads the result. */
	void (*print)(const void *field, FILE *out);
	/* For a choice among names: the nth, or NULL past the last. */
	const char *(*choice)(unsigned int nth);
};

extern const struct value_type a_size, a_share, a_budget, a_folio, a_time,
	a_time_or_never, a_count, a_strategy, a_policy, a_lock_mode,
	a_directory;

/* What value_parse() expected, or NULL. May store even then. */
const char *value_parse(const struct value_type *type, const char *text,
			void *field);

/* As "SIZE" or "trim|batch|entry". It lasts until the next call. */
const char *value_syntax(const struct value_type *type);

#endif
