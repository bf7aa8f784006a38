// SPDX-License-Identifier: MIT
/* Keeps a policy's score against LRU. */

#include "regret.h"

#include <stdlib.h>
#include <sys/param.h>

/* One hit for this many pages of the clock: under one point of hit ratio. */
#define ALLOWANCE 128

/* Past wins excuse no more than this many caches of later losses. */
#define MAX_CREDIT 2

/* Refaults count as one reader's if their times are this near, as a divisor. */
#define NEIGHBOURS 16

/* How many such steps back it takes to be sure of the direction. */
#define STEPS_BACK 4

static void settle(struct regret *regret, struct lru *lru, long lost,
		   long overdraft)
{
	unsigned long wins = load_relaxed(&lru->wins);
	uint32_t allowance =
		stack_age(&lru->stack, regret->paid_until) / ALLOWANCE;
	long capacity = (long)lru->capacity;

	regret->balance += (long)(wins - regret->wins_seen) + allowance - lost;
	regret->balance = MIN(regret->balance, MAX_CREDIT * capacity);
	regret->wins_seen = wins;
	regret->paid_until += allowance * ALLOWANCE;

	if (lost && regret->balance < -overdraft) {
		regret->losing = true;
		regret->holds_run = false;
	} else if (regret->balance >= 0 && !regret->sweeping) {
		regret->losing = false;
	}
	/* Or one bad spell would keep a later loop out for a long time. */
	if (regret->losing)
		regret->balance = MAX(regret->balance, -capacity / 2);
}

/* A hit in between has moved the clock too. */
static void extend_run(struct regret *regret, struct lru *lru,
		       unsigned long pages)
{
	bool unbroken = stack_age(&lru->stack, regret->run_end) == pages;

	regret->run = unbroken ? regret->run + pages : 0;
	regret->run_end = lru_clock(lru);
}

void regret_note_new(struct regret *regret, struct lru *lru,
		     unsigned long pages)
{
	regret->sweeping = false;
	extend_run(regret, lru, pages);
	regret->holds_run =
		lru->active.pages &&
		stack_age(&lru->stack, folio_used_at(lru_active_tail(lru))) <=
			regret->run + lru->capacity / 8;
	settle(regret, lru, 0, 0);
}

/* Within one request, pages come in ascending order whichever way it goes. */
static bool goes_backwards(struct regret *regret, struct lru *lru,
			   uint32_t time, long pages)
{
	long reach = (long)lru->capacity / NEIGHBOURS;
	long step = (int32_t)(regret->last_time - time);

	regret->last_time = time;
	if (labs(step) > reach)
		regret->backwards /= 2;
	else
		regret->backwards =
			MAX(MIN(regret->backwards + step, reach), 0);
	return regret->backwards >= MIN(STEPS_BACK * pages, reach / 2);
}

bool regret_note_refault(struct regret *regret, struct lru *lru, uint32_t time,
			 bool near, unsigned long pages)
{
	bool backwards = goes_backwards(regret, lru, time, (long)pages);
	bool let_run = backwards && regret->holds_run;
	long capacity = (long)lru->capacity;

	regret->sweeping = backwards;
	if (near || backwards)
		regret->run = 0;
	else
		extend_run(regret, lru, pages);
	if (regret_sees_scan(regret, lru))
		regret->balance = MAX(regret->balance, 0);

	settle(regret, lru, near ? (long)pages : 0,
	       capacity / 64 + (let_run ? capacity + capacity / 8 : 0));
	return !let_run;
}
