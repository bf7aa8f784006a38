/* SPDX-License-Identifier: MIT */
/* How calltime.so, preloaded into a command, reports to stopwatch. */
#ifndef CALLTIME_H
#define CALLTIME_H

#include <stdint.h>

/* Names the descriptor that a process writes its span to as it exits. */
#define CALLTIME_FD "CALLTIME_FD"

/* From the start of its first invalidating call to the end of its last. */
struct call_span {
	uint64_t start_ns, end_ns;
};

#endif
