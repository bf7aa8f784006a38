// SPDX-License-Identifier: MIT
/*
 * The request loop.
 *
 * Waking a thread costs more than serving most requests, and the kernel wakes
 * one for every request if any sleeps in its queue. So a worker is in one of
 * four roles, and only the first is ever in that queue:
 *
 *   listener  At most one. Polls for a moment, then sleeps until a request.
 *   busy      Serves the request that it received, then listens again unless
 *             another worker does by now. One caller thus keeps one worker.
 *   standby   At most one. Looks at intervals whether nobody listens while
 *             requests wait, and if so listens. Has no timer while the listener
 *             sleeps.
 *   spare     Sleeps until it is needed as the standby or the listener.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/loop/internal.h"
#include "util/thread.h"

/* Long enough for a caller to wake and make its next call. */
#define POLL_NS 100000
/* A yield this long has met a busy program. Trying again costs 2% or so. */
#define CROWDED_NS 1000000
#define NO_POLLING_NS 100000000
/* The most that a request waits behind one that blocks without warning. */
#define STANDBY_NS 500000
/* Copying this much takes several times as long as waking a worker. */
#define LONG_TRANSFER (128U << 10)
enum slot_state {
	SLOT_FREE,
	SLOT_RUNNING,
	SLOT_ENDED, /* and yet to be joined */
};

struct worker {
	pthread_t thread;
	enum slot_state state;
};

static struct {
	/* Fixed while it runs. */
	struct fuse_session *session;
	const struct loop_hooks *hooks;
	int wake_fd; /* wakes the listener, to stop or to look at the backlog */
	unsigned int max_threads;
	uint64_t poll_ns;

	atomic_bool listening; /* held by the listener */
	atomic_bool asleep; /* the listener is, so the standby may be too */
	atomic_bool stopping;
	atomic_ulong received;
	atomic_int error;
	uint32_t last_caller; /* the listener's */
	uint64_t no_polling_until; /* likewise */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t standby_wake, spare_wake;
	struct worker *workers; /* max_threads + MAX_STALLED */
	unsigned int nr_threads, nr_spare;
	bool has_standby, listener_wanted;
} loop = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.standby_wake = PTHREAD_COND_INITIALIZER,
	.spare_wake = PTHREAD_COND_INITIALIZER,
};

static void *worker_main(void *slot);

static bool stopping(void)
{
	return atomic_load_explicit(&loop.stopping, memory_order_relaxed);
}

static bool has_listener(void)
{
	return atomic_load_explicit(&loop.listening, memory_order_relaxed);
}

/* Pairs with the release in receive(). */
static bool try_listen(void)
{
	return !atomic_exchange_explicit(&loop.listening, true,
					 memory_order_acquire);
}

static unsigned int thread_limit(void)
{
	return loop.max_threads + MIN(backlog_nr_stalled(), MAX_STALLED);
}

static int spawn_locked(void)
{
	struct worker *slot = loop.workers;
	int err;

	if (loop.nr_threads >= thread_limit() || stopping())
		return -EAGAIN;

	while (slot->state == SLOT_RUNNING)
		slot++;
	if (slot->state == SLOT_ENDED)
		pthread_join(slot->thread, NULL);
	err = spawn_thread(&slot->thread, "fuse-worker", worker_main, slot);
	slot->state = err ? SLOT_FREE : SLOT_RUNNING;
	loop.nr_threads += !err;
	return err;
}

/* Gets one more worker to look for a role. False if there is none to get. */
static bool recruit_locked(void)
{
	if (!loop.nr_spare)
		return !spawn_locked();
	pthread_cond_signal(&loop.spare_wake);
	return true;
}

static void recruit_standby(void)
{
	pthread_mutex_lock(&loop.lock);
	if (!loop.has_standby)
		recruit_locked();
	pthread_mutex_unlock(&loop.lock);
}

static bool answer_call_locked(void)
{
	bool wanted = loop.listener_wanted;

	loop.listener_wanted = false;
	return wanted && try_listen();
}

static bool requests_wait(void)
{
	struct pollfd device = { fuse_session_fd(loop.session), POLLIN, 0 };

	return poll(&device, 1, 0) > 0;
}

/* Sleeps for one interval. True if a listener is missed at the end of it. */
static bool watch_locked(void)
{
	unsigned long before =
		atomic_load_explicit(&loop.received, memory_order_relaxed);
	struct timespec deadline = clock_timespec(clock_now() + STANDBY_NS);

	if (atomic_load_explicit(&loop.asleep, memory_order_relaxed)) {
		pthread_cond_wait(&loop.standby_wake, &loop.lock);
		return false;
	}
	pthread_cond_clockwait(&loop.standby_wake, &loop.lock, CLOCK_MONOTONIC,
			       &deadline);
	if (has_listener())
		return false;
	return atomic_load_explicit(&loop.received, memory_order_relaxed) ==
		       before ||
	       requests_wait();
}

static void stand_by_locked(void)
{
	loop.has_standby = true;
	while (!stopping() && !answer_call_locked())
		if (watch_locked() && try_listen())
			break;
	loop.has_standby = false;
}

/*
 * Returns true as the listener. False if the loop stops, or if the worker that
 * this one replaced is back and there are too many.
 */
static bool rest(struct worker *self)
{
	bool needed = true;

	pthread_mutex_lock(&loop.lock);
	while (!stopping() && !answer_call_locked()) {
		if (loop.nr_threads > thread_limit()) {
			self->state = SLOT_ENDED;
			loop.nr_threads--;
			needed = false;
			break;
		}
		if (!loop.has_standby) {
			stand_by_locked();
			break;
		}
		loop.nr_spare++;
		pthread_cond_wait(&loop.spare_wake, &loop.lock);
		loop.nr_spare--;
	}
	if (!loop.has_standby)
		recruit_locked();
	pthread_mutex_unlock(&loop.lock);
	return needed && !stopping();
}

void loop_hand_over(void)
{
	if (has_listener())
		return;
	pthread_mutex_lock(&loop.lock);
	loop.listener_wanted = true;
	if (loop.nr_spare)
		pthread_cond_signal(&loop.spare_wake);
	else
		pthread_cond_signal(&loop.standby_wake);
	pthread_mutex_unlock(&loop.lock);
}

static void sleep_until_request(void)
{
	struct pollfd fds[] = {
		{ fuse_session_fd(loop.session), POLLIN, 0 },
		{ loop.wake_fd, POLLIN, 0 },
	};
	eventfd_t count;

	atomic_store_explicit(&loop.asleep, true, memory_order_relaxed);
	poll(fds, 2, -1);
	if (fds[1].revents)
		eventfd_read(loop.wake_fd, &count);
	pthread_mutex_lock(&loop.lock);
	atomic_store_explicit(&loop.asleep, false, memory_order_relaxed);
	pthread_mutex_unlock(&loop.lock);
	pthread_cond_signal(&loop.standby_wake);
}

/*
 * Polling is for a CPU that nothing else wants. A caller or a worker that does
 * want it is soon done, but a busy program keeps it for a whole time slice,
 * during which only a sleeper would have been woken for a request.
 */
static void yield_between_polls(uint64_t now)
{
	uint64_t after;

	sched_yield();
	after = clock_now();
	if (after - now > CROWDED_NS)
		loop.no_polling_until = after + NO_POLLING_NS;
}

/* No reply is due. The kernel sends it only once we have read its call. */
static void note_interrupt(const struct fuse_in_header *in)
{
	const struct fuse_interrupt_in *args = (const void *)(in + 1);

	pthread_mutex_lock(&calls.lock);
	backlog_interrupt_locked(args->unique);
	pthread_mutex_unlock(&calls.lock);
}

static void end_session(int err)
{
	if (err)
		atomic_store_explicit(&loop.error, err, memory_order_relaxed);
	loop_finish();
}

/* Returns a postponed call, or a new one in *fresh. NULL if no more come. */
static struct call *await_call(struct fuse_buf *buf, struct call *fresh)
{
	uint64_t sleep_at = 0;

	while (!stopping()) {
		struct call *postponed = backlog_take();
		const struct fuse_in_header *in;
		uint64_t now;
		int size;

		if (postponed)
			return postponed;

		size = fuse_session_receive_buf(loop.session, buf);
		in = buf->mem;
		if (size > 0 && in->opcode == FUSE_INTERRUPT) {
			note_interrupt(in);
			continue;
		}
		if (size > 0) {
			backlog_add_call(fresh, in);
			return fresh;
		}
		if (size != -EAGAIN && size != -EINTR) {
			end_session(size);
			break;
		}

		now = clock_now();
		if (!sleep_at)
			sleep_at = now + loop.poll_ns;
		if (now >= sleep_at || now < loop.no_polling_until)
			sleep_until_request();
		else
			yield_between_polls(now);
	}
	return NULL;
}

static bool is_long_transfer(const struct fuse_in_header *in)
{
	const struct fuse_read_in *args = (const void *)(in + 1);

	if (in->opcode == FUSE_READ)
		return args->size >= LONG_TRANSFER;
	return in->len >= LONG_TRANSFER;
}

/* Listens for one call, and then gives up that role. */
static struct call *receive(struct fuse_buf *buf, struct call *fresh)
{
	struct call *call = await_call(buf, fresh);
	bool callers_alternate;

	if (!call)
		return NULL;

	callers_alternate = call->in->pid != loop.last_caller;
	loop.last_caller = call->in->pid;
	atomic_fetch_add_explicit(&loop.received, 1, memory_order_relaxed);
	atomic_store_explicit(&loop.listening, false, memory_order_release);
	watchdog_wake();
	if (call != fresh || (callers_alternate && is_long_transfer(call->in)))
		loop_hand_over();
	return call;
}

static void dispatch(struct call *call)
{
	const struct loop_hooks *hooks = loop.hooks;
	const struct fuse_buf buf = { .mem = (void *)call->in,
				      .size = call->in->len };

	current_call = call;
	if (!hooks || hooks->admit(hooks->arg, call->in))
		fuse_session_process_buf(loop.session, &buf);
	if (!call_claim_reply(call->in->unique) && hooks)
		hooks->release(hooks->arg, call->in,
			       call->committed || call->written);
	current_call = NULL;
	backlog_end_call(call);
}

static void *worker_main(void *slot)
{
	struct fuse_buf buf = { 0 };
	struct call fresh, *call;
	bool listens = rest(slot);

	while (listens && (call = receive(&buf, &fresh))) {
		do
			dispatch(call);
		while (!stopping() && (call = backlog_take()));
		listens = try_listen() || rest(slot);
	}
	free(buf.mem);
	return NULL;
}

/* On one CPU, polling would only keep the caller from running. */
static uint64_t poll_time(void)
{
	cpu_set_t cpus;

	if (!sched_getaffinity(0, sizeof(cpus), &cpus) && CPU_COUNT(&cpus) == 1)
		return 0;
	return POLL_NS;
}

static int start_threads(void)
{
	const struct watchdog_config config = { loop.session, loop.hooks,
						recruit_standby };
	int err = watchdog_start(&config);

	if (err)
		return err;
	loop_catch_signals();
	pthread_mutex_lock(&loop.lock);
	err = spawn_locked();
	pthread_mutex_unlock(&loop.lock);
	if (err)
		watchdog_stop();
	return err;
}

int loop_start(struct fuse_session *session, unsigned int max_threads,
	       const struct loop_hooks *hooks)
{
	int fd = fuse_session_fd(session);
	int err;

	loop.session = session;
	loop.hooks = hooks;
	loop.max_threads = max_threads;
	loop.poll_ns = poll_time();
	loop.listener_wanted = true;
	if (fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK))
		return -errno;
	loop.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (loop.wake_fd < 0)
		return -errno;
	backlog_init(MAX(max_threads - 1, 1), loop.wake_fd);

	loop.workers = calloc(max_threads + MAX_STALLED, sizeof(*loop.workers));
	err = loop.workers ? start_threads() : -ENOMEM;
	if (err) {
		free(loop.workers);
		close(loop.wake_fd);
	}
	return err;
}

int loop_end(void)
{
	pthread_mutex_lock(&loop.lock);
	atomic_store_explicit(&loop.stopping, true, memory_order_relaxed);
	pthread_cond_broadcast(&loop.standby_wake);
	pthread_cond_broadcast(&loop.spare_wake);
	pthread_mutex_unlock(&loop.lock);
	eventfd_write(loop.wake_fd, 1);

	/* No slot changes its state once the loop is stopping. */
	for (unsigned int i = 0; i < loop.max_threads + MAX_STALLED; i++)
		if (loop.workers[i].state != SLOT_FREE)
			pthread_join(loop.workers[i].thread, NULL);
	watchdog_stop();
	backlog_destroy();
	free(loop.workers);
	close(loop.wake_fd);
	return atomic_load_explicit(&loop.error, memory_order_relaxed);
}

int loop_run(struct fuse_session *session, unsigned int max_threads)
{
	int err = loop_start(session, max_threads, NULL);

	if (err)
		return err;
	loop_wait();
	return loop_end();
}
