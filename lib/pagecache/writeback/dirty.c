// SPDX-License-Identifier: MIT
/*
 * How a folio becomes dirty, and clean again.
 *
 * Both happen under the folio lock, which write-back holds across its I/O. So
 * the data is stable while it is written, no write can be missed, and a folio
 * whose write-back failed has simply never stopped being dirty.
 */
#include "writeback.h"

/* Returns whether these are the first marked folios of the mapping. */
static bool set_marks(struct pc_mapping *mapping, struct pc_folio **folios,
		      unsigned int count)
{
	XA_STATE(xas, &mapping->tree, 0);
	bool first;

	xa_lock(&mapping->tree);
	first = !xa_marked(&mapping->tree, MARK_DATA);
	for (unsigned int i = 0; i < count; i++) {
		xas_set(&xas, folios[i]->index);
		xas_load(&xas);
		xas_set_mark(&xas, MARK_DATA);
	}
	xa_unlock(&mapping->tree);
	return first;
}

unsigned long folios_mark_dirty(struct pc_mapping *mapping,
				struct pc_folio **folios, unsigned int count,
				bool *first)
{
	struct state_delta delta = { 0 };

	for (unsigned int i = 0; i < count; i++) {
		debug_assert(folio_test(folios[i], FOLIO_LOCKED));
		if (!folio_test(folios[i], FOLIO_DIRTY)) {
			folio_set(folios[i], FOLIO_DIRTY);
			delta.n[NR_DIRTY] += folio_pages(folios[i]);
		}
	}
	*first = false;
	if (delta.n[NR_DIRTY]) {
		mapping_mod_state(mapping, &delta);
		*first = set_marks(mapping, folios, count);
	}
	return delta.n[NR_DIRTY];
}

void folios_clear_dirty_locked(struct pc_mapping *mapping,
			       struct pc_folio **folios, unsigned int count)
{
	struct state_delta delta = { 0 };

	for (unsigned int i = 0; i < count; i++) {
		assert(folio_test(folios[i], FOLIO_LOCKED));
		assert(folio_test(folios[i], FOLIO_DIRTY));
		folio_clear(folios[i], FOLIO_DIRTY);
		delta.n[NR_DIRTY] -= folio_pages(folios[i]);
	}
	lruvec_end_writeback(mapping->cache, folios, count);
	mapping_mod_state(mapping, &delta);
}

void folios_mark_clean(struct pc_mapping *mapping, struct pc_folio **folios,
		       unsigned int count)
{
	XA_STATE(xas, &mapping->tree, 0);

	xa_lock(&mapping->tree);
	for (unsigned int i = 0; i < count; i++) {
		extents_clear(&folios[i]->dirty);
		xas_set(&xas, folios[i]->index);
		xas_load(&xas);
		xas_clear_mark(&xas, MARK_DATA);
		xas_clear_mark(&xas, MARK_FAILED);
	}
	folios_clear_dirty_locked(mapping, folios, count);
	xa_unlock(&mapping->tree);
}

void folios_end_write(struct pc_cache *cache, struct folio_batch *batch)
{
	for (unsigned int i = 0; i < batch->count; i++)
		folio_unlock(batch->folios[i], 0);
	folios_put(cache, batch->folios, batch->count);
	wake_up_all(&cache->progress);
}
