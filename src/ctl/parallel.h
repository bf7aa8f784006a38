/* SPDX-License-Identifier: MIT */
/* Work on many items at once, so that the round trips to a source overlap. */

#ifndef PAGEFSCTL_PARALLEL_H
#define PAGEFSCTL_PARALLEL_H

#include <stddef.h>

/*
 * Calls work() for each index below count. Items that run together are far
 * apart, since a source may serve the lookups in one directory one at a time.
 */
void parallel_for(size_t count, void (*work)(size_t index, void *arg),
		  void *arg);

#endif
