// SPDX-License-Identifier: MIT
/* What standard output can show, and pictures that are redrawn in place. */
#include "screen.h"

#include <errno.h>
#include <langinfo.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "common/clock.h"
#include "progress.h"
#include "report.h"

static int dimension(const char *variable, int measured, int fallback)
{
	const char *text = getenv(variable);
	long value = measured ? measured : text ? strtol(text, NULL, 10) : 0;

	return value > 0 && value < 10000 ? (int)value : fallback;
}

void screen_probe(struct screen *screen)
{
	const char *no_colour = getenv("NO_COLOR"), *type = getenv("TERM");
	struct winsize size = { 0 };

	screen->out = stdout;
	screen->terminal = !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && type &&
			   strcmp(type, "dumb") != 0;
	screen->columns = dimension("COLUMNS", size.ws_col, 80);
	screen->rows = dimension("LINES", size.ws_row, 24);
	screen->colour = screen->terminal && !(no_colour && *no_colour);
	screen->unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
}

/* Steps over one character, and returns its width. */
static int step_character(const char **text)
{
	wchar_t wide;
	int length = mbtowc(&wide, *text, MB_CUR_MAX);

	*text += length > 0 ? length : 1;
	return length > 0 && wcwidth(wide) >= 0 ? wcwidth(wide) : 1;
}

void screen_print_name(const struct screen *screen, const char *name,
		       int columns)
{
	const char *escaped = ESCAPED(name), *shown;
	int width = 0;

	for (shown = escaped; *shown;)
		width += step_character(&shown);
	shown = escaped;
	if (width > columns) {
		fputs("...", screen->out);
		while (*shown && width + 3 > columns)
			width -= step_character(&shown);
	}
	fputs(shown, screen->out);
}

/* Overwrites line by line, since clearing first would flicker. */
static void show_in_place(const struct screen *screen, char *frame)
{
	char *line;

	fputs("\033[?7l\033[H", stdout);
	for (int row = 1;
	     row < screen->rows && (line = strsep(&frame, "\n")) && frame;
	     row++)
		printf("\033[K%s\n", line);
	fputs("\033[J\033[?7h", stdout);
}

static int show_frame(draw_fn *draw, void *arg, bool in_place)
{
	struct screen screen;
	char *frame = NULL;
	size_t length;
	int status;

	screen_probe(&screen);
	if (!in_place)
		return draw(&screen, arg);
	screen.out = open_memstream(&frame, &length);
	if (!screen.out)
		return fail_errno(NULL, errno);
	status = draw(&screen, arg);
	fclose(screen.out);
	if (!status)
		show_in_place(&screen, frame);
	free(frame);
	return status;
}

/* Returns false if the user has had enough. keys is a descriptor, or -1. */
static bool pause_for(double delay, int keys)
{
	uint64_t now, end = clock_now() + (uint64_t)(delay * NS_PER_SECOND);
	struct pollfd input = { .fd = keys, .events = POLLIN };
	char key;

	while (!progress_interrupted() && (now = clock_now()) < end)
		if (poll(&input, 1, (int)((end - now) / NS_PER_MS) + 1) > 0 &&
		    (read(keys, &key, 1) != 1 || key == 'q'))
			return false;
	return !progress_interrupted();
}

/* Returns the descriptor to read single keys from, or -1. */
static int take_keys(struct termios *saved)
{
	struct termios raw;

	if (tcgetpgrp(STDIN_FILENO) != getpgrp() ||
	    tcgetattr(STDIN_FILENO, saved))
		return -1;
	raw = *saved;
	raw.c_lflag &= ~(ICANON | ECHO);
	raw.c_cc[VMIN] = 1;
	return tcsetattr(STDIN_FILENO, TCSANOW, &raw) ? -1 : STDIN_FILENO;
}

int screen_animate(draw_fn *draw, void *arg, double delay, long count)
{
	struct screen screen;
	struct termios saved;
	bool in_place;
	int keys, status;

	screen_probe(&screen);
	in_place = screen.terminal && count != 1;
	progress_start(NULL);
	keys = in_place ? take_keys(&saved) : -1;
	for (;;) {
		status = show_frame(draw, arg, in_place);
		if (status || fflush(stdout) || (count && !--count) ||
		    !pause_for(delay, keys))
			break;
		if (!in_place)
			putchar('\n');
	}
	if (keys >= 0)
		tcsetattr(keys, TCSANOW, &saved);
	progress_end();
	return status;
}
