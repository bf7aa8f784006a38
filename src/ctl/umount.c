// SPDX-License-Identifier: MIT
/*
 * pagefsctl umount. Write-back comes first, while a failure still leaves the
 * data in a running cache.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "commands.h"
#include "connection.h"
#include "mounts.h"
#include "report.h"
#include "target.h"

/* With its data written, a daemon has only memory and scratch names to free. */
#define DAEMON_END_SECONDS 60

/* --force gives up on a source that has taken no data for this long. */
#define STALLED_SECONDS 4

static int run_fusermount(const char *path, bool lazy)
{
	char *argv[] = { "fusermount3", lazy ? "-uz" : "-u", "--", (char *)path,
			 NULL };
	int status, error;
	pid_t pid;

	error = posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ);
	if (error)
		return fail_errno(argv[0], error);
	if (waitpid(pid, &status, 0) < 0)
		return fail_errno(argv[0], errno);
	/* It has said why. */
	return status ? EXIT_FAILURE : 0;
}

static int unmount(const char *path, bool lazy)
{
	char canonical[PATH_MAX];

	if (!umount2(path, lazy ? MNT_DETACH : 0))
		return 0;
	if (errno == EPERM)
		return run_fusermount(
			realpath(path, canonical) ? canonical : path, lazy);
	if (errno == EBUSY)
		return fail(
			path,
			"busy: a process has a file or directory open in it");
	return fail_errno(path, errno);
}

/* A pidfd, or -1: in another pid namespace the number is not the daemon's. */
static int find_daemon(const struct target *mount)
{
	char path[32], name[sizeof(PACKAGE)] = "";
	bool found;
	int fd;

	snprintf(path, sizeof(path), "/proc/%u/comm", mount->info.pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	found = read(fd, name, sizeof(name) - 1) > 0 && !strcmp(name, PACKAGE);
	close(fd);
	return found ? (int)syscall(SYS_pidfd_open, mount->info.pid, 0) : -1;
}

static int await_end(const char *path, int daemon)
{
	struct pollfd ended = { .fd = daemon, .events = POLLIN };

	if (poll(&ended, 1, DAEMON_END_SECONDS * 1000) > 0)
		return 0;
	return fail(
		path,
		"unmounted, but the daemon still runs; another mount namespace may be using it");
}

static bool was_never_written(const struct target *mount)
{
	struct pagefs_mount_stats stats;

	return !ioctl(mount->fd, PAGEFS_IOC_MOUNT_STATS, &stats) &&
	       !stats.state.dirty_pages && !stats.source_write_bytes;
}

static void ignore_signal(int number)
{
	(void)number;
}

/* Returns an errno, which is ETIMEDOUT if the source has stalled. */
static int sync_while_source_answers(const struct target *mount)
{
	struct pagefs_mount_stats before, after = { 0 };
	int error;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore_signal },
		  NULL);
	ioctl(mount->fd, PAGEFS_IOC_MOUNT_STATS, &after);
	do {
		before = after;
		alarm(STALLED_SECONDS);
		error = ioctl(mount->fd, PAGEFS_IOC_SYNC) ? errno : 0;
		alarm(0);
		ioctl(mount->fd, PAGEFS_IOC_MOUNT_STATS, &after);
	} while (error == EINTR &&
		 after.source_write_bytes != before.source_write_bytes);
	return error == EINTR ? ETIMEDOUT : error;
}

/*
 * Callers who wait for the source keep the mount busy, and the daemon would
 * wait for it too. A signal has the daemon end within its source_timeout.
 */
static int abandon_stalled(struct target *mount, int daemon)
{
	struct pagefs_text timeout = { .text = "source_timeout=1" };
	bool ends = daemon >= 0 && pagefs_mounts(0, mount->attr.st_dev) == 1;
	bool lost = !was_never_written(mount);

	if (ends)
		ioctl(mount->fd, PAGEFS_IOC_SET, &timeout);
	target_close(mount);
	if (unmount(mount->path, true))
		return EXIT_FAILURE;
	if (ends && !syscall(SYS_pidfd_send_signal, daemon, SIGTERM, NULL, 0))
		poll(&(struct pollfd){ daemon, POLLIN, 0 }, 1,
		     STALLED_SECONDS * 1000);
	return lost ? fail(mount->path,
			   "unmounted, but any unwritten data did not reach the source: it does not answer") :
		      0;
}

/* Closes the mount's descriptor, which would keep it busy. */
static int sync_and_unmount(struct target *mount, int daemon, bool force)
{
	int error = force ? sync_while_source_answers(mount) :
		    ioctl(mount->fd, PAGEFS_IOC_SYNC) ? errno :
							0;
	const char *cause = error_text(mount->path, error);

	if (force && error == ETIMEDOUT)
		return abandon_stalled(mount, daemon);
	if (error && was_never_written(mount))
		error = 0;
	target_close(mount);
	if (error && !force)
		return fail(
			mount->path,
			"left mounted, as data cannot reach the source: %s (--force discards it)",
			cause);
	if (unmount(mount->path, false))
		return EXIT_FAILURE;
	/* A bind mount keeps the daemon in work. */
	if (pagefs_mounts(0, mount->attr.st_dev) <= 0 && daemon >= 0 &&
	    await_end(mount->path, daemon))
		return EXIT_FAILURE;
	if (error)
		return fail(mount->path,
			    "unmounted, but data did not reach the source: %s",
			    cause);
	return 0;
}

static bool is_mount_root(const char *path)
{
	struct statx attr;

	return !statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &attr) &&
	       attr.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* The root cannot be opened, so nobody can ask the daemon what it holds. */
static int unmount_unreachable(const char *path, int error, bool force)
{
	bool dead = connection_state(path) == CONNECTION_DOWN;
	const char *cause = error_text(path, error);

	if (!dead && !force)
		return fail(
			path,
			"left mounted, as it may hold data that cannot reach the source: %s (--force discards it)",
			cause);
	if (unmount(path, false))
		return EXIT_FAILURE;
	if (dead)
		return fail(
			path,
			"unmounted, but the mount was dead: writes to files left open may be lost");
	return fail(
		path,
		"unmounted, but any unwritten data did not reach the source: %s",
		cause);
}

int cmd_umount(const struct invocation *call)
{
	const char *path = call->operands[0];
	struct target mount;
	int daemon, status;

	status = target_try_open(&mount, path, TARGET_MOUNT);
	if (status < 0 && status != -EACCES && is_mount_root(path))
		return unmount_unreachable(path, -status, call->force);
	if (status)
		return status < 0 ? fail_errno(path, -status) : status;
	if (target_need_owner(&mount)) {
		target_close(&mount);
		return EXIT_FAILURE;
	}
	daemon = find_daemon(&mount);
	status = sync_and_unmount(&mount, daemon, call->force);
	if (daemon >= 0)
		close(daemon);
	return status;
}
