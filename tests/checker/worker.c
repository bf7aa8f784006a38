// SPDX-License-Identifier: MIT
/*
 * What the checker's workers do to files. A worker opens one file, makes a few
 * or many calls on it and closes it, so that a file has now no handle, now one
 * (which gets marker pages) and now several.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "checker.h"
#include "common/pagefs-ioctl.h"

/* One call, and the range drawn for it. */
struct call {
	const char *name;
	struct model *model;
	int fd;
	off_t offset, length;
};

static unsigned char buffer[MAX_IO];

static void note(const struct call *c)
{
	model_note(c->model, c->name, c->offset, c->length);
}

static void expect(const struct call *c, off_t got, off_t want)
{
	model_expect(c->model, c->name, got, want);
}

static void do_read(struct call *c)
{
	off_t length;

	model_lock(c->model, F_RDLCK, c->offset, c->length);
	note(c);
	length = model_clamp(c->model, c->offset, c->length);
	expect(c, pread(c->fd, buffer, c->length, c->offset), length);
	model_compare(c->model, buffer, c->offset, length);
}

static void do_write(struct call *c)
{
	unsigned char *data = c->model->data + c->offset;

	model_lock_extent(c->model, c->offset, c->length);
	note(c);
	random_fill(data, c->length);
	expect(c, pwrite(c->fd, data, c->length, c->offset), c->length);
	model_extend(c->model, c->offset + c->length);
}

/* Runs of calls bring readahead, large folios and write-behind into play. */
static void repeat(struct call *c, void (*fn)(struct call *))
{
	off_t end = MIN(c->offset + 2 * MAX_IO, MAX_SIZE);

	for (int i = 0; i < 24 && c->offset + c->length <= end; i++) {
		fn(c);
		model_unlock(c->model);
		c->offset += c->length;
	}
}

static void do_read_run(struct call *c)
{
	repeat(c, do_read);
}

static void do_write_run(struct call *c)
{
	repeat(c, do_write);
}

static void do_append(struct call *c)
{
	struct iovec iov;

	model_lock_tail(c->model, MAX_SIZE);
	c->offset = c->model->size;
	c->length = MIN(c->length, MAX_SIZE - c->offset);
	note(c);
	iov = (struct iovec){ c->model->data + c->offset, c->length };
	random_fill(iov.iov_base, c->length);
	expect(c, pwritev2(c->fd, &iov, 1, 0, RWF_APPEND), c->length);
	model_extend(c->model, c->offset + c->length);
}

/*
 * The kernel reads and writes mapped files in whole pages, and reads ahead. As
 * with O_DIRECT, that is coherent with write(2) only if the two take turns, so
 * this locks the whole file. Returns where the range is mapped, or NULL if it
 * lies beyond the end.
 */
static unsigned char *map(struct call *c, int lock, int protection, int flags)
{
	off_t slack = c->offset % PAGE;
	unsigned char *base;

	model_lock(c->model, lock, 0, 0);
	c->length = model_clamp(c->model, c->offset, c->length);
	if (!c->length)
		return NULL;
	note(c);
	base = mmap(NULL, slack + c->length, protection, flags, c->fd,
		    c->offset - slack);
	expect(c, base == MAP_FAILED ? -1 : 0, 0);
	return base + slack;
}

static void unmap(struct call *c, unsigned char *data, bool sync)
{
	off_t slack = c->offset % PAGE;

	if (sync)
		expect(c, msync(data - slack, slack + c->length, MS_SYNC), 0);
	expect(c, munmap(data - slack, slack + c->length), 0);
}

static void do_map_read(struct call *c)
{
	unsigned char *data = map(c, F_RDLCK, PROT_READ,
				  random_below(2) ? MAP_SHARED : MAP_PRIVATE);

	if (!data)
		return;
	/* The last page has zeros beyond the end of the file. */
	model_compare(c->model, data, c->offset,
		      roundup(c->offset + c->length, PAGE) - c->offset);
	unmap(c, data, false);
}

static void do_map_write(struct call *c)
{
	unsigned char *data =
		map(c, F_WRLCK, PROT_READ | PROT_WRITE, MAP_SHARED);
	bool sync = !random_below(4);

	random_fill(c->model->data + c->offset, c->length);
	if (!data)
		return;
	memcpy(data, c->model->data + c->offset, c->length);
	unmap(c, data, sync);
}

/* This may be served from the kernel's cache, and so from a marker page. */
static void do_splice(struct call *c)
{
	off_t from = c->offset, length;
	int ends[2];

	model_lock(c->model, F_RDLCK, 0, 0);
	c->length = MIN(c->length, 8 * PAGE);
	note(c);
	length = model_clamp(c->model, c->offset, c->length);
	expect(c, pipe(ends), 0);
	expect(c, splice(c->fd, &from, ends[1], NULL, c->length, 0), length);
	close(ends[1]);
	expect(c, read(ends[0], buffer, c->length), length);
	close(ends[0]);
	model_compare(c->model, buffer, c->offset, length);
}

static void do_copy(struct call *c)
{
	struct model *other = models[random_below(NR_FILES)];
	off_t from, to = c->offset, left;
	int fd;

	random_range(other->size, &from, &left);
	if (other == c->model)
		return;
	/* In address order, so that two copies cannot deadlock. */
	model_lock(MIN(other, c->model), F_WRLCK, 0, 0);
	model_lock(MAX(other, c->model), F_WRLCK, 0, 0);
	left = c->length = model_clamp(other, from, c->length);
	note(c);
	memcpy(c->model->data + to, other->data + from, left);
	fd = open(other->path, O_RDONLY);
	while (left) {
		ssize_t done = copy_file_range(fd, &from, c->fd, &to, left, 0);

		if (done <= 0)
			expect(c, done, left);
		left -= done;
		model_extend(c->model, to);
	}
	expect(c, close(fd), 0);
	model_unlock(other);
}

static void do_truncate(struct call *c)
{
	model_lock_tail(c->model, c->offset);
	c->length = MAX_SIZE - c->offset;
	note(c);
	if (random_below(2))
		expect(c, ftruncate(c->fd, c->offset), 0);
	else
		expect(c, truncate(c->model->path, c->offset), 0);
	model_truncate(c->model, c->offset);
}

static void do_open_trunc(struct call *c)
{
	model_lock_tail(c->model, 0);
	model_note(c->model, c->name, 0, MAX_SIZE);
	expect(c, close(open(c->model->path, O_WRONLY | O_TRUNC)), 0);
	model_truncate(c->model, 0);
}

static void change_space(struct call *c, int mode)
{
	int result;

	model_lock_extent(c->model, c->offset, c->length);
	note(c);
	result = fallocate(c->fd, mode, c->offset, c->length);
	/* tmpfs, for one, cannot zero a range. */
	if (result && errno == EOPNOTSUPP && (mode & FALLOC_FL_ZERO_RANGE))
		return;
	expect(c, result, 0);
	if (mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
		memset(c->model->data + c->offset, 0, c->length);
	if (!(mode & FALLOC_FL_KEEP_SIZE))
		model_extend(c->model, c->offset + c->length);
}

static void do_punch(struct call *c)
{
	if (!random_below(8))
		c->length = MIN(4 * c->length, MAX_SIZE - c->offset);
	change_space(c, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
}

static void do_zero(struct call *c)
{
	change_space(c, FALLOC_FL_ZERO_RANGE |
				(random_below(2) ? FALLOC_FL_KEEP_SIZE : 0));
}

static void do_allocate(struct call *c)
{
	change_space(c, random_below(2) ? FALLOC_FL_KEEP_SIZE : 0);
}

/* Whatever SEEK_DATA skips must be zeros. */
static void do_seek(struct call *c)
{
	off_t data;

	model_lock(c->model, F_RDLCK, c->offset, c->length);
	note(c);
	data = lseek(c->fd, c->offset, SEEK_DATA);
	if (data < 0 && errno == ENXIO)
		data = MAX_SIZE;
	if (data < c->offset)
		expect(c, data, c->offset);
	c->length = MIN(c->length, data - c->offset);
	memset(buffer, 0, c->length);
	model_compare(c->model, buffer, c->offset, c->length);
}

static void do_stat(struct call *c)
{
	struct stat st;

	model_lock_tail(c->model, MAX_SIZE);
	expect(c, stat(c->model->path, &st), 0);
	expect(c, st.st_size, c->model->size);
}

/* After fsync the source has it all. */
static void do_fsync(struct call *c)
{
	model_lock(c->model, F_RDLCK, 0, 0);
	expect(c, random_below(2) ? fsync(c->fd) : fdatasync(c->fd), 0);
	if (settings.source && !random_below(4))
		model_compare_file(c->model, settings.source);
}

static void do_fadvise(struct call *c)
{
	model_note(c->model, c->name, 0, MAX_SIZE);
	expect(c, posix_fadvise(c->fd, 0, 0, POSIX_FADV_DONTNEED), 0);
}

static void do_advise(struct call *c)
{
	struct pagefs_advice advice = { .range = { c->offset, c->length },
					.advice = PAGEFS_ADVICE_DONTNEED };

	if (settings.plain)
		return;
	if (!random_below(3))
		advice.advice = random_below(PAGEFS_ADVICE_NOREUSE + 1);
	if (!random_below(6)) {
		advice.range.length = 0;
		c->length = MAX_SIZE - c->offset;
	}
	note(c);
	expect(c, ioctl(c->fd, PAGEFS_IOC_ADVISE, &advice), 0);
}

static const struct operation {
	const char *name;
	void (*run)(struct call *c);
	unsigned int weight;
	bool writes;
} operations[] = {
	{ "read", do_read, 100, false },
	{ "sequential read", do_read_run, 10, false },
	{ "mapped read", do_map_read, 16, false },
	{ "splice", do_splice, 6, false },
	{ "seek", do_seek, 4, false },
	{ "stat", do_stat, 8, false },
	{ "fadvise", do_fadvise, 4, false },
	{ "advise", do_advise, 24, false },
	{ "write", do_write, 100, true },
	{ "sequential write", do_write_run, 8, true },
	{ "append", do_append, 10, true },
	{ "mapped write", do_map_write, 12, true },
	{ "copy", do_copy, 3, true },
	{ "truncate", do_truncate, 10, true },
	{ "open with O_TRUNC", do_open_trunc, 1, true },
	{ "punch", do_punch, 12, true },
	{ "zero range", do_zero, 4, true },
	{ "allocate", do_allocate, 4, true },
	{ "fsync", do_fsync, 1, true },
};

static const struct operation *draw_operation(bool may_write)
{
	const struct operation *op;

	do
		op = &operations[random_below(ARRAY_SIZE(operations))];
	while (random_below(100) >= op->weight || (op->writes && !may_write));
	return op;
}

static void make_calls(struct call *c, bool may_write)
{
	int count = random_below(random_below(4) ? 6 : 80);

	while (count--) {
		const struct operation *op = draw_operation(may_write);

		c->name = op->name;
		random_range(c->model->size, &c->offset, &c->length);
		op->run(c);
		model_unlock(c->model);
		count_call();
	}
}

void worker_step(void)
{
	struct call c = { "fadvise alone", models[random_below(NR_FILES)], -1,
			  0, 0 };
	bool may_write = random_below(4);

	c.fd = open(c.model->path, may_write ? O_RDWR : O_RDONLY);
	if (c.fd < 0)
		err(1, "%s", c.model->path);
	model_note(c.model, "open", 0, MAX_SIZE);
	if (random_below(10))
		make_calls(&c, may_write);
	else
		do_fadvise(&c);
	model_expect(c.model, "close", close(c.fd), 0);
}
