// SPDX-License-Identifier: MIT
/*
 * Invalidation the way Linux does it, to measure trim against.
 *
 * A sweep looks up 31 entries under RCU, removes them under the tree's lock,
 * and comes back for the next 31. The two strategies differ in one thing:
 *
 *	entry	walks from the root for each value, as Linux did until 2024
 *	batch	walks once for all the values of a lookup, as it has since
 *
 * In both, truncation removes a lookup's folios in one walk, and DONTNEED takes
 * the lock for each folio in turn. Linux's second pass is left out, since the
 * I/O lock leaves it nothing to find.
 */
#include "cache.h"

#define SWEEP_BATCH 31

struct sweep {
	struct pc_mapping *mapping;
	enum pc_strategy strategy;
	unsigned long next, last;
	bool done;

	/* The current lookup. Folios have a reference. */
	unsigned int nr_values, nr_folios;
	unsigned long indices[SWEEP_BATCH];
	void *values[SWEEP_BATCH];
	struct pc_folio *folios[SWEEP_BATCH];

	unsigned int nr_slots;
	unsigned long slots[SWEEP_BATCH]; /* of swap, to be freed */

	struct xa_tally gone; /* the values removed so far */
};

/* False if the folio is leaving its slot, which is then worth another look. */
static bool take_folio(struct sweep *sweep, struct xa_state *xas,
		       struct pc_folio *folio)
{
	if (!folio_try_get(folio))
		return false;
	if (xas_reload(xas) != folio) {
		folio_put(sweep->mapping->cache, folio);
		return false;
	}
	sweep->folios[sweep->nr_folios++] = folio;
	return true;
}

static bool look_up(struct sweep *sweep)
{
	XA_STATE(xas, &sweep->mapping->tree, sweep->next);
	void *entry;

	if (sweep->done)
		return false;
	sweep->nr_values = sweep->nr_folios = 0;
	sweep->done = true;
	xa_read_lock();
	xas_for_each(&xas, entry, sweep->last) {
		if (xa_is_value(entry)) {
			sweep->indices[sweep->nr_values] = xas_index(&xas);
			sweep->values[sweep->nr_values++] = entry;
		} else if (!take_folio(sweep, &xas, entry)) {
			xas_set(&xas, xas_index(&xas));
			continue;
		}
		if (sweep->nr_values + sweep->nr_folios == SWEEP_BATCH) {
			sweep->next = align_up(xas_index(&xas) + 1,
					       1UL << xas_get_order(&xas));
			sweep->done = sweep->next > sweep->last;
			break;
		}
	}
	xa_read_unlock();
	return sweep->nr_values || sweep->nr_folios;
}

static void erase_value(struct sweep *sweep, struct xa_state *xas, void *value)
{
	struct pc_cache *cache = sweep->mapping->cache;

	if (cache->scratch)
		sweep->slots[sweep->nr_slots++] = xa_to_value(value);
	sweep->gone.entries++;
	sweep->gone.indices += cache->max_order ? 1UL << xas_get_order(xas) : 1;
	xas_store(xas, NULL);
}

static void erase_values_by_entry(struct sweep *sweep)
{
	for (unsigned int i = 0; i < sweep->nr_values; i++) {
		XA_STATE(xas, &sweep->mapping->tree, sweep->indices[i]);

		/* The shrinker may have been first. */
		if (xas_load(&xas) == sweep->values[i])
			erase_value(sweep, &xas, sweep->values[i]);
	}
}

/* Our references keep reclaim from adding to the values that were found. */
static void erase_values_in_one_walk(struct sweep *sweep)
{
	XA_STATE(xas, &sweep->mapping->tree, sweep->indices[0]);
	void *entry;

	xas_for_each(&xas, entry, sweep->indices[sweep->nr_values - 1]) {
		if (xa_is_value(entry))
			erase_value(sweep, &xas, entry);
	}
}

static void erase_values(struct sweep *sweep)
{
	struct pc_mapping *mapping = sweep->mapping;

	if (!sweep->nr_values)
		return;
	sweep->nr_slots = 0;
	xa_lock(&mapping->tree);
	if (sweep->strategy == PC_ENTRY)
		erase_values_by_entry(sweep);
	else
		erase_values_in_one_walk(sweep);
	xa_unlock(&mapping->tree);
	swap_free(&mapping->cache->swap, sweep->slots, sweep->nr_slots);
}

static void erase_folios(struct sweep *sweep, struct pc_folio **folios,
			 unsigned int count)
{
	XA_STATE(xas, &sweep->mapping->tree, 0);

	xa_lock(&sweep->mapping->tree);
	for (unsigned int i = 0; i < count; i++) {
		xas_set(&xas, folios[i]->index);
		xas_store(&xas, NULL);
		folio_drop(folios[i]); /* ours stands in for the tree's now */
	}
	xa_unlock(&sweep->mapping->tree);
}

/* Counters move once, at the end, to spare the baseline their atomics. */
static void finish(struct sweep *sweep)
{
	struct pc_cache *cache = sweep->mapping->cache;
	struct state_delta delta = { 0 };

	uncount_values(cache, &delta, &sweep->gone);
	account(sweep->mapping, &delta);
}

void sweep_truncate(struct pc_mapping *mapping, unsigned long first,
		    unsigned long last, enum pc_strategy strategy)
{
	struct sweep sweep = {
		.mapping = mapping,
		.strategy = strategy,
		.next = first,
		.last = last,
	};

	while (look_up(&sweep)) {
		erase_values(&sweep);
		if (!sweep.nr_folios)
			continue;
		erase_folios(&sweep, sweep.folios, sweep.nr_folios);
		folios_discard(mapping, sweep.folios, sweep.nr_folios);
	}
	finish(&sweep);
}

static void drop_clean_folios(struct sweep *sweep, unsigned int keep)
{
	struct pc_cache *cache = sweep->mapping->cache;
	unsigned int count = 0;

	for (unsigned int i = 0; i < sweep->nr_folios; i++) {
		struct pc_folio *folio = sweep->folios[i];

		if (folio_test(folio, keep) || folio->swap) {
			folio_put(cache, folio);
			continue;
		}
		erase_folios(sweep, &folio, 1);
		sweep->folios[count++] = folio;
	}
	if (count)
		folios_discard(sweep->mapping, sweep->folios, count);
}

void sweep_dontneed(struct pc_mapping *mapping, unsigned long first,
		    unsigned long last, enum pc_strategy strategy,
		    unsigned int keep)
{
	struct sweep sweep = {
		.mapping = mapping,
		.strategy = strategy,
		.next = first,
		.last = last,
	};

	while (look_up(&sweep)) {
		if (!mapping->cache->scratch)
			erase_values(&sweep);
		drop_clean_folios(&sweep, keep);
	}
	finish(&sweep);
}
