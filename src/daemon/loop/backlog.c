// SPDX-License-Identifier: MIT
/*
 * Decides which calls may wait, and keeps those that may not yet.
 *
 * All workers but one may be waiters. A further call that would wait is copied
 * to the backlog, so that one worker is always free to serve hits. A waiter
 * that has stalled stops counting, and the loop starts a worker in its place.
 * One stalled file thus holds up no other, until the stalled calls have used up
 * their memory.
 */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "daemon/loop/internal.h"

/* With the workers' buffers, this fits the fixed part of the memory bound. */
#define POSTPONED_MAX (12UL << 20)

/* For the stalled calls' requests and stacks. It is enough for 500 reads. */
#define STALLED_MAX (16UL << 20)
#define STACK_BYTES (32UL << 10)

/* A retry comes after an eighth of the wait so far, within these bounds. */
#define MIN_RETRY_NS NS_PER_MS
#define MAX_RETRY_NS (50 * NS_PER_MS)

CDS_LIST_HEAD(backlog_calls);

/* Under calls.lock. */
static struct {
	unsigned int max_waiters, nr_waiters;
	size_t postponed_bytes, stalled_bytes;
	int wake_fd;
	pthread_cond_t release_ended;
	atomic_uint nr_stalled;
	atomic_bool may_have_work; /* lets the listener poll with no lock */
} backlog = { .release_ended = PTHREAD_COND_INITIALIZER };

void backlog_init(unsigned int max_waiters, int wake_fd)
{
	backlog.max_waiters = max_waiters;
	backlog.wake_fd = wake_fd;
}

void backlog_destroy(void)
{
	struct call *call, *next;

	cds_list_for_each_entry_safe(call, next, &backlog_calls, link)
		backlog_remove_locked(call);
}

unsigned int backlog_nr_stalled(void)
{
	return atomic_load_explicit(&backlog.nr_stalled, memory_order_relaxed);
}

/* The kernel writes a mapping back on nobody's behalf, and never again. */
static bool must_complete(const struct fuse_in_header *in)
{
	const struct fuse_write_in *write = (const void *)(in + 1);

	return in->opcode == FUSE_WRITE &&
	       (write->write_flags & FUSE_WRITE_CACHE);
}

/* No caller waits for these, so later requests may depend on their order. */
static bool is_release(const struct fuse_in_header *in)
{
	return in->opcode == FUSE_RELEASE || in->opcode == FUSE_RELEASEDIR ||
	       in->opcode == FUSE_FORGET || in->opcode == FUSE_BATCH_FORGET;
}

void backlog_add_call(struct call *call, const struct fuse_in_header *in)
{
	uint64_t now = clock_now();

	*call = (struct call){ .in = in, .began = now, .progressed = now };
	/* With no caller to let go, the watchdog has nothing to answer. */
	if (must_complete(in) || is_release(in) || in->opcode == FUSE_INIT ||
	    in->opcode == FUSE_NOTIFY_REPLY)
		call->state = CALL_ANSWERED;

	pthread_mutex_lock(&calls.lock);
	cds_list_add_tail(&call->link, &calls.running);
	pthread_mutex_unlock(&calls.lock);
}

static size_t copy_size(const struct call *call)
{
	return sizeof(*call) + call->in->len;
}

static struct call *next_ready_locked(uint64_t now)
{
	struct call *call;

	if (backlog.nr_waiters >= backlog.max_waiters)
		return NULL;
	cds_list_for_each_entry(call, &backlog_calls, link)
		if (call->retry_at <= now)
			return call;
	return NULL;
}

uint64_t backlog_wake_locked(uint64_t now)
{
	uint64_t next = UINT64_MAX;
	struct call *call;

	if (next_ready_locked(now)) {
		atomic_store_explicit(&backlog.may_have_work, true,
				      memory_order_relaxed);
		eventfd_write(backlog.wake_fd, 1);
	}
	cds_list_for_each_entry(call, &backlog_calls, link)
		if (call->retry_at)
			next = MIN(next,
				   MAX(call->retry_at, now + MIN_RETRY_NS));
	return next;
}

struct call *backlog_take(void)
{
	struct call *call;
	uint64_t now;

	if (!atomic_load_explicit(&backlog.may_have_work, memory_order_relaxed))
		return NULL;

	now = clock_now();
	pthread_mutex_lock(&calls.lock);
	call = next_ready_locked(now);
	if (call) {
		cds_list_del(&call->link);
		cds_list_add_tail(&call->link, &calls.running);
		backlog.postponed_bytes -= copy_size(call);
		backlog.nr_waiters++;
		call->waiter = true;
		/* It was not the source that kept this one waiting. */
		if (call->retry_at)
			call->progressed = now;
	}
	atomic_store_explicit(&backlog.may_have_work, call != NULL,
			      memory_order_relaxed);
	pthread_mutex_unlock(&calls.lock);
	return call;
}

static size_t stalled_size(const struct call *call)
{
	return call->in->len + STACK_BYTES;
}

static void stop_waiting_locked(struct call *call)
{
	if (!call->waiter)
		return;
	call->waiter = false;
	backlog.nr_waiters--;
	if (!cds_list_empty(&backlog_calls))
		atomic_store_explicit(&backlog.may_have_work, true,
				      memory_order_relaxed);
}

void backlog_note_stalled_locked(struct call *call)
{
	/* The worker that serves hits is replaced whatever that costs. */
	bool essential =
		!call->waiter || backlog.nr_waiters > backlog.max_waiters;

	if (call->stalled ||
	    (!essential &&
	     backlog.stalled_bytes + stalled_size(call) > STALLED_MAX))
		return;
	call->stalled = true;
	backlog.stalled_bytes += stalled_size(call);
	atomic_fetch_add_explicit(&backlog.nr_stalled, 1, memory_order_relaxed);
	stop_waiting_locked(call);
}

void backlog_end_call(struct call *call)
{
	pthread_mutex_lock(&calls.lock);
	cds_list_del(&call->link);
	stop_waiting_locked(call);
	if (is_release(call->in))
		pthread_cond_broadcast(&backlog.release_ended);
	if (call->stalled) {
		backlog.stalled_bytes -= stalled_size(call);
		atomic_fetch_sub_explicit(&backlog.nr_stalled, 1,
					  memory_order_relaxed);
	}
	pthread_mutex_unlock(&calls.lock);
	if (call->is_copy)
		free(call);
}

void backlog_remove_locked(struct call *call)
{
	cds_list_del(&call->link);
	backlog.postponed_bytes -= copy_size(call);
	free(call);
}

/* The copy takes over the duty to answer. */
static int postpone_locked(struct call *call, uint64_t retry_at)
{
	struct call *copy;

	if (call->state == CALL_ABANDONED)
		return -EINTR;
	if (backlog.postponed_bytes + copy_size(call) > POSTPONED_MAX)
		return -ENOMEM;
	copy = malloc(copy_size(call));
	if (!copy)
		return -ENOMEM;

	*copy = (struct call){
		.in = memcpy(copy + 1, call->in, call->in->len),
		.state = call->state == CALL_ANSWERED ? CALL_ANSWERED :
							CALL_ABORTABLE,
		.began = call->began,
		.progressed = call->progressed,
		.interrupted = call->interrupted,
		.optional = call->optional,
		.is_copy = true,
		.retry_at = retry_at,
	};
	call->state = CALL_ANSWERED;
	backlog.postponed_bytes += copy_size(copy);
	cds_list_add_tail(&copy->link, &backlog_calls);
	return 0;
}

bool loop_may_wait(void)
{
	struct call *call = current_call;
	bool may = true;

	pthread_mutex_lock(&calls.lock);
	if (!call->waiter && !call->stalled) {
		/* With no room to postpone it, waiting beats failing. */
		may = backlog.nr_waiters < backlog.max_waiters ||
		      postpone_locked(call, 0);
		call->waiter = may;
		backlog.nr_waiters += may;
	}
	pthread_mutex_unlock(&calls.lock);
	return may;
}

int loop_retry_later(void)
{
	struct call *call = current_call;
	uint64_t now = clock_now();
	uint64_t delay = MIN((now - call->began) / 8, MAX_RETRY_NS);
	int err;

	pthread_mutex_lock(&calls.lock);
	err = call->interrupted ?
		      -EINTR :
		      postpone_locked(call, now + MAX(delay, MIN_RETRY_NS));
	pthread_mutex_unlock(&calls.lock);
	watchdog_kick();
	return err;
}

void loop_retry_now(void)
{
	uint64_t now = clock_now();
	struct call *call;

	pthread_mutex_lock(&calls.lock);
	cds_list_for_each_entry(call, &backlog_calls, link)
		call->retry_at = MIN(call->retry_at, now);
	backlog_wake_locked(now);
	pthread_mutex_unlock(&calls.lock);
}

void backlog_interrupt_locked(uint64_t unique)
{
	struct call *call;

	cds_list_for_each_entry(call, &calls.running, link)
		call->interrupted |= call->in->unique == unique;
	cds_list_for_each_entry(call, &backlog_calls, link)
		call->interrupted |= call->in->unique == unique;
}

static bool has_release_before(struct cds_list_head *list, fuse_ino_t node,
			       uint64_t time)
{
	struct call *call;

	cds_list_for_each_entry(call, list, link)
		if (is_release(call->in) && call->began <= time &&
		    (!node || call->in->nodeid == node))
			return true;
	return false;
}

void loop_await_releases(fuse_ino_t node)
{
	uint64_t time = current_call->began;

	pthread_mutex_lock(&calls.lock);
	while (current_call->state != CALL_ABANDONED &&
	       (has_release_before(&calls.running, node, time) ||
		has_release_before(&backlog_calls, node, time))) {
		/* Nothing wakes us if the call is abandoned. */
		struct timespec until = clock_timespec(clock_now() + STALL_NS);

		pthread_cond_clockwait(&backlog.release_ended, &calls.lock,
				       CLOCK_MONOTONIC, &until);
	}
	pthread_mutex_unlock(&calls.lock);
}
