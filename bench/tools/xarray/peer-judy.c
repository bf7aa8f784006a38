// SPDX-License-Identifier: MIT
/*
 * JudyL as a peer. It has no locking of its own. Writers take a mutex when
 * there are two; readers take none, which is safe only as nothing writes then.
 */
#include <Judy.h>
#include <pthread.h>

#include "peer.h"

static Pvoid_t judy;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void begin_write(const struct job *job)
{
	if (job->shared)
		pthread_mutex_lock(&lock);
}

static void end_write(const struct job *job)
{
	if (job->shared)
		pthread_mutex_unlock(&lock);
}

static unsigned long store(const struct job *job)
{
	unsigned long sum = 0;

	for (unsigned long i = job->first; i < job->end; i++) {
		Word_t *value;

		begin_write(job);
		value = (Word_t *)JudyLIns(&judy, i * job->stride, PJE0);
		if (value != PJERR)
			sum += *value = i;
		end_write(job);
	}
	return sum;
}

static inline unsigned long value_of(unsigned long key)
{
	Word_t *value = (Word_t *)JudyLGet(judy, key, PJE0);

	return value ? *value : 0;
}

DEFINE_LOADS(value_of)

static unsigned long iterate(const struct job *job)
{
	Word_t key = job->first * job->stride, sum = 0;

	for (PPvoid_t value = JudyLFirst(judy, &key, PJE0);
	     value && key < job->end * job->stride;
	     value = JudyLNext(judy, &key, PJE0))
		sum += *(Word_t *)value;
	return sum;
}

static unsigned long erase(const struct job *job)
{
	unsigned long sum = 0;

	for (unsigned long i = job->first; i < job->end; i++) {
		begin_write(job);
		if (JudyLDel(&judy, i * job->stride, PJE0) == 1)
			sum += i;
		end_write(job);
	}
	return sum;
}

static void destroy(void)
{
	JudyLFreeArray(&judy, PJE0);
}

const struct peer judy_peer = {
	.store = store,
	.load = load,
	.load_random = load_random,
	.iterate = iterate,
	.erase = erase,
	.destroy = destroy,
};
