// SPDX-License-Identifier: MIT
/* Tests the invariants that node.h numbers. */
#include "lock.h"
#include "tree.h"
#include "xarray-internal.h"

static const char *check_node(const struct xarray *xa,
			      const struct xa_node *node, unsigned int shift,
			      unsigned long index);

static const char *check_child(const struct xa_node *node, unsigned int offset)
{
	const struct xa_node *child = to_child(node->slots[offset]);

	if (!node->shift)
		return "1: a leaf has a child";
	for (xa_mark_t mark = 0; mark < XA_NR_MARKS; mark++)
		if (bits_test(&node->with[mark], offset) !=
		    bits_any(&child->with[mark]))
			return "4: a mark differs from the child's";
	if (bits_test(&node->taken, offset) &&
	    !(child->full && node_all_taken(child)))
		return "5: a child with room is taken";
	return check_node(node->xa, child, node->shift - XA_SLOT_BITS,
			  slot_index(node, offset));
}

static const char *check_sibling(const struct xa_node *node,
				 unsigned int offset)
{
	void *sibling = node->slots[offset];
	unsigned int log = sibling_log(sibling), head;

	if (!log || log >= XA_SLOT_BITS)
		return "3: a run has an impossible length";
	head = slot_head(node, offset);
	if (!bits_test(&node->with[XA_PRESENT], head) ||
	    is_child(node->slots[head]))
		return "3: a sibling has no entry";
	/* Each sibling vouches for the next, and the last for the first. */
	offset = offset == head + order_mask(log) ? head + 1 : offset + 1;
	return node->slots[offset] == sibling ? NULL : "3: a run is broken";
}

static const char *check_slot(const struct xa_node *node, unsigned int offset)
{
	void *entry = node->slots[offset];
	bool present = entry && !is_sibling(entry);

	if (bits_test(&node->with[XA_PRESENT], offset) != present)
		return "2: a present bit is wrong";
	if (!present && slot_marks(node, offset))
		return "4: a slot without an entry is marked";
	if (is_child(entry))
		return check_child(node, offset);
	if (bits_test(&node->taken, offset) != !!entry)
		return "5: a taken bit is wrong";
	return is_sibling(entry) ? check_sibling(node, offset) : NULL;
}

static bool is_tracked(const struct xa_node *node)
{
	struct xa_pool *pool = pool_of(node->xa);
	bool tracked;

	lock_take(&pool->lock);
	tracked = node_link(node)->tracked;
	lock_drop(&pool->lock);
	return tracked;
}

static const char *check_node(const struct xarray *xa,
			      const struct xa_node *node, unsigned int shift,
			      unsigned long index)
{
	unsigned int values = 0;

	if (node->xa != xa || node->shift != shift || node->index != index)
		return "1: a node is out of place";
	for (unsigned int offset = 0; offset < XA_SLOTS; offset++) {
		const char *fault = check_slot(node, offset);

		if (fault)
			return fault;
		values += xa_is_value(node->slots[offset]);
	}
	if (!node->count || node->count != bits_count(&node->with[XA_PRESENT]))
		return "2: a node is empty or miscounted";
	if (node->values != values)
		return "2: a value count is wrong";
	if (is_tracked(node) !=
	    ((xa->flags & XA_FLAGS_TRACK_VALUES) && node_only_values(node)))
		return "6: a node is wrongly tracked or untracked";
	return NULL;
}

const char *xa_check(const struct xarray *xa)
{
	struct xa_node *root = xa->root, *path[XA_MAX_HEIGHT];

	if (xa->recent) {
		unsigned int depth =
			xa_tree_path(xa, xa->recent->index, 0, path);

		if (!depth || path[depth - 1] != xa->recent)
			return "8: the recent leaf is not in the tree";
	}
	if (!root)
		return NULL;
	if (root->count == 1 && is_child(root->slots[0]))
		return "7: the root is needless";
	return check_node(xa, root, root->shift, 0);
}
