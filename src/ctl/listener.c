// SPDX-License-Identifier: MIT
/*
 * Turns other processes' fadvise calls into ioctls. Advice is only advice: a
 * call that cannot be served goes on to the kernel as if we were not here.
 */
#include "listener.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <pthread.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/syscall.h"
#include "mounts.h"
#include "target.h"

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif

#define I386_FADVISE64 250

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

/* Ten times what the filter takes. */
#define MAX_INSTRUCTIONS 256

struct call {
	int listener;
	struct seccomp_notif *request;
	struct seccomp_notif_resp *response;
};

static int build_filter(scmp_filter_ctx filter)
{
	/* Programs of other architectures run, with their advice unheard. */
	int err = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH,
				   SCMP_ACT_ALLOW);

	if (!err && seccomp_arch_native() == SCMP_ARCH_X86_64) {
		err = seccomp_arch_add(filter, SCMP_ARCH_X86);
		if (!err)
			err = seccomp_rule_add(filter, SCMP_ACT_NOTIFY,
					       SCMP_SYS(fadvise64_64), 0);
	}
	if (!err)
		err = seccomp_rule_add(filter, SCMP_ACT_NOTIFY,
				       SCMP_SYS(fadvise64), 0);
	return err;
}

/* libseccomp 2.5 cannot load a filter with the flag that we need. */
static int export_filter(scmp_filter_ctx filter, struct sock_fprog *program,
			 size_t room)
{
	int fd = memfd_create("filter", MFD_CLOEXEC);
	long size = fd < 0 ? -errno : seccomp_export_bpf(filter, fd);

	if (!size)
		size = SYSCALL(pread(fd, program->filter, room, 0));
	if (fd >= 0)
		close(fd);
	program->len = size / (long)sizeof(*program->filter);
	return size < 0 ? (int)size : 0;
}

/*
 * Since Linux 5.19, a call that we have received can be made to wait for us
 * whatever signal comes. Until we have, one still makes it fail with EINTR.
 */
static int load_program(const struct sock_fprog *program)
{
	const unsigned int flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
	int fd = SYSCALL(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				 flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
				 program));

	if (fd == -EINVAL)
		fd = SYSCALL(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				     flags, program));
	return fd;
}

int listener_install(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	struct sock_filter instructions[MAX_INSTRUCTIONS];
	struct sock_fprog program = { .filter = instructions };
	int result;

	if (!filter)
		return -ENOMEM;
	result =
		build_filter(filter)					      ?:
			export_filter(filter, &program, sizeof(instructions)) ?:
			load_program(&program);
	/* Without CAP_SYS_ADMIN, a filter costs the effect of setuid. */
	if (result == -EACCES && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		result = load_program(&program);
	seccomp_release(filter);
	return result;
}

static __u64 join_halves(const __u64 *halves)
{
	return (__u32)halves[0] | halves[1] << 32;
}

static int translate_advice(int advice)
{
	switch (advice) {
	case POSIX_FADV_NORMAL:
		return PAGEFS_ADVICE_NORMAL;
	case POSIX_FADV_RANDOM:
		return PAGEFS_ADVICE_RANDOM;
	case POSIX_FADV_SEQUENTIAL:
		return PAGEFS_ADVICE_SEQUENTIAL;
	case POSIX_FADV_WILLNEED:
		return PAGEFS_ADVICE_WILLNEED;
	case POSIX_FADV_DONTNEED:
		return PAGEFS_ADVICE_DONTNEED;
	case POSIX_FADV_NOREUSE:
		return PAGEFS_ADVICE_NOREUSE;
	default:
		return -1;
	}
}

/* The daemon refuses what is out of range, and then so does the kernel. */
static struct pagefs_advice decode(const struct seccomp_data *data)
{
	const __u64 *args = data->args;
	struct pagefs_range range = { args[1], args[2] };
	__u64 advice = args[3];

	if (data->arch == SCMP_ARCH_X86) {
		bool short_length = data->nr == I386_FADVISE64;

		range.offset = join_halves(&args[1]);
		range.length =
			short_length ? (__u32)args[3] : join_halves(&args[3]);
		advice = args[short_length ? 4 : 5];
	}
	return (struct pagefs_advice){ .range = range,
				       .advice = translate_advice((int)advice),
				       .flags = PAGEFS_ADVISE_BORROWED };
}

static pid_t process_of(pid_t thread)
{
	char path[64], line[128];
	pid_t process = -1;
	FILE *status;

	snprintf(path, sizeof(path), "/proc/%d/status", thread);
	status = fopen(path, "re");
	if (!status)
		return -1;
	while (fgets(line, sizeof(line), status) &&
	       sscanf(line, "Tgid: %d", &process) != 1)
		continue;
	fclose(status);
	return process;
}

/* The caller's own open file description, which is what advice belongs to. */
static int borrow_descriptor(pid_t thread, int number)
{
	int fd, pidfd = (int)syscall(SYS_pidfd_open, thread, PIDFD_THREAD);

	if (pidfd < 0) /* before Linux 6.9 */
		pidfd = (int)syscall(SYS_pidfd_open, process_of(thread), 0);
	if (pidfd < 0)
		return -1;
	fd = (int)syscall(SYS_pidfd_getfd, pidfd, number, 0);
	close(pidfd);
	return fd;
}

static bool is_file_on(int fd, dev_t device)
{
	struct statx attr;

	/* The ioctls of a device node go to its driver. */
	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE,
		      &attr) &&
	       S_ISREG(attr.stx_mode) &&
	       makedev(attr.stx_dev_major, attr.stx_dev_minor) == device;
}

/*
 * Returns a descriptor for the call's file if that is on pagefs, else -1. Other
 * files are only seen through O_PATH, since even closing a copy flushes them.
 */
static int reach_file(const struct call *call)
{
	pid_t thread = (pid_t)call->request->pid;
	int number = (int)call->request->data.args[0], handle, fd = -1;
	char link[64];
	dev_t device;

	snprintf(link, sizeof(link), "/proc/%d/fd/%d", thread, number);
	handle = open(link, O_PATH | O_CLOEXEC);
	if (handle < 0)
		return -1;
	if (!device_of(handle, "", &device) &&
	    (pagefs_mounts(0, device) > 0 ||
	     pagefs_mounts(thread, device) > 0) &&
	    is_file_on(handle, device)) {
		fd = borrow_descriptor(thread, number);
		/* Where that is forbidden, advice on ranges still works. */
		snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
		if (fd < 0)
			fd = open_to_look(link, 0);
	}
	close(handle);
	/* The number may be another file's by now, and the pid another's. */
	if (fd >= 0 &&
	    (!is_file_on(fd, device) ||
	     seccomp_notify_id_valid(call->listener, call->request->id))) {
		close(fd);
		return -1;
	}
	return fd;
}

static void call_free(struct call *call)
{
	seccomp_notify_free(call->request, call->response);
	free(call);
}

static void *serve(void *arg)
{
	struct call *call = arg;
	struct pagefs_advice advice = decode(&call->request->data);
	int fd = reach_file(call);
	bool heard = fd >= 0 && !ioctl(fd, PAGEFS_IOC_ADVISE, &advice);

	if (fd >= 0)
		close(fd);
	call->response->id = call->request->id;
	/*
	 * The kernel would answer WILLNEED by caching the range again itself.
	 */
	if (!heard || advice.advice != PAGEFS_ADVICE_WILLNEED)
		call->response->flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	seccomp_notify_respond(call->listener, call->response);
	call_free(call);
	return NULL;
}

/*
 * A thread a call, since one may wait for another: a pagefs daemon that was
 * started under us gives advice about its source while it serves our ioctl.
 */
void listener_accept(int listener)
{
	struct call *call = calloc(1, sizeof(*call));
	pthread_t thread;

	if (!call || seccomp_notify_alloc(&call->request, &call->response)) {
		free(call);
		return;
	}
	call->listener = listener;
	if (seccomp_notify_receive(listener, call->request)) {
		call_free(call);
		return;
	}
	if (pthread_create(&thread, NULL, serve, call))
		serve(call);
	else
		pthread_detach(thread);
}
