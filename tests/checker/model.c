// SPDX-License-Identifier: MIT
/* The checker's model of a file: its locks, its history and comparison. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "checker.h"

struct model *model_new(int number)
{
	int fd = memfd_create("model", MFD_CLOEXEC);
	struct model *model;

	if (fd < 0 || ftruncate(fd, sizeof(*model)))
		err(1, "memfd_create");
	model = mmap(NULL, sizeof(*model), PROT_READ | PROT_WRITE, MAP_SHARED,
		     fd, 0);
	if (model == MAP_FAILED)
		err(1, "mmap");
	model->lock_fd = fd;
	snprintf(model->path, sizeof(model->path), "%s/checker.%d",
		 settings.dir, number);
	fd = creat(model->path, 0644);
	if (fd < 0 || close(fd))
		err(1, "%s", model->path);
	return model;
}

void model_lock(struct model *model, int type, off_t offset, off_t length)
{
	struct flock lock = { .l_type = type,
			      .l_start = offset,
			      .l_len = length };

	if (fcntl(model->lock_fd, F_SETLKW, &lock))
		err(1, "locking the model");
}

void model_unlock(struct model *model)
{
	model_lock(model, F_UNLCK, 0, 0);
}

void model_lock_tail(struct model *model, off_t offset)
{
	for (;;) {
		off_t size = model->size;
		off_t from = MIN(offset, size);

		model_lock(model, F_WRLCK, from, 0);
		if (model->size >= from)
			return;
		model_unlock(model);
	}
}

void model_lock_extent(struct model *model, off_t offset, off_t length)
{
	model_lock(model, F_WRLCK, offset, length);
	if (model->size >= offset + length)
		return;
	model_unlock(model);
	model_lock_tail(model, offset);
}

off_t model_clamp(struct model *model, off_t offset, off_t length)
{
	off_t left = model->size - offset;

	return MAX(MIN(left, length), 0);
}

void model_extend(struct model *model, off_t size)
{
	if (size > model->size)
		model->size = size;
}

void model_truncate(struct model *model, off_t size)
{
	if (size < model->size)
		memset(model->data + size, 0, model->size - size);
	model->size = size;
}

void model_note(struct model *model, const char *what, off_t offset,
		off_t length)
{
	model->history[model->nr_events++ % HISTORY] =
		(struct event){ what, getpid(), offset, length };
}

/* Prints the latest events that came within a page of the range, and exits. */
static _Noreturn void die(struct model *model, off_t offset, off_t length)
{
	unsigned long last = model->nr_events;
	int shown = 0;

	for (unsigned long age = 1; age <= MIN(last, HISTORY); age++) {
		struct event *e = &model->history[(last - age) % HISTORY];

		if (e->offset >= offset + length + PAGE ||
		    e->offset + e->length <= offset - PAGE)
			continue;
		fprintf(stderr, "  %4lu ago, pid %d: %s %#lx to %#lx\n", age,
			e->pid, e->what, e->offset, e->offset + e->length);
		if (++shown == 30)
			break;
	}
	exit(1);
}

void model_expect(struct model *model, const char *what, off_t got, off_t want)
{
	if (got == want)
		return;
	if (got == -1)
		warn("%s: pid %d: %s", model->path, getpid(), what);
	else
		warnx("%s: pid %d: %s gave %#lx, not %#lx", model->path,
		      getpid(), what, got, want);
	die(model, 0, MAX_SIZE);
}

void model_compare(struct model *model, const void *data, off_t offset,
		   off_t length)
{
	const unsigned char *got = data, *want = model->data + offset;
	off_t first = 0, last = length - 1;

	if (!memcmp(got, want, length))
		return;
	while (first < last && got[first] == want[first])
		first++;
	while (last > first && got[last] == want[last])
		last--;
	warnx("%s: pid %d: bytes %#lx to %#lx differ, the first being %#x, not %#x; the size is %#lx",
	      model->path, getpid(), offset + first, offset + last, got[first],
	      want[first], (off_t)model->size);
	die(model, offset + first, 1);
}

void model_compare_file(struct model *model, const char *dir)
{
	static unsigned char buffer[MAX_IO];
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s%s", dir, strrchr(model->path, '/'));
	model_note(model, dir, 0, MAX_SIZE);
	fd = open(path, O_RDONLY);
	if (fd < 0)
		err(1, "%s", path);
	model_expect(model, path, lseek(fd, 0, SEEK_END), model->size);
	for (off_t offset = 0; offset < model->size; offset += MAX_IO) {
		off_t length = model_clamp(model, offset, MAX_IO);

		model_expect(model, path, pread(fd, buffer, MAX_IO, offset),
			     length);
		model_compare(model, buffer, offset, length);
	}
	close(fd);
}
