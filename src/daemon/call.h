/* SPDX-License-Identifier: MIT */
/*
 * A call: one request from the kernel, until its worker is done with it.
 *
 * A worker that waits for the source cannot be called back. So when the caller
 * will wait no longer, the watchdog answers in the worker's place, and the
 * worker's own answer is thrown away. That is honest only while the call has
 * changed nothing. A worker therefore asks before each change, and from then on
 * only a caller that is being killed is let go.
 *
 *                 call_begin_change(), call_begin_write()
 *     ABORTABLE ------------------------------------------> CHANGING
 *       |   |   <------------------------------------------  |   |
 *       |   |                 call_end_write()               |   |
 *       |   |                                                |   |
 *       |   +--------------------> ANSWERED <----------------+   |
 *       |        call_claim_reply()                              |
 *       +------------------------> ABANDONED <-------------------+
 *        signal or timeout                        caller killed
 *
 * The functions act on this thread's call. In a thread that has none, such as
 * the flusher's, they succeed and do nothing. None of them waits.
 */
#ifndef DAEMON_CALL_H
#define DAEMON_CALL_H

#include <linux/fuse.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <urcu/list.h>

enum call_state {
	CALL_ABORTABLE,
	CALL_CHANGING,
	CALL_ANSWERED,
	CALL_ABANDONED,
};

enum caller_state {
	CALLER_WAITING,
	CALLER_SIGNALLED, /* a signal is pending that should end its wait */
	CALLER_KILLED,
};

/* All but `in` is under calls.lock. Times are by clock_now(). */
struct call {
	const struct fuse_in_header *in; /* the request follows it */
	struct cds_list_head link; /* in calls.running, or in the backlog */
	enum call_state state;
	uint64_t began, progressed;
	uint32_t written; /* bytes that a write has had accepted */
	bool committed; /* stays CHANGING to its end */
	bool interrupted; /* the caller has had a signal */
	bool optional; /* see call_make_optional() */
	bool hurried; /* likewise */

	/* watchdog.c's. */
	enum caller_state caller;
	uint64_t caller_asked_at;

	/* backlog.c's. */
	bool is_copy; /* allocated, together with its request */
	bool waiter, stalled;
	uint64_t retry_at; /* or 0 if it waits only for a worker */
};

extern struct calls {
	pthread_mutex_t lock;
	struct cds_list_head running; /* oldest first */
	_Atomic uint64_t timeout_ns; /* 0 is no limit */
} calls;

extern _Thread_local struct call *current_call;

/* The kernel's arguments to this request, for flags that libfuse leaves out. */
static inline const void *call_args(void)
{
	return current_call->in + 1;
}

/* -EINTR if the call has been abandoned: change nothing, and fail. */
int call_begin_change(void);
bool call_has_begun_change(void);

/* The same for a step of a write, which can be cut short between steps. */
int call_begin_write(void);
void call_end_write(size_t bytes);

/* The source has answered, so the timeout starts afresh. */
void call_note_progress(void);

/* Whether a long job should stop: its caller has had a signal, or has gone. */
bool call_interrupted(void);

/*
 * Says that the handler can do without the source's answer. If that is slow to
 * come, the watchdog dispatches the request again as a hurried call. The result
 * is false in a hurried call, which must answer from memory and never wait.
 */
bool call_make_optional(void);
void call_end_optional(void);

/* Before each reply is sent. False if the kernel has had its answer. */
bool call_claim_reply(uint64_t unique);

#endif
