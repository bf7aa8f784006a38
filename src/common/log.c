// SPDX-License-Identifier: MIT
/* Messages: to stderr in the foreground, else to syslog. */
#include "common/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <syslog.h>

static atomic_bool use_syslog;

int explain(struct why *why, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(why->text, sizeof(why->text), format, args);
	va_end(args);
	return err;
}

void log_error(const char *format, ...)
{
	struct why line;
	va_list args;

	va_start(args, format);
	vsnprintf(line.text, sizeof(line.text), format, args);
	va_end(args);
	if (atomic_load_explicit(&use_syslog, memory_order_relaxed))
		syslog(LOG_ERR, "%s", line.text);
	else
		fprintf(stderr, "pagefs: %s\n", line.text);
}

void log_to_syslog(void)
{
	openlog("pagefs", LOG_PID, LOG_DAEMON);
	atomic_store_explicit(&use_syslog, true, memory_order_relaxed);
}
