// SPDX-License-Identifier: MIT
/*
 * Frees deleted nodes and callers' objects once no reader can be in them.
 * call_rcu() would need 16 bytes in each, sleeps between batches however many
 * are waiting, and never holds a writer back.
 */
#include "rcu.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "defer.h"
#include "lock.h"
#include "pool.h"

#include "../util/futex.h"
#include "../util/thread.h"

/* A grace period interrupts every core, so work gathers for this long... */
#define GATHER_MS 10
/* ...or until there is this much, well before a writer would have to wait. */
#define GATHER_NODES (XA_CHUNK_NODES / 4)
#define GATHER_BLOCKS 8

#define BLOCK_OBJECTS 1023
/* With this many blocks not yet freed, a writer that needs another waits. */
#define BACKLOG_BLOCKS 64

struct block {
	struct block *next;
	unsigned long count;
	struct {
		void *object;
		void (*release)(void *object);
	} calls[BLOCK_OBJECTS];
};

enum urgency {
	NO_WORK,
	SOME_WORK,
	MUCH_WORK
};

/* Held from taking the queue until all of it is free. Outside queue_lock. */
static pthread_mutex_t round_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread bool in_round;

static unsigned int queue_lock;
static struct queue {
	struct xa_node *nodes;
	unsigned long nr_nodes;
	struct block *blocks; /* the newest first */
	unsigned long nr_blocks;
} queue;
static unsigned int urgency; /* written under the lock; the thread's futex */
static bool thread_started;

static unsigned long backlog; /* atomic: blocks, queued or being freed */

static void release_objects(struct block *block)
{
	while (block) {
		struct block *next = block->next;

		for (unsigned long i = 0; i < block->count; i++)
			block->calls[i].release(block->calls[i].object);
		free(block);
		__atomic_sub_fetch(&backlog, 1, __ATOMIC_RELAXED);
		block = next;
	}
}

void xa_barrier(void)
{
	struct queue taken;

	pthread_mutex_lock(&round_lock);
	lock_take(&queue_lock);
	taken = queue;
	queue = (struct queue){ 0 };
	WRITE_ONCE(urgency, NO_WORK);
	lock_drop(&queue_lock);
	if (taken.nodes || taken.blocks) {
		xa_synchronize();
		xa_pool_put_retired(taken.nodes);
		in_round = true;
		release_objects(taken.blocks);
		in_round = false;
	}
	pthread_mutex_unlock(&round_lock);
}

static void *free_in_rounds(void *unused)
{
	for (;;) {
		while (READ_ONCE(urgency) == NO_WORK)
			futex_wait(&urgency, NO_WORK, WAIT_FOREVER);
		futex_wait(&urgency, SOME_WORK, GATHER_MS);
		xa_barrier();
	}
	return unused;
}

static bool start_thread(void)
{
	pthread_t thread;

	if (spawn_thread(&thread, "xarray-free", free_in_rounds, NULL))
		return false;
	pthread_detach(thread);
	return true;
}

/* Drops queue_lock, after something has been added. */
static void unlock_and_wake(void)
{
	bool much = queue.nr_nodes >= GATHER_NODES ||
		    queue.nr_blocks > GATHER_BLOCKS;
	unsigned int now = much ? MUCH_WORK : SOME_WORK;
	bool changed = now != urgency;

	WRITE_ONCE(urgency, now);
	/* If this fails, the work waits for the next try or for a barrier. */
	if (unlikely(!thread_started))
		thread_started = start_thread();
	lock_drop(&queue_lock);
	if (changed)
		futex_wake(&urgency, 1);
}

void xa_defer_nodes(struct xa_node **nodes, unsigned int nr)
{
	lock_take(&queue_lock);
	for (unsigned int i = 0; i < nr; i++)
		chain_push(&queue.nodes, nodes[i]);
	queue.nr_nodes += nr;
	unlock_and_wake();
}

static bool queue_has_room(void)
{
	return queue.blocks && queue.blocks->count < BLOCK_OBJECTS;
}

/* A reader, or a release function, would be waiting for itself. */
static void wait_for_backlog(void)
{
	if (read_ongoing() || in_round)
		return;
	for (int i = 0;
	     i < BACKLOG_POLLS && READ_ONCE(backlog) >= BACKLOG_BLOCKS; i++)
		backlog_pause();
}

/* Drops queue_lock meanwhile. False if there is no memory. */
static bool make_room(void)
{
	struct block *block;

	lock_drop(&queue_lock);
	wait_for_backlog();
	lock_take(&queue_lock);
	if (queue_has_room())
		return true;
	block = malloc(sizeof(*block));
	if (!block)
		return false;
	block->next = queue.blocks;
	block->count = 0;
	queue.blocks = block;
	queue.nr_blocks++;
	__atomic_add_fetch(&backlog, 1, __ATOMIC_RELAXED);
	return true;
}

int xa_defer_free(void *object, void (*release)(void *object))
{
	struct block *block;

	if (!object || xa_is_value(object) || xa_is_internal(object))
		return 0;
	lock_take(&queue_lock);
	if (unlikely(!queue_has_room()) && !make_room()) {
		lock_drop(&queue_lock);
		return -ENOMEM;
	}
	block = queue.blocks;
	block->calls[block->count].object = object;
	block->calls[block->count++].release = release;
	unlock_and_wake();
	return 0;
}

/* The thread does not survive fork(), so it must hold nothing just then. */
static void before_fork(void)
{
	pthread_mutex_lock(&round_lock);
	lock_take(&queue_lock);
}

static void after_fork(void)
{
	lock_drop(&queue_lock);
	pthread_mutex_unlock(&round_lock);
}

static void after_fork_in_child(void)
{
	thread_started = false;
	after_fork();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
