// SPDX-License-Identifier: MIT
/*
 * The commands that write and verify data, by system call or through a mapping.
 *
 * The pattern is a function of the offset and a name, by default the file's
 * base name, so that it can be verified anywhere without a second copy.
 * Verifying fails with ENODATA at an early end of file, and with EILSEQ at
 * wrong data.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "fileio.h"

#define CHUNK (1L << 20)
#define PAGE 4096L

typedef ssize_t read_fn(int fd, void *data, size_t length, off_t offset);
typedef int range_fn(off_t offset, off_t length);

static _Alignas(PAGE) char buffer[CHUNK];

void use_pattern(const char *name)
{
	file->key = 0;
	for (; *name; name++)
		file->key = (file->key + *name) * 0x100000001b3;
}

static const char *pattern(off_t offset, off_t length)
{
	static _Alignas(PAGE) uint64_t words[CHUNK / 8 + 2];

	for (off_t i = 0; i <= length / 8 + 1; i++) {
		uint64_t z = (file->key + offset / 8 + i) * 0x9e3779b97f4a7c15;

		words[i] = z ^ (z >> 29);
	}
	return (char *)words + offset % 8;
}

static int write_range(off_t offset, off_t length)
{
	while (length > 0) {
		off_t size = MIN(length, CHUNK);
		ssize_t done =
			pwrite(file->fd, pattern(offset, size), size, offset);

		if (done < 0)
			return -1;
		offset += done;
		length -= done;
	}
	return 0;
}

static int fail_with(int error)
{
	errno = error;
	return -1;
}

static int verify_with(read_fn *reader, off_t offset, off_t length)
{
	while (length > 0) {
		ssize_t done =
			reader(file->fd, buffer, MIN(length, CHUNK), offset);

		if (done <= 0)
			return done ? -1 : fail_with(ENODATA);
		if (memcmp(buffer, pattern(offset, done), done) != 0)
			return fail_with(EILSEQ);
		offset += done;
		length -= done;
	}
	return 0;
}

static int verify_range(off_t offset, off_t length)
{
	return verify_with(pread, offset, length);
}

static ssize_t read_by_sendfile(int fd, void *data, size_t length, off_t offset)
{
	int copy = memfd_create("copy", 0);
	ssize_t done = sendfile(copy, fd, &offset, length);

	if (done > 0)
		done = pread(copy, data, done, 0);
	close(copy);
	return done;
}

static ssize_t read_by_mmap(int fd, void *data, size_t length, off_t offset)
{
	char *map = mmap(NULL, offset + length, PROT_READ, MAP_PRIVATE, fd, 0);

	if (map == MAP_FAILED)
		return -1;
	memcpy(data, map + offset, length);
	munmap(map, offset + length);
	return length;
}

static int do_pattern(char **arg)
{
	use_pattern(arg[0]);
	return 0;
}

static int do_write(char **arg)
{
	return write_range(size_of(arg[0]), size_of(arg[1]));
}

static int do_verify(char **arg)
{
	return verify_range(size_of(arg[0]), size_of(arg[1]));
}

static int do_verify_sendfile(char **arg)
{
	return verify_with(read_by_sendfile, size_of(arg[0]), size_of(arg[1]));
}

static int do_verify_mmap(char **arg)
{
	return verify_with(read_by_mmap, size_of(arg[0]), size_of(arg[1]));
}

static int each_page(char **arg, range_fn *fn)
{
	for (off_t i = 0; i < size_of(arg[0]); i++)
		if (fn(i * size_of(arg[1]), PAGE))
			return -1;
	return 0;
}

static int do_scatter(char **arg)
{
	return each_page(arg, write_range);
}

static int do_gather(char **arg)
{
	return each_page(arg, verify_range);
}

/* The same arguments give the same pages in the same order. */
static int random_pages(char **arg, range_fn *fn)
{
	unsigned int seed = size_of(arg[2]);
	off_t pages = size_of(arg[1]) / PAGE;

	for (off_t i = 0; i < size_of(arg[0]); i++)
		if (fn(rand_r(&seed) % pages * PAGE, PAGE))
			return -1;
	return 0;
}

static int do_write_random(char **arg)
{
	return random_pages(arg, write_range);
}

static int do_verify_random(char **arg)
{
	return random_pages(arg, verify_range);
}

static int do_put(char **arg)
{
	return pwrite(file->fd, arg[1], strlen(arg[1]), size_of(arg[0]));
}

static int do_line(char **arg)
{
	return dprintf(file->fd, "%s\n", arg[0]);
}

static int do_expect(char **arg)
{
	ssize_t length = strlen(arg[1]);
	ssize_t done = pread(file->fd, buffer, length, size_of(arg[0]));

	if (done < length)
		return done < 0 ? -1 : fail_with(ENODATA);
	return memcmp(buffer, arg[1], length) != 0 ? fail_with(EILSEQ) : 0;
}

static int do_map(char **arg)
{
	file->map_length = size_of(arg[0]);
	file->map = mmap(NULL, file->map_length, PROT_READ | PROT_WRITE,
			 MAP_SHARED, file->fd, 0);
	return file->map == MAP_FAILED ? -1 : 0;
}

static int do_store(char **arg)
{
	off_t offset = size_of(arg[0]), end = offset + size_of(arg[1]);

	for (off_t size; offset < end; offset += size) {
		size = MIN(end - offset, CHUNK);
		memcpy(file->map + offset, pattern(offset, size), size);
	}
	return 0;
}

static int do_msync(char **arg)
{
	(void)arg;
	return msync(file->map, file->map_length, MS_SYNC);
}

static int do_unmap(char **arg)
{
	(void)arg;
	return munmap(file->map, file->map_length);
}

static int do_copy(char **arg)
{
	int from = open(arg[0], O_RDONLY);
	ssize_t done;

	if (from < 0)
		return -1;
	while ((done = copy_file_range(from, NULL, file->fd, NULL, 1L << 30,
				       0)) > 0)
		;
	return done ? -1 : close(from);
}

const struct command data_commands[] = {
	{ "pattern", do_pattern, "NAME" },
	{ "write", do_write, "OFFSET LENGTH" },
	{ "verify", do_verify, "OFFSET LENGTH" },
	{ "verify-sendfile", do_verify_sendfile, "OFFSET LENGTH" },
	{ "verify-mmap", do_verify_mmap, "OFFSET LENGTH" },
	{ "scatter", do_scatter, "PAGES STRIDE" },
	{ "gather", do_gather, "PAGES STRIDE" },
	{ "write-random", do_write_random, "PAGES FILE_SIZE SEED" },
	{ "verify-random", do_verify_random, "PAGES FILE_SIZE SEED" },
	{ "put", do_put, "OFFSET TEXT" },
	{ "line", do_line, "TEXT" },
	{ "expect", do_expect, "OFFSET TEXT" },
	{ "map", do_map, "LENGTH" },
	{ "store", do_store, "OFFSET LENGTH" },
	{ "msync", do_msync, "" },
	{ "unmap", do_unmap, "" },
	{ "copy", do_copy, "FROM" },
	{ NULL, NULL, NULL },
};
