// SPDX-License-Identifier: MIT
/* The readers that open their own read section. */
#include "rcu.h"

#include "cursor.h"

/* A cursor that only reads does not need the array to be writable. */
#define READ_STATE(name, xa, index) XA_STATE(name, (struct xarray *)(xa), index)

bool xa_empty(const struct xarray *xa)
{
	return !READ_ONCE(xa->root);
}

void *xa_load(const struct xarray *xa, unsigned long index)
{
	struct xa_node *node;
	unsigned int shift;
	void *entry;

	read_begin();
	node = root_covering(xa, index);
	entry = node ? descend(&node, &shift, index) : NULL;
	read_end();
	return unreserved(entry);
}

unsigned int xa_get_order(const struct xarray *xa, unsigned long index)
{
	READ_STATE(xas, xa, index);
	unsigned int order;

	read_begin();
	order = xas_get_order(&xas);
	read_end();
	return order;
}

/* Stops at the first clear bit, which is mostly far above the leaf. */
static bool has_mark(const struct xa_node *node, unsigned long index,
		     xa_mark_t mark)
{
	for (;;) {
		unsigned int head = slot_head(node, node_offset(node, index));
		void *entry;

		if (!bits_test(&node->with[mark], head))
			return false;
		entry = slot_read(node, node_offset(node, index));
		if (!is_child(entry))
			return entry != NULL;
		node = to_child(entry);
	}
}

bool xa_get_mark(const struct xarray *xa, unsigned long index, xa_mark_t mark)
{
	struct xa_node *root;
	bool marked;

	read_begin();
	root = root_covering(xa, index);
	marked = root && mark <= XA_PRESENT && has_mark(root, index, mark);
	read_end();
	return marked;
}

bool xa_marked(const struct xarray *xa, xa_mark_t mark)
{
	struct xa_node *root;
	bool marked;

	read_begin();
	root = load_acquire(xa->root);
	marked = root && mark <= XA_PRESENT && bits_any(&root->with[mark]);
	read_end();
	return marked;
}

static inline void *next_entry(struct xa_state *xas, unsigned long max,
			       xa_mark_t filter)
{
	void *entry;

	do
		entry = filter == XA_PRESENT ?
				xas_find(xas, max) :
				xas_find_marked(xas, max, filter);
	while (xas_retry(xas, entry));
	return entry;
}

static void *find(struct xa_state *xas, unsigned long *index, unsigned long max,
		  xa_mark_t filter)
{
	void *entry;

	read_begin();
	entry = next_entry(xas, max, filter);
	read_end();
	if (entry)
		*index = xas->index;
	return entry;
}

void *xa_find(const struct xarray *xa, unsigned long *index, unsigned long max,
	      xa_mark_t filter)
{
	READ_STATE(xas, xa, *index);

	return find(&xas, index, max, filter);
}

void *xa_find_after(const struct xarray *xa, unsigned long *index,
		    unsigned long max, xa_mark_t filter)
{
	READ_STATE(xas, xa, *index);

	xas.visited = true;
	return find(&xas, index, max, filter);
}

unsigned int xa_extract(const struct xarray *xa, void **dst,
			unsigned long first, unsigned long last, unsigned int n,
			xa_mark_t filter)
{
	READ_STATE(xas, xa, first);
	unsigned int count = 0;
	void *entry;

	read_begin();
	while (count < n && (entry = next_entry(&xas, last, filter)))
		dst[count++] = entry;
	read_end();
	return count;
}

/* The first slot from @offset that holds @entry, or XA_SLOTS. */
static unsigned int leaf_search(const struct xa_node *leaf, unsigned int offset,
				const void *entry)
{
#pragma GCC unroll 8
	for (; offset < XA_SLOTS; offset++)
		if (READ_ONCE(leaf->slots[offset]) == entry)
			break;
	return offset;
}

/* The cursor finds each leaf, and the leaf is then compared in place. */
static bool locate(struct xa_state *xas, const void *entry)
{
	void *found;

	xas_for_each(xas, found, ULONG_MAX) {
		unsigned int offset;

		if (found == entry)
			return true;
		if (xas->shift)
			continue;
		offset = leaf_search(xas->node, cursor_offset(xas), entry);
		if (offset < XA_SLOTS) {
			xas->index = slot_index(xas->node, offset);
			return true;
		}
		xas->index = xas->leaf_last;
		xas_pause(xas);
	}
	return false;
}

bool xa_locate(const struct xarray *xa, const void *entry, unsigned long *index)
{
	READ_STATE(xas, xa, *index);
	bool found;

	if (!entry || xa_is_internal(entry))
		return false;
	read_begin();
	found = locate(&xas, entry);
	read_end();
	if (found)
		*index = xas.index;
	return found;
}
