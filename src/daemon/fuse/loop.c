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
#include "daemon/fuse/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/clock.h"
#include "util/thread.h"

/* Long enough for a caller to wake and make its next call. */
#define POLL_NS 100000
/* A yield this long has met a busy program. Trying again costs 2% or so. */
#define CROWDED_NS 1000000
#define NO_POLLING_NS 100000000
/* The most that a request waits behind one that blocks without warning. */
#define STANDBY_NS 500000
/* Between looks at the RELEASEs in flight, so that none need wake us. */
#define RELEASE_POLL_NS 50000
/* Copying this much takes several times as long as waking a worker. */
#define LONG_TRANSFER (128U << 10)
/* With the workers' buffers, this fits the fixed part of the memory bound. */
#define POSTPONED_MAX (12UL << 20)

struct postponed {
	STAILQ_ENTRY(postponed) link;
	size_t size;
	char request[];
};

static struct {
	/* Fixed while it runs. */
	struct fuse_session *session;
	int stop_fd;
	unsigned int max_threads, max_waiters;
	uint64_t poll_ns;
	sem_t finished;

	atomic_bool listening; /* held by the listener */
	atomic_bool asleep; /* the listener is, so the standby may be too */
	atomic_bool stopping, signalled;
	atomic_ulong received;
	atomic_int error;
	uint32_t last_caller; /* the listener's */
	uint64_t no_polling_until; /* likewise */
	/* RELEASEs and FORGETs under way, by the epoch that they came in. */
	atomic_uint epoch, releases[2];

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t standby_wake, spare_wake;
	pthread_t *threads;
	unsigned int nr_threads, nr_spare, nr_waiters;
	bool has_standby, listener_wanted;
	STAILQ_HEAD(, postponed) postponed;
	size_t postponed_bytes;
} loop = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.standby_wake = PTHREAD_COND_INITIALIZER,
	.spare_wake = PTHREAD_COND_INITIALIZER,
	.postponed = STAILQ_HEAD_INITIALIZER(loop.postponed),
};

static _Thread_local const struct fuse_in_header *current;
static _Thread_local bool is_waiter; /* counted in nr_waiters */
static _Thread_local atomic_uint *release_count; /* where current is counted */

static void *worker(void *unused);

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

static int spawn_locked(void)
{
	int err;

	if (loop.nr_threads == loop.max_threads || stopping())
		return -EAGAIN;
	err = spawn_thread(&loop.threads[loop.nr_threads], "fuse-worker",
			   worker, NULL);
	if (!err)
		loop.nr_threads++;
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

/* Returns as the listener, or when the loop stops. */
static void rest(void)
{
	pthread_mutex_lock(&loop.lock);
	while (!stopping() && !answer_call_locked()) {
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
		{ loop.stop_fd, POLLIN, 0 },
	};

	atomic_store_explicit(&loop.asleep, true, memory_order_relaxed);
	poll(fds, 2, -1);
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

/* Returns a request's size, 0 at the end of the session, or an error. */
static int await_request(struct fuse_buf *buf)
{
	uint64_t sleep_at = 0;

	while (!stopping()) {
		int size = fuse_session_receive_buf(loop.session, buf);
		uint64_t now;

		if (size != -EAGAIN && size != -EINTR)
			return size;
		now = clock_now();
		if (!sleep_at)
			sleep_at = now + loop.poll_ns;
		if (now >= sleep_at || now < loop.no_polling_until)
			sleep_until_request();
		else
			yield_between_polls(now);
	}
	return 0;
}

static bool is_long_transfer(const struct fuse_in_header *in)
{
	const struct fuse_read_in *args = (const void *)(in + 1);

	if (in->opcode == FUSE_READ)
		return args->size >= LONG_TRANSFER;
	return in->len >= LONG_TRANSFER;
}

/* No caller waits for these, so later requests may depend on their order. */
static void count_release(const struct fuse_in_header *in)
{
	unsigned int epoch;

	if (in->opcode != FUSE_RELEASE && in->opcode != FUSE_FORGET &&
	    in->opcode != FUSE_BATCH_FORGET)
		return;
	epoch = atomic_load_explicit(&loop.epoch, memory_order_relaxed);
	release_count = &loop.releases[epoch % 2];
	atomic_fetch_add_explicit(release_count, 1, memory_order_relaxed);
}

void loop_await_releases(void)
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&one_at_a_time);
	/* Each count drains while newcomers go to the other. */
	for (int i = 0; i < 2; i++) {
		unsigned int old = atomic_fetch_add_explicit(
			&loop.epoch, 1, memory_order_relaxed);

		/* Pairs with the release in dispatch(). */
		while (atomic_load_explicit(&loop.releases[old % 2],
					    memory_order_acquire))
			nanosleep(&(struct timespec){ .tv_nsec =
							      RELEASE_POLL_NS },
				  NULL);
	}
	pthread_mutex_unlock(&one_at_a_time);
}

/* Listens for one request. False when there will be no more. */
static bool receive(struct fuse_buf *buf)
{
	int size = await_request(buf);
	const struct fuse_in_header *in = buf->mem;
	bool callers_alternate;

	if (size <= 0) {
		if (size)
			atomic_store_explicit(&loop.error, size,
					      memory_order_relaxed);
		sem_post(&loop.finished);
		return false;
	}
	count_release(in);
	callers_alternate = in->pid != loop.last_caller;
	loop.last_caller = in->pid;
	atomic_fetch_add_explicit(&loop.received, 1, memory_order_relaxed);
	atomic_store_explicit(&loop.listening, false, memory_order_release);
	if (callers_alternate && is_long_transfer(in))
		loop_hand_over();
	return true;
}

static void dispatch(const struct fuse_buf *buf)
{
	current = buf->mem;
	fuse_session_process_buf(loop.session, buf);
	current = NULL;
	if (release_count)
		atomic_fetch_sub_explicit(release_count, 1,
					  memory_order_release);
	release_count = NULL;
}

const void *loop_request_args(void)
{
	return current + 1;
}

static bool postpone_locked(void)
{
	struct postponed *later;

	if (loop.postponed_bytes + current->len > POSTPONED_MAX)
		return false;
	later = malloc(sizeof(*later) + current->len);
	if (!later)
		return false;
	later->size = current->len;
	memcpy(later->request, current, later->size);
	loop.postponed_bytes += later->size;
	STAILQ_INSERT_TAIL(&loop.postponed, later, link);
	return true;
}

bool loop_may_wait(fuse_req_t req)
{
	if (is_waiter)
		return true;
	pthread_mutex_lock(&loop.lock);
	/* With no room to put it aside, waiting is better than failing. */
	is_waiter = loop.nr_waiters < loop.max_waiters || !postpone_locked();
	loop.nr_waiters += is_waiter;
	pthread_mutex_unlock(&loop.lock);
	if (!is_waiter)
		fuse_reply_none(req);
	return is_waiter;
}

/* Takes the oldest postponed request, or else gives up the right to wait. */
static struct postponed *next_postponed(void)
{
	struct postponed *next = NULL;

	pthread_mutex_lock(&loop.lock);
	if (loop.nr_waiters <= loop.max_waiters)
		next = STAILQ_FIRST(&loop.postponed);
	if (next) {
		STAILQ_REMOVE_HEAD(&loop.postponed, link);
		loop.postponed_bytes -= next->size;
	} else {
		loop.nr_waiters--;
		is_waiter = false;
	}
	pthread_mutex_unlock(&loop.lock);
	return next;
}

static void *worker(void *unused)
{
	struct fuse_buf buf = { 0 };
	struct postponed *next;

	for (rest(); !stopping() && receive(&buf);) {
		dispatch(&buf);
		while (is_waiter && (next = next_postponed())) {
			dispatch(&(struct fuse_buf){ .mem = next->request,
						     .size = next->size });
			free(next);
		}
		if (!try_listen())
			rest();
	}
	free(buf.mem);
	return unused;
}

static void on_signal(int number)
{
	(void)number;
	atomic_store_explicit(&loop.signalled, true, memory_order_relaxed);
	sem_post(&loop.finished);
}

void loop_catch_signals(void)
{
	static bool caught;
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP };
	struct sigaction action = { .sa_handler = on_signal,
				    .sa_flags = SA_RESTART };

	if (caught)
		return;
	caught = true;
	sem_init(&loop.finished, 0, 0);
	for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++) {
		struct sigaction old;

		/* nohup means it. */
		sigaction(numbers[i], NULL, &old);
		if (numbers[i] != SIGHUP || old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	}
	signal(SIGPIPE, SIG_IGN);
}

/* On one CPU, polling would only keep the caller from running. */
static uint64_t poll_time(void)
{
	cpu_set_t cpus;

	if (!sched_getaffinity(0, sizeof(cpus), &cpus) && CPU_COUNT(&cpus) == 1)
		return 0;
	return POLL_NS;
}

int loop_start(struct fuse_session *session, unsigned int max_threads)
{
	int fd = fuse_session_fd(session);
	int err = -ENOMEM;

	loop.session = session;
	loop.max_threads = max_threads;
	loop.max_waiters = max_threads > 1 ? max_threads - 1 : 1;
	loop.poll_ns = poll_time();
	loop.listener_wanted = true;
	if (fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK))
		return -errno;
	loop.stop_fd = eventfd(0, EFD_CLOEXEC);
	if (loop.stop_fd < 0)
		return -errno;
	loop.threads = calloc(max_threads, sizeof(*loop.threads));
	if (loop.threads) {
		loop_catch_signals();
		pthread_mutex_lock(&loop.lock);
		err = spawn_locked();
		pthread_mutex_unlock(&loop.lock);
	}
	if (err) {
		free(loop.threads);
		close(loop.stop_fd);
	}
	return err;
}

bool loop_wait(void)
{
	while (sem_wait(&loop.finished))
		continue;
	return atomic_load_explicit(&loop.signalled, memory_order_relaxed);
}

int loop_end(void)
{
	pthread_mutex_lock(&loop.lock);
	atomic_store_explicit(&loop.stopping, true, memory_order_relaxed);
	pthread_cond_broadcast(&loop.standby_wake);
	pthread_cond_broadcast(&loop.spare_wake);
	pthread_mutex_unlock(&loop.lock);
	eventfd_write(loop.stop_fd, 1);
	for (unsigned int i = 0; i < loop.nr_threads; i++)
		pthread_join(loop.threads[i], NULL);
	free(loop.threads);
	close(loop.stop_fd);
	return atomic_load_explicit(&loop.error, memory_order_relaxed);
}

int loop_run(struct fuse_session *session, unsigned int max_threads)
{
	int err = loop_start(session, max_threads);

	if (err)
		return err;
	loop_wait();
	return loop_end();
}
