// SPDX-License-Identifier: MIT
/* The slab allocator of nodes, and the list of those that hold only values. */
#include "rcu.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "defer.h"
#include "lock.h"
#include "pool.h"
#include "xarray-internal.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

_Static_assert(sizeof(struct xa_chunk) <= XA_CHUNK_SIZE, "a chunk must fit");
_Static_assert(XA_SLOT_BITS != 6 || XA_NODE_COST <= 600,
	       "a dense entry must cost under 10 bytes");

/* A pool with this many deferred nodes waits for them rather than grow. */
#define BACKLOG_LIMIT XA_CHUNK_NODES

/* No one call may ask for more nodes; only an absurd split would. */
#define RESERVE_LIMIT (1UL << 24)

#define POOL_INIT(pool)                                        \
	{                                                      \
		.roomy = CDS_LIST_HEAD_INIT((pool).roomy),     \
		.crowded = CDS_LIST_HEAD_INIT((pool).crowded), \
		.tracked = CDS_LIST_HEAD_INIT((pool).tracked), \
		.fail_after = -1,                              \
	}

#define stat_add(stat, amount) WRITE_ONCE(stat, (stat) + (amount))

struct xa_pool xa_default_pool = POOL_INIT(xa_default_pool);

static struct xa_chunk *chunk_map(void)
{
	char *map = mmap(NULL, 2 * XA_CHUNK_SIZE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t lead;

	if (map == MAP_FAILED)
		return NULL;
	lead = -(unsigned long)map & (XA_CHUNK_SIZE - 1);
	if (lead)
		munmap(map, lead);
	munmap(map + lead + XA_CHUNK_SIZE, XA_CHUNK_SIZE - lead);
	return (struct xa_chunk *)(map + lead);
}

/* Raises a chunk's share of the pool's bytes, in whole system pages. */
static void chunk_charge(struct xa_chunk *chunk, size_t bytes)
{
	size_t page = sysconf(_SC_PAGESIZE);

	bytes = (bytes + page - 1) & -page;
	stat_add(chunk->pool->bytes, bytes - chunk->bytes);
	chunk->bytes = bytes;
}

/* The first chunk is on small pages, so that a small pool costs little. */
static bool pool_grow(struct xa_pool *pool)
{
	struct xa_chunk *chunk = chunk_map();
	bool huge = pool->nr_chunks > 0;

	if (!chunk)
		return false;
	madvise(chunk, XA_CHUNK_SIZE, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	ASAN_POISON_MEMORY_REGION(chunk->nodes, sizeof(chunk->nodes));
	chunk->pool = pool;
	if (huge)
		chunk_charge(chunk, XA_CHUNK_SIZE);
	cds_list_add(&chunk->list, &pool->roomy);
	pool->nr_chunks++;
	return true;
}

static void chunks_unmap(struct cds_list_head *chunks)
{
	struct cds_list_head *at, *next;

	cds_list_for_each_safe(at, next, chunks) {
		struct xa_chunk *chunk = chunk_of(at);

		ASAN_UNPOISON_MEMORY_REGION(chunk, XA_CHUNK_SIZE);
		munmap(chunk, XA_CHUNK_SIZE);
	}
}

/* The lowest free node, so that neighbours in a tree are so in memory too. */
static struct xa_node *chunk_take(struct xa_chunk *chunk)
{
	unsigned long *word = &chunk->used[chunk->first_word];
	size_t nr, touched;

	while (!~*word)
		word++;
	chunk->first_word = word - chunk->used;
	nr = chunk->first_word * 64UL + __builtin_ctzl(~*word);
	*word |= 1UL << (nr % 64);
	if (++chunk->nr_used == XA_CHUNK_NODES)
		cds_list_move(&chunk->list, &chunk->pool->crowded);

	touched = XA_CHUNK_HEADER + (nr + 1) * XA_NODE_COST;
	if (unlikely(touched > chunk->bytes))
		chunk_charge(chunk, touched);
	ASAN_UNPOISON_MEMORY_REGION(&chunk->nodes[nr], sizeof(struct xa_node));
	return &chunk->nodes[nr];
}

static struct xa_node *node_alloc(struct xa_pool *pool)
{
	if (unlikely(pool->fail_after >= 0) && pool->fail_after-- == 0)
		return NULL;
	if (cds_list_empty(&pool->roomy) && !pool_grow(pool))
		return NULL;
	stat_add(pool->nodes, 1);
	return chunk_take(chunk_of(pool->roomy.next));
}

static inline void node_free(struct xa_pool *pool, struct xa_node *node)
{
	struct xa_chunk *chunk = chunk_of(node);
	size_t nr = node - chunk->nodes;

	ASAN_POISON_MEMORY_REGION(node, sizeof(*node));
	chunk->used[nr / 64] &= ~(1UL << (nr % 64));
	if (nr / 64 < chunk->first_word)
		chunk->first_word = nr / 64;
	if (chunk->nr_used-- == XA_CHUNK_NODES) {
		cds_list_del(&chunk->list);
		cds_list_add_tail(&chunk->list, &pool->roomy);
	}
}

static void chain_free(struct xa_pool *pool, struct xa_node **chain,
		       const struct xa_node *until)
{
	while (*chain != until) {
		node_free(pool, chain_pop(chain));
		stat_add(pool->nodes, -1UL);
	}
}

/* Acquire: the smaller total is read first, so the result cannot wrap. */
static unsigned long nr_deferred(const struct xa_pool *pool)
{
	unsigned long reclaimed =
		__atomic_load_n(&pool->reclaimed, __ATOMIC_ACQUIRE);

	return READ_ONCE(pool->retired) - reclaimed;
}

/* Drops the lock while it waits. */
static void wait_for_backlog(struct xa_pool *pool)
{
	for (int i = 0; i < BACKLOG_POLLS; i++) {
		if (!cds_list_empty(&pool->roomy) ||
		    nr_deferred(pool) < BACKLOG_LIMIT || read_ongoing())
			return;
		lock_drop(&pool->lock);
		backlog_pause();
		lock_take(&pool->lock);
	}
}

int xa_pool_reserve(struct xa_pool *pool, struct xa_node **spare,
		    unsigned long nr)
{
	struct xa_node *before = *spare;

	for (struct xa_node *have = before; have && nr; nr--)
		chain_pop(&have);
	if (!nr)
		return 0;
	if (nr > RESERVE_LIMIT)
		return -ENOMEM;

	lock_take(&pool->lock);
	for (; nr; nr--) {
		struct xa_node *node;

		wait_for_backlog(pool);
		node = node_alloc(pool);
		if (!node) {
			chain_free(pool, spare, before);
			break;
		}
		chain_push(spare, node);
	}
	lock_drop(&pool->lock);
	return nr ? -ENOMEM : 0;
}

void xa_pool_unreserve(struct xa_pool *pool, struct xa_node **spare)
{
	if (!*spare)
		return;
	lock_take(&pool->lock);
	chain_free(pool, spare, NULL);
	lock_drop(&pool->lock);
}

inline void xa_pool_untrack_locked(struct xa_pool *pool,
				   const struct xa_node *node)
{
	union xa_link *link = node_link(node);

	if (link->tracked) {
		cds_list_del(&link->age);
		link->tracked = NULL;
		stat_add(pool->value_nodes, -1UL);
	}
}

void xa_pool_track(struct xa_pool *pool, struct xa_node *node, bool track)
{
	lock_take(&pool->lock);
	if (track) {
		cds_list_add_tail(&node_link(node)->age, &pool->tracked);
		stat_add(pool->value_nodes, 1);
	} else {
		xa_pool_untrack_locked(pool, node);
	}
	lock_drop(&pool->lock);
}

void xa_pool_put(struct xa_pool *pool, struct xa_node **nodes, unsigned int nr)
{
	lock_take(&pool->lock);
	for (unsigned int i = 0; i < nr; i++) {
		xa_pool_untrack_locked(pool, nodes[i]);
		node_free(pool, nodes[i]);
	}
	stat_add(pool->nodes, -(unsigned long)nr);
	lock_drop(&pool->lock);
}

void xa_pool_retire(const struct xarray *xa, struct xa_node **nodes,
		    unsigned int nr)
{
	struct xa_pool *pool = pool_of(xa);

	if (xa->flags & XA_FLAGS_TRACK_VALUES) {
		lock_take(&pool->lock);
		for (unsigned int i = 0; i < nr; i++)
			xa_pool_untrack_locked(pool, nodes[i]);
		lock_drop(&pool->lock);
	}
	__atomic_add_fetch(&pool->retired, nr, __ATOMIC_RELEASE);
	xa_defer_nodes(nodes, nr);
}

void xa_pool_put_retired(struct xa_node *chain)
{
	while (chain) {
		struct xa_pool *pool = chunk_of(chain)->pool;
		unsigned long nr = 0;

		lock_take(&pool->lock);
		do
			node_free(pool, chain_pop(&chain));
		while (++nr < XA_BATCH && chain &&
		       chunk_of(chain)->pool == pool);
		store_release(pool->reclaimed, pool->reclaimed + nr);
		lock_drop(&pool->lock);
	}
}

struct xa_pool *xa_pool_new(void)
{
	struct xa_pool *pool = malloc(sizeof(*pool));

	if (pool)
		*pool = (struct xa_pool)POOL_INIT(*pool);
	return pool;
}

void xa_pool_free(struct xa_pool *pool)
{
	if (!pool)
		return;
	xa_barrier();
	chunks_unmap(&pool->roomy);
	chunks_unmap(&pool->crowded);
	free(pool);
}

void xa_pool_stats(const struct xa_pool *pool, struct xa_pool_stats *stats)
{
	unsigned long retired;

	pool = pool_or_default(pool);
	retired = __atomic_load_n(&pool->retired, __ATOMIC_ACQUIRE);
	stats->nodes = READ_ONCE(pool->nodes) - retired;
	stats->value_nodes = READ_ONCE(pool->value_nodes);
	stats->deferred = nr_deferred(pool);
	stats->bytes = READ_ONCE(pool->bytes);
	stats->node_size = XA_NODE_COST;
}

void xa_pool_release(struct xa_pool *pool)
{
	struct cds_list_head *at, *next;
	CDS_LIST_HEAD(unused);

	pool = pool_or_default(pool);
	lock_take(&pool->lock);
	cds_list_for_each_safe(at, next, &pool->roomy) {
		struct xa_chunk *chunk = chunk_of(at);

		if (chunk->nr_used)
			continue;
		cds_list_move(&chunk->list, &unused);
		stat_add(pool->bytes, -chunk->bytes);
		pool->nr_chunks--;
	}
	lock_drop(&pool->lock);
	chunks_unmap(&unused);
}

long xa_pool_fail_after(struct xa_pool *pool, long n)
{
	long left;

	pool = pool_or_default(pool);
	lock_take(&pool->lock);
	left = pool->fail_after;
	pool->fail_after = n;
	lock_drop(&pool->lock);
	return left;
}
