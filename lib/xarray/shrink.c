// SPDX-License-Identifier: MIT
/*
 * Deletes the oldest nodes that hold only values.
 *
 * The pool's lock keeps a listed node from being freed, and so its array alive:
 * xa_destroy() unlists nodes under the array's lock, and an array outlives its
 * cuts. Once we hold the array's lock, xa_destroy() waits for us.
 */
#include "lock.h"
#include "tree.h"

/* Bounds the search when the oldest nodes are all in locked arrays. */
#define SKIP_LIMIT 1024

static bool reachable(const struct xa_node *node)
{
	struct xa_node *path[XA_MAX_HEIGHT];
	unsigned int depth =
		xa_tree_path(node->xa, node->index, node->shift, path);

	return depth && path[depth - 1] == node;
}

/*
 * Unlists the oldest node. Returns it with its array locked if it is ours to
 * delete: one that was unhooked belongs to the reaper alone. A node of a locked
 * array goes to the young end instead, and is counted in *@skipped.
 */
static struct xa_node *claim_oldest(struct xa_pool *pool,
				    unsigned long *skipped)
{
	struct cds_list_head *oldest = pool->tracked.next;
	struct xa_node *node = link_node(oldest);

	if (!lock_try(&node->xa->lock)) {
		cds_list_del(oldest);
		cds_list_add_tail(oldest, &pool->tracked);
		++*skipped;
		return NULL;
	}
	xa_pool_untrack_locked(pool, node);
	if (reachable(node))
		return node;
	lock_drop(&node->xa->lock);
	return NULL;
}

unsigned long xa_pool_shrink(struct xa_pool *pool, unsigned long nr_nodes,
			     void (*dropped)(struct xarray *xa,
					     const struct xa_tally *values))
{
	unsigned long deleted = 0, skipped = 0;

	pool = pool_or_default(pool);
	while (deleted < nr_nodes && skipped < SKIP_LIMIT) {
		struct xa_tally values = { 0, 0 };
		struct xa_node *node;
		struct xarray *xa;

		lock_take(&pool->lock);
		if (skipped >= pool->value_nodes) {
			lock_drop(&pool->lock);
			break;
		}
		node = claim_oldest(pool, &skipped);
		lock_drop(&pool->lock);
		if (!node)
			continue;

		/* Readers may see the values until the node is unhooked. */
		xa = node->xa;
		node_tally(node, &values);
		node->count = 0;
		xa_tree_propagate(xa, node);
		if (dropped)
			dropped(xa, &values);
		lock_drop(&xa->lock);
		deleted++;
	}
	return deleted;
}
