// SPDX-License-Identifier: MIT
/*
 * Our refinement of the workingset rule.
 *
 * The classic rule (policy-classic.c) asks whether a refaulting folio would fit
 * if the active list made way. It never asks whether the active list should.
 * Under a loop longer than the cache, then, each folio either is turned away or
 * displaces one that is due back sooner, and nothing hits. And half the cache
 * is spent on trials, whether or not any folio passes.
 *
 * So compare the two folios. The clock counts pages brought in, each use leaves
 * its reading in the folio, and eviction carries that into the shadow. At a
 * refault, the time since the last use is the folio's reuse distance. Its rival
 * is the active tail, whose own next reuse distance is at least the time it has
 * lain idle. The refault wins if its distance is less than that. In a loop it
 * never is, so the part that is resident stays and hits on every pass. When the
 * working set moves, the old one idles, and the new one wins on its second
 * pass. This is the test that LIRS makes with a stack, made with two dates.
 *
 * A distance is near if it is less than the cache, and otherwise far. A far one
 * is weak evidence: among many cold folios, some come back early by chance, and
 * a swap that gains nothing still costs a miss. It must win by a margin.
 *
 * With shadows to judge by, trials need little room, but a folio judged from
 * its shadow has already missed twice. Where data is reused soon and then never
 * again, that is every use it has. So the refaults that beat their rival also
 * steer the inactive list's share. A near one is a hit that LRU would have had,
 * and the share grows by its size. A far one is a hit that only the active list
 * can have, and the share shrinks. A scan has no refaults and a settled loop no
 * winners, so neither moves it.
 *
 * Hits leave a count of uses. At the active tail a use buys another lap, so
 * that list is ordered by frequency as well as age. At the inactive tail one
 * use is enough for activation. Room that the active list is not using goes to
 * whatever comes first: such filler costs nothing, and is all a loop needs.
 */
#include <sys/param.h>

#include "policy.h"

/* A far refault's rival must have been idle for this many of its distance. */
#define FAR_MARGIN 3

/*
 * Shadows are dropped when there are too many, and then no refault comes to
 * challenge a dead working set. After this many caches of idleness it yields
 * what room it can unasked. A loop so long could hit only one time in as many.
 */
#define STALE_CACHES 16

/* A folio's history. The low half is the clock at its activation. */
#define GRACE_LAP (1UL << 32)
#define GRACE_LAPS (LRU_MAX_USES * GRACE_LAP)
#define FILLER (1UL << 34) /* active, but has done nothing to earn it */
#define WAITING (1UL << 35) /* counted in tuned.waiting */

/* A shadow's cookie. The low half is the clock at the last use. */
#define NEVER_USED (1UL << 32)

_Static_assert(LRU_MAX_USES == 3, "the laps of grace are a two-bit field");

/* Enough to see a burst of uses through, and too little for a loop to miss. */
static unsigned long least_share(const struct lru *lru)
{
	return lru_pages(lru) / 100 + 1;
}

/* What no scan can take from the active list: a third, and some to spare. */
static unsigned long active_reserve(const struct lru *lru)
{
	return lru_pages(lru) * 3 / 8;
}

static unsigned long most_share(const struct lru *lru)
{
	return lru_pages(lru) - active_reserve(lru);
}

static uint32_t since(struct lru *lru, uint32_t then)
{
	return lru_clock(lru) - then;
}

static uint32_t idle_time(struct lru *lru, struct pc_folio *folio)
{
	return since(lru, folio_used_at(folio));
}

static bool active_is_stale(struct lru *lru)
{
	return lru->active.pages && idle_time(lru, lru_tail(&lru->active)) >
					    STALE_CACHES * lru->capacity;
}

/* How long the inactive list should be. */
static unsigned long inactive_share(struct lru *lru)
{
	unsigned long share = MAX(lru->tuned.share, least_share(lru));

	if (lru->shadowless || active_is_stale(lru))
		return most_share(lru);
	return MIN(share + lru->tuned.waiting, most_share(lru));
}

static void steer_share(struct lru *lru, long pages)
{
	long share = MAX(lru->tuned.share, least_share(lru)) + pages;

	lru->tuned.share = MIN((unsigned long)MAX(share, 0), most_share(lru));
}

/*
 * When a whole set is activated at once, laps go by in no time, and the old
 * set's counts would outlast newcomers that have had no chance of a hit. So a
 * newcomer has as many laps of grace, until the active reserve could have been
 * replaced.
 */
static void grant_grace(struct lru *lru, struct pc_folio *folio)
{
	folio->history = GRACE_LAPS | lru_clock(lru);
}

static bool in_grace(struct lru *lru, struct pc_folio *folio)
{
	return folio->history & GRACE_LAPS &&
	       since(lru, folio->history) < active_reserve(lru);
}

/* Sends the active tail round again, if it can pay for the lap. */
static bool spare_active(struct lru *lru, struct pc_folio *folio)
{
	unsigned int uses = folio_uses(folio);

	if (uses)
		folio_set_uses(folio, uses - 1);
	else if (in_grace(lru, folio))
		folio->history -= GRACE_LAP;
	else
		return false;
	folio->history &= ~FILLER;
	lru_move(lru, folio, LRU_ACTIVE);
	return true;
}

/* The folio that an activation would displace. The list must not be empty. */
static struct pc_folio *find_rival(struct lru *lru)
{
	unsigned long steps = LRU_MAX_STEPS * lru->active.pages;

	while (steps && spare_active(lru, lru_tail(&lru->active)))
		steps--;
	return lru_tail(&lru->active);
}

/*
 * The same for a near refault. Counts can carry an idle set past a few folios
 * that are in use but have spent theirs, and one of those would then stand at
 * the tail and defeat all comers. So once a folio that this refault beats has
 * gone by, hold out for such a one.
 */
static struct pc_folio *find_near_rival(struct lru *lru, uint32_t distance)
{
	unsigned long steps = LRU_MAX_STEPS * lru->active.pages;
	bool holding_out = false;

	while (steps--) {
		struct pc_folio *folio = lru_tail(&lru->active);
		bool beaten = distance < idle_time(lru, folio);

		/* Filler in such recent use is as much a newcomer. */
		if (!beaten && folio->history & FILLER && folio_uses(folio))
			grant_grace(lru, folio);
		if (spare_active(lru, folio))
			holding_out |= beaten;
		else if (holding_out && !beaten)
			lru_move(lru, folio, LRU_ACTIVE);
		else
			break;
	}
	return lru_tail(&lru->active);
}

/* Judges a refault against its rival, and steers the share by the result. */
static bool challenge(struct lru *lru, uint32_t distance, long pages)
{
	bool near = distance < lru->capacity;
	struct pc_folio *rival;
	uint32_t idle;

	if (!lru->active.pages)
		return true;
	rival = near ? find_near_rival(lru, distance) : find_rival(lru);
	idle = idle_time(lru, rival);
	if (distance >= idle)
		return false;
	/* Beating filler takes no margin, and says nothing of the share. */
	if (rival->history & FILLER)
		return true;
	if (near) {
		steer_share(lru, pages);
		return true;
	}
	steer_share(lru, -pages);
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
	if (!take_room(&lru->free_active, folio, inactive_share(lru)))
		return LRU_INACTIVE;
	folio->history = FILLER;
	return LRU_ACTIVE;
}

static enum lru_state tuned_refault(struct lru *lru, struct pc_folio *folio,
				    uint64_t cookie)
{
	if (cookie & NEVER_USED)
		return tuned_admit(lru, folio);
	if (challenge(lru, since(lru, cookie), folio_pages(folio))) {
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
 * folio goes round again, for up to half a cache of the clock, and the list is
 * longer by its size meanwhile.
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
 * A demoted folio has had its chance. If it has been idle for longer than the
 * inactive tail it goes first, rather than cut short every trial on the list.
 */
static void age_active(struct lru *lru)
{
	struct pc_folio *folio = lru_tail(&lru->active);
	bool oldest;

	if (spare_active(lru, folio))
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
	unsigned long share = inactive_share(lru);

	if (lru->inactive.pages < share) {
		age_active(lru);
		return NULL;
	}
	lru->tuned.surplus = lru->inactive.pages - share;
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
