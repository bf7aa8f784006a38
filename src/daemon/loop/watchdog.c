// SPDX-License-Identifier: MIT
/*
 * The watchdog looks at the calls under way, and answers those whose callers
 * should wait no longer. call.h says when it may.
 */

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "daemon/loop/internal.h"
#include "util/thread.h"
#include "util/wait.h"

#define INTERVAL_NS (STALL_NS / 2)

/*
 * A signal ends only a wait that has lasted this long. A program with a timer
 * would otherwise get EINTR from a source that is merely slow.
 */
#define SIGNAL_AFTER_NS NS_PER_SECOND

/* How long an optional call waits for the source. */
#define HURRY_AFTER_NS (200 * NS_PER_MS)

/* Room for any request that can be optional. */
#define OPTIONAL_MAX 512

static struct {
	struct watchdog_config config;
	pthread_t thread;
	struct wait_queue wake;
	atomic_bool idle, stopping;
} watchdog;

/* What one look at the calls has found to do once calls.lock is dropped. */
struct round {
	uint64_t now;
	union {
		struct fuse_in_header in; /* len is 0 if there is none */
		char bytes[OPTIONAL_MAX];
	} hurried;
};

/* A write that has had some of its bytes accepted must say how many. */
static void send_answer(const struct call *call, int err)
{
	struct fuse_write_out written = { .size = call->written };
	struct fuse_out_header header = { .error = call->written ? 0 : err,
					  .unique = call->in->unique };
	const struct iovec iov[] = {
		{ &header, sizeof(header) },
		{ &written, call->written ? sizeof(written) : 0 },
	};

	header.len = iov[0].iov_len + iov[1].iov_len;
	/* It fails only if the connection has ended. */
	if (writev(fuse_session_fd(watchdog.config.session), iov, 2) < 0)
		return;
}

/* A call whose caller may have had a signal, and is yet to be looked at. */
static struct call *next_to_ask_locked(struct cds_list_head *list, uint64_t now)
{
	struct call *call;

	cds_list_for_each_entry(call, list, link)
		if (call->state < CALL_ANSWERED &&
		    call->caller_asked_at < now &&
		    now >= call->began + SIGNAL_AFTER_NS &&
		    (call->interrupted || call->in->opcode == FUSE_FLUSH))
			return call;
	return NULL;
}

/* Reading /proc is too slow to do under the lock that every request takes. */
static void ask_about_callers(struct cds_list_head *list, uint64_t now)
{
	struct call *call;

	pthread_mutex_lock(&calls.lock);
	while ((call = next_to_ask_locked(list, now))) {
		const struct fuse_in_header in = *call->in;
		bool interrupted = call->interrupted;
		enum caller_state state;

		call->caller_asked_at = now;
		pthread_mutex_unlock(&calls.lock);
		state = caller_state((pid_t)in.pid, interrupted);
		pthread_mutex_lock(&calls.lock);
		cds_list_for_each_entry(call, list, link)
			if (call->in->unique == in.unique)
				call->caller = state;
	}
	pthread_mutex_unlock(&calls.lock);
}

/* The error to answer a call with now, or 0. */
static int verdict_locked(const struct call *call, bool postponed, uint64_t now)
{
	uint64_t timeout =
		atomic_load_explicit(&calls.timeout_ns, memory_order_relaxed);
	bool abortable = call->state == CALL_ABORTABLE;

	if (postponed && call->retry_at)
		return call->interrupted ? -EINTR : 0;
	if (abortable && timeout && now > call->progressed + timeout)
		return -ETIMEDOUT;
	if (call->caller == CALLER_KILLED ||
	    (call->caller == CALLER_SIGNALLED && abortable))
		return -EINTR;
	return 0;
}

static bool should_hurry_locked(const struct call *call, struct round *round)
{
	return round->now >= call->began + HURRY_AFTER_NS &&
	       !round->hurried.in.len && call->in->len <= OPTIONAL_MAX;
}

static void examine_locked(struct call *call, bool postponed,
			   struct round *round)
{
	const struct loop_hooks *hooks = watchdog.config.hooks;
	int err = 0;

	if (!hooks || call->state == CALL_ANSWERED ||
	    call->state == CALL_ABANDONED)
		return;
	if (call->optional ?
		    !should_hurry_locked(call, round) :
		    !(err = verdict_locked(call, postponed, round->now)))
		return;

	if (!postponed)
		hooks->hold(hooks->arg, call->in);
	call->state = CALL_ABANDONED;
	if (err)
		send_answer(call, err);
	else
		memcpy(round->hurried.bytes, call->in, call->in->len);
	if (postponed)
		backlog_remove_locked(call);
}

static void dispatch_hurried(struct fuse_in_header *in)
{
	struct call call = { .in = in, .hurried = true };
	const struct fuse_buf buf = { .mem = in, .size = in->len };

	current_call = &call;
	fuse_session_process_buf(watchdog.config.session, &buf);
	current_call = NULL;
}

/* Returns how many milliseconds to sleep. */
static uint64_t look_at_calls(void)
{
	struct round round = { .now = clock_now() };
	struct call *call, *next;
	uint64_t wake_at;
	bool idle;

	ask_about_callers(&calls.running, round.now);
	ask_about_callers(&backlog_calls, round.now);

	pthread_mutex_lock(&calls.lock);
	cds_list_for_each_entry(call, &calls.running, link) {
		if (round.now > call->progressed + STALL_NS)
			backlog_note_stalled_locked(call);
		examine_locked(call, false, &round);
	}
	cds_list_for_each_entry_safe(call, next, &backlog_calls, link)
		examine_locked(call, true, &round);
	wake_at = MIN(backlog_wake_locked(round.now), round.now + INTERVAL_NS);
	idle = cds_list_empty(&calls.running) && cds_list_empty(&backlog_calls);
	atomic_store_explicit(&watchdog.idle, idle, memory_order_relaxed);
	pthread_mutex_unlock(&calls.lock);

	if (backlog_nr_stalled())
		watchdog.config.recruit();
	if (round.hurried.in.len) {
		dispatch_hurried(&round.hurried.in);
		return 0;
	}
	return idle ? WAIT_FOREVER : (wake_at - round.now) / NS_PER_MS;
}

static void *watchdog_main(void *unused)
{
	for (;;) {
		unsigned int sample = wait_prepare(&watchdog.wake);
		uint64_t ms;

		if (atomic_load_explicit(&watchdog.stopping,
					 memory_order_relaxed))
			return unused;
		ms = look_at_calls();
		wait_sleep(&watchdog.wake, sample, ms);
		/* Or a stream of short calls would each wake us. */
		if (ms == WAIT_FOREVER)
			wait_sleep(&watchdog.wake, sample + 1,
				   INTERVAL_NS / NS_PER_MS);
	}
}

void watchdog_kick(void)
{
	wake_up_all(&watchdog.wake);
}

/* calls.lock orders this: either it saw the new call, or we see it idle. */
void watchdog_wake(void)
{
	if (atomic_load_explicit(&watchdog.idle, memory_order_relaxed) &&
	    atomic_exchange_explicit(&watchdog.idle, false,
				     memory_order_relaxed))
		watchdog_kick();
}

int watchdog_start(const struct watchdog_config *config)
{
	watchdog.config = *config;
	return spawn_thread(&watchdog.thread, "watchdog", watchdog_main, NULL);
}

void watchdog_stop(void)
{
	atomic_store_explicit(&watchdog.stopping, true, memory_order_relaxed);
	watchdog_kick();
	pthread_join(watchdog.thread, NULL);
}
