// SPDX-License-Identifier: MIT
/* A few threads that take turns at the items of a list. */

#include "parallel.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "common/clock.h"
#include "progress.h"

/* As many requests as a daemon serves at once by default. */
#define THREADS 16

#define SIGNAL_POLL_NS (100 * NS_PER_MS)

struct job {
	size_t count, stride;
	void (*work)(size_t index, void *arg);
	void *arg;
	atomic_size_t turns;
};

static void *take_turns(void *arg)
{
	struct job *job = arg;
	size_t turn;

	while ((turn = job->turns++) < job->stride * THREADS) {
		size_t index = turn % THREADS * job->stride + turn / THREADS;

		if (index < job->count)
			job->work(index, job->arg);
	}
	return NULL;
}

/* A signal reaches one thread, but each may be waiting for a stalled source. */
static void join_all(const pthread_t *threads, size_t count)
{
	for (size_t i = 0; i < count;) {
		struct timespec deadline;

		clock_gettime(CLOCK_REALTIME, &deadline);
		deadline = clock_timespec(deadline.tv_sec * NS_PER_SECOND +
					  deadline.tv_nsec + SIGNAL_POLL_NS);
		if (!pthread_timedjoin_np(threads[i], NULL, &deadline))
			i++;
		else if (progress_interrupted())
			for (size_t left = i; left < count; left++)
				pthread_kill(threads[left], progress_signal());
	}
}

void parallel_for(size_t count, void (*work)(size_t index, void *arg),
		  void *arg)
{
	struct job job = { count, howmany(count, THREADS), work, arg, 0 };
	pthread_t threads[THREADS];
	size_t started = 0;

	while (count > 1 && started < MIN(count, THREADS) &&
	       !pthread_create(&threads[started], NULL, take_turns, &job))
		started++;
	if (!started)
		take_turns(&job);
	join_all(threads, started);
}
