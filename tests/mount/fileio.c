// SPDX-License-Identifier: MIT
/*
 * The system calls that mount tests need and no common tool makes.
 *
 * Each argument is a command, and the first to fail ends the program. With no
 * arguments, commands are read from stdin and each is answered with "ok" or the
 * name of an errno. That lets a test keep a file open and dirty: a shell
 * cannot, since each child's exit closes a copy of the descriptor and so
 * flushes it.
 *
 * The data written is a function of the offset and the file's base name, so
 * that it can be verified anywhere without a second copy.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CHUNK (1L << 20)
#define PAGE 4096

static int fd = -1;
static uint64_t key;
static _Alignas(PAGE) char buffer[CHUNK];

static const char *pattern(off_t offset, off_t length)
{
	static _Alignas(PAGE) uint64_t words[CHUNK / 8 + 2];

	for (off_t i = 0; i <= length / 8 + 1; i++) {
		uint64_t z = (key + offset / 8 + i) * 0x9e3779b97f4a7c15;

		words[i] = z ^ (z >> 29);
	}
	return (char *)words + offset % 8;
}

static int write_range(off_t offset, off_t length)
{
	while (length) {
		off_t size = MIN(length, CHUNK);
		ssize_t done = pwrite(fd, pattern(offset, size), size, offset);

		if (done < 0)
			return -1;
		offset += done;
		length -= done;
	}
	return 0;
}

/* ENODATA is an early end of file, and EILSEQ wrong data. */
static int verify_range(off_t offset, off_t length)
{
	while (length) {
		ssize_t done = pread(fd, buffer, MIN(length, CHUNK), offset);

		if (done < 0)
			return -1;
		if (!done || memcmp(buffer, pattern(offset, done), done) != 0) {
			errno = done ? EILSEQ : ENODATA;
			return -1;
		}
		offset += done;
		length -= done;
	}
	return 0;
}

static off_t size_of(const char *text)
{
	char *end;
	off_t size = strtoll(text, &end, 10);

	switch (*end) {
	case '\0':
		return size;
	case 'k':
		return size << 10;
	case 'M':
		return size << 20;
	case 'G':
		return size << 30;
	default:
		errx(2, "'%s' is not a size", text);
	}
}

static int do_open(char **arg)
{
	static const struct {
		const char *name;
		int flag;
	} names[] = { { "wronly", O_WRONLY }, { "rdwr", O_RDWR },
		      { "creat", O_CREAT },   { "trunc", O_TRUNC },
		      { "append", O_APPEND }, { "dsync", O_DSYNC },
		      { "osync", O_SYNC },    { "direct", O_DIRECT } };
	int flags = O_RDONLY;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strstr(arg[1], names[i].name))
			flags |= names[i].flag;
	key = 0;
	for (const char *c = basename(arg[0]); *c; c++)
		key = (key + *c) * 0x100000001b3;
	fd = open(arg[0], flags, 0644);
	return fd;
}

static int do_close(char **arg)
{
	(void)arg;
	return close(fd);
}

static int do_fsync(char **arg)
{
	(void)arg;
	return fsync(fd);
}

static int do_write(char **arg)
{
	return write_range(size_of(arg[0]), size_of(arg[1]));
}

static int do_verify(char **arg)
{
	return verify_range(size_of(arg[0]), size_of(arg[1]));
}

static int each_page(char **arg, int (*fn)(off_t offset, off_t length))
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

static int do_truncate(char **arg)
{
	return ftruncate(fd, size_of(arg[0]));
}

static int do_lock(char **arg)
{
	struct flock lock = { .l_type = *arg[0] == 'w' ? F_WRLCK : F_RDLCK,
			      .l_start = size_of(arg[1]),
			      .l_len = size_of(arg[2]) };

	return fcntl(fd, F_SETLK, &lock);
}

static int do_copy(char **arg)
{
	int from = open(arg[0], O_RDONLY);
	ssize_t done;

	if (from < 0)
		return -1;
	while ((done = copy_file_range(from, NULL, fd, NULL, 1L << 30, 0)) > 0)
		;
	return done ? -1 : close(from);
}

static int do_exchange(char **arg)
{
	return renameat2(AT_FDCWD, arg[0], AT_FDCWD, arg[1], RENAME_EXCHANGE);
}

static int do_noreplace(char **arg)
{
	return renameat2(AT_FDCWD, arg[0], AT_FDCWD, arg[1], RENAME_NOREPLACE);
}

static int do_socket(char **arg)
{
	return mknod(arg[0], S_IFSOCK | 0644, 0);
}

/* Names of one file, which are much cheaper to make than files. */
static int do_names(char **arg)
{
	char first[PATH_MAX], name[PATH_MAX];

	for (off_t i = 0; i < size_of(arg[1]); i++) {
		snprintf(name, sizeof(name), "%s/%ld", arg[0], i);
		if (i % 1000 ? link(first, name) : mknod(name, 0644, 0))
			return -1;
		if (i % 1000 == 0)
			memcpy(first, name, sizeof(first));
	}
	return 0;
}

static const struct command {
	const char *name;
	int (*run)(char **arg);
	int nr_args;
} commands[] = {
	{ "open", do_open, 2 }, /* PATH FLAG,... */
	{ "close", do_close, 0 },	  { "fsync", do_fsync, 0 },
	{ "write", do_write, 2 }, /* OFFSET LENGTH */
	{ "verify", do_verify, 2 }, /* OFFSET LENGTH */
	{ "scatter", do_scatter, 2 }, /* PAGES STRIDE */
	{ "gather", do_gather, 2 }, /* PAGES STRIDE */
	{ "truncate", do_truncate, 1 }, /* SIZE */
	{ "lock", do_lock, 3 }, /* read|write OFFSET LENGTH */
	{ "copy", do_copy, 1 }, /* FROM */
	{ "exchange", do_exchange, 2 }, /* PATH PATH */
	{ "noreplace", do_noreplace, 2 }, /* FROM TO */
	{ "socket", do_socket, 1 }, /* PATH */
	{ "names", do_names, 2 }, /* DIR COUNT */
};

/* Leaves only the command's name in the line. */
static int run(char *line)
{
	const char *name = strtok(line, " \n");
	char *arg[4];
	int count = 0;

	while (count < 4 && (arg[count] = strtok(NULL, " \n")))
		count++;
	for (size_t i = 0; name && i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name) &&
		    count == commands[i].nr_args)
			return commands[i].run(arg);
	errx(2, "bad command '%s'", line);
}

int main(int argc, char **argv)
{
	char line[2 * PATH_MAX];

	for (int i = 1; i < argc; i++)
		if (run(argv[i]) < 0)
			errx(1, "%s: %s", argv[i], strerrorname_np(errno));
	while (argc == 1 && fgets(line, sizeof(line), stdin)) {
		puts(run(line) < 0 ? strerrorname_np(errno) : "ok");
		fflush(stdout);
	}
	return 0;
}
