// SPDX-License-Identifier: MIT
/* pagefsctl stat and ls. */
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "counters.h"
#include "report.h"
#include "walk.h"

struct tally {
	struct pagefs_state state;
	uint64_t pages, bytes, files;
	enum format format;
	bool only_pinned;
};

static int sum_file(const struct visit *visit, void *arg)
{
	struct tally *tally = arg;

	if (visit->error)
		return fail_errno(visit->file.path, visit->error);
	state_add(&tally->state, &visit->stats.state);
	add_saturating(&tally->pages, pages_of(visit->stats.size));
	add_saturating(&tally->bytes, visit->stats.size);
	tally->files++;
	return 0;
}

/* What cannot be opened is reported, and the sum of the rest is printed. */
static int stat_tree(const struct invocation *call)
{
	struct tally tally = { 0 };
	struct walk walk = { .work = visit_get_stats,
			     .report = sum_file,
			     .arg = &tally };
	int status = walk_paths(&walk, call->operands);

	print_state(call->operands[0], &tally.state, call->format);
	return status;
}

static int stat_file(const struct target *file, enum format format)
{
	struct pagefs_file_stats stats;

	if (target_ioctl(file, PAGEFS_IOC_FILE_STATS, &stats))
		return EXIT_FAILURE;
	print_state(file->path, &stats.state, format);
	return 0;
}

static int stat_mount(const struct target *mount, enum format format)
{
	struct pagefs_mount_stats stats;

	if (target_ioctl(mount, PAGEFS_IOC_MOUNT_STATS, &stats))
		return EXIT_FAILURE;
	print_mount_stats(mount->path, &stats, format);
	return 0;
}

int cmd_stat(const struct invocation *call)
{
	struct target target;
	int status;

	if (target_open(&target, call->operands[0], TARGET_ANY))
		return EXIT_FAILURE;
	if (target_is_root(&target))
		status = stat_mount(&target, call->format);
	else if (S_ISREG(target.attr.st_mode))
		status = stat_file(&target, call->format);
	else
		status = stat_tree(call);
	target_close(&target);
	return status;
}

#define ROW "%8s %8s %7s %7s %7s %7s %7s  "

static void print_row(const char *name, uint64_t bytes, uint64_t pages,
		      const struct pagefs_state *state)
{
	printf(ROW, SIZE_TEXT(bytes), PAGES_TEXT(state->resident_pages),
	       PERCENT_TEXT(state->resident_pages, pages),
	       PAGES_TEXT(state->dirty_pages), PAGES_TEXT(state->pinned_pages),
	       PAGES_TEXT(state->shadow_pages),
	       PAGES_TEXT(state->swapped_pages));
	print_name(stdout, name, ESCAPE_TEXT);
	putchar('\n');
}

static int list_file(const struct visit *visit, void *arg)
{
	const struct pagefs_file_stats *stats = &visit->stats;
	struct tally *tally = arg;

	if (!visit->error && tally->only_pinned &&
	    !(stats->flags & PAGEFS_FILE_PINNED))
		return 0;
	if (sum_file(visit, tally))
		return EXIT_FAILURE;
	if (tally->format == FORMAT_JSON) {
		print_file_json(visit->file.path, stats);
		return 0;
	}
	if (tally->files == 1)
		printf(ROW "FILE\n", "SIZE", "RESIDENT", "CACHED", "DIRTY",
		       "PINNED", "SHADOW", "SWAPPED");
	print_row(visit->file.path, stats->size, pages_of(stats->size),
		  &stats->state);
	return 0;
}

int cmd_ls(const struct invocation *call)
{
	struct tally tally = { .format = call->format,
			       .only_pinned = call->pinned };
	struct walk walk = { .work = visit_get_stats,
			     .report = list_file,
			     .arg = &tally };
	int status = walk_paths(&walk, call->operands);

	if (tally.files > 1 && call->format == FORMAT_PLAIN)
		print_row("total", tally.bytes, tally.pages, &tally.state);
	return status;
}
