/* SPDX-License-Identifier: MIT */
/* Freeing after a grace period: of deleted nodes, and of callers' objects. */
#ifndef XARRAY_DEFER_H
#define XARRAY_DEFER_H

#include <time.h>

struct xa_node;

/* Hands retired nodes to the thread that waits out their grace period. */
void xa_defer_nodes(struct xa_node **nodes, unsigned int nr);

/*
 * A writer that is too far ahead of that thread pauses, but only so many times:
 * the reader that holds the thread up may be waiting for the writer.
 */
#define BACKLOG_POLLS 500

static inline void backlog_pause(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 100000 }, NULL);
}

#endif
