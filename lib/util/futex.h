/* SPDX-License-Identifier: MIT */
/*
 * Sleeping on a 32-bit word, and waking those who sleep on it. Inline, so that
 * libxarray can use it and still link alone. Neither call changes errno.
 */
#ifndef UTIL_FUTEX_H
#define UTIL_FUTEX_H

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WAIT_FOREVER UINT64_MAX

/* Sleeps while the word is `value`, for at most `ms`. May return early. */
static inline void futex_wait(void *word, unsigned int value, uint64_t ms)
{
	struct timespec timeout = { ms / 1000, ms % 1000 * 1000000 };
	int saved = errno;

	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value,
		ms == WAIT_FOREVER ? NULL : &timeout, NULL, 0);
	errno = saved;
}

static inline void futex_wake(void *word, int threads)
{
	int saved = errno;

	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads, NULL, NULL, 0);
	errno = saved;
}

#endif
