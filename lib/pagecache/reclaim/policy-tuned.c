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
 * The quantities, all in pages:
 *
 *	clock	the pages brought into the cache so far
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
 * A refault is near if D < C, and otherwise far. Among many cold folios some
 * come back early by chance, and a useless exchange still costs a miss. So a
 * far refault is activated only if D < I / FAR_MARGIN.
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
 * Probation. While the active list has free pages, new folios go straight onto
 * it, which is how part of a loop becomes resident. They are probationary until
 * they have had a second chance: any refault with D < I displaces them, and T
 * does not move.
 */
#include <sys/param.h>

#include "policy.h"

/* A far refault needs I to be this many times D. */
#define FAR_MARGIN 3

/*
 * Shadows are dropped when there are too many, and then no refault comes to
 * displace a dead working set. So T goes to its maximum once I is this many
 * times C. A loop that long could hit only once in that many reads.
 */
#define STALE_CACHES 16

/* A folio's history. The low half is the clock at its activation. */
#define GRACE_CHANCE (1UL << 32)
#define GRACE_CHANCES (LRU_MAX_USES * GRACE_CHANCE)
#define PROBATIONARY (1UL << 34) /* active only because there was room */
#define WAITING (1UL << 35) /* counted in tuned.waiting */

/* The eviction cookie. The low half is the clock at the last use. */
#define NEVER_USED (1UL << 32)

_Static_assert(LRU_MAX_USES == 3, "GRACE_CHANCES is a two-bit field");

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

static uint32_t clock_since(struct lru *lru, uint32_t then)
{
	return lru_clock(lru) - then;
}

static uint32_t idle_time(struct lru *lru, struct pc_folio *folio)
{
	return clock_since(lru, folio_used_at(folio));
}

static bool active_is_stale(struct lru *lru)
{
	return lru->active.pages && idle_time(lru, lru_tail(&lru->active)) >
					    STALE_CACHES * lru->capacity;
}

/* T, with room for the readahead that waits for its reader. */
static unsigned long inactive_target(struct lru *lru)
{
	unsigned long target = MAX(lru->tuned.target, min_inactive_target(lru));

	if (lru->shadowless || active_is_stale(lru))
		return max_inactive_target(lru);
	return MIN(target + lru->tuned.waiting, max_inactive_target(lru));
}

static void adjust_target(struct lru *lru, long pages)
{
	long target = MAX(lru->tuned.target, min_inactive_target(lru)) + pages;

	lru->tuned.target =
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
	       clock_since(lru, folio->history) < active_reserve(lru);
}

/* Moves the active tail to the head, if it has a use or a free chance left. */
static bool give_second_chance(struct lru *lru, struct pc_folio *folio)
{
	unsigned int uses = folio_uses(folio);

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

	while (steps && give_second_chance(lru, lru_tail(&lru->active)))
		steps--;
	return lru_tail(&lru->active);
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
		struct pc_folio *folio = lru_tail(&lru->active);
		bool beaten = distance < idle_time(lru, folio);

		/* A probationary folio used this recently counts as new too. */
		if (!beaten && folio->history & PROBATIONARY &&
		    folio_uses(folio))
			grant_grace(lru, folio);
		if (give_second_chance(lru, folio))
			seen_beaten |= beaten;
		else if (seen_beaten && !beaten)
			lru_move(lru, folio, LRU_ACTIVE);
		else
			break;
	}
	return lru_tail(&lru->active);
}

/* Compares D with I, and moves T by the result. */
static bool should_activate(struct lru *lru, uint32_t distance, long pages)
{
	bool near = distance < lru->capacity;
	struct pc_folio *candidate;
	uint32_t idle;

	if (!lru->active.pages)
		return true;
	candidate =
		near ? find_near_candidate(lru, distance) : find_candidate(lru);
	idle = idle_time(lru, candidate);
	if (distance >= idle)
		return false;
	/* Displacing a probationary folio needs no margin, and leaves T. */
	if (candidate->history & PROBATIONARY)
		return true;
	if (near) {
		adjust_target(lru, pages);
		return true;
	}
	adjust_target(lru, -pages);
	return distance < idle / FAR_MARGIN;
}

/* Takes the folio's pages out of `room`, if more than `keep` would be left. */
static bool take_room(unsigned long *room, struct pc_folio *folio,
		      unsigned long keep)
{
	if (*room < keep + folio_pages(folio))
		return false;
	*room -= folio_pages(folio);
	return true;
}

static enum lru_state tuned_admit(struct lru *lru, struct pc_folio *folio)
{
	if (!take_room(&lru->free_active, folio, inactive_target(lru)))
		return LRU_INACTIVE;
	folio->history = PROBATIONARY;
	return LRU_ACTIVE;
}

static enum lru_state tuned_refault(struct lru *lru, struct pc_folio *folio,
				    uint64_t cookie)
{
	if (cookie & NEVER_USED)
		return tuned_admit(lru, folio);
	if (should_activate(lru, clock_since(lru, cookie),
			    folio_pages(folio))) {
		grant_grace(lru, folio);
		return LRU_ACTIVE;
	}
	/* Less than an eighth is only reclaim running ahead of readahead. */
	if (take_room(&lru->tuned.surplus, folio, lru_pages(lru) / 8))
		return LRU_ACTIVE;
	return tuned_admit(lru, folio);
}

static void stop_waiting(struct lru *lru, struct pc_folio *folio)
{
	if (folio->history & WAITING)
		lru->tuned.waiting -= folio_pages(folio);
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
	lru->tuned.waiting += folio_pages(folio);
	lru_move(lru, folio, LRU_INACTIVE);
	return true;
}

/*
 * Deactivates the active tail. If that has been idle for longer than the
 * inactive tail, it is evicted first, so that new folios keep their time on the
 * list.
 */
static void age_active(struct lru *lru)
{
	struct pc_folio *folio = lru_tail(&lru->active);
	bool oldest;

	if (give_second_chance(lru, folio))
		return;
	oldest = lru->inactive.pages &&
		 idle_time(lru, folio) >
			 idle_time(lru, lru_tail(&lru->inactive));
	lru_move(lru, folio, LRU_INACTIVE);
	if (oldest)
		lru_send_to_tail(&lru->inactive, folio);
}

static struct pc_folio *age_inactive(struct lru *lru)
{
	struct pc_folio *folio = lru_tail(&lru->inactive);

	stop_waiting(lru, folio);
	if (!folio_uses(folio))
		return wait_for_reader(lru, folio) ? NULL : folio;
	folio_set_uses(folio, 0);
	grant_grace(lru, folio);
	lru_move(lru, folio, LRU_ACTIVE);
	return NULL;
}

static struct pc_folio *tuned_age(struct lru *lru)
{
	unsigned long target = inactive_target(lru);

	if (lru->inactive.pages < target) {
		age_active(lru);
		return NULL;
	}
	lru->tuned.surplus = lru->inactive.pages - target;
	return age_inactive(lru);
}

static uint64_t tuned_evict(struct lru *lru, struct pc_folio *folio)
{
	(void)lru;
	return folio_used_at(folio) |
	       (folio_test(folio, FOLIO_READAHEAD) ? NEVER_USED : 0);
}

const struct lru_policy lru_tuned = {
	.name = "tuned",
	.admit = tuned_admit,
	.refault = tuned_refault,
	.age = tuned_age,
	.remove = stop_waiting,
	.remove_mask = WAITING,
	.evict = tuned_evict,
	.model = REFAULT_KEEPS_SHARE,
};
