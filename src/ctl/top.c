// SPDX-License-Identifier: MIT
/* pagefsctl top: the difference between two samples of a mount. */
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

#include "commands.h"
#include "common/clock.h"
#include "report.h"
#include "screen.h"
#include "target.h"

/* The first frame of a live display should not keep the user waiting. */
#define FIRST_INTERVAL 0.25
#define SUMMARY_ROWS 13

struct sample {
	uint64_t time;
	struct pagefs_mount_stats stats;
	struct pagefs_busy busy;
	bool scratch, has_files;
};

struct display {
	const char *path;
	struct sample last, now;
};

/* The mount is closed between samples, so that it can be unmounted. */
static int take_sample(const char *path, struct sample *sample)
{
	struct target mount;
	int status = target_open(&mount, path, TARGET_MOUNT);

	if (status)
		return status;
	sample->scratch = mount.info.flags & PAGEFS_INFO_SCRATCH;
	sample->has_files = target_is_ours(&mount);
	status = target_ioctl(&mount, PAGEFS_IOC_MOUNT_STATS, &sample->stats);
	sample->time = clock_now();
	if (!status && sample->has_files)
		status = target_ioctl(&mount, PAGEFS_IOC_BUSY, &sample->busy);
	target_close(&mount);
	return status;
}

static uint64_t per_second(uint64_t amount, uint64_t interval)
{
	return (uint64_t)((double)amount * NS_PER_SECOND /
			  (double)MAX(interval, 1));
}

static void draw_state(FILE *out, const struct pagefs_mount_stats *stats)
{
	const struct pagefs_state *state = &stats->state;

	fprintf(out, "cache    %s of %s (%s): %s active, %s inactive\n",
		PAGES_TEXT(state->resident_pages),
		PAGES_TEXT(stats->cache_pages),
		PERCENT_TEXT(state->resident_pages, stats->cache_pages),
		PAGES_TEXT(stats->active_pages),
		PAGES_TEXT(stats->inactive_pages));
	fprintf(out, "pages    %s dirty, %s pinned, %s shadow, %s swapped",
		PAGES_TEXT(state->dirty_pages), PAGES_TEXT(state->pinned_pages),
		PAGES_TEXT(state->shadow_pages),
		PAGES_TEXT(state->swapped_pages));
	if (stats->oldest_dirty_seconds)
		fprintf(out, "; oldest dirty %llu s",
			stats->oldest_dirty_seconds);
	fputc('\n', out);
}

/* Readahead can fetch more than readers were given. */
static char *spared_format(char text[SIZE_TEXT_MAX], uint64_t given,
			   uint64_t fetched)
{
	return percent_format(text, given - MIN(fetched, given), given);
}

#define SPARED_TEXT(given, fetched) \
	spared_format((char[SIZE_TEXT_MAX]){ 0 }, (given), (fetched))

static void draw_rates(FILE *out, const struct sample *last,
		       const struct sample *now)
{
	const struct pagefs_mount_stats *a = &last->stats, *b = &now->stats;
	uint64_t hits = b->hits - a->hits, misses = b->misses - a->misses;
	uint64_t given = b->read_bytes - a->read_bytes;
	uint64_t interval = now->time - last->time;

	fprintf(out, "reads    %s/s, ", SIZE_TEXT(per_second(given, interval)));
	if (now->scratch)
		fprintf(out, "hit ratio %s (%s since mounting)\n",
			PERCENT_TEXT(hits, hits + misses),
			PERCENT_TEXT(b->hits, b->hits + b->misses));
	else
		fprintf(out,
			"source spared %s (%s since mounting), hit ratio %s\n",
			SPARED_TEXT(given, b->source_read_bytes -
						   a->source_read_bytes),
			SPARED_TEXT(b->read_bytes, b->source_read_bytes),
			PERCENT_TEXT(hits, hits + misses));
	fprintf(out,
		"reclaim  %s/s evicted, %s/s refaults, %s/s of them activated\n",
		PAGES_TEXT(per_second(b->evictions - a->evictions, interval)),
		PAGES_TEXT(per_second(b->refaults - a->refaults, interval)),
		PAGES_TEXT(per_second(b->refault_activations -
					      a->refault_activations,
				      interval)));
	if (now->scratch)
		fprintf(out, "swap     %s/s in, %s/s out\n",
			PAGES_TEXT(
				per_second(b->swapins - a->swapins, interval)),
			PAGES_TEXT(per_second(b->swapouts - a->swapouts,
					      interval)));
	else
		fprintf(out,
			"source   %s/s read, %s/s written, %llu read errors, %llu write errors\n",
			SIZE_TEXT(per_second(b->source_read_bytes -
						     a->source_read_bytes,
					     interval)),
			SIZE_TEXT(per_second(b->source_write_bytes -
						     a->source_write_bytes,
					     interval)),
			b->source_read_errors, b->writeback_errors);
}

/* The upper bound of the bucket that holds this percentile, since `last`. */
static void draw_percentile(FILE *out, const struct pagefs_latency *last,
			    const struct pagefs_latency *now,
			    unsigned int percent)
{
	uint64_t count = 0, seen = 0;
	int i;

	for (i = 0; i < PAGEFS_LATENCY_BUCKETS; i++)
		count += now->buckets[i] - last->buckets[i];
	for (i = 0; i < PAGEFS_LATENCY_BUCKETS - 1; i++) {
		seen += now->buckets[i] - last->buckets[i];
		if (100 * seen >= percent * count)
			break;
	}

	if (!count)
		fputc('-', out);
	else if (i == PAGEFS_LATENCY_BUCKETS - 1)
		fputs("long", out);
	else if (1UL << i < 1000)
		fprintf(out, "%luus", 1UL << i);
	else
		fprintf(out, "%lums", (1UL << i) / 1000);
}

static void draw_latency(FILE *out, const char *label,
			 const struct pagefs_latency *last,
			 const struct pagefs_latency *now)
{
	fputs(label, out);
	draw_percentile(out, last, now, 50);
	fputc('/', out);
	draw_percentile(out, last, now, 99);
}

static void draw_latencies(FILE *out, const struct pagefs_mount_stats *a,
			   const struct pagefs_mount_stats *b)
{
	draw_latency(out, "latency  p50/p99 of source reads ",
		     &a->source_read_latency, &b->source_read_latency);
	draw_latency(out, ", of writes ", &a->source_write_latency,
		     &b->source_write_latency);
	draw_latency(out, "\n         of invalidations ",
		     &a->invalidate_latency, &b->invalidate_latency);
	draw_latency(out, ", until settled ", &a->settle_latency,
		     &b->settle_latency);
	fputc('\n', out);
}

static void draw_prediction(FILE *out, const struct pagefs_mount_stats *stats)
{
	uint64_t given = stats->read_bytes, fetched = stats->source_read_bytes;

	fprintf(out,
		"what if  source spared %s with 1.5x the cache, %s with 2x, %s with 4x\n",
		SPARED_TEXT(given, fetched - stats->more_spared_bytes_1_5x),
		SPARED_TEXT(given, fetched - stats->more_spared_bytes_2x),
		SPARED_TEXT(given, fetched - stats->more_spared_bytes_4x));
}

#define ROW "%8s %8s %7s %8s  "

static void draw_files(const struct screen *screen,
		       const struct pagefs_busy *busy)
{
	int shown = (int)MIN(busy->nr_files, PAGEFS_BUSY_FILES);

	if (screen->terminal)
		shown = MIN(shown, screen->rows - SUMMARY_ROWS);
	fprintf(screen->out, ROW "FILE\n", "READ/s", "WRITE/s", "HITS",
		"RESIDENT");
	for (int i = 0; i < shown; i++) {
		const struct pagefs_busy_file *file = &busy->files[i];
		uint64_t reads = file->hits + file->misses;
		int used = fprintf(
			screen->out, ROW,
			PAGES_TEXT(per_second(reads, busy->interval_ns)),
			PAGES_TEXT(per_second(file->written_pages,
					      busy->interval_ns)),
			PERCENT_TEXT(file->hits, reads),
			PAGES_TEXT(file->resident_pages));

		screen_print_name(screen, file->path,
				  screen->terminal ? screen->columns - used :
						     INT_MAX);
		fputc('\n', screen->out);
	}
}

static int draw_frame(const struct screen *screen, void *arg)
{
	struct display *display = arg;
	const struct sample *now = &display->now;

	display->last = *now;
	if (take_sample(display->path, &display->now))
		return EXIT_FAILURE;
	if (now->stats.pid != display->last.stats.pid)
		return fail(display->path, "now has another daemon");
	screen_print_name(screen, display->path, screen->columns - 16);
	fprintf(screen->out, ", pid %llu\n", now->stats.pid);
	draw_state(screen->out, &now->stats);
	draw_rates(screen->out, &display->last, now);
	draw_latencies(screen->out, &display->last.stats, &now->stats);
	if (!now->scratch)
		draw_prediction(screen->out, &now->stats);
	fputc('\n', screen->out);
	if (now->has_files)
		draw_files(screen, &now->busy);
	else
		fputs("Only the mount's owner and root see the busiest files.\n",
		      screen->out);
	return 0;
}

int cmd_top(const struct invocation *call)
{
	struct display display = { .path = call->operands[0] };
	double interval = call->delay;
	struct screen screen;
	long count;

	screen_probe(&screen);
	count = call->count >= 0 ? call->count : !screen.terminal;
	if (screen.terminal && count != 1)
		interval = MIN(interval, FIRST_INTERVAL);
	if (take_sample(display.path, &display.now))
		return EXIT_FAILURE;
	poll(NULL, 0, (int)(interval * 1000));
	return screen_animate(draw_frame, &display, call->delay, count);
}
