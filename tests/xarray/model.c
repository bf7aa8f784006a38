// SPDX-License-Identifier: MIT
/* The model of an array, and random arguments to try on both. */
#include "model.h"

#include <string.h>

struct item *model_find(struct model *model, unsigned long index)
{
	model_for_each(item, model)
		if (item->first <= index && index <= item->last)
			return item;
	return NULL;
}

void *model_load(struct model *model, unsigned long index)
{
	struct item *item = model_find(model, index);

	return item ? item->entry : NULL;
}

void model_remove(struct model *model, const struct item *item)
{
	size_t at = item - model->items;

	memmove(&model->items[at], item + 1,
		(--model->count - at) * sizeof(*item));
}

static void model_insert(struct model *model, struct item item)
{
	unsigned int at = model->count++;

	expect(model->count <= MODEL_CAPACITY);
	for (; at && model->items[at - 1].first > item.first; at--)
		model->items[at] = model->items[at - 1];
	model->items[at] = item;
}

void model_store(struct model *model, unsigned long index, unsigned int order,
		 void *entry)
{
	unsigned long mask = (1UL << order) - 1;
	struct item new = { index & ~mask, index | mask, entry, 0 };

	for (unsigned int at = model->count; at--;) {
		struct item *old = &model->items[at];

		if (old->last < new.first || old->first > new.last)
			continue;
		new.first = old->first < new.first ? old->first : new.first;
		new.last = old->last > new.last ? old->last : new.last;
		new.marks |= old->marks;
		model_remove(model, old);
	}
	if (entry)
		model_insert(model, new);
}

void model_split(struct model *model, unsigned long index, unsigned int order)
{
	struct item *found = model_find(model, index);
	struct item piece;
	unsigned long last;

	if (!found || item_order(found) <= order)
		return;
	piece = *found;
	last = found->last;
	model_remove(model, found);
	do {
		piece.last = piece.first + ((1UL << order) - 1);
		model_insert(model, piece);
		piece.first = piece.last + 1;
	} while (piece.last != last);
}

static void model_part(struct model *model, unsigned long index)
{
	struct item *item;

	while ((item = model_find(model, index)) && item->first != index)
		model_split(model, index, item_order(item) - 1);
}

void model_store_range(struct model *model, unsigned long first,
		       unsigned long last, void *entry)
{
	model_part(model, first);
	model_part(model, last + 1);
	for (;;) {
		unsigned long mask = LONG_MAX;

		while ((first & mask) || (first | mask) > last)
			mask >>= 1;
		model_store(model, first, __builtin_popcountl(mask), entry);
		if ((first | mask) == last)
			return;
		first += mask + 1;
	}
}

void model_compare(struct model *model, struct xarray *xa)
{
	XA_STATE(xas, xa, 0);
	unsigned int all_marks = 0;

	expect_sound(xa);
	xa_read_lock();
	model_for_each(item, model) {
		expect(xas_find(&xas, ULONG_MAX) == item->entry);
		expect(xas_index(&xas) == item->first);
		expect(xas_get_order(&xas) == item_order(item));
		for (xa_mark_t mark = 0; mark <= XA_MARK_MAX; mark++)
			expect(xas_get_mark(&xas, mark) ==
			       (item->marks >> mark & 1));
		all_marks |= item->marks;
	}
	expect(!xas_find(&xas, ULONG_MAX));
	xa_read_unlock();
	for (xa_mark_t mark = 0; mark <= XA_MARK_MAX; mark++)
		expect(xa_marked(xa, mark) == (all_marks >> mark & 1));
	expect(xa_empty(xa) == !model->count);
}

/* A run keeps to one region for a while, so that its operations collide. */
static unsigned long region_start, region_size;
static unsigned int order_limit;

void choose_region(void)
{
	region_size = 2UL << random_below(2 * XA_SLOT_BITS + 2);
	order_limit = random_below(4) ? 1 + random_below(14) : 64;
	switch (random_below(4)) {
	case 0:
		region_start = -region_size;
		break;
	case 1:
		region_start = (1UL << random_below(64)) - region_size / 2;
		break;
	default:
		region_start = 0;
	}
}

unsigned long random_index(struct model *model)
{
	struct item *item;

	if (!random_below(300))
		return random_word() >> random_below(64);
	if (!model->count || random_below(2))
		return region_start + random_below(region_size);
	item = &model->items[random_below(model->count)];
	if (random_below(2))
		return item->first + random_below(item->last - item->first + 1);
	return (random_below(2) ? item->first : item->last) + random_below(3) -
	       1;
}

unsigned int random_order(void)
{
	return random_below(1 + random_below(order_limit));
}

void *random_entry(void)
{
	if (!random_below(6))
		return NULL;
	if (!random_below(4))
		return mk_pointer(random_below(50));
	return xa_mk_value(random_below(8) ? random_below(50) : LONG_MAX);
}
