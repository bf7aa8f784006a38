// SPDX-License-Identifier: MIT
/*
 * Two strategies that remove entries as Linux does, to measure trim against.
 *
 * Each looks up 31 entries under RCU, removes them under the tree's lock, and
 * comes back for the next 31. They differ in one thing:
 *
 *	entry	walks from the root for each value, as Linux did until 2024
 *	batch	walks once for all the values of a lookup, as it has since
 *
 * In both, truncation removes a lookup's folios in one walk, and DONTNEED takes
 * the lock for each folio in turn. Linux's second pass is left out, since the
 * I/O lock leaves it nothing to find.
 */
#include "truncate.h"

#define LOOKUP_BATCH 31

struct batched_walk {
	struct pc_mapping *mapping;
	bool walk_per_entry;
	unsigned long next, last;
	bool done;
	bool free_values; /* the store has that operation */

	/* The current lookup. Folios have a reference. */
	unsigned int nr_values, nr_folios;
	unsigned long indices[LOOKUP_BATCH];
	void *values[LOOKUP_BATCH];
	struct pc_folio *folios[LOOKUP_BATCH];

	unsigned int nr_slots;
	unsigned long slots[LOOKUP_BATCH]; /* for free_values() */

	struct xa_tally gone; /* the values removed so far */
};

/* False if the folio is leaving its slot, which is then worth another look. */
static bool take_folio(struct batched_walk *walk, struct xa_state *xas,
		       struct pc_folio *folio)
{
	if (!folio_try_get(folio))
		return false;
	if (xas_reload(xas) != folio) {
		folio_put(walk->mapping->cache, folio);
		return false;
	}
	walk->folios[walk->nr_folios++] = folio;
	return true;
}

static bool find_entries(struct batched_walk *walk)
{
	XA_STATE(xas, &walk->mapping->tree, walk->next);
	void *entry;

	if (walk->done)
		return false;
	walk->nr_values = walk->nr_folios = 0;
	walk->done = true;
	xa_read_lock();
	xas_for_each(&xas, entry, walk->last) {
		if (xa_is_value(entry)) {
			walk->indices[walk->nr_values] = xas_index(&xas);
			walk->values[walk->nr_values++] = entry;
		} else if (!take_folio(walk, &xas, entry)) {
			xas_set(&xas, xas_index(&xas));
			continue;
		}
		if (walk->nr_values + walk->nr_folios == LOOKUP_BATCH) {
			walk->next = align_up(xas_index(&xas) + 1,
					      1UL << xas_get_order(&xas));
			walk->done = walk->next > walk->last;
			break;
		}
	}
	xa_read_unlock();
	return walk->nr_values || walk->nr_folios;
}

static void erase_value(struct batched_walk *walk, struct xa_state *xas,
			void *value)
{
	struct pc_cache *cache = walk->mapping->cache;

	if (walk->free_values)
		walk->slots[walk->nr_slots++] = xa_to_value(value);
	walk->gone.entries++;
	walk->gone.indices += cache->max_order ? 1UL << xas_get_order(xas) : 1;
	xas_store(xas, NULL);
}

static void erase_values_by_entry(struct batched_walk *walk)
{
	for (unsigned int i = 0; i < walk->nr_values; i++) {
		XA_STATE(xas, &walk->mapping->tree, walk->indices[i]);

		/* The shrinker may have been first. */
		if (xas_load(&xas) == walk->values[i])
			erase_value(walk, &xas, walk->values[i]);
	}
}

/* Our references keep reclaim from adding to the values that were found. */
static void erase_values_in_one_walk(struct batched_walk *walk)
{
	XA_STATE(xas, &walk->mapping->tree, walk->indices[0]);
	void *entry;

	xas_for_each(&xas, entry, walk->indices[walk->nr_values - 1]) {
		if (xa_is_value(entry))
			erase_value(walk, &xas, entry);
	}
}

static void erase_values(struct batched_walk *walk)
{
	struct pc_mapping *mapping = walk->mapping;

	if (!walk->nr_values)
		return;
	walk->nr_slots = 0;
	xa_lock(&mapping->tree);
	if (walk->walk_per_entry)
		erase_values_by_entry(walk);
	else
		erase_values_in_one_walk(walk);
	xa_unlock(&mapping->tree);
	if (walk->nr_slots)
		mapping->cache->store->free_values(mapping->cache, walk->slots,
						   walk->nr_slots);
}

static void erase_folios(struct batched_walk *walk, struct pc_folio **folios,
			 unsigned int count)
{
	XA_STATE(xas, &walk->mapping->tree, 0);

	xa_lock(&walk->mapping->tree);
	for (unsigned int i = 0; i < count; i++) {
		xas_set(&xas, folios[i]->index);
		xas_store(&xas, NULL);
		folio_drop(folios[i]); /* ours stands in for the tree's now */
	}
	xa_unlock(&walk->mapping->tree);
}

static void truncate_found(struct batched_walk *walk)
{
	erase_values(walk);
	if (!walk->nr_folios)
		return;
	erase_folios(walk, walk->folios, walk->nr_folios);
	folios_discard(walk->mapping, walk->folios, walk->nr_folios);
}

/* Keeps data that is only in the store, and folios with a `keep` flag. */
static void dontneed_found(struct batched_walk *walk, unsigned int keep)
{
	struct pc_cache *cache = walk->mapping->cache;
	unsigned int count = 0;

	if (!walk->free_values)
		erase_values(walk);
	for (unsigned int i = 0; i < walk->nr_folios; i++) {
		struct pc_folio *folio = walk->folios[i];

		if (folio_test(folio, keep) || folio->private) {
			folio_put(cache, folio);
			continue;
		}
		erase_folios(walk, &folio, 1);
		walk->folios[count++] = folio;
	}
	if (count)
		folios_discard(walk->mapping, walk->folios, count);
}

static void remove_in_batches(struct invalidation *inv, bool walk_per_entry)
{
	struct batched_walk walk = {
		.mapping = inv->mapping,
		.walk_per_entry = walk_per_entry,
		.free_values = inv->mapping->cache->store->free_values,
		.next = inv->first,
		.last = last_index(inv),
	};
	unsigned int keep = FOLIO_DIRTY;

	if (inv->keep_marks & XA_MARK_BIT(MARK_PINNED))
		keep |= FOLIO_PINNED;
	while (find_entries(&walk)) {
		if (inv->keep_marks)
			dontneed_found(&walk, keep);
		else
			truncate_found(&walk);
	}
	/* Once, at the end, so that these baselines pay for few atomics. */
	mapping_uncount_values(inv->mapping, &walk.gone);
}

static void batch_remove(struct invalidation *inv)
{
	remove_in_batches(inv, false);
}

static void entry_remove(struct invalidation *inv)
{
	remove_in_batches(inv, true);
}

const struct truncate_strategy truncate_batch = {
	.name = "batch",
	.remove = batch_remove,
};

const struct truncate_strategy truncate_entry = {
	.name = "entry",
	.remove = entry_remove,
};
