// SPDX-License-Identifier: MIT
/*
 * pagefsctl map: a file as a grid of cells, each drawn as the kind that most of
 * its pages are. Two things never hide in a large cell: a dirty page, and a few
 * cached pages among absent ones.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "commands.h"
#include "report.h"
#include "screen.h"
#include "target.h"

#define LABEL_COLUMNS 8
/* Small enough to leave the last few commands in sight. */
#define MAX_ROWS 16
#define MAX_COLUMNS 128

enum {
	KIND_ABSENT = PAGEFS_KINDS,
	KIND_SPARSE,
	KIND_CUT,
	NR_LOOKS
};

static const struct look {
	const char *name, *ascii, *unicode, *colour;
} looks[NR_LOOKS] = {
	[PAGEFS_KIND_ACTIVE] = { "active", "#", "█", "32" },
	[PAGEFS_KIND_INACTIVE] = { "inactive", "=", "▒", "36" },
	[PAGEFS_KIND_DIRTY] = { "dirty", "D", "D", "1;31" },
	[PAGEFS_KIND_PINNED] = { "pinned", "P", "P", "1;35" },
	[PAGEFS_KIND_SHADOW] = { "shadow", "~", "~", "34" },
	[PAGEFS_KIND_SWAPPED] = { "swapped", "s", "s", "33" },
	[KIND_ABSENT] = { "absent", ".", "·", "2" },
	[KIND_SPARSE] = { "mostly absent", ":", ":", "2" },
	[KIND_CUT] = { "cut off", "x", "×", "2;31" },
};

struct picture {
	const char *path;
	/* The most pages in any frame so far: the scale outlives a truncate. */
	uint64_t span;
	/* The rest is of one frame. */
	const struct screen *screen;
	uint64_t pages, cell_pages;
	int columns;
	uint64_t totals[NR_LOOKS];
	bool drawn[NR_LOOKS];
	int pen; /* the kind whose colour is on, or -1 */
};

static void lift_pen(struct picture *picture)
{
	if (picture->pen >= 0)
		fputs("\033[0m", picture->screen->out);
	picture->pen = -1;
}

static void put_glyph(struct picture *picture, int kind)
{
	const struct screen *screen = picture->screen;

	if (screen->colour && picture->pen != kind) {
		fprintf(screen->out, "\033[0;%sm", looks[kind].colour);
		picture->pen = kind;
	}
	fputs(screen->unicode ? looks[kind].unicode : looks[kind].ascii,
	      screen->out);
	picture->drawn[kind] = true;
}

/* Powers of two both ways, so that each row starts at a round offset. */
static void choose_scale(struct picture *picture)
{
	const struct screen *screen = picture->screen;
	uint64_t rows = MAX(1, MIN(MAX_ROWS, screen->rows - 6));

	picture->columns = MAX_COLUMNS;
	while (picture->columns > 4 &&
	       LABEL_COLUMNS + picture->columns > screen->columns)
		picture->columns /= 2;
	picture->cell_pages = 1;
	while (picture->cell_pages * picture->columns * rows < picture->span)
		picture->cell_pages *= 2;
}

/* Adds a cell of this many pages to the totals, and returns how to draw it. */
static int count_cell(struct picture *picture, const __u64 *counts,
		      uint64_t pages)
{
	uint64_t present = 0;
	int most = 0;

	for (int kind = 0; kind < PAGEFS_KINDS; kind++) {
		picture->totals[kind] += counts[kind];
		present += counts[kind];
		if (counts[kind] > counts[most])
			most = kind;
	}
	picture->totals[KIND_ABSENT] += pages - MIN(present, pages);
	if (counts[PAGEFS_KIND_DIRTY])
		return PAGEFS_KIND_DIRTY;
	if (!present)
		return pages ? KIND_ABSENT : KIND_CUT;
	return 2 * present < pages ? KIND_SPARSE : most;
}

static int draw_row(struct picture *picture, const struct target *file,
		    uint64_t page)
{
	struct pagefs_map map = { .first_page = page,
				  .cell_pages = picture->cell_pages,
				  .nr_cells = picture->columns };
	FILE *out = picture->screen->out;

	if (target_ioctl(file, PAGEFS_IOC_MAP, &map))
		return EXIT_FAILURE;
	fprintf(out, "%*s ", LABEL_COLUMNS - 1, PAGES_TEXT(page));
	for (int i = 0; i < picture->columns && page < picture->span; i++) {
		uint64_t left = picture->pages - MIN(page, picture->pages);

		put_glyph(picture, count_cell(picture, map.cells[i],
					      MIN(left, map.cell_pages)));
		page += map.cell_pages;
	}
	lift_pen(picture);
	fputc('\n', out);
	return 0;
}

static void draw_legend(struct picture *picture)
{
	static const struct {
		int kind;
		bool always;
	} order[] = {
		{ PAGEFS_KIND_ACTIVE, true }, { PAGEFS_KIND_INACTIVE, true },
		{ PAGEFS_KIND_DIRTY, true },  { PAGEFS_KIND_PINNED, false },
		{ PAGEFS_KIND_SHADOW, true }, { PAGEFS_KIND_SWAPPED, false },
		{ KIND_ABSENT, true },	      { KIND_SPARSE, false },
		{ KIND_CUT, false },
	};
	FILE *out = picture->screen->out;
	int column = 0;

	for (size_t i = 0; i < sizeof(order) / sizeof(*order); i++) {
		int kind = order[i].kind, width;
		char text[48];

		if (!order[i].always && !picture->drawn[kind] &&
		    !picture->totals[kind])
			continue;
		width = 1 + snprintf(text, sizeof(text),
				     kind == KIND_SPARSE ? " %s" : " %s %s",
				     looks[kind].name,
				     PAGES_TEXT(picture->totals[kind]));
		if (column && column + 2 + width > picture->screen->columns) {
			fputc('\n', out);
			column = 0;
		}
		if (column)
			column += fprintf(out, "  ");
		put_glyph(picture, kind);
		lift_pen(picture);
		fputs(text, out);
		column += width;
	}
	fputc('\n', out);
}

static void draw_title(const struct picture *picture, uint64_t size)
{
	const struct screen *screen = picture->screen;
	char text[80];
	int width = snprintf(text, sizeof(text), ": %s, %s a cell",
			     SIZE_TEXT(size), PAGES_TEXT(picture->cell_pages));

	screen_print_name(screen, picture->path, screen->columns - width);
	fprintf(screen->out, "%s\n", size ? text : ": empty");
}

static int draw_file(struct picture *picture, const struct target *file)
{
	struct pagefs_file_stats stats;

	if (target_ioctl(file, PAGEFS_IOC_FILE_STATS, &stats))
		return EXIT_FAILURE;
	picture->pages = pages_of(stats.size);
	picture->span = MAX(picture->span, picture->pages);
	picture->totals[KIND_CUT] = picture->span - picture->pages;
	choose_scale(picture);
	draw_title(picture, stats.size);
	for (uint64_t page = 0; page < picture->span;
	     page += picture->cell_pages * picture->columns)
		if (draw_row(picture, file, page))
			return EXIT_FAILURE;
	draw_legend(picture);
	return 0;
}

/* A file held open between frames would never be given markers. */
static int draw_frame(const struct screen *screen, void *arg)
{
	struct picture *picture = arg;
	struct target file;
	int status;

	*picture = (struct picture){ .path = picture->path,
				     .span = picture->span,
				     .screen = screen,
				     .pen = -1 };
	if (target_open(&file, picture->path, TARGET_FILE))
		return EXIT_FAILURE;
	status = draw_file(picture, &file);
	target_close(&file);
	return status;
}

int cmd_map(const struct invocation *call)
{
	struct picture picture = { .path = call->operands[0] };
	long count = call->count >= 0 ? call->count : !call->watch;

	return screen_animate(draw_frame, &picture, call->delay, count);
}
