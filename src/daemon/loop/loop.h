/* SPDX-License-Identifier: MIT */
/*
 * The request loop: worker threads that serve one FUSE session, and a watchdog
 * for the calls that stall. A process has one loop. It knows nothing of pagefs,
 * so that a do-nothing daemon can use it.
 */

#ifndef DAEMON_LOOP_H
#define DAEMON_LOOP_H

#include <fuse_lowlevel.h>

#include "daemon/call.h"

#define LOOP_DEFAULT_THREADS 16

/* A daemon that has these must pass each reply by call_claim_reply(). */
struct loop_hooks {
	/* Before each request is dispatched. False if it was postponed. */
	bool (*admit)(void *arg, const struct fuse_in_header *in);
	/*
	 * Once a call is abandoned, the kernel may let go of the files that it
	 * names. hold() takes references to them first, and must not wait.
	 * release() drops those when the worker is done, and may wait.
	 */
	void (*hold)(void *arg, const struct fuse_in_header *in);
	void (*release)(void *arg, const struct fuse_in_header *in,
			bool changed);
	void *arg;
};

/*
 * From here on SIGTERM, SIGINT and SIGHUP do no more than end loop_wait(). Call
 * it before mounting, so that none leaves a dead mount; else loop_start() does.
 */
void loop_catch_signals(void);
bool loop_signalled(void);

/*
 * Starts serving a mounted session, which must not use splice for reading.
 * Without hooks no call is ever abandoned.
 */
int loop_start(struct fuse_session *session, unsigned int max_threads,
	       const struct loop_hooks *hooks);

/* Waits for an unmount, or for a signal. */
void loop_wait(void);

/* Finishes the requests under way and ends the workers. Returns their error. */
int loop_end(void);

/*
 * In place of that, for a process that will exit while its threads wait: fails
 * every request, and lets go of the connection. No request is longer than
 * max_size.
 */
void loop_abort(struct fuse_session *session, size_t max_size);

/* loop_start(), loop_wait() and loop_end(). */
int loop_run(struct fuse_session *session, unsigned int max_threads);

/* The rest is for handlers. */

/* Says that this request will block, so that another worker listens at once. */
void loop_hand_over(void);

/*
 * Call this before anything that may wait for memory or the source, and before
 * any effect. The last free worker must not wait, or hits would not be served.
 * If the result is false the request has been postponed, and will be dispatched
 * afresh: end it with fuse_reply_none().
 */
bool loop_may_wait(void);

/*
 * Postpones a request that waits for another program, such as a lock's holder.
 * It is dispatched again shortly, and any signal ends its wait. On success, end
 * it with fuse_reply_none().
 */
int loop_retry_later(void);
/* Has all such requests dispatched again now. */
void loop_retry_now(void);

/*
 * Waits for each RELEASE and FORGET that came before this request: those of one
 * inode, or with 0 all.
 */
void loop_await_releases(fuse_ino_t node);

#endif
