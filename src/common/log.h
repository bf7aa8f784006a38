/* SPDX-License-Identifier: MIT */
/* What the daemon has to say, and where it goes. */
#ifndef COMMON_LOG_H
#define COMMON_LOG_H

/* The one line that says why something failed. */
struct why {
	char text[1280];
};

/* Fills in why, and returns err. Pass names through ESCAPED(). */
int explain(struct why *why, int err, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* One line to stderr, or to syslog after log_to_syslog(). */
void log_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_to_syslog(void);

#endif
