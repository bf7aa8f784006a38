// SPDX-License-Identifier: MIT
/*
 * The close-to-open model: a file's newest contents, and a log of the changes
 * with the bytes that each replaced. To judge a byte that is not the newest,
 * walk back through the changes that the reader is allowed to have missed.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "cto.h"

#define NEVER UINT64_MAX

uint64_t logical_time(void)
{
	static uint64_t time;

	return ++time;
}

static void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		err(1, "calloc");
	return memory;
}

struct file *file_new(struct file *replaced)
{
	struct file *file = allocate(sizeof(*file));

	file->replaced = replaced;
	if (replaced)
		replaced->unlinked = true;
	return file;
}

static void free_changes(struct change **link)
{
	while (*link) {
		struct change *change = *link;

		*link = change->older;
		free(change);
	}
}

void file_prune(struct file *file)
{
	struct change **unneeded = &file->changes, *change;

	for (change = file->changes; change; change = change->older)
		for (enum side side = 0; side < NR_SIDES; side++)
			if (change->due[side] == NEVER)
				unneeded = &change->older;
	free_changes(unneeded);
	while (file->replaced) {
		struct file *old = file->replaced;

		file->replaced = old->replaced;
		free_changes(&old->changes);
		free(old);
	}
}

static bool is_pending(const struct change *change)
{
	return change->completed == NEVER;
}

/* No filesystem stamps a later write earlier than this. */
static uint64_t coarse_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void assume_overlaps(struct file *file, struct change *change)
{
	struct change *other;

	for (other = file->changes; other; other = other->older) {
		if (!is_pending(other) || other->side == change->side)
			continue;
		change->overlapped[other->side] = true;
		other->overlapped[change->side] |= change->side != SOURCE;
	}
}

static struct change *log_change(struct file *file, enum side side, off_t start,
				 off_t end)
{
	off_t saved = MAX(MIN(end, file->size) - start, 0);
	struct change *change = allocate(sizeof(*change) + saved);

	history_set_changed(start, end);
	change->side = side;
	change->start = start;
	change->end = end;
	change->old_size = file->size;
	change->mtime = coarse_time();
	change->begun = logical_time();
	change->completed = NEVER;
	for (enum side reader = 0; reader < NR_SIDES; reader++)
		change->due[reader] = reader == side ? 0 : NEVER;
	memcpy(change->old_data, file->data + start, saved);
	if (settings.background_writeback)
		assume_overlaps(file, change);
	change->older = file->changes;
	file->changes = change;
	return change;
}

struct change *file_write(struct file *file, enum side side, off_t start,
			  off_t end)
{
	struct change *change = log_change(file, side, start, end);

	file->size = MAX(file->size, end);
	return change;
}

struct change *file_truncate(struct file *file, enum side side, off_t size)
{
	struct change *change = log_change(file, side, size, CTO_MAX_SIZE);

	if (size < file->size)
		memset(file->data + size, 0, file->size - size);
	file->size = size;
	return change;
}

/* A side that notices one change also finds those that it missed before. */
static void make_due(struct file *file, struct change *change, enum side side)
{
	struct change *earlier;

	change->due[side] = change->completed;
	for (earlier = file->changes; earlier; earlier = earlier->older)
		if (earlier->completed < change->begun &&
		    earlier->due[side] == NEVER)
			earlier->due[side] = change->completed;
}

void file_complete_change(struct file *file, struct change *change)
{
	/* A mount need not write back a file that has no name. */
	if (file->unlinked)
		return;
	change->completed = logical_time();
	for (enum side side = 0; side < NR_SIDES; side++)
		if (side != change->side && !change->overlapped[side])
			make_due(file, change, side);
	/* Write-back that misses a change may restore any earlier mtime. */
	if (change->overlapped[MOUNT] || change->overlapped[SECOND])
		return;
	file->least_mtime = MAX(file->least_mtime, change->mtime);
}

void file_complete_side(struct file *file, enum side side)
{
	struct change *change;

	for (change = file->changes; change; change = change->older)
		if (change->side == side && is_pending(change))
			file_complete_change(file, change);
}

bool file_has_pending(const struct file *file, enum side side)
{
	const struct change *change;

	for (change = file->changes; change; change = change->older)
		if (change->side == side && is_pending(change))
			return true;
	return false;
}

bool file_conflicts(const struct file *file, enum side side, off_t start,
		    off_t end)
{
	const struct change *change;

	for (change = file->changes; change; change = change->older)
		if (change->side != side && is_pending(change) &&
		    change->start < end && start < change->end)
			return true;
	return false;
}

bool file_may_grow(const struct file *file, enum side side)
{
	const struct change *change;

	for (change = file->changes; change; change = change->older)
		if (change->side != side && is_pending(change) &&
		    change->end > change->old_size)
			return true;
	return false;
}

static bool must_see(const struct descriptor *d, const struct change *change)
{
	return change->due[d->side] < d->opened;
}

bool sees_everything(const struct descriptor *d)
{
	const struct change *change;

	for (change = d->file->changes; change; change = change->older)
		if (!must_see(d, change))
			return false;
	return true;
}

void allowed_sizes(const struct descriptor *d, off_t *least, off_t *most)
{
	const struct change *change;

	*least = *most = d->file->size;
	for (change = d->file->changes; change; change = change->older) {
		if (must_see(d, change))
			continue;
		*least = MIN(*least, change->old_size);
		*most = MAX(*most, change->old_size);
	}
}

static bool may_read_old_byte(const struct descriptor *d, off_t offset,
			      unsigned char byte)
{
	const struct change *change;

	for (change = d->file->changes; change; change = change->older) {
		if (offset < change->start || offset >= change->end)
			continue;
		if (must_see(d, change))
			return false;
		if (byte == (offset < change->old_size ?
				     change->old_data[offset - change->start] :
				     0))
			return true;
	}
	return false;
}

void check_bytes(const struct descriptor *d, const unsigned char *data,
		 off_t offset, off_t length)
{
	const unsigned char *newest = d->file->data + offset;
	off_t first = -1, last = -1;

	if (!memcmp(data, newest, length))
		return;
	for (off_t i = 0; i < length; i++) {
		if (data[i] == newest[i] ||
		    may_read_old_byte(d, offset + i, data[i]))
			continue;
		first = first < 0 ? i : first;
		last = i;
	}
	if (first < 0)
		return;
	history_focus(offset + first);
	fail("wrong bytes from %ld to %ld: the first is %#x, not %#x",
	     offset + first, offset + last + 1, data[first], newest[first]);
}
