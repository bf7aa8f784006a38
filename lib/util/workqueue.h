/* SPDX-License-Identifier: MIT */
/* A queue of background work, served by threads that start on demand. */
#ifndef UTIL_WORKQUEUE_H
#define UTIL_WORKQUEUE_H

#include <pthread.h>
#include <stdbool.h>
#include <urcu/list.h>

#define WORK_MAX_THREADS 64

/* Embed this in the work's arguments. run() may free it. */
struct work {
	struct cds_list_head link;
	void (*run)(struct work *work);
};

struct work_queue {
	const char *name;
	unsigned int max_threads;

	pthread_mutex_t lock;
	pthread_cond_t wake;
	struct cds_list_head items;
	unsigned int nr_items, nr_threads, nr_idle;
	bool stopping;
	pthread_t threads[WORK_MAX_THREADS];
};

/* With no threads, work_queue_add() runs each item itself. */
void work_queue_init(struct work_queue *queue, const char *name,
		     unsigned int max_threads);
/* Runs what is queued, and ends the threads. Later work is refused. */
void work_queue_stop(struct work_queue *queue);
/* False if the queue is full or stopped, or no thread could be started. */
bool work_queue_add(struct work_queue *queue, struct work *work);
/* Whether nothing is queued or running. */
bool work_queue_idle(struct work_queue *queue);

#endif
