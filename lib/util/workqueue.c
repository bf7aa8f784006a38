// SPDX-License-Identifier: MIT
/* A queue of background work, served by threads that start on demand. */
#include "workqueue.h"

#include "thread.h"

/* Bounds the memory that work can take up while the threads are stalled. */
#define MAX_ITEMS 4096

void work_queue_init(struct work_queue *queue, const char *name,
		     unsigned int max_threads)
{
	*queue = (struct work_queue){
		.name = name,
		.max_threads = max_threads,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wake = PTHREAD_COND_INITIALIZER,
	};
	CDS_INIT_LIST_HEAD(&queue->items);
}

static struct work *next_work(struct work_queue *queue)
{
	struct work *work = NULL;

	pthread_mutex_lock(&queue->lock);
	queue->nr_idle++;
	while (!queue->nr_items && !queue->stopping)
		pthread_cond_wait(&queue->wake, &queue->lock);
	queue->nr_idle--;
	if (queue->nr_items) {
		work = cds_list_first_entry(&queue->items, struct work, link);
		cds_list_del(&work->link);
		queue->nr_items--;
	}
	pthread_mutex_unlock(&queue->lock);
	return work;
}

static void *worker_main(void *queue)
{
	struct work *work;

	while ((work = next_work(queue)))
		work->run(work);
	return NULL;
}

void work_queue_stop(struct work_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->stopping = true;
	pthread_cond_broadcast(&queue->wake);
	pthread_mutex_unlock(&queue->lock);
	for (unsigned int i = 0; i < queue->nr_threads; i++)
		pthread_join(queue->threads[i], NULL);
}

/* Starts a thread if one more item would find none idle. */
static bool can_serve(struct work_queue *queue)
{
	if (queue->stopping || queue->nr_items == MAX_ITEMS)
		return false;
	if (queue->nr_items >= queue->nr_idle &&
	    queue->nr_threads < queue->max_threads &&
	    !spawn_thread(&queue->threads[queue->nr_threads], queue->name,
			  worker_main, queue))
		queue->nr_threads++;
	return queue->nr_threads;
}

bool work_queue_add(struct work_queue *queue, struct work *work)
{
	bool queued;

	if (!queue->max_threads) {
		work->run(work);
		return true;
	}

	pthread_mutex_lock(&queue->lock);
	queued = can_serve(queue);
	if (queued) {
		cds_list_add_tail(&work->link, &queue->items);
		queue->nr_items++;
	}
	pthread_mutex_unlock(&queue->lock);
	if (queued)
		pthread_cond_signal(&queue->wake);
	return queued;
}

bool work_queue_idle(struct work_queue *queue)
{
	bool idle;

	pthread_mutex_lock(&queue->lock);
	idle = !queue->nr_items && queue->nr_idle == queue->nr_threads;
	pthread_mutex_unlock(&queue->lock);
	return idle;
}
