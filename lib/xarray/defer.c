// SPDX-License-Identifier: MIT
/*
 * Frees deleted nodes once no reader can be in them. call_rcu() would need 16
 * bytes in each node, and sleeps between batches however many are waiting.
 */
#include <pthread.h>
#include <time.h>

#include "pool.h"

#include "../util/thread.h"

/* A grace period interrupts every core, so nodes gather for this long... */
#define GATHER_NS 10000000L
/* ...or until there are this many, well before a writer would have to wait. */
#define GATHER_NODES (XA_CHUNK_NODES / 4)

#define NS_PER_SEC 1000000000L

/* Held from taking the queue until its nodes are free. Outside queue_lock. */
static pthread_mutex_t round_lock = PTHREAD_MUTEX_INITIALIZER;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_grew = PTHREAD_COND_INITIALIZER;
static struct xa_node *queue;
static unsigned long queued;
static bool thread_started;

void xa_barrier(void)
{
	struct xa_node *chain;

	pthread_mutex_lock(&round_lock);
	pthread_mutex_lock(&queue_lock);
	chain = queue;
	queue = NULL;
	queued = 0;
	pthread_mutex_unlock(&queue_lock);
	if (chain) {
		xa_synchronize();
		xa_pool_put_retired(chain);
	}
	pthread_mutex_unlock(&round_lock);
}

static void gather(void)
{
	struct timespec until;

	pthread_mutex_lock(&queue_lock);
	while (!queued)
		pthread_cond_wait(&queue_grew, &queue_lock);

	/* If the clock is set back meanwhile, a small batch is freed late. */
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_nsec += GATHER_NS;
	until.tv_sec += until.tv_nsec / NS_PER_SEC;
	until.tv_nsec %= NS_PER_SEC;
	while (queued < GATHER_NODES &&
	       !pthread_cond_timedwait(&queue_grew, &queue_lock, &until))
		;
	pthread_mutex_unlock(&queue_lock);
}

static void *free_nodes(void *unused)
{
	pthread_setname_np(pthread_self(), "xarray-free");
	for (;;) {
		gather();
		xa_barrier();
	}
	return unused;
}

static bool start_thread(void)
{
	pthread_t thread;

	if (spawn_thread(&thread, "xarray-rcu", free_nodes, NULL))
		return false;
	pthread_detach(thread);
	return true;
}

void xa_defer(struct xa_node **nodes, unsigned int nr)
{
	pthread_mutex_lock(&queue_lock);
	if (!queued || (queued < GATHER_NODES && queued + nr >= GATHER_NODES))
		pthread_cond_signal(&queue_grew);
	for (unsigned int i = 0; i < nr; i++)
		chain_push(&queue, nodes[i]);
	queued += nr;
	/* If this fails, the nodes wait for the next try or for a barrier. */
	if (!thread_started)
		thread_started = start_thread();
	pthread_mutex_unlock(&queue_lock);
}

/* The thread does not survive fork(), so it must hold nothing just then. */
static void before_fork(void)
{
	pthread_mutex_lock(&round_lock);
	pthread_mutex_lock(&queue_lock);
}

static void after_fork(void)
{
	pthread_mutex_unlock(&queue_lock);
	pthread_mutex_unlock(&round_lock);
}

static void after_fork_in_child(void)
{
	thread_started = false;
	pthread_cond_init(&queue_grew, NULL);
	after_fork();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
