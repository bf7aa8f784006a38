// SPDX-License-Identifier: MIT
/*
 * ID allocation. The search itself notes which subtrees it found full, and an
 * erasure takes the note back. So arrays that never allocate pay nothing, and
 * those that do keep all three marks.
 */
#include <errno.h>

#include "node.h"

/* Moves *@index up to a free index in @node, if there is one. */
static bool find_free(struct xa_node *node, unsigned long *index)
{
	unsigned int offset = node_offset(node, *index);
	unsigned int last = node_offset(node, ULONG_MAX);

	for (; (offset = bits_next_clear(&node->taken, offset)) <= last;
	     offset++) {
		struct xa_node *child;

		if (*index < slot_index(node, offset))
			*index = slot_index(node, offset);
		if (!node->slots[offset])
			return true;
		child = to_child(node->slots[offset]);
		if (find_free(child, index))
			return true;
		if (node_all_taken(child)) {
			child->full = true;
			bits_set(&node->taken, offset);
		}
	}
	return false;
}

int xa_alloc_locked(struct xarray *xa, unsigned long *id, void *entry,
		    unsigned long min, unsigned long max)
{
	struct xa_node *root = xa->root;
	XA_STATE(xas, xa, min);

	if (min > max || xa_is_internal(entry))
		return -EINVAL;
	if (root && node_covers(root, min) && !find_free(root, &min)) {
		if (node_last(root) == ULONG_MAX)
			return -EBUSY;
		min = node_last(root) + 1;
	}
	if (min > max)
		return -EBUSY;

	xas_set(&xas, min);
	xas_store(&xas, XA_RESERVED_ENTRY);
	if (xas_error(&xas))
		return xas_error(&xas);
	*id = min;
	if (entry)
		xas_replace(&xas, entry);
	return 0;
}

int xa_alloc(struct xarray *xa, unsigned long *id, void *entry,
	     unsigned long min, unsigned long max)
{
	int err;

	xa_lock(xa);
	err = xa_alloc_locked(xa, id, entry, min, max);
	xa_unlock(xa);
	return err;
}

int xa_alloc_cyclic_locked(struct xarray *xa, unsigned long *id, void *entry,
			   unsigned long min, unsigned long max,
			   unsigned long *next)
{
	unsigned long start = *next > min ? *next : min;
	int ret = -EBUSY;

	if (start <= max)
		ret = xa_alloc_locked(xa, id, entry, start, max);
	if (ret == -EBUSY) {
		ret = xa_alloc_locked(xa, id, entry, min, max);
		if (!ret)
			ret = 1;
	}
	/* At the very top, staying put makes the next call find it and wrap. */
	if (ret >= 0)
		*next = *id + (*id < ULONG_MAX);
	return ret;
}

int xa_alloc_cyclic(struct xarray *xa, unsigned long *id, void *entry,
		    unsigned long min, unsigned long max, unsigned long *next)
{
	int ret;

	xa_lock(xa);
	ret = xa_alloc_cyclic_locked(xa, id, entry, min, max, next);
	xa_unlock(xa);
	return ret;
}
