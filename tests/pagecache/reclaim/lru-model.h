/* SPDX-License-Identifier: MIT */
/*
 * The least cache that can drive the lists: one file, as a flat array, in
 * folios of one size. Its lengths and positions are in folios.
 */
#ifndef LRU_MODEL_H
#define LRU_MODEL_H

#include "../policies.h"
#include "pagecache/reclaim/lru.h"

/* The cache's size, and the file's. */
#define MODEL_CACHE 600L
#define MODEL_FILE (100 * MODEL_CACHE)

struct model {
	struct lru lru;
	unsigned int order;
	unsigned long resident, activations, hits, misses;
	struct pc_folio folios[MODEL_FILE];
	lru_shadow_t shadows[MODEL_FILE];
	bool forgetful; /* every shadow is dropped at once */
	long fresh; /* the first position that model_fresh() has not given */
};

struct model *model_new(unsigned int policy, unsigned int order, long size);
/* Evicts whatever no longer fits. */
void model_resize(struct model *model, long size);
/* The start of a range that has never been read. */
long model_fresh(struct model *model, long length);

bool model_has(struct model *model, long position);
/* Reads a range in order, and returns the percentage that hit. */
double model_read(struct model *model, long start, long length);
void model_passes(struct model *model, long start, long length, int passes);
/* Reads as much data that is new, once. */
void model_scan(struct model *model, long length);
void model_read_ahead(struct model *model, long position);
/* Drops every folio and shadow, as truncation does. */
void model_truncate(struct model *model);

void model_stats(struct model *model, struct pc_stats *stats);

#endif
