// SPDX-License-Identifier: MIT
/*
 * Finds the optimum in one pass, with no look ahead.
 *
 * A hit needs a frame that is free from the page's last use until now. Choosing
 * the most such intervals is interval scheduling on many machines, for which
 * the greedy rule is optimal: take them in the order of their ends, and give
 * each the frame that came free last before it began. So all that we keep is
 * when each page was last used, and when each frame came free.
 */

#include "optimum.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xarray.h>

#include "player.h"

/* When a frame came free. Taken, it points to an earlier entry, plus one. */
struct release {
	uint64_t time;
	size_t earlier;
};

struct frames {
	uint64_t unused, misses;
	struct release *releases; /* in order of time */
	size_t count, room;
};

struct optimum {
	uint64_t now;
	void **files; /* each an xarray of its pages' last uses */
	size_t room, nr_sizes;
	struct frames sizes[];
};

struct optimum *optimum_new(const uint64_t *sizes, size_t count)
{
	struct optimum *optimum =
		calloc(1, sizeof(*optimum) + count * sizeof(struct frames));

	if (!optimum)
		return NULL;
	optimum->nr_sizes = count;
	/* One frame is always taken by the page that is being used. */
	for (size_t i = 0; i < count; i++)
		optimum->sizes[i].unused = sizes[i] / PAGEFS_PAGE_SIZE - 1;
	return optimum;
}

void optimum_free(struct optimum *optimum)
{
	for (size_t i = 0; i < optimum->room; i++) {
		if (optimum->files[i])
			xa_destroy(optimum->files[i]);
		free(optimum->files[i]);
	}
	for (size_t i = 0; i < optimum->nr_sizes; i++)
		free(optimum->sizes[i].releases);
	free(optimum->files);
	free(optimum);
}

uint64_t optimum_misses(const struct optimum *optimum, size_t nth)
{
	return optimum->sizes[nth].misses;
}

/*
 * One more than the place of the last release by that time that is free, or 0.
 */
static size_t find_free(struct frames *frames, uint64_t time)
{
	struct release *all = frames->releases;
	size_t low = 0, high = frames->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (all[middle].time <= time)
			low = middle + 1;
		else
			high = middle;
	}
	while (low && all[low - 1].earlier != low) {
		size_t next = all[low - 1].earlier;

		/* Shortens the way for the next search. */
		all[low - 1].earlier = next ? all[next - 1].earlier : 0;
		low = next;
	}
	return low;
}

static int make_room(struct frames *frames)
{
	size_t kept = 0;
	struct release *larger;

	for (size_t i = 0; i < frames->count; i++) {
		if (frames->releases[i].earlier != i + 1)
			continue;
		frames->releases[kept] =
			(struct release){ frames->releases[i].time, kept + 1 };
		kept++;
	}
	frames->count = kept;
	if (kept < frames->room / 2)
		return 0;

	larger = reallocarray(frames->releases, 2 * kept + 64, sizeof(*larger));
	if (!larger)
		return -ENOMEM;
	frames->releases = larger;
	frames->room = 2 * kept + 64;
	return 0;
}

/* A page that was last used then, or never if that is 0, is read now. */
static int note_read(struct frames *frames, uint64_t then, uint64_t now)
{
	size_t found;

	if (then && then + 1 == now)
		return 0;
	found = then ? find_free(frames, then + 1) : 0;
	if (!then || (!found && !frames->unused)) {
		frames->misses++;
		return 0;
	}

	if (found)
		frames->releases[found - 1].earlier = found - 1;
	else
		frames->unused--;
	if (frames->count == frames->room && make_room(frames))
		return -ENOMEM;
	frames->releases[frames->count] =
		(struct release){ now, frames->count + 1 };
	frames->count++;
	return 0;
}

static int use_pages(struct optimum *optimum, struct xarray *uses,
		     const struct event *event)
{
	uint64_t end = howmany(event->offset + event->length, PAGEFS_PAGE_SIZE);
	int err = 0;

	for (uint64_t page = event->offset / PAGEFS_PAGE_SIZE;
	     event->length && page < end && !err; page++) {
		void *old = xa_store(uses, page, xa_mk_value(++optimum->now));

		err = xa_err(old);
		for (size_t i = 0; i < optimum->nr_sizes && !err &&
				   event->operation == PAGEFS_TRACE_READ;
		     i++)
			err = note_read(&optimum->sizes[i],
					old ? xa_to_value(old) : 0,
					optimum->now);
	}
	return err;
}

static void forget_pages(struct xarray *uses, const struct event *event)
{
	bool to_end = !event->length && event->operation != PAGEFS_TRACE_PUNCH;
	unsigned long first = howmany(event->offset, PAGEFS_PAGE_SIZE), index;
	unsigned long end =
		to_end ? ULONG_MAX :
			 (event->offset + event->length) / PAGEFS_PAGE_SIZE;
	void *entry;

	if (first >= end)
		return;
	xa_for_each_range(uses, index, entry, first, end - 1)
		xa_erase(uses, index);
}

int optimum_play(struct optimum *optimum, const struct event *event)
{
	struct xarray *uses;

	if (grow_to_hold(&optimum->files, &optimum->room, event->file))
		return -ENOMEM;
	uses = optimum->files[event->file];
	if (!uses) {
		uses = optimum->files[event->file] = malloc(sizeof(*uses));
		if (!uses)
			return -ENOMEM;
		xa_init(uses);
	}

	if (event->operation == PAGEFS_TRACE_READ ||
	    event->operation == PAGEFS_TRACE_WRITE)
		return use_pages(optimum, uses, event);
	if (event_invalidates(event))
		forget_pages(uses, event);
	return 0;
}
