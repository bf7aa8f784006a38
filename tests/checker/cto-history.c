// SPDX-License-Identifier: MIT
/* Records a close-to-open worker's latest calls, and prints them on failure. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "cto.h"

#define NR_LINES 4096
/* A report has the last calls, after some earlier changes to the bad page. */
#define NR_SHOWN 24
#define NR_EARLIER 6

const char *const side_names[NR_SIDES] = { "mount", "second", "source" };

static struct line {
	uint64_t time;
	off_t start, end;
	char text[80];
} lines[NR_LINES];
static unsigned long nr_lines;
static off_t focus = -1;

void history_add(const char *format, ...)
{
	struct line *line = &lines[nr_lines++ % NR_LINES];
	va_list args;

	*line = (struct line){ .time = clock_now() };
	va_start(args, format);
	vsnprintf(line->text, sizeof(line->text), format, args);
	va_end(args);
}

void history_add_call(const struct descriptor *d, const char *what,
		      off_t offset, off_t length)
{
	char range[48] = "";

	if (length)
		snprintf(range, sizeof(range), " %ld to %ld", offset,
			 offset + length);
	history_add("%s fd %d: %s%s", side_names[d->side], d->fd, what, range);
}

void history_set_changed(off_t start, off_t end)
{
	struct line *line = &lines[(nr_lines - 1) % NR_LINES];

	line->start = start;
	line->end = end;
}

void history_focus(off_t offset)
{
	focus = offset - offset % PAGE;
}

static bool is_shown(unsigned long age)
{
	const struct line *line = &lines[(nr_lines - age) % NR_LINES];

	return age <= NR_SHOWN ||
	       (focus >= 0 && line->start < focus + PAGE && focus < line->end);
}

static void print_history(void)
{
	unsigned long age = 0, shown = 0;
	uint64_t now = clock_now();

	while (age < MIN(nr_lines, NR_LINES) && shown < NR_SHOWN + NR_EARLIER)
		shown += is_shown(++age);
	for (; age; age--) {
		const struct line *line = &lines[(nr_lines - age) % NR_LINES];

		if (is_shown(age))
			fprintf(stderr, "%6lu %9.3f ms  %s\n", nr_lines - age,
				(double)(now - line->time) / -1e6, line->text);
	}
}

void fail(const char *format, ...)
{
	va_list args;

	/* One write, so that two workers' reports do not mix. */
	setvbuf(stderr, NULL, _IOFBF, 0);
	print_history();
	fprintf(stderr, "checker: %s: ", path_on(MOUNT));
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(1);
}

long must(long result, const char *what)
{
	if (result < 0)
		fail("%s: %s", what, strerror(errno));
	return result;
}
