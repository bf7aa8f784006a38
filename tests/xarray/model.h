/* SPDX-License-Identifier: MIT */
/* What an array should hold, as a sorted list that knows nothing of nodes. */
#ifndef TESTS_XARRAY_MODEL_H
#define TESTS_XARRAY_MODEL_H

#include "suite.h"

#define MODEL_CAPACITY 4096

struct item {
	unsigned long first, last;
	void *entry;
	unsigned int marks;
};

struct model {
	unsigned int count;
	struct item items[MODEL_CAPACITY];
};

#define model_for_each(item, model)                 \
	for (struct item * (item) = (model)->items; \
	     (item) < (model)->items + (model)->count; (item)++)

static inline unsigned int item_order(const struct item *item)
{
	return __builtin_popcountl(item->last - item->first);
}

/* The item that covers @index, or NULL. */
struct item *model_find(struct model *model, unsigned long index);
void *model_load(struct model *model, unsigned long index);
void model_remove(struct model *model, const struct item *item);
void model_store(struct model *model, unsigned long index, unsigned int order,
		 void *entry);
void model_store_range(struct model *model, unsigned long first,
		       unsigned long last, void *entry);
void model_split(struct model *model, unsigned long index, unsigned int order);

/* Fails the test unless @xa is sound, and holds just what the model does. */
void model_compare(struct model *model, struct xarray *xa);

/* Random arguments, which favour the corners of the tree. */
void choose_region(void);
unsigned long random_index(struct model *model);
unsigned int random_order(void);
void *random_entry(void);

#endif
