/* SPDX-License-Identifier: MIT */
/*
 * Belady's optimum: the fewest pages that a cache of each size must fetch, if
 * it knows the future. It holds single pages, and only those that were asked
 * for.
 */

#ifndef REPLAY_OPTIMUM_H
#define REPLAY_OPTIMUM_H

#include "reader.h"

struct optimum;

/* The sizes are in bytes. NULL if out of memory. */
struct optimum *optimum_new(const uint64_t *sizes, size_t count);
void optimum_free(struct optimum *optimum);

int optimum_play(struct optimum *optimum, const struct event *event);

/* The pages that reads have missed, in the nth size. */
uint64_t optimum_misses(const struct optimum *optimum, size_t nth);

#endif
