// SPDX-License-Identifier: MIT
/*
 * Long work. It goes in steps, so that it can be shown and stopped. They are
 * sized to take a moment each, whether the source gives megabytes a second or,
 * as holes, gigabytes.
 */
#include "progress.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"
#include "report.h"

/* The largest folio, so that no step ends inside one. */
#define MIN_STEP (2ULL << 20)
#define MAX_STEP (4ULL << 30)
#define STEP_NS (200 * NS_PER_MS)
/* Work that is over by then shows nothing. */
#define FIRST_DRAW_NS (400 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)

static atomic_int caught;
static _Thread_local uint64_t step = MIN_STEP, step_started;

/* Guards what changes in `work` while threads run. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	const char *verb;
	bool on_terminal, drawn, cleaning_up;
	uint64_t done, total, files;
	uint64_t started, next_draw;
} work;

static void note_signal(int number)
{
	caught = number;
}

void progress_catch_signals(bool even_sigint_if_ignored)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action = { .sa_handler = note_signal,
				    .sa_flags = SA_RESTART };

	for (size_t i = 0; i < sizeof(signals) / sizeof(*signals); i++)
		if (signal(signals[i], SIG_IGN) != SIG_IGN ||
		    (even_sigint_if_ignored && signals[i] == SIGINT))
			sigaction(signals[i], &action, NULL);
}

void progress_start(const char *verb)
{
	progress_catch_signals(false);
	work.verb = verb;
	work.on_terminal = isatty(STDERR_FILENO);
	work.started = clock_now();
	work.next_draw = work.started + FIRST_DRAW_NS;
}

bool progress_interrupted(void)
{
	return caught && !work.cleaning_up;
}

int progress_signal(void)
{
	return caught;
}

void progress_clean_up(void)
{
	work.cleaning_up = true;
}

void progress_erase(void)
{
	pthread_mutex_lock(&lock);
	if (work.drawn)
		fputs("\r\033[K", stderr);
	work.drawn = false;
	pthread_mutex_unlock(&lock);
}

void progress_end(void)
{
	progress_erase();
	if (!caught)
		return;
	fflush(stdout);
	signal(caught, SIG_DFL);
	raise(caught);
}

static void draw(void)
{
	uint64_t now = clock_now();
	double seconds = (double)(now - work.started) / NS_PER_SECOND;

	if (!work.on_terminal || now < work.next_draw)
		return;
	fprintf(stderr, "\r%s:", work.verb);
	if (work.files)
		fprintf(stderr, " %" PRIu64 " files done%s", work.files,
			work.done ? "," : "");
	if (work.done) {
		fprintf(stderr, " %s", SIZE_TEXT(work.done));
		if (work.total >= work.done)
			fprintf(stderr, " of %s (%s)", SIZE_TEXT(work.total),
				PERCENT_TEXT(work.done, work.total));
		fprintf(stderr, " at %s/s",
			SIZE_TEXT((uint64_t)((double)work.done / seconds)));
	}
	fputs("\033[K", stderr);
	work.drawn = true;
	work.next_draw = now + REDRAW_NS;
}

void progress_set_total(uint64_t bytes)
{
	work.total = bytes;
}

void progress_add_file(void)
{
	pthread_mutex_lock(&lock);
	work.files++;
	draw();
	pthread_mutex_unlock(&lock);
}

uint64_t progress_step(void)
{
	step_started = clock_now();
	return step;
}

void progress_step_done(uint64_t bytes)
{
	uint64_t took = clock_now() - step_started;

	if (took > 2 * STEP_NS && step > MIN_STEP)
		step /= 2;
	else if (took < STEP_NS && bytes >= step && step < MAX_STEP)
		step *= 2;

	pthread_mutex_lock(&lock);
	work.done += bytes;
	draw();
	pthread_mutex_unlock(&lock);
}
