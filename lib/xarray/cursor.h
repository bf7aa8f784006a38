/* SPDX-License-Identifier: MIT */
/* The walk from the root to an index, which readers and writers share. */
#ifndef XARRAY_CURSOR_H
#define XARRAY_CURSOR_H

#include "node.h"

static inline struct xa_node *root_covering(const struct xarray *xa,
					    unsigned long index)
{
	struct xa_node *root = load_acquire(xa->root);

	return root && index <= level_mask(root->shift) ? root : NULL;
}

/*
 * Follows children from *@node for as long as there are any, and returns what
 * is at @index. Counting the shift down spares the headers' cache lines.
 */
static always_inline void *descend(struct xa_node **node, unsigned int *shift,
				   unsigned long index)
{
	for (*shift = (*node)->shift;; *shift -= XA_SLOT_BITS) {
		unsigned int offset = level_offset(*shift, index);
		void *entry = load_acquire((*node)->slots[offset]);

		if (!is_child(entry)) {
			if (likely(!xa_is_internal(entry)))
				return entry;
			entry = slot_read(*node, offset);
			if (!is_child(entry))
				return entry;
		}
		*node = to_child(entry);
	}
}

/* Where a walk to @index starts: the cursor's node if it serves, or the root.
 */
static inline struct xa_node *cursor_start(struct xa_state *xas,
					   unsigned long index)
{
	unsigned long epoch = load_acquire(xas->xa->epoch);

	if (xas->epoch != epoch) {
		xas->epoch = epoch;
		xas->node = NULL;
		xas_pause(xas);
	}
	if (xas->node && node_covers(xas->node, index))
		return xas->node;
	return root_covering(xas->xa, index);
}

static inline void cursor_place(struct xa_state *xas, struct xa_node *node,
				unsigned int shift)
{
	xas->node = node;
	xas->shift = shift;
	xas->slot = &node->slots[level_offset(shift, xas->index)];
	xas->leaf_last = shift ? 0 : xas->index | (XA_SLOTS - 1);
	xas->visited = true;
}

/* Loads the cursor's entry. Leaves no slot if the tree does not reach it. */
static always_inline void *cursor_walk(struct xa_state *xas)
{
	struct xa_node *node = cursor_start(xas, xas->index);
	unsigned int shift;
	void *entry;

	if (unlikely(!node)) {
		xas->visited = true;
		xas_pause(xas);
		return NULL;
	}
	entry = descend(&node, &shift, xas->index);
	cursor_place(xas, node, shift);
	return entry;
}

static inline unsigned int cursor_offset(const struct xa_state *xas)
{
	return xas->slot - xas->node->slots;
}

static inline unsigned int cursor_head(const struct xa_state *xas)
{
	return slot_head(xas->node, cursor_offset(xas));
}

/* The order of the entry that the cursor is on. */
static inline unsigned int cursor_order(const struct xa_state *xas)
{
	return xas->shift + slot_log(xas->node, cursor_offset(xas));
}

/* Gets @nr nodes into the cursor's reserve, or sets its error. */
bool xas_reserve(struct xa_state *xas, unsigned long nr);

#endif
