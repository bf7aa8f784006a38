// SPDX-License-Identifier: MIT
/* The cursor's locked half: stores and marks, and the memory they need. */
#include <errno.h>

#include "cursor.h"
#include "tree.h"

bool xas_reserve(struct xa_state *xas, unsigned long nr)
{
	int err = xa_pool_reserve(pool_of(xas->xa), &xas->spare, nr);

	if (err) {
		xas->wanted = nr < UINT_MAX ? nr : UINT_MAX;
		xas_set_err(xas, err);
	}
	return !err;
}

void xas_destroy(struct xa_state *xas)
{
	xa_pool_unreserve(pool_of(xas->xa), &xas->spare);
}

bool xas_nomem(struct xa_state *xas)
{
	if (xas->error == -ENOMEM && xas_reserve(xas, xas->wanted)) {
		xas_set_err(xas, 0);
		return true;
	}
	xas_destroy(xas);
	return false;
}

static inline bool may_store(struct xa_state *xas, const void *entry)
{
	if (unlikely(xas->error))
		return false;
	if (unlikely(xa_is_internal(entry) && entry != XA_RESERVED_ENTRY)) {
		xas_set_err(xas, -EINVAL);
		return false;
	}
	return true;
}

/* Stores over @old, the entry under the cursor, or into its empty leaf slot. */
static always_inline void store_in_place(struct xa_state *xas,
					 unsigned int head, const void *old,
					 void *entry)
{
	slot_store(xas->xa, xas->node, head, old, entry);
	/* Erasing may have deleted the node that the cursor is in. */
	if (!entry && unlikely(xas->epoch != xas->xa->epoch))
		xas_pause(xas);
}

/* Replaces 2^@log slots from @head, and the subtrees under them. */
static void store_over(struct xa_node *node, unsigned int head,
		       unsigned int log, void *entry)
{
	struct xa_bits slots = bits_range(head, head + order_mask(log));
	struct xa_node *children[XA_SLOTS];
	unsigned int offset, nr = 0, marks = 0;
	bool was = node_only_values(node);
	struct xarray *xa = node->xa;

	bits_for_each(offset, bits_and(slots, node->with[XA_PRESENT])) {
		marks |= slot_marks(node, offset);
		if (is_child(node->slots[offset]))
			children[nr++] = to_child(node->slots[offset]);
	}
	if (entry)
		xa_node_cover(node, head, log, entry, marks);
	else
		xa_node_clear(node, slots);
	node_retrack(xa, node, was);
	if (!entry || nr)
		xa_tree_propagate(xa, node);
	while (nr)
		xa_tree_retire(xa, children[--nr]);
}

/* Erases the aligned block of @order at @first, which no entry exceeds. */
static void erase_block(struct xarray *xa, unsigned long first,
			unsigned int order)
{
	unsigned int shift = order_shift(order);
	struct xa_node *path[XA_MAX_HEIGHT];
	unsigned int depth = xa_tree_path(xa, first, shift, path);

	if (depth && path[depth - 1]->shift == shift)
		store_over(path[depth - 1], level_offset(shift, first),
			   order - shift, NULL);
	else if (!depth && !first && xa->root)
		store_over(xa->root, 0, XA_SLOT_BITS, NULL);
}

/* The store that changes the tree's shape. */
static noinline void *store_block(struct xa_state *xas, void *old, void *entry)
{
	unsigned int order = xas->order, shift = order_shift(order);
	struct xarray *xa = xas->xa;
	unsigned long first;

	if (order > 63) {
		xas_set_err(xas, -EINVAL);
		return NULL;
	}
	first = xas->index & ~order_mask(order);
	if (!entry)
		erase_block(xa, first, order);
	else if (xas_reserve(xas, xa_tree_cost(xa, first, shift)))
		store_over(xa_tree_extend(xa, &xas->spare, first, shift),
			   level_offset(shift, first), order - shift, entry);
	else
		return NULL;
	cursor_walk(xas);
	return old;
}

static noinline void *walk_and_store(struct xa_state *xas, void *entry)
{
	void *old = cursor_walk(xas);

	if (old && (!xas->order || cursor_order(xas) >= xas->order))
		store_in_place(xas, cursor_head(xas), old, entry);
	else if (!xas->order && xas->leaf_last)
		store_in_place(xas, cursor_offset(xas), NULL, entry);
	else
		return store_block(xas, old, entry);
	return old;
}

void *xas_store(struct xa_state *xas, void *entry)
{
	void *old;

	if (!may_store(xas, entry))
		return NULL;
	if (!xas->leaf_last || xas->order || xas->epoch != xas->xa->epoch ||
	    is_sibling(*xas->slot))
		return walk_and_store(xas, entry);
	old = *xas->slot;
	store_in_place(xas, cursor_offset(xas), old, entry);
	return old;
}

void *xas_replace(struct xa_state *xas, void *entry)
{
	unsigned int head;
	void *old;

	if (!may_store(xas, entry))
		return NULL;
	if (unlikely(!xas->slot || xas->epoch != xas->xa->epoch ||
		     !*xas->slot || is_child(*xas->slot))) {
		xas_set_err(xas, -EINVAL);
		return NULL;
	}
	head = cursor_head(xas);
	old = xas->node->slots[head];
	store_in_place(xas, head, old, entry);
	return old;
}

static void change_mark(struct xa_state *xas, xa_mark_t mark, bool on)
{
	struct xa_bits *bits;
	bool had_any;

	if (mark > XA_MARK_MAX && !xas->error)
		xas_set_err(xas, -EINVAL);
	if (xas->error || !xas_reload(xas))
		return;
	bits = &xas->node->with[mark];
	had_any = bits_any(bits);
	bits_assign(bits, cursor_head(xas), on);
	if (bits_any(bits) != had_any)
		xa_tree_propagate(xas->xa, xas->node);
}

void xas_set_mark(struct xa_state *xas, xa_mark_t mark)
{
	change_mark(xas, mark, true);
}

void xas_clear_mark(struct xa_state *xas, xa_mark_t mark)
{
	change_mark(xas, mark, false);
}
