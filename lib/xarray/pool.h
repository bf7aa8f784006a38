/* SPDX-License-Identifier: MIT */
/*
 * Where nodes live. A pool is a set of aligned chunks. Each chunk keeps, apart
 * from its nodes, a bitmap of the free ones and a table of their links, so that
 * untracking and freeing a node do not touch the node.
 */
#ifndef XARRAY_POOL_H
#define XARRAY_POOL_H

#include <urcu/list.h>

#include "node.h"

struct xa_pool {
	unsigned int lock;

	/* Under the lock. */
	struct cds_list_head roomy; /* chunks with a free node */
	struct cds_list_head crowded; /* the others */
	struct cds_list_head tracked; /* links of value-only nodes, by age */
	unsigned long nr_chunks;
	long fail_after;

	/* Written under the lock, read without. */
	unsigned long nodes; /* in use, or ever retired */
	unsigned long value_nodes;
	size_t bytes;

	/* Totals, so that freeing a retired node changes only one count. */
	unsigned long retired; /* atomic */
	unsigned long reclaimed; /* of those; under the lock */
};

/* A node is on its pool's list, on a spare or deferred chain, or neither. */
union xa_link {
	struct cds_list_head age;
	struct {
		void *tracked; /* NULL unless on the list */
		struct xa_node *next;
	};
};

#define XA_CHUNK_SIZE (2UL << 20) /* a huge page */
#define XA_CHUNK_HEADER 2048 /* room for the fields ahead of the links */
#define XA_NODE_COST (sizeof(struct xa_node) + sizeof(union xa_link))
#define XA_CHUNK_NODES ((XA_CHUNK_SIZE - XA_CHUNK_HEADER) / XA_NODE_COST)

struct xa_chunk {
	struct xa_pool *pool;
	struct cds_list_head list;
	size_t bytes; /* its share of the pool's */
	unsigned int nr_used;
	unsigned int first_word; /* no earlier word of used has a clear bit */
	unsigned long used[(XA_CHUNK_NODES + 63) / 64];
	union xa_link links[XA_CHUNK_NODES];
	struct xa_node nodes[XA_CHUNK_NODES];
};

extern struct xa_pool xa_default_pool;

static inline struct xa_pool *pool_or_default(const struct xa_pool *pool)
{
	return pool ? (struct xa_pool *)pool : &xa_default_pool;
}

static inline struct xa_pool *pool_of(const struct xarray *xa)
{
	return pool_or_default(xa->pool);
}

static inline struct xa_chunk *chunk_of(const void *address)
{
	return (struct xa_chunk *)((unsigned long)address & -XA_CHUNK_SIZE);
}

static inline union xa_link *node_link(const struct xa_node *node)
{
	struct xa_chunk *chunk = chunk_of(node);

	return &chunk->links[node - chunk->nodes];
}

static inline struct xa_node *link_node(const struct cds_list_head *age)
{
	struct xa_chunk *chunk = chunk_of(age);

	return &chunk->nodes[(const union xa_link *)age - chunk->links];
}

static inline void chain_push(struct xa_node **chain, struct xa_node *node)
{
	node_link(node)->next = *chain;
	*chain = node;
}

static inline struct xa_node *chain_pop(struct xa_node **chain)
{
	struct xa_node *node = *chain;

	*chain = node_link(node)->next;
	return node;
}

/* Nodes gathered so that the pool is locked once for many. */
#define XA_BATCH 64

struct xa_batch {
	unsigned int count;
	struct xa_node *nodes[XA_BATCH];
};

/* Tops the chain *@spare up to @nr nodes, or leaves it and gives -ENOMEM. */
int xa_pool_reserve(struct xa_pool *pool, struct xa_node **spare,
		    unsigned long nr);

/* Frees the chain *@spare. */
void xa_pool_unreserve(struct xa_pool *pool, struct xa_node **spare);

/* Untracks and frees nodes that no reader can see. */
void xa_pool_put(struct xa_pool *pool, struct xa_node **nodes, unsigned int nr);

/* Untracks unhooked nodes, and frees them after a grace period. */
void xa_pool_retire(const struct xarray *xa, struct xa_node **nodes,
		    unsigned int nr);

/* Frees a chain of retired nodes, of any pools, whose grace period is over. */
void xa_pool_put_retired(struct xa_node *chain);

void xa_pool_track(struct xa_pool *pool, struct xa_node *node, bool track);
void xa_pool_untrack_locked(struct xa_pool *pool, const struct xa_node *node);

#endif
