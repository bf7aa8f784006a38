// SPDX-License-Identifier: MIT
/* Splits multi-index entries, and covers arbitrary ranges with them. */
#include <errno.h>

#include "cursor.h"
#include "tree.h"
#include "xarray-internal.h"

struct split {
	struct xa_state *xas;
	void *entry;
	unsigned int marks;
	unsigned int order; /* of the pieces */
};

/* The nodes it takes to cut @slots slots at @shift into pieces of @order. */
static unsigned long split_cost(unsigned long slots, unsigned int shift,
				unsigned int order)
{
	unsigned long nodes = 0;

	for (; shift > order; shift -= XA_SLOT_BITS) {
		nodes += slots;
		slots *= XA_SLOTS;
	}
	return nodes;
}

static void lay_pieces(const struct split *split, struct xa_node *node,
		       unsigned int head, unsigned int slots);

static struct xa_node *new_child(const struct split *split,
				 const struct xa_node *node,
				 unsigned int offset)
{
	struct xa_node *child = xa_node_new(node->xa, &split->xas->spare,
					    node->shift - XA_SLOT_BITS,
					    slot_index(node, offset));

	lay_pieces(split, child, 0, XA_SLOTS);
	child->taken = bits_range(0, XA_SLOTS - 1);
	child->full = true;
	return child;
}

/*
 * Works downwards, so that the old head goes last: until then, each of its
 * siblings that remains still leads a reader to the entry.
 */
static void lay_pieces(const struct split *split, struct xa_node *node,
		       unsigned int head, unsigned int slots)
{
	bool fits = split->order >= node->shift;
	unsigned int log = fits ? split->order - node->shift : 0;
	bool was = node_only_values(node);

	for (unsigned int offset = head + slots; offset > head;) {
		offset -= 1U << log;
		if (fits)
			xa_node_cover(node, offset, log, split->entry,
				      split->marks);
		else
			xa_node_adopt(node, offset,
				      new_child(split, node, offset));
	}
	node_retrack(node->xa, node, was);
}

void xas_split(struct xa_state *xas, unsigned int order)
{
	struct split split = { xas, xas_load(xas), 0, order };
	unsigned int head, slots;

	if (!split.entry || cursor_order(xas) <= order)
		return;
	head = cursor_head(xas);
	slots = 1U << slot_log(xas->node, head);
	split.marks = slot_marks(xas->node, head);
	if (!xas_reserve(xas, split_cost(slots, xas->shift, order)))
		return;
	lay_pieces(&split, xas->node, head, slots);
	xa_tree_propagate(xas->xa, xas->node);
	cursor_walk(xas);
}

/* Halves the entry at @index until one starts there. */
static void split_at(struct xa_state *xas, unsigned long index)
{
	unsigned int order;

	xas_set(xas, index);
	while (index & order_mask(order = xas_get_order(xas)))
		xas_split(xas, order - 1);
}

/* The order of the largest aligned block that starts a range. */
static unsigned int first_block(unsigned long first, unsigned long last)
{
	unsigned int order = first ? __builtin_ctzl(first) : 63;

	while (order_mask(order) > last - first)
		order--;
	return order;
}

static void store_blocks(struct xa_state *xas, unsigned long first,
			 unsigned long last, void *entry)
{
	split_at(xas, first);
	split_at(xas, last + 1);
	do {
		unsigned int order = first_block(first, last);

		xas_set_order(xas, first, order);
		xas_store(xas, entry);
		first += 1UL << order;
	} while (first - 1 != last);
}

int xa_store_range(struct xarray *xa, unsigned long first, unsigned long last,
		   void *entry)
{
	XA_STATE(xas, xa, first);

	if (first > last || xa_is_internal(entry))
		return -EINVAL;
	/* Any new node is above the old root, or on the way to either end. */
	if (xas_reserve(&xas, 3 * XA_MAX_HEIGHT)) {
		xa_lock(xa);
		store_blocks(&xas, first, last, entry);
		xa_unlock(xa);
	}
	xas_destroy(&xas);
	return xas_error(&xas);
}

bool xas_reserve_split(struct xa_state *xas, unsigned int order)
{
	unsigned long nodes = 0;

	/* Each level below the entry's own needs a node for every 2^shift. */
	for (unsigned int shift = XA_SLOT_BITS; shift <= order;
	     shift += XA_SLOT_BITS)
		nodes += 1UL << (order - shift);
	return xas_reserve(xas, nodes);
}
