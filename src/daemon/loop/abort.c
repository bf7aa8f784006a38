// SPDX-License-Identifier: MIT
/*
 * Ends a connection whose workers cannot be waited for.
 *
 * Closing the device is not enough. A thread that is notifying the kernel keeps
 * it open, and may be waiting, unkillably, for a page that an unanswered
 * request has locked. Such a process could never exit.
 */

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/syscall.h"
#include "daemon/loop/internal.h"

/* A notifier that has been freed sends its next request within this time. */
#define QUIET_MS 100

/* Callers that retry could keep requests coming for ever. */
#define LONGEST_NS NS_PER_SECOND

/* The kernel refuses the answer if the request needs none, or has had one. */
static void fail_request(int device, const struct fuse_in_header *in)
{
	const struct fuse_out_header header = { sizeof(header), -ECONNABORTED,
						in->unique };

	SYSCALL(write(device, &header, sizeof(header)));
}

static void fail_calls(int device)
{
	struct call *call;

	pthread_mutex_lock(&calls.lock);
	cds_list_for_each_entry(call, &calls.running, link)
		fail_request(device, call->in);
	cds_list_for_each_entry(call, &backlog_calls, link)
		fail_request(device, call->in);
	pthread_mutex_unlock(&calls.lock);
}

/* False once none has come for a while. */
static bool fail_next_request(int device, void *buffer, size_t size)
{
	struct pollfd readable = { device, POLLIN, 0 };

	if (poll(&readable, 1, QUIET_MS) <= 0 ||
	    read(device, buffer, size) <= 0)
		return false;
	fail_request(device, buffer);
	return true;
}

void loop_abort(struct fuse_session *session, size_t max_size)
{
	int device = fcntl(fuse_session_fd(session), F_DUPFD_CLOEXEC, 0);
	uint64_t end = clock_now() + LONGEST_NS;
	void *buffer = malloc(max_size);

	/* Workers may still write to this number, so it must not be reused. */
	dup2(open("/dev/null", O_RDWR), fuse_session_fd(session));
	do
		fail_calls(device);
	while (buffer && clock_now() < end &&
	       fail_next_request(device, buffer, max_size));
	/* The listener may have been about to list one. */
	fail_calls(device);
	free(buffer);
	close(device);
}
