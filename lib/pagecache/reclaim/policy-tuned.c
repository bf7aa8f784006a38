// SPDX-License-Identifier: MIT
/*
 * The tuned eviction policy: a refault is activated only if the folio is likely
 * to be used again sooner than the one that it would displace.
 *
 *	                 +--- second chance ---+
 *	                 v                     |
 *	activation --> [ head     active    tail ]  tail: the victim candidate
 *	    ^                                  |
 *	    | used       +---- deactivation ---+
 *	    |            v
 *	    |  fault --> [ head   inactive  tail ] --> eviction
 *	    +----------------------------------+
 *
 * The quantities, all in pages, and by the clock of stack.h:
 *
 *	C	the cache's capacity
 *	D	a refault's reuse distance: the clock now, less the clock at
 *		the folio's last use, which its shadow has kept
 *	I	the victim candidate's idle time: the clock now, less the clock
 *		at its last use
 *	T	the inactive target: how long the inactive list should be
 *
 * Activation. Linux activates a refault that would fit if the active list made
 * way, and never asks whether it should. Under a loop longer than the cache,
 * each activated folio then displaces one that is due back sooner, and nothing
 * hits. But the candidate's next reuse distance is at least I, so the exchange
 * gains only if
 *
 *	D < I
 *
 * In a loop that never holds, so the resident part stays and hits on every
 * pass. When the working set moves, I grows, and the new set is activated on
 * its second pass. LIRS makes the same test with a stack.
 *
 * A refault is near if LRU would have had the hit, and otherwise far. Among
 * many cold folios some come back early by chance, and a useless exchange still
 * costs a miss. So a far refault is activated only if D < I / FAR_MARGIN.
 *
 * The inactive target. Shadows let the inactive list be short, but a folio that
 * is judged from its shadow has missed twice already, and some data is only
 * ever used twice. So each refault with D < I moves T by its own size:
 *
 *	near	LRU would have had this hit		T grows
 *	far	only the active list can have it	T shrinks
 *
 * A scan has no refaults, and a steady loop has none with D < I, so neither
 * moves T.
 *
 * Second chances. Hits count a folio's uses, up to LRU_MAX_USES. A folio at the
 * active tail that has a use left loses it, and goes back to the head. So that
 * list is ordered by frequency as well as by age. At the inactive tail, one use
 * is enough for activation.
 *
 * Probation. While the inactive list is longer than T, its tail is activated
 * unused, which is how part of a loop becomes resident. Such folios are
 * probationary until they have had a second chance: any refault with D < I
 * displaces them. When a file that is larger than the cache has been read once,
 * and reading moves on, that was a scan. Its probationary folios then make way
 * for the next C new pages.
 *
 * Falling back. All of this is a bet that LRU would do worse, and regret.c
 * keeps the score. While the bet is losing T is all of the cache, which makes
 * this policy LRU. Only a scan still cannot take the active reserve.
 */

#include <sys/param.h>

#include "policy-tuned.h"

/* A far refault needs I to be this many times D. */
#define FAR_MARGIN 3

/*
 * Shadows are dropped when there are too many, and then no refault comes to
 * displace a dead working set. So T goes to its maximum once I is this many
 * times C. A loop that long could hit only once in that many reads.
 */
#define STALE_CACHES 32

/* The most unused folios that change lists for one eviction, under the lock. */
#define MOVE_BATCH 256

/* A folio's history. The low half is the clock at its activation. */
#define GRACE_CHANCE (1UL << 32)
#define GRACE_CHANCES (LRU_MAX_USES * GRACE_CHANCE)
#define PROBATIONARY (1UL << 34) /* active only because there was room */
#define WAITING (1UL << 35) /* counted in `waiting` */

/* The eviction cookie. The low half is the clock at the last use. */
#define NEVER_USED (1UL << 32)

_Static_assert(LRU_MAX_USES == 3, "GRACE_CHANCES is a two-bit field");

static struct tuned *tuned(struct lru *lru)
{
	return POLICY_STATE(lru, struct tuned);
}

/* Enough to see a burst of uses through, and too little for a loop to miss. */
static unsigned long min_inactive_target(const struct lru *lru)
{
	return lru_pages(lru) / 100 + 1;
}

/* What no scan can take from the active list: a third, and some to spare. */
static unsigned long active_reserve(const struct lru *lru)
{
	return lru_pages(lru) * 3 / 8;
}

static unsigned long max_inactive_target(const struct lru *lru)
{
	return lru_pages(lru) - active_reserve(lru);
}

static uint32_t idle_time(struct lru *lru, struct pc_folio *folio)
{
	return stack_age(&lru->stack, folio_used_at(folio));
}

static bool active_is_stale(struct lru *lru)
{
	return lru->active.pages && idle_time(lru, lru_active_tail(lru)) >
					    STALE_CACHES * lru->capacity;
}

static bool acts_as_lru(struct lru *lru)
{
	return tuned(lru)->regret.losing &&
	       !regret_sees_scan(&tuned(lru)->regret, lru);
}

/* T, with room for the readahead that waits for its reader. */
static unsigned long inactive_target(struct lru *lru)
{
	unsigned long target =
		MAX(tuned(lru)->target, min_inactive_target(lru));

	if (lru->shadowless || tuned(lru)->regret.losing ||
	    active_is_stale(lru))
		return max_inactive_target(lru);
	return MIN(target + tuned(lru)->waiting, max_inactive_target(lru));
}

static void adjust_target(struct lru *lru, long pages)
{
	long target = MAX(tuned(lru)->target, min_inactive_target(lru)) + pages;

	tuned(lru)->target =
		MIN((unsigned long)MAX(target, 0), max_inactive_target(lru));
}

/*
 * When a whole set is activated at once, the list rotates quickly, and the old
 * set's uses would outlast new folios that have had no time for a hit. So a
 * newly activated folio gets LRU_MAX_USES second chances for free, until the
 * active reserve could have been replaced.
 */
static void grant_grace(struct lru *lru, struct pc_folio *folio)
{
	folio->history = GRACE_CHANCES | lru_clock(lru);
}

static bool in_grace(struct lru *lru, struct pc_folio *folio)
{
	return folio->history & GRACE_CHANCES &&
	       stack_age(&lru->stack, folio->history) < active_reserve(lru);
}

/* Moves the active tail to the head, if it has a use or a free chance left. */
static bool give_second_chance(struct lru *lru, struct pc_folio *folio)
{
	unsigned int uses = folio_uses(folio);

	/* This use would have activated it, had it been left inactive. */
	if (uses && folio->history & PROBATIONARY)
		grant_grace(lru, folio);
	if (uses)
		folio_set_uses(folio, uses - 1);
	else if (in_grace(lru, folio))
		folio->history -= GRACE_CHANCE;
	else
		return false;
	folio->history &= ~PROBATIONARY;
	lru_move(lru, folio, LRU_ACTIVE);
	return true;
}

/* The folio that an activation would displace. The list must not be empty. */
static struct pc_folio *find_candidate(struct lru *lru)
{
	unsigned long steps = LRU_MAX_STEPS * lru->active.pages;

	while (steps && give_second_chance(lru, lru_active_tail(lru)))
		steps--;
	return lru_active_tail(lru);
}

/*
 * The same for a near refault. Second chances can rotate an idle set past a
 * folio that is in use but has none left. That folio would stay at the tail,
 * with a small I, and block every activation. So once a folio with D < I has
 * been rotated, keep rotating until the tail is such a folio.
 */
static struct pc_folio *find_near_candidate(struct lru *lru, uint32_t distance)
{
	unsigned long steps = LRU_MAX_STEPS * lru->active.pages;
	bool seen_beaten = false;

	while (steps--) {
		struct pc_folio *folio = lru_active_tail(lru);
		bool beaten = distance < idle_time(lru, folio);

		if (give_second_chance(lru, folio))
			seen_beaten |= beaten;
		else if (seen_beaten && !beaten)
			lru_move(lru, folio, LRU_ACTIVE);
		else
			break;
	}
	return lru_active_tail(lru);
}

/* Compares D with I, and moves T by the result. */
static bool should_activate(struct lru *lru, uint32_t distance, bool near,
			    long pages)
{
	struct pc_folio *candidate;
	uint32_t idle;

	if (!lru->active.pages)
		return near;
	candidate =
		near ? find_near_candidate(lru, distance) : find_candidate(lru);
	idle = idle_time(lru, candidate);
	if (distance >= idle)
		return false;

	if (near)
		adjust_target(lru, pages);
	if (near || candidate->history & PROBATIONARY)
		return true;
	adjust_target(lru, -pages);
	return distance < idle / FAR_MARGIN;
}

static enum lru_state tuned_admit(struct lru *lru, struct pc_folio *folio)
{
	struct tuned *state = tuned(lru);

	if (folio->mapping != state->file) {
		if (state->file_pages > lru->capacity)
			state->replacing = lru_pages(lru);
		state->file = folio->mapping;
		state->file_pages = 0;
	}
	state->file_pages += folio_pages(folio);
	state->replacing = excess_of(state->replacing, folio_pages(folio));
	regret_note_new(&state->regret, lru, folio_pages(folio));
	return LRU_INACTIVE;
}

static enum lru_state tuned_refault(struct lru *lru, struct pc_folio *folio,
				    uint64_t cookie)
{
	bool near = stack_holds(&lru->stack, cookie);
	unsigned long pages = folio_pages(folio);
	struct tuned *state = tuned(lru);

	stack_pull(&lru->stack, cookie, pages);
	if (cookie & NEVER_USED)
		return tuned_admit(lru, folio);

	/* Reuse has come round, and the cache should keep what it has. */
	if (!near)
		state->replacing = 0;
	if (!regret_note_refault(&state->regret, lru, cookie, near, pages))
		return LRU_INACTIVE;

	if (state->regret.losing && near) {
		adjust_target(lru, (long)pages);
	} else if (state->regret.losing ||
		   !should_activate(lru, stack_age(&lru->stack, cookie), near,
				    (long)pages)) {
		return LRU_INACTIVE;
	}
	grant_grace(lru, folio);
	return LRU_ACTIVE;
}

static void stop_waiting(struct lru *lru, struct pc_folio *folio)
{
	if (folio->history & WAITING)
		tuned(lru)->waiting -= folio_pages(folio);
	folio->history &= ~WAITING;
}

/*
 * A short inactive list would evict readahead before its reader came. Such a
 * folio goes back to the head, for up to half a cache of the clock, and the
 * list is longer by its size meanwhile.
 */
static bool wait_for_reader(struct lru *lru, struct pc_folio *folio)
{
	if (!folio_test(folio, FOLIO_READAHEAD) ||
	    idle_time(lru, folio) + folio_pages(folio) > lru_pages(lru) / 2)
		return false;
	folio->history |= WAITING;
	tuned(lru)->waiting += folio_pages(folio);
	lru_move(lru, folio, LRU_INACTIVE);
	return true;
}

/* A scan and its readahead get room from the scan's probationary folios. */
static bool scan_pays(struct lru *lru)
{
	struct pc_folio *newest = lru_active_head(lru);

	return (tuned(lru)->waiting ||
		regret_sees_scan(&tuned(lru)->regret, lru)) &&
	       newest->history & ~lru_active_tail(lru)->history &
		       PROBATIONARY &&
	       !folio_uses(newest) && !lru->shadowless && !active_is_stale(lru);
}

/* A folio that is deactivated goes where its idle time puts it. */
static void age_active(struct lru *lru)
{
	struct pc_folio *folio = lru_active_tail(lru);

	if (scan_pays(lru))
		lru_sort_in(lru, lru_active_head(lru));
	else if (!give_second_chance(lru, folio))
		lru_sort_in(lru, folio);
}

static bool scan_makes_way(struct lru *lru, struct pc_folio *inactive_tail)
{
	return tuned(lru)->replacing && lru->active.pages &&
	       lru_active_tail(lru)->history & PROBATIONARY &&
	       idle_time(lru, lru_active_tail(lru)) >
		       idle_time(lru, inactive_tail);
}

static bool put_on_probation(struct lru *lru, struct pc_folio *folio,
			     unsigned long target)
{
	struct tuned *state = tuned(lru);

	if (lru->inactive.pages <= target + folio_pages(folio))
		state->has_surplus = false;
	/* Less than an eighth is only reclaim running ahead of requests. */
	else if (lru->inactive.pages > target + lru_pages(lru) / 8)
		state->has_surplus = true;

	if (!state->has_surplus || state->replacing || state->regret.losing ||
	    state->batch == MOVE_BATCH || folio_test(folio, FOLIO_READAHEAD))
		return false;
	state->batch++;
	folio->history = PROBATIONARY;
	lru_move(lru, folio, LRU_ACTIVE);
	return true;
}

static struct pc_folio *age_inactive(struct lru *lru, unsigned long target)
{
	struct pc_folio *folio = lru_inactive_tail(lru);

	stop_waiting(lru, folio);
	if (folio_uses(folio)) {
		folio_set_uses(folio, 0);
		folio->history = 0;
		if (!tuned(lru)->regret.losing)
			grant_grace(lru, folio);
		lru_move(lru, folio, LRU_ACTIVE);
	} else if (scan_makes_way(lru, folio)) {
		age_active(lru);
	} else if (!put_on_probation(lru, folio, target) &&
		   !wait_for_reader(lru, folio)) {
		tuned(lru)->batch = 0;
		return folio;
	}
	return NULL;
}

/* The active list goes in batches, so that no one eviction takes long. */
static struct pc_folio *age_as_lru(struct lru *lru)
{
	struct pc_folio *folio;

	if (lru->active.pages &&
	    (tuned(lru)->batch < MOVE_BATCH || !lru->inactive.pages)) {
		tuned(lru)->batch += tuned(lru)->batch < MOVE_BATCH;
		folio = lru_active_tail(lru);
		/* So that it is activated again if a scan comes. */
		if (!(folio->history & PROBATIONARY))
			folio_set_uses(folio, 1);
		lru_sort_in(lru, folio);
		return NULL;
	}
	folio = lru_inactive_tail(lru);
	stop_waiting(lru, folio);
	if (lru_sort_in(lru, folio))
		return NULL;
	tuned(lru)->batch = 0;
	return folio;
}

static struct pc_folio *tuned_age(struct lru *lru)
{
	unsigned long target;

	if (acts_as_lru(lru))
		return age_as_lru(lru);
	target = inactive_target(lru);
	if (lru->inactive.pages >= target)
		return age_inactive(lru, target);
	age_active(lru);
	return NULL;
}

static uint64_t tuned_evict(struct lru *lru, struct pc_folio *folio)
{
	(void)lru;
	return folio_used_at(folio) |
	       (folio_test(folio, FOLIO_READAHEAD) ? NEVER_USED : 0);
}

const struct lru_policy policy_tuned = {
	.name = "tuned",
	.admit = tuned_admit,
	.refault = tuned_refault,
	.age = tuned_age,
	.remove = stop_waiting,
	.remove_mask = WAITING,
	.evict = tuned_evict,
	.model = REFAULT_KEEPS_SHARE,
};
