// SPDX-License-Identifier: MIT
/*
 * Runs a command, and prints what it took as "name nanoseconds" lines:
 *
 *	command		from starting it to its exit
 *	call		its truncate, fadvise or unlink calls alone, given
 *			--preload with the path of calltime.so
 *	settled		from the first of those until the pagefs mount given by
 *			--mount has freed everything; without one, as call
 *	cpu		of all the threads of the process given by --daemon
 *
 * --until-empty is for commands whose work reaches pagefs after they return:
 * the mount has not settled while it holds a page or a shadow.
 * --reader FILE adds the latency of reading that file meanwhile; see reader.c.
 */
#include <getopt.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "calltime.h"
#include "common/pagefs-ioctl.h"
#include "reader.h"

/* Longer than a daemon polls, and than a tick, which updates its CPU clock. */
#define QUIET_US 20000
#define PATIENCE_NS 30000000000ULL

static struct {
	const char *preload, *reader;
	int mount_fd;
	pid_t daemon;
	bool until_empty;
} options = { .mount_fd = -1 };

static char **parse_arguments(int argc, char **argv)
{
	static const struct option known[] = {
		{ "daemon", required_argument, NULL, 'd' },
		{ "mount", required_argument, NULL, 'm' },
		{ "preload", required_argument, NULL, 'p' },
		{ "reader", required_argument, NULL, 'r' },
		{ "until-empty", no_argument, NULL, 'e' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "+", known, NULL)) != -1) {
		if (option == 'd')
			options.daemon = number_argument(optarg, 1);
		else if (option == 'm')
			options.mount_fd = must_open(optarg, O_RDONLY);
		else if (option == 'p')
			options.preload = optarg;
		else if (option == 'r')
			options.reader = optarg;
		else if (option == 'e')
			options.until_empty = true;
		else
			exit(2);
	}
	if (optind == argc)
		errx(2, "usage: stopwatch [OPTION...] -- COMMAND...");
	return argv + optind;
}

static uint64_t daemon_cpu_once_quiet(void)
{
	clockid_t clock;

	usleep(QUIET_US);
	if (!options.daemon)
		return 0;
	errno = clock_getcpuclockid(options.daemon, &clock);
	if (errno)
		err(1, "process %d", options.daemon);
	return clock_ns(clock);
}

/* Returns the descriptor that the command's call_span will come from. */
static int arrange_preload(void)
{
	char text[32];
	int ends[2];

	if (pipe2(ends, O_NONBLOCK))
		err(1, "pipe");
	if (!options.preload)
		return ends[0];
	/* A path would be split at its spaces and colons. */
	snprintf(text, sizeof(text), "/proc/%d/fd/%d", getpid(),
		 must_open(options.preload, O_RDONLY));
	setenv("LD_PRELOAD", text, 1);
	snprintf(text, sizeof(text), "%d", ends[1]);
	setenv(CALLTIME_FD, text, 1);
	return ends[0];
}

static void run(char **command)
{
	int status;
	pid_t pid;

	errno = posix_spawnp(&pid, *command, NULL, NULL, command, environ);
	if (errno || waitpid(pid, &status, 0) < 0)
		err(1, "cannot run %s", *command);
	if (status)
		errx(1, "%s failed", *command);
}

static bool mount_is_empty(void)
{
	struct pagefs_mount_stats stats;

	if (ioctl(options.mount_fd, PAGEFS_IOC_MOUNT_STATS, &stats))
		err(1, "cannot read the mount's counters");
	return !stats.state.resident_pages && !stats.state.shadow_pages &&
	       !stats.pending_free;
}

/* Returns when it had settled. */
static uint64_t settle(void)
{
	uint64_t deadline = now_ns() + PATIENCE_NS;

	for (;;) {
		if (ioctl(options.mount_fd, PAGEFS_IOC_SETTLE))
			err(1, "cannot settle the mount");
		if (!options.until_empty || mount_is_empty())
			return now_ns();
		if (now_ns() > deadline)
			errx(1, "the mount did not become empty");
		usleep(100);
	}
}

static void print(const char *name, uintmax_t ns)
{
	printf("%s %ju\n", name, ns);
}

int main(int argc, char **argv)
{
	char **command = parse_arguments(argc, argv);
	int span_fd = arrange_preload();
	uint64_t cpu, start, exited, settled = 0;
	struct call_span call;

	if (options.reader)
		reader_start(options.reader);
	cpu = daemon_cpu_once_quiet();
	start = now_ns();
	run(command);
	exited = now_ns();
	if (options.mount_fd >= 0)
		settled = settle();

	print("command", exited - start);
	if (read(span_fd, &call, sizeof(call)) == sizeof(call)) {
		if (!settled)
			settled = call.end_ns;
		print("call", call.end_ns - call.start_ns);
		print("settled", settled - call.start_ns);
		if (options.reader)
			reader_report(call.start_ns, settled);
	}
	if (options.daemon)
		print("cpu", daemon_cpu_once_quiet() - cpu);
	return 0;
}
