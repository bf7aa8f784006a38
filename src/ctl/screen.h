/* SPDX-License-Identifier: MIT */
/* What standard output can show, and pictures that are redrawn in place. */
#ifndef PAGEFSCTL_SCREEN_H
#define PAGEFSCTL_SCREEN_H

#include <stdbool.h>
#include <stdio.h>

struct screen {
	FILE *out;
	int columns, rows;
	bool terminal, colour, unicode;
};

/* Describes standard output as it is now. */
void screen_probe(struct screen *screen);

/* Prints at most this many columns of an escaped name, keeping its end. */
void screen_print_name(const struct screen *screen, const char *name,
		       int columns);

/* Prints one frame to screen->out. Returns an exit status. */
typedef int draw_fn(const struct screen *screen, void *arg);

/*
 * Draws count frames, or with 0 until stopped. On a terminal each replaces the
 * last and q stops it; elsewhere they follow each other.
 */
int screen_animate(draw_fn *draw, void *arg, double delay, long count);

#endif
