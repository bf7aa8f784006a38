/* SPDX-License-Identifier: MIT */
/* The steps that writers are made of. All need the array's lock. */
#ifndef XARRAY_TREE_H
#define XARRAY_TREE_H

#include "pool.h"

/* An empty node, from a reserve that is known to have one. */
struct xa_node *xa_node_new(struct xarray *xa, struct xa_node **spare,
			    unsigned int shift, unsigned long index);

/* Makes slot @offset, empty or part of an entry, lead to @child. */
void xa_node_adopt(struct xa_node *node, unsigned int offset,
		   struct xa_node *child);

/*
 * Puts @entry, with the set of @marks, over the 2^@log slots from @head.
 * Whatever they held is forgotten.
 */
void xa_node_cover(struct xa_node *node, unsigned int head, unsigned int log,
		   void *entry, unsigned int marks);

/* Empties @slots, which must not include part of an entry. */
void xa_node_clear(struct xa_node *node, struct xa_bits slots);

/* Brings @node up to date with a changed @child, deleting it if it is empty. */
void xa_node_review(struct xa_node *node, struct xa_node *child);

/* The nodes from the root down to the one at @shift that covers @index. */
unsigned int xa_tree_path(const struct xarray *xa, unsigned long index,
			  unsigned int shift, struct xa_node **path);

/*
 * Finds or creates the node at @shift that covers @index. No larger entry may
 * cover it. Takes xa_tree_cost() nodes from *@spare.
 */
struct xa_node *xa_tree_extend(struct xarray *xa, struct xa_node **spare,
			       unsigned long index, unsigned int shift);
unsigned int xa_tree_cost(const struct xarray *xa, unsigned long index,
			  unsigned int shift);

/* Restores the invariants above a changed @node, which may get deleted. */
void xa_tree_propagate(struct xarray *xa, struct xa_node *node);

/* Frees an unhooked subtree after a grace period. */
void xa_tree_retire(struct xarray *xa, struct xa_node *top);

/*
 * Follows any unhooking, before the grace period starts. Pairs with the load
 * in cursor_start(): a reader that sees the old epoch is waited for.
 */
static inline void tree_unhooked(struct xarray *xa)
{
	xa->recent = NULL;
	store_release(xa->epoch, xa->epoch + 1);
}

/* Follows a change to a node, given what node_only_values() said before it. */
static inline void node_retrack(struct xarray *xa, struct xa_node *node,
				bool was)
{
	if ((xa->flags & XA_FLAGS_TRACK_VALUES) &&
	    unlikely(was != node_only_values(node)))
		xa_pool_track(pool_of(xa), node, !was);
}

/* Clears the bits of @slots in every bitmap. */
static inline void node_forget(struct xa_node *node, struct xa_bits slots)
{
	for (unsigned int i = 0; i <= XA_PRESENT; i++)
		bits_remove(&node->with[i], slots);
	bits_remove(&node->taken, slots);
}

/* Erases the entry at @head, of any order and with any marks. */
void xa_slot_erase(struct xarray *xa, struct xa_node *node, unsigned int head);

/* Puts @entry, not NULL, where @old is: in an empty slot, or at a head. */
static always_inline void slot_fill(struct xarray *xa, struct xa_node *node,
				    unsigned int offset, const void *old,
				    void *entry)
{
	bool was = node_only_values(node);

	store_release(node->slots[offset], entry);
	if (!old) {
		node->count++;
		bits_set(&node->with[XA_PRESENT], offset);
		bits_set(&node->taken, offset);
	}
	node->values += xa_is_value(entry) - xa_is_value(old);
	node_retrack(xa, node, was);
}

/* Erases @old from its head. Most erasures concern no other slot or node. */
static always_inline void slot_empty(struct xarray *xa, struct xa_node *node,
				     unsigned int head, const void *old)
{
	struct xa_bits marked = node_marked(node, ~0U);
	bool was = node_only_values(node);

	if (unlikely(node->count == 1 || node->full || node->shift ||
		     bits_test(&marked, head) || slot_log(node, head))) {
		xa_slot_erase(xa, node, head);
		return;
	}
	store_release(node->slots[head], NULL);
	bits_clear(&node->with[XA_PRESENT], head);
	bits_clear(&node->taken, head);
	node->count--;
	node->values -= xa_is_value(old);
	node_retrack(xa, node, was);
}

/* The store that needs no new node and changes no order. */
static always_inline void slot_store(struct xarray *xa, struct xa_node *node,
				     unsigned int head, const void *old,
				     void *entry)
{
	if (entry)
		slot_fill(xa, node, head, old, entry);
	else if (old)
		slot_empty(xa, node, head, old);
}

#endif
