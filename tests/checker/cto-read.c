// SPDX-License-Identifier: MIT
/*
 * The ways in which a close-to-open worker looks at its file. read() asks the
 * daemon, while mmap() and sendfile() go through the kernel's page cache.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "cto.h"

static unsigned char buffer[CTO_MAX_SIZE];

/* Reading the whole file finds a stale page wherever it is, and caches all. */
static void draw_read(const struct descriptor *d, off_t *offset, off_t *length)
{
	*offset = 0;
	*length = CTO_MAX_SIZE;
	if (!random_below(3))
		draw_range(d->file->size, offset, length);
}

/* Judges a read that put got bytes in the buffer. */
static void check_read(const struct descriptor *d, off_t offset, off_t length,
		       off_t got)
{
	off_t least, most;

	allowed_sizes(d, &least, &most);
	if (got < MIN(length, least - offset) || (got && offset + got > most))
		fail("the read ended at %ld, but the size is %ld", offset + got,
		     d->file->size);
	check_bytes(d, buffer, offset, got);
}

static void read_range(struct descriptor *d, off_t offset, off_t length)
{
	history_add_call(d, "read", offset, length);
	check_read(d, offset, length,
		   must(pread(d->fd, buffer, length, offset), "read"));
}

void cto_read(struct descriptor *d)
{
	off_t offset, length;

	draw_read(d, &offset, &length);
	read_range(d, offset, length);
}

void cto_sendfile(struct descriptor *d)
{
	int copy = must(memfd_create("copy", 0), "memfd_create");
	off_t offset, length, position, got = 0, step;

	draw_read(d, &offset, &length);
	history_add_call(d, "sendfile", offset, length);
	position = offset;
	do {
		step = must(sendfile(copy, d->fd, &position, length - got),
			    "sendfile");
		got += step;
	} while (step && got < length);
	must(pread(copy, buffer, got, 0), "reading the copy");
	close(copy);
	check_read(d, offset, length, got);
}

/* A page past the end raises SIGBUS, so this maps only what surely exists. */
void cto_mmap(struct descriptor *d)
{
	int flags = random_below(2) ? MAP_SHARED : MAP_PRIVATE;
	off_t offset, length, least, most;
	unsigned char *base;

	draw_read(d, &offset, &length);
	allowed_sizes(d, &least, &most);
	length = MIN(length, least - offset);
	if (length <= 0)
		return;
	history_add_call(d,
			 flags == MAP_SHARED ? "mmap shared" : "mmap private",
			 offset, length);
	base = mmap(NULL, offset + length, PROT_READ, flags, d->fd, 0);
	must(base == MAP_FAILED ? -1 : 0, "mmap");
	memcpy(buffer, base + offset, length);
	must(munmap(base, offset + length), "munmap");
	check_bytes(d, buffer, offset, length);
}

void cto_fstat(struct descriptor *d)
{
	off_t least, most;
	struct stat st;

	history_add_call(d, "fstat", 0, 0);
	must(fstat(d->fd, &st), "fstat");
	allowed_sizes(d, &least, &most);
	if (st.st_size < least || st.st_size > most)
		fail("the size is %ld, not %ld", st.st_size, d->file->size);
}

void check_whole_file(enum side side)
{
	struct descriptor *d = open_file(side, false);

	read_range(d, 0, CTO_MAX_SIZE);
	close_file(d);
}

void check_source_mtime(void)
{
	uint64_t least = current->least_mtime, mtime;
	struct stat st;

	must(stat(path_on(SOURCE), &st), "stat in the source");
	mtime = st.st_mtim.tv_sec * NS_PER_SECOND + st.st_mtim.tv_nsec;
	if (settings.sftp)
		least -= least % NS_PER_SECOND;
	if (mtime < least)
		fail("the source's mtime was set back, to %lu ns before a change",
		     least - mtime);
}
