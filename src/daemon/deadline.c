// SPDX-License-Identifier: MIT
/* A thread that watches the daemon's end make progress. */

#include "daemon/deadline.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "util/thread.h"

/* Unless source_timeout says otherwise. */
#define DEFAULT_PATIENCE_NS (10 * NS_PER_SECOND)
#define MIN_PATIENCE_NS NS_PER_SECOND
#define INTERVAL_MS 100

static struct {
	pthread_t thread;
	bool started;
	struct wait_queue wake;

	pthread_mutex_t lock; /* guards the rest, and is held to the end */
	struct pagefs *fs; /* or NULL */
	int exit_status;
	bool cancelled;
} deadline = { .lock = PTHREAD_MUTEX_INITIALIZER };

/*
 * Closing a file can wait for the source too, and an exit closes them all. So a
 * child shares our table of descriptors, and is the last to let go of it.
 */
static _Noreturn void exit_without_closing(int status)
{
	struct pollfd parent = { (int)syscall(SYS_pidfd_open, getpid(), 0),
				 POLLIN, 0 };

	if (parent.fd >= 0 &&
	    !syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0))
		syscall(SYS_ppoll, &parent, 1, NULL, NULL, 0);
	for (;;)
		syscall(SYS_exit_group, status);
}

static _Noreturn void give_up_locked(void)
{
	struct pagefs *fs = deadline.fs;
	int status = deadline.exit_status, null;

	log_error("the source does not answer; ending without it");
	if (fs && inode_table_report_unsaved(&fs->inodes, -ETIMEDOUT)) {
		log_error("not all data reached the source");
		status = EXIT_FAILURE;
	}
	/*
	 * Whoever reads our output should not have to wait for a child of ours.
	 */
	null = open("/dev/null", O_RDWR);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (fs)
		session_abort(fs);
	exit_without_closing(status);
}

static void *deadline_main(void *unused)
{
	uint64_t timeout = atomic_load(&calls.timeout_ns);
	uint64_t patience =
		timeout ? MAX(timeout, MIN_PATIENCE_NS) : DEFAULT_PATIENCE_NS;
	uint64_t since = clock_now(), written = 0;

	pthread_mutex_lock(&deadline.lock);
	while (!deadline.cancelled) {
		unsigned int sample = wait_prepare(&deadline.wake);
		struct pc_stats stats = { .source_write_bytes = written };

		if (deadline.fs)
			pc_stats(deadline.fs->cache, &stats);
		if (stats.source_write_bytes != written ||
		    (!loop_signalled() && deadline.fs &&
		     inode_table_has_unsaved(&deadline.fs->inodes)))
			since = clock_now();
		written = stats.source_write_bytes;
		if (clock_now() - since > patience)
			give_up_locked();

		pthread_mutex_unlock(&deadline.lock);
		wait_sleep(&deadline.wake, sample, INTERVAL_MS);
		pthread_mutex_lock(&deadline.lock);
	}
	pthread_mutex_unlock(&deadline.lock);
	return unused;
}

void deadline_start(struct pagefs *fs)
{
	deadline.fs = fs;
	deadline.started = fs->source->ops->stores_data &&
			   !spawn_thread(&deadline.thread, "deadline",
					 deadline_main, NULL);
}

void deadline_note_result(int exit_status)
{
	pthread_mutex_lock(&deadline.lock);
	deadline.fs = NULL;
	deadline.exit_status = exit_status;
	pthread_mutex_unlock(&deadline.lock);
}

void deadline_cancel(void)
{
	if (!deadline.started)
		return;
	pthread_mutex_lock(&deadline.lock);
	deadline.cancelled = true;
	pthread_mutex_unlock(&deadline.lock);
	wake_up_all(&deadline.wake);
	pthread_join(deadline.thread, NULL);
}
