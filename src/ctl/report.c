// SPDX-License-Identifier: MIT
/* Messages and quantities, as pagefsctl prints them. */
#include "report.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "connection.h"
#include "progress.h"

__attribute__((format(printf, 2, 0))) static void
say(const char *subject, const char *format, va_list args)
{
	progress_erase();
	fflush(stdout);
	flockfile(stderr);
	fputs("pagefsctl: ", stderr);
	if (subject) {
		print_name(stderr, subject, ESCAPE_TEXT);
		fputs(": ", stderr);
	}
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	funlockfile(stderr);
}

int fail(const char *subject, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(subject, format, args);
	va_end(args);
	return EXIT_FAILURE;
}

int misuse(const char *subject, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(subject, format, args);
	va_end(args);
	return EXIT_USAGE;
}

const char *error_text(const char *path, int error)
{
	if (error == ENOTTY)
		return "the mount's daemon is too old for this command";
	if (!path || (error != ENOTCONN && error != ECONNABORTED))
		return strerror(error);
	switch (connection_state(path)) {
	case CONNECTION_UP:
		return "the mount's source is disconnected";
	case CONNECTION_DOWN:
		return "the mount is dead: its daemon has ended";
	case CONNECTION_UNKNOWN:
		return "the mount is dead, or its source is disconnected";
	default:
		return strerror(error);
	}
}

int fail_errno(const char *subject, int error)
{
	return fail(subject, "%s", error_text(subject, error));
}

void *must_have(void *memory)
{
	if (!memory)
		exit(fail_errno(NULL, ENOMEM));
	return memory;
}

void print_name(FILE *out, const char *name, enum escape_style style)
{
	char text[ESCAPE_SIZE(PATH_MAX)];

	fputs(escape(text, sizeof(text), name, style), out);
}

char *percent_format(char text[SIZE_TEXT_MAX], uint64_t part, uint64_t whole)
{
	if (whole)
		snprintf(text, SIZE_TEXT_MAX, "%.1f%%",
			 100.0 * (double)part / (double)whole);
	else
		snprintf(text, SIZE_TEXT_MAX, "-");
	return text;
}

uint64_t pages_of(uint64_t bytes)
{
	return bytes / PAGEFS_PAGE_SIZE + (bytes % PAGEFS_PAGE_SIZE != 0);
}

uint64_t bytes_of(uint64_t pages)
{
	return pages > UINT64_MAX / PAGEFS_PAGE_SIZE ? UINT64_MAX :
						       pages * PAGEFS_PAGE_SIZE;
}

void add_saturating(uint64_t *sum, uint64_t more)
{
	if (__builtin_add_overflow(*sum, more, sum))
		*sum = UINT64_MAX;
}

int read_size(const char *text, uint64_t *size)
{
	if (size_parse(text, size))
		return misuse(text, "not a size, such as 4096, 512m or 1.5G");
	return 0;
}
