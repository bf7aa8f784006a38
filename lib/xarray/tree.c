// SPDX-License-Identifier: MIT
/* The tree's shape: growing it, pruning it, and keeping parents up to date. */
#include "tree.h"

#include <string.h>

struct xa_node *xa_node_new(struct xarray *xa, struct xa_node **spare,
			    unsigned int shift, unsigned long index)
{
	struct xa_node *node = chain_pop(spare);

	memset(node, 0, sizeof(*node));
	node->xa = xa;
	node->shift = shift;
	node->index = index & ~level_mask(shift);
	return node;
}

/*
 * Invariant 4. One set bit answers for a whole child, so the test stops there.
 */
static void copy_marks(struct xa_node *node, unsigned int offset,
		       const struct xa_node *child)
{
	for (xa_mark_t mark = 0; mark < XA_NR_MARKS; mark++)
		bits_assign(&node->with[mark], offset,
			    bits_any(&child->with[mark]));
}

/* Puts a child or an entry in a slot, and counts it in place of the old one. */
static void set_head(struct xa_node *node, unsigned int offset, void *entry)
{
	node->count += !bits_test(&node->with[XA_PRESENT], offset);
	node->values += xa_is_value(entry) - xa_is_value(node->slots[offset]);
	store_release(node->slots[offset], entry);
	bits_set(&node->with[XA_PRESENT], offset);
}

void xa_node_adopt(struct xa_node *node, unsigned int offset,
		   struct xa_node *child)
{
	copy_marks(node, offset, child);
	set_head(node, offset, mk_child(child));
}

/* Takes @slots out of the header, and leaves their content to the caller. */
static void uncount(struct xa_node *node, struct xa_bits slots)
{
	unsigned int offset;

	bits_for_each(offset, bits_and(slots, node->with[XA_PRESENT])) {
		node->count--;
		node->values -= xa_is_value(node->slots[offset]);
	}
	node_forget(node, slots);
}

void xa_node_cover(struct xa_node *node, unsigned int head, unsigned int log,
		   void *entry, unsigned int marks)
{
	unsigned int last = head + order_mask(log);

	for (xa_mark_t mark = 0; mark < XA_NR_MARKS; mark++)
		bits_assign(&node->with[mark], head, marks & XA_MARK_BIT(mark));
	set_head(node, head, entry);
	if (log) {
		void *sibling = mk_sibling(++node->xa->stamp, log);

		uncount(node, bits_range(head + 1, last));
		/* Downwards: old siblings go before their heads. */
		for (unsigned int offset = last; offset > head; offset--)
			store_release(node->slots[offset], sibling);
	}
	bits_add(&node->taken, bits_range(head, last));
}

void xa_node_clear(struct xa_node *node, struct xa_bits slots)
{
	unsigned int offset;

	uncount(node, slots);
	bits_for_each(offset, slots)
		store_release(node->slots[offset], NULL);
}

static void retire_node(struct xarray *xa, struct xa_node *node)
{
	tree_unhooked(xa);
	xa_pool_retire(xa, &node, 1);
}

void xa_node_review(struct xa_node *node, struct xa_node *child)
{
	unsigned int offset = node_offset(node, child->index);

	if (!child->count) {
		xa_node_clear(node, bits_range(offset, offset));
		node_retrack(node->xa, node, false);
		retire_node(node->xa, child);
		return;
	}
	copy_marks(node, offset, child);
	if (child->full && !node_all_taken(child)) {
		child->full = false;
		bits_clear(&node->taken, offset);
	}
}

unsigned int xa_tree_path(const struct xarray *xa, unsigned long index,
			  unsigned int shift, struct xa_node **path)
{
	struct xa_node *node = xa->root;
	unsigned int depth = 0;

	if (!node || node->shift < shift || !node_covers(node, index))
		return 0;
	for (;;) {
		void *entry = node->slots[node_offset(node, index)];

		path[depth++] = node;
		if (node->shift == shift || !is_child(entry))
			return depth;
		node = to_child(entry);
	}
}

/* The shift of the lowest root that covers @index and is at least @shift. */
static unsigned int root_shift(unsigned long index, unsigned int shift)
{
	while (index > level_mask(shift))
		shift += XA_SLOT_BITS;
	return shift;
}

unsigned int xa_tree_cost(const struct xarray *xa, unsigned long index,
			  unsigned int shift)
{
	struct xa_node *path[XA_MAX_HEIGHT];
	unsigned int depth = xa_tree_path(xa, index, shift, path);
	unsigned int top;

	if (depth)
		return (path[depth - 1]->shift - shift) / XA_SLOT_BITS;
	top = root_shift(index, shift);
	if (!xa->root)
		return 1 + (top - shift) / XA_SLOT_BITS;
	return (top - xa->root->shift + top - shift) / XA_SLOT_BITS;
}

static void raise_root(struct xarray *xa, struct xa_node **spare,
		       unsigned int top)
{
	if (!xa->root)
		store_release(xa->root, xa_node_new(xa, spare, top, 0));
	while (xa->root->shift < top) {
		unsigned int shift = xa->root->shift + XA_SLOT_BITS;
		struct xa_node *root = xa_node_new(xa, spare, shift, 0);

		xa_node_adopt(root, 0, xa->root);
		store_release(xa->root, root);
	}
}

struct xa_node *xa_tree_extend(struct xarray *xa, struct xa_node **spare,
			       unsigned long index, unsigned int shift)
{
	struct xa_node *node;

	raise_root(xa, spare, root_shift(index, shift));
	for (node = xa->root; node->shift > shift;) {
		unsigned int offset = node_offset(node, index);
		unsigned int below = node->shift - XA_SLOT_BITS;

		if (!node->slots[offset]) {
			bool was = node_only_values(node);

			set_head(
				node, offset,
				mk_child(xa_node_new(xa, spare, below, index)));
			node_retrack(xa, node, was);
		}
		node = to_child(node->slots[offset]);
	}
	return node;
}

/*
 * Invariant 7. An old root is left as it is, so that a reader who is in it
 * still gets to the child, and has nothing to retry.
 */
static void lower_root(struct xarray *xa)
{
	struct xa_node *root;

	while ((root = xa->root)) {
		if (!root->count)
			store_release(xa->root, NULL);
		else if (root->count == 1 && is_child(root->slots[0]))
			store_release(xa->root, to_child(root->slots[0]));
		else
			return;
		retire_node(xa, root);
	}
}

void xa_tree_propagate(struct xarray *xa, struct xa_node *node)
{
	struct xa_node *path[XA_MAX_HEIGHT];
	unsigned int depth = xa_tree_path(xa, node->index, node->shift, path);

	for (; depth > 1; depth--)
		xa_node_review(path[depth - 2], path[depth - 1]);
	lower_root(xa);
}

void xa_slot_erase(struct xarray *xa, struct xa_node *node, unsigned int head)
{
	unsigned int last = head + order_mask(slot_log(node, head));
	bool was = node_only_values(node);

	xa_node_clear(node, bits_range(head, last));
	if (node->count)
		node_retrack(xa, node, was);
	xa_tree_propagate(xa, node);
}

/* The shift is passed down so that leaves, most of a tree, are never read. */
static void retire_below(const struct xarray *xa, struct xa_batch *batch,
			 struct xa_node *node, unsigned int shift)
{
	unsigned int offset;

	if (shift)
		bits_for_each(offset, node->with[XA_PRESENT])
			if (is_child(node->slots[offset]))
				retire_below(xa, batch,
					     to_child(node->slots[offset]),
					     shift - XA_SLOT_BITS);
	if (batch->count == XA_BATCH) {
		xa_pool_retire(xa, batch->nodes, batch->count);
		batch->count = 0;
	}
	batch->nodes[batch->count++] = node;
}

void xa_tree_retire(struct xarray *xa, struct xa_node *top)
{
	struct xa_batch batch;

	batch.count = 0;
	tree_unhooked(xa);
	retire_below(xa, &batch, top, top->shift);
	xa_pool_retire(xa, batch.nodes, batch.count);
}
