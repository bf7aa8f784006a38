// SPDX-License-Identifier: MIT
/* The cursor's lockless half: loads, marks and searches. */
#include <errno.h>

#include "cursor.h"

void *xas_load(struct xa_state *xas)
{
	return unlikely(xas->error) ? NULL : cursor_walk(xas);
}

unsigned int xas_get_order(struct xa_state *xas)
{
	return xas_reload(xas) ? cursor_order(xas) : 0;
}

bool xas_get_mark(struct xa_state *xas, xa_mark_t mark)
{
	return mark <= XA_PRESENT && xas_reload(xas) &&
	       bits_test(&xas->node->with[mark], cursor_head(xas));
}

/* A search's way back up, as nodes do not know their parents. */
struct trail {
	struct xa_node *nodes[XA_MAX_HEIGHT];
	unsigned int depth;
};

static struct xa_node *climb(const struct xarray *xa, struct trail *trail,
			     struct xa_node *node, unsigned long index)
{
	while (!node_covers(node, index)) {
		if (!trail->depth)
			return root_covering(xa, index);
		node = trail->nodes[--trail->depth];
	}
	return node;
}

/*
 * On entering the leaf at @offset, starts fetching the next but one: all of it
 * if this one suggests that the search will want all of it.
 */
static void read_ahead(const struct xa_node *node, unsigned int offset,
		       const struct xa_node *leaf, xa_mark_t mark)
{
	void *ahead = READ_ONCE(node->slots[(offset + 2) % XA_SLOTS]);

	if (!is_child(ahead))
		return;
	if (bits_next_clear(&leaf->with[mark], 0) == XA_SLOTS)
		node_prefetch(to_child(ahead));
	else
		__builtin_prefetch(to_child(ahead));
}

/*
 * The first entry with @mark that starts after the cursor's index, which is
 * below @max. A bit whose slot is empty or a sibling is a race with a writer,
 * and the entry that it stood for is gone.
 */
static void *find_after(struct xa_state *xas, unsigned long max, xa_mark_t mark)
{
	unsigned long next = xas->index + 1;
	struct xa_node *node = cursor_start(xas, next);
	struct trail trail;

	trail.depth = 0;
	while (node) {
		unsigned int offset =
			bits_next(&node->with[mark], node_offset(node, next));
		unsigned long last = node_last(node);

		if (offset < XA_SLOTS) {
			unsigned long first = slot_index(node, offset);
			void *entry = load_acquire(node->slots[offset]);

			if (first > max)
				return NULL;
			if (is_child(entry)) {
				if (node->shift == XA_SLOT_BITS &&
				    first >= next &&
				    max - first >= 2 * XA_SLOTS)
					read_ahead(node, offset,
						   to_child(entry), mark);
				trail.nodes[trail.depth++] = node;
				node = to_child(entry);
				next = first > next ? first : next;
				continue;
			}
			if (entry && !is_sibling(entry) && first > xas->index) {
				xas->index = first;
				cursor_place(xas, node, node->shift);
				return entry;
			}
			last = first | order_mask(node->shift);
		}
		if (last >= max)
			return NULL;
		next = last + 1;
		node = climb(xas->xa, &trail, node, next);
	}
	return NULL;
}

static noinline void *find_far(struct xa_state *xas, unsigned long max,
			       xa_mark_t mark)
{
	bool fresh = !xas->visited;
	void *entry;

	if (unlikely(mark > XA_PRESENT) && !xas->error)
		xas_set_err(xas, -EINVAL);
	if (xas->error || xas->index > max)
		return NULL;
	if (fresh) {
		entry = cursor_walk(xas);
		if (entry &&
		    (mark == XA_PRESENT ||
		     bits_test(&xas->node->with[mark], cursor_head(xas))))
			return entry;
	}
	entry = xas->index < max ? find_after(xas, max, mark) : NULL;
	if (!entry && fresh) {
		xas->visited = false;
		xas_pause(xas);
	}
	return entry;
}

/* Most searches end in the leaf that they start in, after one bit scan. */
void *xas_find_marked(struct xa_state *xas, unsigned long max, xa_mark_t mark)
{
	if (xas->index < xas->leaf_last && mark <= XA_PRESENT) {
		struct xa_node *leaf = xas->node;
		unsigned int offset = bits_next(
			&leaf->with[mark], level_offset(0, xas->index + 1));

		if (offset < XA_SLOTS && leaf->index + offset <= max) {
			void *entry = load_acquire(leaf->slots[offset]);

			if (entry && !xa_is_internal(entry)) {
				xas->index = leaf->index + offset;
				xas->slot = &leaf->slots[offset];
				return entry;
			}
		}
	}
	return find_far(xas, max, mark);
}
