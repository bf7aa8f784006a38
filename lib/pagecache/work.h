/* SPDX-License-Identifier: MIT */
/* A queue of background I/O, served by threads that start on demand. */
#ifndef PC_WORK_H
#define PC_WORK_H

#include <pthread.h>
#include <urcu/list.h>

#include "pagecache.h"

#define WORK_MAX_THREADS 8

typedef void work_fn(struct pc_mapping *mapping, unsigned long index,
		     unsigned long end, void *arg);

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

void work_queue_init(struct work_queue *queue, const char *name,
		     unsigned int max_threads);
/* Runs what is queued, and ends the threads. Later work is refused. */
void work_queue_stop(struct work_queue *queue);
/* Holds the mapping until the work has run. False if it will not run. */
bool work_queue_add(struct work_queue *queue, work_fn *run,
		    struct pc_mapping *mapping, unsigned long index,
		    unsigned long end, void *arg);
/* For pc_check(): whether nothing is queued or running. */
bool work_queue_idle(struct work_queue *queue);

#endif
