/* SPDX-License-Identifier: MIT */
/* What the parts of the request loop need of each other. */

#ifndef DAEMON_LOOP_INTERNAL_H
#define DAEMON_LOOP_INTERNAL_H

#include "common/clock.h"
#include "daemon/loop/loop.h"

/* A call that has waited this long no longer counts against max_threads. */
#define STALL_NS (100 * NS_PER_MS)

/* The most workers that may be started in place of stalled ones. */
#define MAX_STALLED 1024

/* signals.c: ends loop_wait(). */
void loop_finish(void);

/* backlog.c */

/* Whoever makes a postponed call ready to run writes to wake_fd. */
void backlog_init(unsigned int max_waiters, int wake_fd);
void backlog_destroy(void);

/* Makes a request that was just received into a running call. */
void backlog_add_call(struct call *call, const struct fuse_in_header *in);
/* Takes a postponed call that may run now, or returns NULL. */
struct call *backlog_take(void);
/* The worker is done with a call. */
void backlog_end_call(struct call *call);

unsigned int backlog_nr_stalled(void);

/* The rest need calls.lock. */

/* The postponed calls, oldest first. */
extern struct cds_list_head backlog_calls;

void backlog_interrupt_locked(uint64_t unique);
/* Stops counting a running call as a waiter, if memory allows. */
void backlog_note_stalled_locked(struct call *call);
void backlog_remove_locked(struct call *call);
/* Wakes the listener if a call may run. Returns when the next retry is due. */
uint64_t backlog_wake_locked(uint64_t now);

/* caller-state.c */

/* interrupted: the kernel has told us of a signal. */
enum caller_state caller_state(pid_t caller, bool interrupted);

/* watchdog.c */

struct watchdog_config {
	struct fuse_session *session;
	const struct loop_hooks *hooks;
	void (*recruit)(void); /* there may be room for another worker */
};

int watchdog_start(const struct watchdog_config *config);
void watchdog_stop(void);
/* It sleeps while there are no calls. Call this with a new one listed. */
void watchdog_wake(void);
/* Has it look now, whatever its timer says. */
void watchdog_kick(void);

#endif
