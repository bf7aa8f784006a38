// SPDX-License-Identifier: MIT
/*
 * Compares the optimum, and the policy lru, with the plain forms of their
 * rules.
 */
#include <string.h>

#include "replay/optimum.h"
#include "replay/player.h"
#include "suite.h"

#define READS 4000
#define PAGES 300
#define CACHE PC_MIN_PAGES

static size_t trace[READS];

static void make_trace(void)
{
	for (size_t i = 0; i < READS; i++)
		trace[i] = random_below(2) ?
				   random_below(1 + random_below(PAGES)) :
				   i / 2 % (2 * CACHE);
}

static struct event event_at(size_t i)
{
	return (struct event){ .operation = PAGEFS_TRACE_READ,
			       .offset = trace[i] * PC_PAGE_SIZE,
			       .length = PC_PAGE_SIZE,
			       .size = UNKNOWN_SIZE };
}

/* Evicts the page whose nearest use, in that direction, is the furthest. */
static uint64_t misses_looking(long direction)
{
	size_t resident[CACHE], count = 0, misses = 0;

	for (long i = 0; i < READS; i++) {
		size_t slot = 0;
		long furthest = 0;

		while (slot < count && resident[slot] != trace[i])
			slot++;
		if (slot < count)
			continue;
		misses++;
		for (size_t n = 0; count == CACHE && n < CACHE; n++) {
			long at = i + direction;

			while (at >= 0 && at < READS &&
			       trace[at] != resident[n])
				at += direction;
			if (labs(at - i) > furthest) {
				furthest = labs(at - i);
				slot = n;
			}
		}
		count += count < CACHE;
		resident[slot] = trace[i];
	}
	return misses;
}

START_TEST(optimum_misses_as_beladys_rule_does)
{
	struct optimum *optimum =
		optimum_new(&(uint64_t){ CACHE * PC_PAGE_SIZE }, 1);

	make_trace();
	for (size_t i = 0; i < READS; i++) {
		struct event event = event_at(i);

		ck_assert_int_eq(optimum_play(optimum, &event), 0);
	}
	ck_assert_uint_eq(optimum_misses(optimum, 0), misses_looking(1));
	optimum_free(optimum);
}
END_TEST

/* In a cache this small an epoch is one page, so the order is exact. */
START_TEST(lru_misses_as_its_rule_does)
{
	struct pc_config config;
	struct player *player;
	struct pc_stats stats;

	make_trace();
	pc_config_init(&config, CACHE * PC_PAGE_SIZE);
	config.policy = pc_policy_find("lru");
	config.tunables.readahead = 0;
	ck_assert_int_eq(player_new(&config, false, &player), 0);
	for (size_t i = 0; i < READS; i++) {
		struct event event = event_at(i);

		ck_assert_int_eq(player_play(player, &event), 0);
	}
	player_stats(player, &stats);
	ck_assert_uint_eq(stats.misses, misses_looking(-1));
	player_free(player);
}
END_TEST

int main(void)
{
	return run_suite("optimum",
			 (const TTest *[]){ optimum_misses_as_beladys_rule_does,
					    lru_misses_as_its_rule_does,
					    NULL });
}
