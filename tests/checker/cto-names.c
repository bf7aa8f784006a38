// SPDX-License-Identifier: MIT
/*
 * Creates, replaces and removes a close-to-open worker's file, and keeps the
 * table of its open descriptors.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cto.h"

/* Besides those that stay open, one operation may open two. */
#define MAX_OPEN (MAX_HELD + 2)

struct file *current;
static struct descriptor descriptors[MAX_OPEN];

const char *path_on(enum side side)
{
	static char paths[NR_SIDES][PATH_MAX];
	const char *dirs[NR_SIDES] = { settings.dir, settings.second,
				       settings.source };

	if (!paths[side][0])
		snprintf(paths[side], PATH_MAX, "%s/checker.%d", dirs[side],
			 process_number);
	return paths[side];
}

/* Writes the next current file under the given name. */
static void write_new_file(const char *path, off_t size)
{
	int fd = must(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644), "create");

	current = file_new(current);
	current->size = size;
	random_fill(current->data, size);
	if (must(write(fd, current->data, size), "write") != size)
		fail("short write");
	must(close(fd), "close");
}

void create_file(enum side side)
{
	off_t size = draw_size();

	history_add("%s: create with size %ld", side_names[side], size);
	write_new_file(path_on(side), size);
}

/*
 * SFTP knows files only by name, so sshfs takes the old file and the new for
 * one inode, and mixes their pages. Only an idle reader may stay open.
 */
static void close_writers_over_sftp(void)
{
	for (struct descriptor *d = descriptors; d < descriptors + MAX_OPEN;
	     d++)
		if (settings.sftp && d->file && d->writable)
			close_file(d);
}

void replace_file(enum side side)
{
	off_t size = random_below(2) ? current->size : draw_size();
	char temporary[PATH_MAX];

	close_writers_over_sftp();
	history_add("%s: replace with size %ld", side_names[side], size);
	snprintf(temporary, sizeof(temporary), "%s.new", path_on(side));
	write_new_file(temporary, size);
	must(rename(temporary, path_on(side)), "rename");
}

void remove_file(enum side side)
{
	enum side witness = random_below(2) ? MOUNT : side;

	close_writers_over_sftp();
	history_add("%s: remove", side_names[side]);
	must(unlink(path_on(side)), "unlink");
	if (random_below(2)) {
		history_add("%s: open", side_names[witness]);
		if (open(path_on(witness), O_RDONLY) >= 0)
			fail("a removed file opens");
		if (errno != ENOENT)
			must(-1, "open");
	}
	create_file(random_below(2) ? MOUNT : side);
}

struct descriptor *open_file(enum side side, bool writable)
{
	struct descriptor *d = descriptors;

	while (d->file)
		d++;
	*d = (struct descriptor){ current, side,
				  open(path_on(side),
				       writable ? O_RDWR : O_RDONLY),
				  writable, logical_time() };
	history_add_call(d, writable ? "open to write" : "open", 0, 0);
	must(d->fd, "open");
	return d;
}

void close_file(struct descriptor *d)
{
	history_add_call(d, "close", 0, 0);
	must(close(d->fd), "close");
	if (d->writable)
		file_complete_side(d->file, d->side);
	d->file = NULL;
}

void close_all(void)
{
	for (struct descriptor *d = descriptors; d < descriptors + MAX_OPEN;
	     d++)
		if (d->file)
			close_file(d);
}

struct descriptor *pick_descriptor(enum side side, bool writable)
{
	struct descriptor *picked = NULL;
	int count = 0;

	for (struct descriptor *d = descriptors; d < descriptors + MAX_OPEN;
	     d++) {
		if (!d->file || d->side != side || (writable && !d->writable) ||
		    (settings.sftp && d->file->unlinked))
			continue;
		if (!random_below(++count))
			picked = d;
	}
	return picked;
}

int nr_open_descriptors(void)
{
	int count = 0;

	for (struct descriptor *d = descriptors; d < descriptors + MAX_OPEN;
	     d++)
		count += d->file != NULL;
	return count;
}
