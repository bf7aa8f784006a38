// SPDX-License-Identifier: MIT
/*
 * Guesses whether a program that lists directories wants attributes too.
 *
 * Sending them along saves `ls -l` a round trip for each name, and costs a
 * plain `find` a statx for each. The kernel asks for them at the start of every
 * directory, which for most is all of it. So a caller gets them for its first
 * few directories, and after those only once it has asked about some file.
 *
 * Callers share slots, and updates may be lost. A wrong guess only costs time.
 */
#include "daemon/fuse/ops.h"

#define SLOTS 64
#define FREE_LISTINGS 4
/* A slot is a pid above a count of listings, or above this. */
#define INTERESTED UINT32_MAX

static _Atomic uint64_t slots[SLOTS];

static uint32_t recall(pid_t caller)
{
	uint64_t slot = atomic_load_explicit(&slots[(uint32_t)caller % SLOTS],
					     memory_order_relaxed);

	return slot >> 32 == (uint32_t)caller ? (uint32_t)slot : 0;
}

static void remember(pid_t caller, uint32_t state)
{
	atomic_store_explicit(&slots[(uint32_t)caller % SLOTS],
			      (uint64_t)caller << 32 | state,
			      memory_order_relaxed);
}

void readdirplus_note_listing(pid_t caller)
{
	uint32_t listings = recall(caller);

	if (listings <= FREE_LISTINGS)
		remember(caller, listings + 1);
}

void readdirplus_note_lookup(pid_t caller)
{
	if (recall(caller) != INTERESTED)
		remember(caller, INTERESTED);
}

bool readdirplus_wants_attrs(pid_t caller)
{
	uint32_t state = recall(caller);

	return state <= FREE_LISTINGS || state == INTERESTED;
}
