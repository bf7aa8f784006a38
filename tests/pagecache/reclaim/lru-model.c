// SPDX-License-Identifier: MIT
/* Calls the lists as the cache does, with no tree, pool or storage. */
#include <check.h>
#include <stdlib.h>

#include "lru-model.h"

struct model *model_new(unsigned int policy, unsigned int order, long size)
{
	struct model *model = calloc(1, sizeof(*model));

	ck_assert_ptr_nonnull(model);
	model->order = order;
	lru_init(&model->lru, policy, size << order);
	return model;
}

static void evict_down_to(struct model *model, unsigned long folios)
{
	for (; model->resident > folios; model->resident--) {
		struct pc_folio *folio = lru_pick(&model->lru);
		lru_shadow_t shadow = lru_evict(&model->lru, folio);

		if (!shadow || shadow >> 63)
			ck_abort_msg("%#lx cannot be a shadow", shadow);
		if (!model->forgetful)
			model->shadows[folio - model->folios] = shadow;
	}
}

void model_resize(struct model *model, long size)
{
	lru_resize(&model->lru, size << model->order);
	evict_down_to(model, size);
}

long model_fresh(struct model *model, long length)
{
	model->fresh += length;
	ck_assert_int_le(model->fresh, MODEL_FILE);
	return model->fresh - length;
}

bool model_has(struct model *model, long position)
{
	return folio_lru_state(&model->folios[position]) != LRU_ISOLATED;
}

static void bring_in(struct model *model, long position, unsigned int flags)
{
	struct pc_folio *folio = &model->folios[position];

	evict_down_to(model, (model->lru.capacity >> model->order) - 1);
	folio->order = model->order;
	folio->flags = flags;
	model->activations +=
		lru_add(&model->lru, folio, model->shadows[position]);
	model->shadows[position] = 0;
	model->resident++;
}

static bool read_one(struct model *model, long position)
{
	struct pc_folio *folio = &model->folios[position];

	if (!model_has(model, position)) {
		bring_in(model, position, 0);
		return false;
	}
	if (folio_test(folio, FOLIO_READAHEAD)) {
		folio_clear(folio, FOLIO_READAHEAD);
	} else {
		lru_touch(&model->lru, folio);
	}
	return true;
}

double model_read(struct model *model, long start, long length)
{
	long hits = 0;

	for (long i = 0; i < length; i++)
		hits += read_one(model, start + i);
	model->hits += hits;
	model->misses += length - hits;
	return 100.0 * hits / length;
}

void model_passes(struct model *model, long start, long length, int passes)
{
	while (passes--)
		model_read(model, start, length);
}

void model_scan(struct model *model, long length)
{
	model_read(model, model_fresh(model, length), length);
}

void model_read_ahead(struct model *model, long position)
{
	bring_in(model, position, FOLIO_READAHEAD);
}

void model_truncate(struct model *model)
{
	for (long i = 0; i < MODEL_FILE; i++) {
		if (model_has(model, i))
			lru_remove(&model->lru, &model->folios[i]);
		model->shadows[i] = 0;
	}
	model->resident = 0;
}

void model_stats(struct model *model, struct pc_stats *stats)
{
	*stats = (struct pc_stats){
		.hits = model->hits << model->order,
		.misses = model->misses << model->order,
	};
	lru_stats(&model->lru, stats);
}
