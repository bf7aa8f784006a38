// SPDX-License-Identifier: MIT
/* Forks before any thread or mount exists, and has the parent wait for both. */
#include "daemon/background.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/syscall.h"

static int ready_fd = -1;

static _Noreturn void await_child(pid_t child, int fd)
{
	int status;
	char byte;

	if (SYSCALL(read(fd, &byte, 1)) == 1)
		_exit(EXIT_SUCCESS);
	if (SYSCALL(waitpid(child, &status, 0)) == child && WIFSIGNALED(status))
		log_error("the daemon died while starting: %s",
			  strsignal(WTERMSIG(status)));
	_exit(EXIT_FAILURE);
}

int background_start(struct why *why)
{
	int fds[2];
	pid_t child = pipe2(fds, O_CLOEXEC) ? -1 : fork();

	if (child < 0)
		return explain(why, -errno, "cannot start the daemon: %s",
			       strerror(errno));
	if (child) {
		close(fds[1]);
		await_child(child, fds[0]);
	}
	close(fds[0]);
	ready_fd = fds[1];
	setsid();
	return 0;
}

void background_ready(void)
{
	int null;

	if (ready_fd < 0)
		return;
	log_to_syslog();
	null = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null >= 0) {
		for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
			dup2(null, fd);
		close(null);
	}
	SYSCALL(write(ready_fd, "", 1));
	close(ready_fd);
	ready_fd = -1;
}
