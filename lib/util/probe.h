/* SPDX-License-Identifier: MIT */
/*
 * USDT probes, of the provider "pagefs". Each is one no-op instruction until a
 * tracer attaches to it. pagefs-design(7) lists them.
 */

#ifndef UTIL_PROBE_H
#define UTIL_PROBE_H

#ifdef HAVE_SYS_SDT_H
#define SDT_USE_VARIADIC
#include <sys/sdt.h>
#define PROBE(name, ...) STAP_PROBEV(pagefs, name, __VA_ARGS__)
#else
static inline void probe_ignore(const void *first, ...)
{
	(void)first;
}

#define PROBE(name, ...) probe_ignore(__VA_ARGS__)
#endif

#endif
