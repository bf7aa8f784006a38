/* SPDX-License-Identifier: MIT */
/*
 * The one place that names liburcu's read side, inline for the library's use.
 *
 * ThreadSanitizer cannot see the membarrier() that orders readers against a
 * grace period. Under it we call liburcu's uninstrumented functions, and state
 * the two guarantees ourselves: a read section happens before the end of a
 * grace period that waits for it, or after the start of one that does not.
 */
#ifndef XARRAY_RCU_H
#define XARRAY_RCU_H

#if defined(__SANITIZE_THREAD__)
#define XA_TSAN 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define XA_TSAN 1
#endif
#endif

#ifdef XA_TSAN
#include <sanitizer/tsan_interface.h>
extern char xa_grace_start, xa_grace_end;
#define tsan_acquire(token) __tsan_acquire(&(token))
#define tsan_release(token) __tsan_release(&(token))
#else
#define _LGPL_SOURCE /* liburcu's switch for its inline read side */
#define tsan_acquire(token) ((void)0)
#define tsan_release(token) ((void)0)
#endif

#include <urcu/urcu-memb.h>
#include <urcu/static/urcu-memb.h>

#include "bits.h"

void xa_register_thread(void);

static inline void read_begin(void)
{
	if (unlikely(!URCU_TLS(urcu_memb_reader).registered))
		xa_register_thread();
	urcu_memb_read_lock();
	tsan_acquire(xa_grace_start);
}

static inline void read_end(void)
{
	tsan_release(xa_grace_end);
	urcu_memb_read_unlock();
}

static inline bool read_ongoing(void)
{
	return urcu_memb_read_ongoing();
}

#endif
