/* SPDX-License-Identifier: MIT */
/*
 * Regret: how many hits a policy has lost by not being LRU.
 *
 * The stack tells of each hit that LRU would have missed, and of each refault
 * that it would have hit. The balance is the first less the second. Once that
 * is negative the policy is losing, and should act as LRU, which loses no more.
 * A small allowance for each page used then pays the debt off, and the policy
 * may try again. So in the long run it is behind by no more than the allowance.
 *
 * A debt is forgiven when a loop has come that leaves LRU no hit at all. And
 * one is let run. A reader that has gone through more than the cache, and turns
 * back, misses what LRU would hold, and then hits as much that we hold. To
 * change course in between would lose both.
 *
 * The caller holds the LRU lock.
 */

#ifndef PC_REGRET_H
#define PC_REGRET_H

#include "policy.h"

struct regret {
	long balance;
	bool losing;
	unsigned long wins_seen;
	uint32_t paid_until; /* the allowance is */

	/* Pages in a row that LRU would have missed, and when the last came. */
	unsigned long run;
	uint32_t run_end;
	bool holds_run; /* the active list has only the start of that run */

	/* The last refault's previous use, and how far back those have gone. */
	uint32_t last_time;
	long backwards;
	bool sweeping; /* they go back, and LRU cannot be beaten at that */
};

/* Pages that have no shadow have just gone on the stack. */
void regret_note_new(struct regret *regret, struct lru *lru,
		     unsigned long pages);

/*
 * The same for pages that were last used at `time`. False if the policy should
 * draw no lesson from them, as they are being read backwards.
 */
bool regret_note_refault(struct regret *regret, struct lru *lru, uint32_t time,
			 bool near, unsigned long pages);

static inline bool regret_sees_scan(const struct regret *regret,
				    const struct lru *lru)
{
	return regret->run > lru->capacity / 4;
}

#endif
