/* SPDX-License-Identifier: MIT */
/*
 * A node of the tree: a header of one cache line, then the slots.
 *
 * A node has no pointer to its parent. It knows the indices that it covers, so
 * its ancestors are a short walk from the root, over lines that are hot anyway.
 * In return a subtree can be unhooked or moved without touching any of it.
 *
 * A slot is empty, or holds a child, an entry or a sibling. An entry that
 * covers several slots sits in the first, its head, and siblings fill the rest.
 *
 * The invariants, which xa_check() tests:
 *
 *  1. A node's array, index and shift agree with its place, and never change.
 *  2. The present bits are the slots with a child or an entry, and count is
 *     their number, which is not 0. values counts the value entries.
 *  3. The siblings of an entry are identical, and fill an aligned run with it.
 *  4. Only present slots are marked. A child's slot has a mark exactly if
 *     something in the child has it.
 *  5. Entries and siblings are taken. A child's slot is taken only if the child
 *     is flagged full and all its slots are taken.
 *  6. A node is on its pool's list exactly if the array tracks values and the
 *     node holds nothing else.
 *  7. The root holds more than a first child.
 *  8. The array's recent leaf is in the tree.
 */
#ifndef XARRAY_NODE_H
#define XARRAY_NODE_H

#include "bits.h"
#include "xarray.h"

#define XA_MAX_HEIGHT ((64 + XA_SLOT_BITS - 1) / XA_SLOT_BITS)
#define XA_NR_MARKS (XA_MARK_MAX + 1)
#define XA_CACHE_LINE 64

struct xa_node {
	/* Fixed. */
	struct xarray *xa;
	unsigned long index; /* the first that it covers */
	unsigned char shift; /* a slot covers 2^shift indices; 0 in a leaf */

	/* Under the array's lock. */
	bool full; /* the parent may have this node's slot as taken */
	unsigned short count;
	unsigned short values;
	struct xa_bits taken; /* no free index here: for ID allocation */

	/* Written under the lock, read under RCU. */
	struct xa_bits with[XA_PRESENT + 1]; /* each mark, then presence */
	void *slots[XA_SLOTS];
} __attribute__((aligned(XA_CACHE_LINE)));

/*
 * Internal entries:
 *
 *   address   010  a child
 *   0         110  XA_RESERVED_ENTRY
 *   -errno    110  an error; never stored
 *   stamp log 110  a sibling in a run of 2^log slots; log is 5 bits, and not 0
 */

static inline bool is_child(const void *entry)
{
	return !(((unsigned long)entry - 2) & 7);
}

static inline struct xa_node *to_child(const void *entry)
{
	return (struct xa_node *)((unsigned long)entry - 2);
}

static inline void *mk_child(const struct xa_node *node)
{
	return (void *)((unsigned long)node + 2);
}

static inline bool is_sibling(const void *entry)
{
	return ((unsigned long)entry & 7) == 6 && entry != XA_RESERVED_ENTRY;
}

static inline unsigned int sibling_log(const void *entry)
{
	return (unsigned long)entry >> 3 & 31;
}

static inline void *mk_sibling(unsigned int stamp, unsigned int log)
{
	return (void *)((unsigned long)stamp << 8 | log << 3 | 6);
}

static inline void *mk_error(int error)
{
	return (void *)((unsigned long)error << 3 | 6);
}

/* What the self-locking functions show of an entry. */
static inline void *unreserved(void *entry)
{
	return entry == XA_RESERVED_ENTRY ? NULL : entry;
}

static inline unsigned long order_mask(unsigned int order)
{
	return (1UL << order) - 1;
}

/* The shift of the nodes that hold entries of @order. */
static inline unsigned int order_shift(unsigned int order)
{
	return order - order % XA_SLOT_BITS;
}

/* The index bits that vary within a node. Wraps to all ones at the top. */
static inline unsigned long level_mask(unsigned int shift)
{
	return ((unsigned long)XA_SLOTS << shift) - 1;
}

static inline unsigned int level_offset(unsigned int shift, unsigned long index)
{
	return index >> shift & (XA_SLOTS - 1);
}

static inline unsigned int node_offset(const struct xa_node *node,
				       unsigned long index)
{
	return level_offset(node->shift, index);
}

static inline unsigned long node_last(const struct xa_node *node)
{
	return node->index | level_mask(node->shift);
}

static inline bool node_covers(const struct xa_node *node, unsigned long index)
{
	return (index & ~level_mask(node->shift)) == node->index;
}

/* The first index of a slot. */
static inline unsigned long slot_index(const struct xa_node *node,
				       unsigned int offset)
{
	return node->index + ((unsigned long)offset << node->shift);
}

/* The slot that holds the entry which covers slot @offset. */
static inline unsigned int slot_head(const struct xa_node *node,
				     unsigned int offset)
{
	void *entry = READ_ONCE(node->slots[offset]);

	if (is_sibling(entry))
		return offset & ~order_mask(sibling_log(entry));
	return offset;
}

/* The entry at slot @offset covers 2^log slots. Any odd slot of a run tells. */
static inline unsigned int slot_log(const struct xa_node *node,
				    unsigned int offset)
{
	void *entry = READ_ONCE(node->slots[offset | 1]);

	return is_sibling(entry) ? sibling_log(entry) : 0;
}

/* A test runs a writer here, in windows too narrow to hit by chance. */
#ifndef race_window
#define race_window() ((void)0)
#endif

/*
 * Reads a slot, following a sibling to its head. Pairs with the writers'
 * release stores.
 *
 * Between the two loads the head could be given to an entry that does not
 * cover @offset. Writers overwrite a run's siblings before they do that, and no
 * later run has the same stamp, so an unchanged sibling vouches for its head.
 */
static inline void *slot_read(const struct xa_node *node, unsigned int offset)
{
	void *entry = load_acquire(node->slots[offset]);

	while (unlikely(is_sibling(entry))) {
		void *sibling = entry;
		unsigned int head = offset & ~order_mask(sibling_log(sibling));
		void *candidate;

		race_window();
		candidate = load_acquire(node->slots[head]);
		race_window();
		entry = load_acquire(node->slots[offset]);
		if (entry == sibling)
			return candidate;
	}
	return entry;
}

/* The set of marks that a slot has. */
static inline unsigned int slot_marks(const struct xa_node *node,
				      unsigned int offset)
{
	unsigned int marks = 0;

	for (xa_mark_t mark = 0; mark < XA_NR_MARKS; mark++)
		marks |= (unsigned int)bits_test(&node->with[mark], offset)
			 << mark;
	return marks;
}

/* The slots that have any of a set of marks. For writers only. */
static inline struct xa_bits node_marked(const struct xa_node *node,
					 unsigned int marks)
{
	struct xa_bits bits = { { 0 } };

#pragma GCC unroll 3
	for (xa_mark_t mark = 0; mark < XA_NR_MARKS; mark++)
		for (unsigned int i = 0; i < XA_WORDS; i++)
			if (marks & XA_MARK_BIT(mark))
				bits.word[i] |= node->with[mark].word[i];
	return bits;
}

static inline bool node_all_taken(const struct xa_node *node)
{
	return bits_next_clear(&node->taken, 0) == XA_SLOTS;
}

static inline bool node_only_values(const struct xa_node *node)
{
	return node->values && node->values == node->count;
}

/* Adds up a node of only values, from its header alone. */
static inline void node_tally(const struct xa_node *node,
			      struct xa_tally *tally)
{
	unsigned long slots =
		node->count == XA_SLOTS ? XA_SLOTS : bits_count(&node->taken);

	tally->entries += node->count;
	tally->indices += slots << node->shift;
}

static inline void node_prefetch(const struct xa_node *node)
{
#pragma GCC unroll 9
	for (size_t at = 0; at < sizeof(*node); at += XA_CACHE_LINE)
		__builtin_prefetch((const char *)node + at);
}

#endif
