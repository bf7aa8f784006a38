// SPDX-License-Identifier: MIT
/*
 * Measures refault distances, and predicts from them what more memory buys.
 *
 * Think of the shadows as a list that carries on past the cache's tail. A
 * refault's distance is its place in that list: the pages evicted after it that
 * are still away. A cache larger by that much would have kept it. Counting bare
 * evictions would overstate this, since a page that comes and goes ten times
 * needs room only once. There is no such list, so evictions are grouped into
 * epochs, each with a count of its pages still away, and a distance is the sum
 * over the later epochs.
 *
 * Under LRU, E more pages win exactly the refaults within distance E, and none
 * of a loop that is longer. A policy that resists loops does better: of the
 * refaults within any greater distance D, it can keep the share E / D. Its
 * prediction is the best such mix, which is the upper concave hull of LRU's
 * curve.
 *
 * Shadows that are truncated or shrunk away go unreported, and count as away
 * until their epoch leaves the ring. That and their lost refaults both make the
 * prediction too low rather than too high.
 */
#include <string.h>
#include <sys/param.h>

#include "refault.h"

#define STEPS_PER_BUCKET (REFAULT_STEPS_PER_CACHE / 4)

/* What each predicted size adds to the cache, in steps. */
static const unsigned int extra_steps[REFAULT_SIZES] = {
	REFAULT_STEPS_PER_CACHE / 2,
	REFAULT_STEPS_PER_CACHE,
	REFAULT_STEPS_PER_CACHE * 3,
};

static void sums_add(struct refaults *refaults, unsigned int slot, long pages)
{
	for (unsigned int i = slot + 1; i <= REFAULT_EPOCHS; i += i & -i)
		refaults->sums[i] += pages;
}

static unsigned long sum_below(const struct refaults *refaults,
			       unsigned int slot)
{
	unsigned long sum = 0;

	for (unsigned int i = slot; i; i &= i - 1)
		sum += refaults->sums[i];
	return sum;
}

static unsigned int current_slot(const struct refaults *refaults)
{
	return refaults->epoch % REFAULT_EPOCHS;
}

static void next_epoch(struct refaults *refaults)
{
	unsigned int slot = current_slot(refaults);

	sums_add(refaults, slot, refaults->away[slot]);
	refaults->epoch++;
	refaults->epoch_evicted = 0;

	slot = current_slot(refaults);
	sums_add(refaults, slot, -refaults->away[slot]);
	refaults->away[slot] = 0;
}

unsigned int refaults_note_eviction(struct refaults *refaults,
				    unsigned long pages)
{
	if (refaults->epoch_evicted * REFAULT_STEPS_PER_CACHE >=
	    refaults->capacity)
		next_epoch(refaults);
	refaults->epoch_evicted += pages;
	refaults->away[current_slot(refaults)] += pages;
	return refaults->epoch & REFAULT_EPOCH_MASK;
}

/* The pages still away from the epochs after this one. */
static unsigned long away_since(const struct refaults *refaults,
				unsigned int slot)
{
	unsigned int now = current_slot(refaults);
	unsigned long pages;

	if (slot == now)
		return 0;
	pages = sum_below(refaults, now) - sum_below(refaults, slot + 1);
	if (slot > now)
		pages += sum_below(refaults, REFAULT_EPOCHS);
	return pages + refaults->away[now];
}

/* A folio may come back larger than it left, so the count can run out. */
static void come_back(struct refaults *refaults, unsigned int slot,
		      unsigned long pages)
{
	pages = MIN(pages, refaults->away[slot]);
	refaults->away[slot] -= pages;
	if (slot != current_slot(refaults))
		sums_add(refaults, slot, -pages);
}

void refaults_note_refault(struct refaults *refaults, unsigned int epoch,
			   unsigned long pages)
{
	unsigned int slot = epoch % REFAULT_EPOCHS;
	unsigned long step = REFAULT_STEPS;

	if (((refaults->epoch - epoch) & REFAULT_EPOCH_MASK) < REFAULT_EPOCHS) {
		/* Its place in its own epoch is unknown: take the middle. */
		unsigned long distance =
			away_since(refaults, slot) + refaults->away[slot] / 2;

		step = distance * REFAULT_STEPS_PER_CACHE / refaults->capacity;
		come_back(refaults, slot, pages);
	}
	if (step < REFAULT_STEPS)
		refaults->steps[step] += pages;
	refaults->step_sum += step * pages;
	refaults->buckets[MIN(step / STEPS_PER_BUCKET,
			      PC_REFAULT_BUCKETS - 1)] += pages;
}

/* The highest that any chord of the curve passes over `at`. */
static uint64_t hull_at(const uint64_t *within, unsigned int at)
{
	uint64_t best = within[at];

	for (unsigned int near = 0; near < at; near++) {
		for (unsigned int far = at + 1; far <= REFAULT_STEPS; far++) {
			uint64_t rise = (within[far] - within[near]) *
					(at - near) / (far - near);

			best = MAX(best, within[near] + rise);
		}
	}
	return best;
}

static void predict(const struct refaults *refaults,
		    uint64_t hits[REFAULT_SIZES])
{
	uint64_t within[REFAULT_STEPS + 1] = { 0 };

	for (unsigned int i = 0; i < REFAULT_STEPS; i++)
		within[i + 1] = within[i] + refaults->steps[i];
	for (unsigned int i = 0; i < REFAULT_SIZES; i++)
		hits[i] = refaults->earlier_hits[i] +
			  (refaults->model == REFAULT_KEEPS_SHARE ?
				   hull_at(within, extra_steps[i]) :
				   within[extra_steps[i]]);
}

void refaults_init(struct refaults *refaults, enum refault_model model,
		   unsigned long capacity)
{
	*refaults = (struct refaults){ .model = model, .capacity = capacity };
}

/* Steps of the old size say nothing of the new, so drain their account. */
void refaults_resize(struct refaults *refaults, unsigned long capacity)
{
	predict(refaults, refaults->earlier_hits);
	memset(refaults->steps, 0, sizeof(refaults->steps));
	refaults->capacity = capacity;
}

void refaults_stats(const struct refaults *refaults, struct pc_stats *stats)
{
	uint64_t hits[REFAULT_SIZES];

	memcpy(stats->refault_distances, refaults->buckets,
	       sizeof(refaults->buckets));
	stats->refault_distance_sum =
		refaults->step_sum * 1000 / REFAULT_STEPS_PER_CACHE;
	predict(refaults, hits);
	for (unsigned int i = 0; i < REFAULT_SIZES; i++)
		stats->more_spared_bytes[i] =
			MIN(hits[i] * PC_PAGE_SIZE, stats->source_read_bytes);
	/* Pages that readahead or a write brought back were never misses. */
	stats->more_hits_1_5x = MIN(hits[0], stats->misses);
	stats->more_hits_2x = MIN(hits[1], stats->misses);
	stats->more_hits_4x = MIN(hits[2], stats->misses);
}
