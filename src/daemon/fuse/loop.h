/* SPDX-License-Identifier: MIT */
/*
 * The request loop: worker threads that serve one FUSE session. A process has
 * one loop. It knows nothing of pagefs, so that a do-nothing daemon can use it.
 */
#ifndef DAEMON_FUSE_LOOP_H
#define DAEMON_FUSE_LOOP_H

#include <fuse_lowlevel.h>
#include <stdbool.h>

#define LOOP_DEFAULT_THREADS 16

/*
 * From here on SIGTERM, SIGINT and SIGHUP do no more than end loop_wait(). Call
 * it before mounting, so that none leaves a dead mount; else loop_start() does.
 */
void loop_catch_signals(void);
/* Starts serving a mounted session, which must not use splice for reading. */
int loop_start(struct fuse_session *session, unsigned int max_threads);
/* Waits for an unmount, or for a signal, in which case it returns true. */
bool loop_wait(void);
/* Finishes the requests under way and ends the workers. Returns their error. */
int loop_end(void);
/* All three. */
int loop_run(struct fuse_session *session, unsigned int max_threads);

/* The rest is for handlers. */

/* The kernel's arguments to this request, for flags that libfuse leaves out. */
const void *loop_request_args(void);

/* Says that this request will block, so that another worker listens at once. */
void loop_hand_over(void);

/*
 * Call this before anything that may wait for memory, and before any effect.
 * The last free worker must not wait, or the request that frees memory would
 * never be read. If the result is false the request has been put aside, and
 * will be dispatched afresh: return without touching req.
 */
bool loop_may_wait(fuse_req_t req);

/* Waits for each RELEASE and FORGET that came before this request. */
void loop_await_releases(void);

#endif
