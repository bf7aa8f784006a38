/* SPDX-License-Identifier: MIT */
/*
 * Shorthand for relaxed C11 atomics: counters and hints, which order nothing.
 */
#ifndef UTIL_ATOMIC_H
#define UTIL_ATOMIC_H

#include <stdatomic.h>

#define load_relaxed(p) atomic_load_explicit(p, memory_order_relaxed)
#define store_relaxed(p, v) atomic_store_explicit(p, v, memory_order_relaxed)
#define add_relaxed(p, n) atomic_fetch_add_explicit(p, n, memory_order_relaxed)
#define sub_relaxed(p, n) atomic_fetch_sub_explicit(p, n, memory_order_relaxed)

#endif
