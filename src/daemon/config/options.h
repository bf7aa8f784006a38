/* SPDX-License-Identifier: MIT */
/* Mount options: one table serves the command line and `pagefsctl set`. */
#ifndef DAEMON_OPTIONS_H
#define DAEMON_OPTIONS_H

#include <limits.h>
#include <stdio.h>

#include "common/log.h"
#include "pagecache/pagecache.h"

#define OPTIONS_MIN_CACHE (16UL << 20)

#define REVALIDATE_NEVER UINT64_MAX

enum lock_mode {
	LOCKS_SOURCE,
	LOCKS_LOCAL,
	LOCKS_BY_SOURCE_TYPE,
};

/* The daemon's own options that can change while it runs. */
struct live_options {
	uint64_t revalidate_ms, source_timeout_ms;
	uint64_t kernel_cache;
};

/* Plain data: copy it to try a change. */
struct options {
	struct pc_config cache; /* its cache_size includes kernel_cache */
	struct live_options live;
	uint64_t attr_timeout_ms, entry_timeout_ms, negative_timeout_ms;
	uint64_t max_threads, max_read;
	enum lock_mode locks;
	bool nomarkers, noswap;
	bool shared; /* other users may come in */
	bool remount;
	unsigned long mount_flags; /* MS_*, as for mount(2) */
	char swap_dir[PATH_MAX];
	char for_fuse[1024]; /* the options that libfuse is to see */
	uint64_t given; /* a bit for each row of the table that the user set */
};

void options_init(struct options *options, bool scratch);

/* Takes the argument of -o: NAME[=VALUE], separated by commas. */
int options_parse(struct options *options, const char *list, struct why *why);

/* Takes one NAME=VALUE for a running mount, if it is one that can change. */
int options_set_live(struct options *options, const char *assignment,
		     struct why *why);

/*
 * Call this after the last change. It checks the options against each other,
 * and derives from cache_size the limits that the user has not set.
 */
int options_finish(struct options *options, struct why *why);

/* What the cache itself gets: all but the kernel's share of cache_size. */
struct pc_config options_cache_config(const struct options *options);

/* Writes the options that pagefsctl set can change, one a line. */
void options_print_live(const struct options *options, FILE *out);
/* Writes those of them that were given, each followed by a comma. */
void options_print_given(const struct options *options, FILE *out);

bool options_given(const struct options *options, const char *name);
void options_help(FILE *out);

#endif
