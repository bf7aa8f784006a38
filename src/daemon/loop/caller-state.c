// SPDX-License-Identifier: MIT
/*
 * Finds out from /proc what has become of a caller.
 *
 * FUSE_INTERRUPT is not enough. It comes for any signal, but only once, so not
 * for a SIGKILL that follows another signal. Nor does it come for the FLUSH
 * that a killed process sends as it closes its files.
 */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/loop/internal.h"

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

/*
 * We cannot have a call restarted, and programs do not expect EINTR from a file
 * because a child has ended, or because they were suspended or profiled.
 */
#define ROUTINE_SIGNALS                                                    \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | \
	 SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | \
	 SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU) | SIGNAL_BIT(SIGPROF) | \
	 SIGNAL_BIT(SIGVTALRM))

/* In the flags of /proc/PID/stat: the task is ending because of a signal. */
#define PF_SIGNALED 0x400
#define FIELDS_BEFORE_FLAGS 7

static bool read_proc(pid_t pid, const char *name, char *text, size_t size)
{
	char path[48];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	file = fopen(path, "re");
	if (!file)
		return false;
	text[fread(text, 1, size - 1, file)] = '\0';
	fclose(file);
	return true;
}

static uint64_t signal_set(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

static bool is_dying_of_signal(pid_t pid)
{
	char text[1024];
	const char *field;

	if (!read_proc(pid, "stat", text, sizeof(text)))
		return false;
	field = strrchr(text, ')');
	for (int i = 0; field && i < FIELDS_BEFORE_FLAGS; i++)
		field = strchr(field + 1, ' ');
	return field && (strtoul(field, NULL, 10) & PF_SIGNALED);
}

enum caller_state caller_state(pid_t caller, bool interrupted)
{
	char status[8192];
	uint64_t pending;

	/* It is outside our pid namespace. */
	if (!read_proc(caller, "status", status, sizeof(status)))
		return interrupted ? CALLER_SIGNALLED : CALLER_WAITING;

	pending = signal_set(status, "\nSigPnd:") |
		  signal_set(status, "\nShdPnd:");
	/* The kernel turns each signal that will be fatal into this one. */
	if (pending & SIGNAL_BIT(SIGKILL))
		return CALLER_KILLED;
	/* Only if it has no memory left: "stat" would wait for an execve(2). */
	if (!strstr(status, "\nVmSize:") && is_dying_of_signal(caller))
		return CALLER_KILLED;

	pending &= ~signal_set(status, "\nSigBlk:") & ~ROUTINE_SIGNALS;
	return interrupted && pending ? CALLER_SIGNALLED : CALLER_WAITING;
}
