// SPDX-License-Identifier: MIT
/*
 * Runs a command, and prints what it took as "name nanoseconds" lines:
 *
 *	call		its truncate, fadvise or unlink calls alone
 *	settled		from the start of the first call until everything is
 *			freed; as call, unless pagefs has deferred work
 *	command		from its start to its exit, less the wait for settling
 *	cpu		of all the threads of the daemon
 *
 *	--preload FILE	calltime.so, without which there is no call or settled
 *	--calls N	how many such calls the command makes (1)
 *	--through-close	close the file as part of the call: pagefs learns of a
 *			plain fadvise only then
 *	--mount DIR	the pagefs mount to settle
 *	--until-empty	the mount has not settled while it holds a page or a
 *			shadow: the work may reach pagefs after the call
 *	--daemon PID	the process whose CPU time to give
 *	--reader FILE	also time reads of that file meanwhile; see reader.c
 */
#include <getopt.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "calltime.h"
#include "reader.h"

/* Longer than a daemon polls, and than a tick, which updates its CPU clock. */
#define QUIET_US 20000

static struct {
	const char *preload, *reader;
	pid_t daemon;
	struct calltime call;
} options = { .call = { .calls_left = 1, .mount_fd = -1 } };

static int open_for_command(const char *path)
{
	int fd = open(path, O_RDONLY);

	if (fd < 0)
		err(1, "cannot open %s", path);
	return fd;
}

static char **parse_arguments(int argc, char **argv)
{
	static const struct option known[] = {
		{ "calls", required_argument, NULL, 'n' },
		{ "through-close", no_argument, NULL, 'c' },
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
			options.call.mount_fd = open_for_command(optarg);
		else if (option == 'n')
			options.call.calls_left = number_argument(optarg, 1);
		else if (option == 'c')
			options.call.through_close = true;
		else if (option == 'p')
			options.preload = optarg;
		else if (option == 'r')
			options.reader = optarg;
		else if (option == 'e')
			options.call.until_empty = true;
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

/* Returns the page that calltime.so will fill in. */
static const struct calltime *arrange_preload(void)
{
	int fd = memfd_create("calltime", 0);
	struct calltime *call;
	char text[32];

	if (fd < 0)
		err(1, "memfd_create");
	must_move(write(fd, &options.call, sizeof(*call)), sizeof(*call),
		  "memfd");
	call = mmap(NULL, sizeof(*call), PROT_READ, MAP_SHARED, fd, 0);
	if (call == MAP_FAILED)
		err(1, "mmap");
	snprintf(text, sizeof(text), "%d", fd);
	setenv(CALLTIME_FD, text, 1);
	/* A path would be split at its spaces and colons. */
	snprintf(text, sizeof(text), "/proc/%d/fd/%d", getpid(),
		 must_open(options.preload, O_RDONLY));
	setenv("LD_PRELOAD", text, 1);
	return call;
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

static void print(const char *name, uintmax_t ns)
{
	printf("%s %ju\n", name, ns);
}

int main(int argc, char **argv)
{
	char **command = parse_arguments(argc, argv);
	const struct calltime *call =
		options.preload ? arrange_preload() : &options.call;
	uint64_t cpu, start;

	if (options.reader)
		reader_start(options.reader);
	cpu = daemon_cpu_once_quiet();
	start = now_ns();
	run(command);
	print("command",
	      now_ns() - start - (call->settled_ns - call->return_ns));
	if (options.preload) {
		if (call->calls_left)
			errx(1, "%s did not make the calls to be timed",
			     *command);
		print("call", call->return_ns - call->start_ns);
		print("settled", call->settled_ns - call->start_ns);
	}
	if (options.reader)
		reader_report(call->start_ns, call->settled_ns);
	if (options.daemon)
		print("cpu", daemon_cpu_once_quiet() - cpu);
	return 0;
}
