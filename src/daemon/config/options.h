/* SPDX-License-Identifier: MIT */
/* Mount options: one table serves the command line and `pagefsctl set`. */
#ifndef DAEMON_OPTIONS_H
#define DAEMON_OPTIONS_H

#include <limits.h>
#include <stdio.h>

#include "common/log.h"
#include "pagecache/pagecache.h"

#define OPTIONS_MIN_CACHE (16UL << 20)

/* Plain data: copy it to try a change. */
struct options {
	struct pc_config cache;
	uint64_t attr_timeout_ms, entry_timeout_ms, negative_timeout_ms;
	uint64_t max_threads;
	bool nomarkers, noswap;
	bool read_only, noatime, shared; /* shared: other users may come in */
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

bool options_given(const struct options *options, const char *name);
void options_help(FILE *out);

#endif
