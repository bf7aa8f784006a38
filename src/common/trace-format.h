/* SPDX-License-Identifier: MIT */
/* The words of a trace, which pagefs-trace(5) describes. They never change. */

#ifndef COMMON_TRACE_FORMAT_H
#define COMMON_TRACE_FORMAT_H

#include <stddef.h>

#include "common/pagefs-ioctl.h"

#define TRACE_HEADER \
	"time,operation,file,offset,length,outcome,file_id,handle,file_size"

#define TRACE_OPERATIONS (PAGEFS_TRACE_ADVICE + PAGEFS_ADVICE_NOREUSE + 1)

/* NULL for a number that has none. */
static inline const char *trace_operation_name(unsigned int operation)
{
	static const char *const names[TRACE_OPERATIONS] = {
		[PAGEFS_TRACE_LOST] = "lost",
		[PAGEFS_TRACE_READ] = "read",
		[PAGEFS_TRACE_WRITE] = "write",
		[PAGEFS_TRACE_TRUNCATE] = "truncate",
		[PAGEFS_TRACE_PUNCH] = "punch",
		[PAGEFS_TRACE_REMOVE] = "remove",
		[PAGEFS_TRACE_REFRESH] = "refresh",
		[PAGEFS_TRACE_WARM] = "warm",
		[PAGEFS_TRACE_PIN] = "pin",
		[PAGEFS_TRACE_UNPIN] = "unpin",
		[PAGEFS_TRACE_EVICT] = "evict",
		[PAGEFS_TRACE_RECLAIM] = "reclaim",
		[PAGEFS_TRACE_SYNC] = "sync",
		[PAGEFS_TRACE_CLOSE] = "close",
		[PAGEFS_TRACE_ADVICE + PAGEFS_ADVICE_NORMAL] = "normal",
		[PAGEFS_TRACE_ADVICE + PAGEFS_ADVICE_RANDOM] = "random",
		[PAGEFS_TRACE_ADVICE + PAGEFS_ADVICE_SEQUENTIAL] = "sequential",
		[PAGEFS_TRACE_ADVICE + PAGEFS_ADVICE_WILLNEED] = "willneed",
		[PAGEFS_TRACE_ADVICE + PAGEFS_ADVICE_DONTNEED] = "dontneed",
		[PAGEFS_TRACE_ADVICE + PAGEFS_ADVICE_NOREUSE] = "noreuse",
	};

	return operation < TRACE_OPERATIONS ? names[operation] : NULL;
}

#endif
