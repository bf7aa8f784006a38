// SPDX-License-Identifier: MIT
/*
 * The ways in which a close-to-open worker changes its file, and has a mount
 * write it back.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/pagefs-ioctl.h"
#include "cto.h"

#define MIB (1L << 20)
/* About as long as a flush of RACE_BYTES takes. */
#define RACE_NS 400000
#define RACE_BYTES (64 * PAGE)

off_t draw_size(void)
{
	if (random_below(2))
		return random_below(3 * PAGE);
	return MIB + random_below(MIB / 4);
}

/* Most ranges are short and near an end, so that the sides share pages. */
void draw_range(off_t size, off_t *offset, off_t *length)
{
	static const off_t scales[] = { 8, 200, 200, 2 * PAGE, 80 * PAGE };

	*length = 1 + random_below(scales[random_below(ARRAY_SIZE(scales))]);
	switch (random_below(8)) {
	case 0:
		*offset = 0;
		*length = MAX(size, 1);
		break;
	case 1:
		*offset = size + random_below(2 * PAGE);
		break;
	case 2:
	case 3:
		*offset = size - random_below(MIN(size, PAGE) + 1);
		break;
	case 4:
	case 5:
		*offset = random_below(MIN(size, 2 * PAGE) + 1);
		break;
	default:
		*offset = random_below(size + 1);
	}
	*offset = MIN(*offset, CTO_MAX_SIZE - 1);
	*length = MIN(*length, CTO_MAX_SIZE - *offset);
}

/* A change made in the source is complete when its call returns. */
static void end_change(struct descriptor *d, struct change *change)
{
	struct stat st;

	if (d->side != SOURCE)
		return;
	must(fstat(d->fd, &st), "fstat");
	change->mtime = st.st_mtim.tv_sec * NS_PER_SECOND + st.st_mtim.tv_nsec;
	file_complete_change(d->file, change);
}

/* Logs a write, and returns its data. */
static struct iovec begin_write(struct descriptor *d, const char *what,
				off_t offset, off_t length)
{
	history_add_call(d, what, offset, length);
	file_write(d->file, d->side, offset, offset + length);
	random_fill(d->file->data + offset, length);
	return (struct iovec){ d->file->data + offset, length };
}

static void write_all(struct descriptor *d, struct iovec data, off_t offset,
		      int flags)
{
	if (must(pwritev2(d->fd, &data, 1, offset, flags), "write") !=
	    (long)data.iov_len)
		fail("short write");
}

static struct change *write_range(struct descriptor *d, off_t offset,
				  off_t length)
{
	write_all(d, begin_write(d, "write", offset, length), offset, 0);
	return d->file->changes;
}

void cto_write(struct descriptor *d)
{
	off_t offset, length;

	draw_range(d->file->size, &offset, &length);
	if (!file_conflicts(d->file, d->side, offset, offset + length))
		end_change(d, write_range(d, offset, length));
}

void cto_append(struct descriptor *d)
{
	off_t size = d->file->size, length = 1 + random_below(PAGE / 4);
	bool knows_end = d->side == SOURCE ? !file_may_grow(d->file, SOURCE) :
					     sees_everything(d);

	if (!knows_end || size + length > CTO_MAX_SIZE ||
	    file_conflicts(d->file, d->side, size, size + length))
		return;
	/* FUSE tells the daemon of O_APPEND, but not of RWF_APPEND. */
	if (random_below(4)) {
		must(fcntl(d->fd, F_SETFL, O_APPEND), "fcntl");
		write_all(d, begin_write(d, "O_APPEND", size, length), 0, 0);
		must(fcntl(d->fd, F_SETFL, 0), "fcntl");
	} else {
		write_all(d, begin_write(d, "RWF_APPEND", size, length), 0,
			  RWF_APPEND);
	}
	end_change(d, d->file->changes);
}

/* A shared mapping writes whole pages back, so they must be up to date. */
void cto_store(struct descriptor *d)
{
	off_t size = d->file->size, page = getpagesize(), offset, length;
	struct change *change;
	unsigned char *base;

	draw_range(size, &offset, &length);
	length = MIN(length, size - offset);
	if (length <= 0 || !sees_everything(d))
		return;
	history_add_call(d, "store", offset, length);
	change = file_write(d->file, d->side, offset - offset % page,
			    MIN(roundup(offset + length, page), size));
	random_fill(d->file->data + offset, length);
	base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, d->fd, 0);
	must(base == MAP_FAILED ? -1 : 0, "mmap");
	memcpy(base + offset, d->file->data + offset, length);
	must(munmap(base, size), "munmap");
	end_change(d, change);
}

void truncate_to(struct descriptor *d, off_t size)
{
	struct change *change;

	history_add("%s fd %d: truncate from %ld to %ld", side_names[d->side],
		    d->fd, d->file->size, size);
	change = file_truncate(d->file, d->side, size);
	must(ftruncate(d->fd, size), "ftruncate");
	end_change(d, change);
}

void cto_truncate(struct descriptor *d)
{
	off_t size = draw_size(), length;

	if (random_below(2))
		draw_range(d->file->size, &size, &length);
	if (size != d->file->size &&
	    !file_conflicts(d->file, d->side, size, CTO_MAX_SIZE))
		truncate_to(d, size);
}

void cto_fsync(struct descriptor *d)
{
	history_add_call(d, "fsync", 0, 0);
	must(fsync(d->fd), "fsync");
	file_complete_side(d->file, d->side);
}

/* Write-back as the flusher does it, with no close or fsync to follow. */
void cto_writeback(struct descriptor *d)
{
	struct pagefs_advice advice = { .advice = PAGEFS_ADVICE_DONTNEED };
	struct pagefs_file_stats stats;
	struct statfs space;

	if (settings.plain || d->file->unlinked)
		return;
	history_add_call(d, "drop clean pages, write back the rest", 0, 0);
	must(ioctl(d->fd, PAGEFS_IOC_ADVISE, &advice), "advise");
	do
		must(ioctl(d->fd, PAGEFS_IOC_FILE_STATS, &stats), "stats");
	while (stats.state.dirty_pages && !usleep(100));
	/* sshfs does not wait for its writes, but this request follows them. */
	must(fstatfs(d->fd, &space), "fstatfs");
	file_complete_side(d->file, d->side);
}

/* Closing a duplicate flushes the file. Returns NULL, or its argument. */
static void *flush(void *descriptor)
{
	const struct descriptor *d = descriptor;

	return close(dup(d->fd)) ? descriptor : NULL;
}

/* Writes in the source while the descriptor's mount writes other bytes back. */
void cto_race(struct descriptor *d)
{
	off_t dirty = MIN(d->file->size / 2, RACE_BYTES), offset, length;
	uint64_t delay = random_below(RACE_NS);
	struct descriptor *outside;
	struct change *change;
	pthread_t flusher;
	void *failed;

	if (!dirty || d->file->unlinked ||
	    file_conflicts(d->file, d->side, 0, dirty))
		return;
	write_range(d, 0, dirty);
	draw_range(d->file->size, &offset, &length);
	if (file_conflicts(d->file, SOURCE, offset, offset + length))
		return;

	outside = open_file(SOURCE, true);
	history_add_call(d, "flush, during the next write", 0, 0);
	errno = pthread_create(&flusher, NULL, flush, d);
	must(-errno, "pthread_create");
	for (uint64_t start = clock_now(); clock_now() - start < delay;)
		sched_yield();
	change = write_range(outside, offset, length);
	change->overlapped[d->side] = true;
	end_change(outside, change);
	pthread_join(flusher, &failed);
	if (failed)
		fail("the flush failed");
	file_complete_side(d->file, d->side);
	close_file(outside);
}
