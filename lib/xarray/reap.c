// SPDX-License-Identifier: MIT
/*
 * Frees a cut, in steps. Its grace period is over, so the nodes are ours, but
 * for the fixed fields that the shrinker may read. A step records its progress
 * by clearing present bits, and the next one starts again from the top.
 */
#include "pool.h"

struct reaper {
	struct xa_reap how;
	struct xa_pool *pool;
	unsigned long budget; /* nodes */
	struct xa_tally values;
	struct xa_batch batch;
	unsigned int nr_entries;
	void *entries[XA_BATCH];
};

static void flush_entries(struct reaper *reaper)
{
	if (reaper->nr_entries && reaper->how.entries)
		reaper->how.entries(reaper->how.ctx, reaper->entries,
				    reaper->nr_entries);
	reaper->nr_entries = 0;
}

static void flush_nodes(struct reaper *reaper)
{
	if (reaper->batch.count)
		xa_pool_put(reaper->pool, reaper->batch.nodes,
			    reaper->batch.count);
	reaper->batch.count = 0;
}

static void reap_entry(struct reaper *reaper, const struct xa_node *node,
		       unsigned int offset)
{
	void *entry = node->slots[offset];

	if (xa_is_value(entry)) {
		reaper->values.entries++;
		reaper->values.indices += 1UL << node->shift
					      << slot_log(node, offset);
		if (!reaper->how.want_values)
			return;
	}
	if (entry == XA_RESERVED_ENTRY)
		return;
	reaper->entries[reaper->nr_entries++] = entry;
	if (reaper->nr_entries == XA_BATCH)
		flush_entries(reaper);
}

/* A leaf with no values has nothing to tally, and no child to look for. */
static void reap_pointers(struct reaper *reaper, const struct xa_node *leaf)
{
	unsigned int offset, nr = reaper->nr_entries;

	node_prefetch(leaf);
	bits_for_each(offset, leaf->with[XA_PRESENT]) {
		void *entry = leaf->slots[offset];

		reaper->entries[nr] = entry;
		nr += entry != XA_RESERVED_ENTRY;
		if (unlikely(nr == XA_BATCH)) {
			reaper->nr_entries = nr;
			flush_entries(reaper);
			nr = 0;
		}
	}
	reaper->nr_entries = nr;
}

/* A child's header and link are all that a leaf of values needs. */
static void prefetch_headers(const struct xa_node *node)
{
	unsigned int offset;

	bits_for_each(offset, node->with[XA_PRESENT]) {
		void *entry = node->slots[offset];

		if (is_child(entry)) {
			__builtin_prefetch(to_child(entry));
			__builtin_prefetch(node_link(to_child(entry)));
		}
	}
}

static bool reap_slots(struct reaper *reaper, struct xa_node *node);

/* Returns false if the budget ran out before @node could be freed. */
static always_inline bool reap_node(struct reaper *reaper, struct xa_node *node)
{
	if (!reaper->budget)
		return false;
	if (node_only_values(node) && !reaper->how.want_values)
		node_tally(node, &reaper->values);
	else if (!node->shift && !node->values)
		reap_pointers(reaper, node);
	else if (!reap_slots(reaper, node) || !reaper->budget)
		return false;

	reaper->budget--;
	reaper->batch.nodes[reaper->batch.count++] = node;
	if (reaper->batch.count == XA_BATCH)
		flush_nodes(reaper);
	return true;
}

static bool reap_slots(struct reaper *reaper, struct xa_node *node)
{
	struct xa_bits *present = &node->with[XA_PRESENT];
	unsigned int offset;

	node_prefetch(node);
	if (node->shift)
		prefetch_headers(node);
	bits_for_each(offset, *present) {
		void *entry = node->slots[offset];

		if (!is_child(entry)) {
			reap_entry(reaper, node, offset);
		} else if (!reap_node(reaper, to_child(entry))) {
			*present = bits_and(*present,
					    bits_range(offset, XA_SLOTS - 1));
			return false;
		}
	}
	*present = (struct xa_bits){ { 0 } };
	return true;
}

bool xa_cut_reap(struct xa_cut *cut, unsigned long max_nodes,
		 const struct xa_reap *how)
{
	struct reaper reaper = { .pool = pool_of(cut->xa),
				 .budget = max_nodes };

	if (how)
		reaper.how = *how;
	xa_pool_unreserve(reaper.pool, &cut->spare);
	if (cut->root && reap_node(&reaper, cut->root))
		cut->root = NULL;
	flush_nodes(&reaper);
	flush_entries(&reaper);
	if (reaper.how.values) {
		reaper.how.values->entries += reaper.values.entries;
		reaper.how.values->indices += reaper.values.indices;
	}
	return !cut->root;
}
