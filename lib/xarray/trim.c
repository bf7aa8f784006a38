// SPDX-License-Identifier: MIT
/*
 * Trim: unhooks a range, descending only along its two edges and into subtrees
 * that carry a kept mark.
 *
 * A node that it enters stays in the tree, and the slots cut from it move to a
 * proxy node: a spare node that stands in for it in the cut. So a cut is a tree
 * too, with proxies at the top and untouched subtrees below. A first pass
 * counts the proxies, so that the second cannot fail halfway.
 */
#include <errno.h>

#include "tree.h"

struct trim {
	struct xa_cut *cut;
	unsigned long first, last;
	unsigned int keep_marks;
};

/* What becomes of one node's slots. */
struct verdict {
	struct xa_bits cut; /* entries and children that go whole */
	struct xa_bits enter; /* children of which something may stay */
};

/* The present slots in the range, and in @edges those that stick out of it. */
static struct xa_bits slots_in_range(const struct trim *trim,
				     const struct xa_node *node,
				     struct xa_bits *edges)
{
	unsigned int low = 0, high = XA_SLOTS - 1;

	if (trim->first > node->index) {
		low = node_offset(node, trim->first);
		if (trim->first & order_mask(node->shift))
			bits_set(edges, low);
	}
	if (trim->last < node_last(node)) {
		high = node_offset(node, trim->last);
		if (~trim->last &
		    order_mask(node->shift + slot_log(node, high)))
			bits_set(edges, slot_head(node, high));
	}
	return bits_and(bits_range(low, high), node->with[XA_PRESENT]);
}

static struct verdict judge(const struct trim *trim, const struct xa_node *node)
{
	struct xa_bits kept = node_marked(node, trim->keep_marks);
	struct verdict verdict = { .cut = slots_in_range(trim, node, &kept) };
	unsigned int offset;

	if (node->shift)
		bits_for_each(offset, bits_and(verdict.cut, kept))
			if (is_child(node->slots[offset]))
				bits_set(&verdict.enter, offset);
	bits_remove(&verdict.cut, kept);
	return verdict;
}

/* Starts the cache misses on all the children together, not one by one. */
static void prefetch_children(const struct xa_node *node,
			      struct xa_bits children)
{
	unsigned int offset;

	bits_for_each(offset, children)
		node_prefetch(to_child(node->slots[offset]));
}

static unsigned long count_proxies(const struct trim *trim,
				   const struct xa_node *node)
{
	struct verdict verdict = judge(trim, node);
	unsigned long below = 0;
	unsigned int offset;

	prefetch_children(node, verdict.enter);
	bits_for_each(offset, verdict.enter)
		below += count_proxies(trim, to_child(node->slots[offset]));
	return below + (below || bits_any(&verdict.cut));
}

static struct xa_bits with_siblings(const struct xa_node *node,
				    struct xa_bits heads)
{
	struct xa_bits siblings = node->taken;
	unsigned int offset;

	bits_remove(&siblings, node->with[XA_PRESENT]);
	bits_for_each(offset, siblings)
		if (bits_test(&heads, slot_head(node, offset)))
			bits_set(&heads, offset);
	return heads;
}

static void move_slots(struct xa_node *proxy, struct xa_node *node,
		       struct xa_bits heads)
{
	struct xa_bits slots = with_siblings(node, heads);
	unsigned int offset, values = 0, count = bits_count(&heads);
	bool was = node_only_values(node);

	bits_for_each(offset, slots) {
		void *entry = node->slots[offset];

		proxy->slots[offset] = entry;
		values += xa_is_value(entry);
		store_release(node->slots[offset], NULL);
	}
	proxy->with[XA_PRESENT] = heads;
	proxy->taken = slots;
	proxy->count = count;
	proxy->values = values;

	node_forget(node, slots);
	node->count -= count;
	node->values -= values;
	node_retrack(node->xa, node, was);
}

static struct xa_node *new_proxy(const struct trim *trim,
				 const struct xa_node *node)
{
	struct xa_cut *cut = trim->cut;
	struct xa_node *proxy =
		xa_node_new(cut->xa, &cut->spare, node->shift, node->index);

	if (cut->spare)
		node_prefetch(cut->spare);
	return proxy;
}

/* Returns the proxy of what was cut from @node, or NULL if nothing was. */
static struct xa_node *trim_node(const struct trim *trim, struct xa_node *node)
{
	struct verdict verdict = judge(trim, node);
	struct xa_node *proxy = NULL;
	unsigned int offset;

	prefetch_children(node, verdict.enter);
	if (bits_any(&verdict.cut)) {
		proxy = new_proxy(trim, node);
		move_slots(proxy, node, verdict.cut);
	}
	bits_for_each(offset, verdict.enter) {
		struct xa_node *child = to_child(node->slots[offset]);
		struct xa_node *below = trim_node(trim, child);

		if (!below)
			continue;
		if (!proxy)
			proxy = new_proxy(trim, node);
		xa_node_adopt(proxy, offset, below);
		xa_node_review(node, child);
	}
	return proxy;
}

static bool takes_all(const struct trim *trim, const struct xa_node *root)
{
	struct xa_bits kept = node_marked(root, trim->keep_marks);

	return !trim->first && trim->last >= node_last(root) &&
	       !bits_any(&kept);
}

int xa_trim_locked(struct xa_cut *cut, unsigned long first, unsigned long last,
		   unsigned int keep_marks)
{
	struct trim trim = { cut, first, last, keep_marks };
	struct xarray *xa = cut->xa;
	struct xa_node *root = xa->root;
	unsigned long proxies;
	int err;

	if (first > last || keep_marks >> XA_NR_MARKS)
		return -EINVAL;
	if (cut->root)
		return -EBUSY;
	if (!root || first > node_last(root))
		return 0;
	if (takes_all(&trim, root)) {
		cut->root = root;
		store_release(xa->root, NULL);
		tree_unhooked(xa);
		return 0;
	}

	proxies = count_proxies(&trim, root);
	err = xa_pool_reserve(pool_of(xa), &cut->spare, proxies);
	if (err || !proxies)
		return err;
	cut->root = trim_node(&trim, root);
	tree_unhooked(xa);
	xa_tree_propagate(xa, root);
	return 0;
}

void xa_cut_init(struct xa_cut *cut, struct xarray *xa)
{
	*cut = (struct xa_cut){ .xa = xa };
}

/* The tree may yet grow, so count the edge nodes of the tallest there can be.
 */
int xa_cut_reserve(struct xa_cut *cut, unsigned long first, unsigned long last)
{
	unsigned long proxies = 0;

	if (first > last)
		return -EINVAL;
	for (unsigned int shift = 0; shift < 64; shift += XA_SLOT_BITS) {
		unsigned long mask = level_mask(shift);
		bool left = first & mask, right = ~last & mask;

		if ((first | mask) == (last | mask))
			proxies += left || right;
		else
			proxies += left + right;
	}
	return xa_pool_reserve(pool_of(cut->xa), &cut->spare, proxies);
}

bool xa_cut_empty(const struct xa_cut *cut)
{
	return !cut->root;
}

int xa_trim(struct xarray *xa, unsigned long first, unsigned long last,
	    unsigned int keep_marks, const struct xa_reap *how)
{
	struct xa_cut cut;
	int err;

	xa_cut_init(&cut, xa);
	xa_lock(xa);
	err = xa_trim_locked(&cut, first, last, keep_marks);
	xa_unlock(xa);
	if (!xa_cut_empty(&cut))
		xa_synchronize();
	xa_cut_reap(&cut, ULONG_MAX, how);
	return err;
}
