/* SPDX-License-Identifier: MIT */
/* What a replay has found, for people or for programs. */

#ifndef REPLAY_RESULTS_H
#define REPLAY_RESULTS_H

#include "pagecache/pagecache.h"

#define MAX_POLICIES 8
#define MAX_SIZES 32

struct results {
	size_t nr_policies, nr_sizes;
	unsigned int policies[MAX_POLICIES];
	uint64_t sizes[MAX_SIZES];

	struct pc_stats stats[MAX_SIZES][MAX_POLICIES];
	bool has_optimum;
	uint64_t optimum_misses[MAX_SIZES];
};

void results_print_table(const struct results *results);
void results_print_curve(const struct results *results);
void results_print_json(const struct results *results);

#endif
