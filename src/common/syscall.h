/* SPDX-License-Identifier: MIT */
/* Turns the result of a system call into a value or a negative errno. */
#ifndef COMMON_SYSCALL_H
#define COMMON_SYSCALL_H

#include <errno.h>
#include <unistd.h>

static inline long or_errno(long result)
{
	return result < 0 ? -errno : result;
}

/* The same, and repeats the call if a signal interrupts it. */
#define SYSCALL(call) or_errno(TEMP_FAILURE_RETRY(call))

#endif
