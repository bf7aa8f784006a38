// SPDX-License-Identifier: MIT
/*
 * pagefsctl run. There are three processes, each the parent of the next:
 *
 *   the front       what the user started. It passes signals on, and ends as
 *                   the command does.
 *   the supervisor  serves the fadvise calls. It adopts the command's orphans,
 *                   whose calls would fail without it, and ends after the last.
 *   the command     stays in the front's process group, with its terminal.
 *
 * The supervisor sends the front the command's pid, and later its wait status.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "commands.h"
#include "common/run-tag.h"
#include "listener.h"
#include "report.h"

/* As a shell has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* What the command inherits from the user, and we change for ourselves. */
struct launch {
	char **argv;
	sigset_t mask;
	sighandler_t on_child;
};

static _Noreturn void become_command(const struct launch *launch)
{
	struct rlimit tag;
	int error;

	getrlimit(RUN_TAG_RESOURCE, &tag);
	tag.rlim_cur = RUN_TAG_VALUE;
	setrlimit(RUN_TAG_RESOURCE, &tag);
	signal(SIGCHLD, launch->on_child);
	sigprocmask(SIG_SETMASK, &launch->mask, NULL);
	execvp(launch->argv[0], launch->argv);
	error = errno;
	fail(launch->argv[0], "%s", strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* The supervisor may live long, and must hold no pipe open or mount busy. */
static void let_go(int listener, int front, int children)
{
	DIR *open_files = opendir("/proc/self/fd");
	const struct dirent *entry;
	int null;

	setsid();
	if (chdir("/") || !open_files)
		return;
	while ((entry = readdir(open_files))) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && fd != listener && fd != front &&
		    fd != children && fd != dirfd(open_files))
			close(fd);
	}
	closedir(open_files);
	/* No stray message may find a borrowed file at descriptor 2. */
	do
		null = open("/dev/null", O_RDWR);
	while (null >= 0 && null < STDERR_FILENO);
}

static void tell(int front, int value)
{
	/* If the front was killed, the command still needs us. */
	if (write(front, &value, sizeof(value)) < 0)
		return;
}

/* Returns false once no process is left to serve. */
static bool reap(pid_t command, int front)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
		if (pid == command)
			tell(front, status);
	return pid == 0;
}

static void serve_all(int listener, int children, pid_t command, int front)
{
	struct pollfd events[] = { { .fd = listener, .events = POLLIN },
				   { .fd = children, .events = POLLIN } };
	struct signalfd_siginfo info;

	for (;;) {
		if (poll(events, 2, -1) < 0)
			continue;
		if (events[0].revents & POLLIN)
			listener_accept(listener);
		if (events[1].revents &&
		    read(children, &info, sizeof(info)) > 0 &&
		    !reap(command, front))
			return;
	}
}

static int supervise(const struct launch *launch, int front)
{
	int children, listener = listener_install();
	sigset_t child_ended;
	pid_t command;

	if (listener == -EBUSY)
		return fail(
			"run",
			"a seccomp listener, such as another run, already watches this process");
	if (listener < 0)
		return fail("run", "cannot install a seccomp listener: %s",
			    strerror(-listener));
	sigemptyset(&child_ended);
	sigaddset(&child_ended, SIGCHLD);
	children = signalfd(-1, &child_ended, SFD_CLOEXEC);
	if (children < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1))
		return fail_errno("run", errno);
	command = fork();
	if (command < 0)
		return fail_errno("run", errno);
	if (!command)
		become_command(launch);
	let_go(listener, front, children);
	tell(front, command);
	serve_all(listener, children, command, front);
	return 0;
}

static void pass_signal(int signals, pid_t command)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) < 0 || info.ssi_signo == SIGCHLD)
		return;
	/*
	 * A terminal signals the whole group, so the command has its copy, but
	 * for the hangup that goes to a session's leader alone.
	 */
	if (info.ssi_code == SI_KERNEL && info.ssi_signo != SIGALRM &&
	    !(info.ssi_signo == SIGHUP && getsid(0) == getpid()))
		return;
	if ((pid_t)info.ssi_pid != command)
		kill(command, (int)info.ssi_signo);
}

static int end_like(int status)
{
	struct rlimit no_core = { 0 };
	sigset_t fatal;

	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	setrlimit(RLIMIT_CORE, &no_core);
	signal(WTERMSIG(status), SIG_DFL);
	raise(WTERMSIG(status));
	sigemptyset(&fatal);
	sigaddset(&fatal, WTERMSIG(status));
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	return 128 + WTERMSIG(status);
}

static int be_front(int supervisor, int signals)
{
	struct pollfd events[] = { { .fd = supervisor, .events = POLLIN },
				   { .fd = signals, .events = POLLIN } };
	int command, status;

	/* A supervisor that could not start has said why. */
	if (read(supervisor, &command, sizeof(command)) != sizeof(command))
		return EXIT_FAILURE;
	while (poll(events, 2, -1) < 0 || !events[0].revents)
		if (events[1].revents)
			pass_signal(signals, command);
	if (read(supervisor, &status, sizeof(status)) != sizeof(status))
		return fail("run", "its supervising process was killed");
	return end_like(status);
}

int cmd_run(const struct invocation *call)
{
	struct launch launch = { .argv = call->operands };
	int channel[2], signals;
	sigset_t passed;
	pid_t supervisor;

	/* Ctrl-Z must stop the front too, or the shell would not notice. */
	sigfillset(&passed);
	sigdelset(&passed, SIGTSTP);
	sigdelset(&passed, SIGTTIN);
	sigdelset(&passed, SIGTTOU);
	sigprocmask(SIG_BLOCK, &passed, &launch.mask);
	launch.on_child = signal(SIGCHLD, SIG_DFL);
	signals = signalfd(-1, &passed, SFD_CLOEXEC);
	if (signals < 0 || pipe2(channel, O_CLOEXEC))
		return fail_errno("run", errno);
	supervisor = fork();
	if (supervisor < 0)
		return fail_errno("run", errno);
	close(channel[supervisor ? 1 : 0]);
	if (!supervisor)
		_exit(supervise(&launch, channel[1]));
	return be_front(channel[0], signals);
}
