// SPDX-License-Identifier: MIT
/* The commands that open, choose, sync, resize and close files. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fileio.h"

static struct file files[8];
struct file *file = files;

static union {
	struct file_handle header;
	char space[sizeof(struct file_handle) + MAX_HANDLE_SZ];
} handle;

static int do_use(char **arg)
{
	size_t slot = size_of(arg[0]);

	if (slot >= ARRAY_SIZE(files))
		errx(2, "there is no slot %s", arg[0]);
	file = &files[slot];
	return 0;
}

static int flags_of(const char *text)
{
	static const struct {
		const char *name;
		int flag;
	} names[] = { { "wronly", O_WRONLY },	{ "rdwr", O_RDWR },
		      { "creat", O_CREAT },	{ "trunc", O_TRUNC },
		      { "append", O_APPEND },	{ "dsync", O_DSYNC },
		      { "osync", O_SYNC },	{ "direct", O_DIRECT },
		      { "noatime", O_NOATIME }, { "tmpfile", O_TMPFILE } };
	int flags = O_RDONLY;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strstr(text, names[i].name))
			flags |= names[i].flag;
	return flags;
}

static int do_open(char **arg)
{
	use_pattern(basename(arg[0]));
	file->fd = open(arg[0], flags_of(arg[1]), 0644);
	return file->fd;
}

/* Opens DIR/1 to DIR/COUNT for good, and reads or writes a byte of each. */
static int do_hoard(char **arg)
{
	int flags = flags_of(arg[2]);
	char path[PATH_MAX], byte = 'x';

	for (off_t i = 1; i <= size_of(arg[1]); i++) {
		int fd;

		snprintf(path, sizeof(path), "%s/%ld", arg[0], i);
		fd = open(path, flags, 0644);
		if (fd < 0 || (flags == O_RDONLY ? read(fd, &byte, 1) :
						   write(fd, &byte, 1)) < 0)
			return -1;
	}
	return 0;
}

static int do_handle(char **arg)
{
	int mount_id;

	handle.header.handle_bytes = MAX_HANDLE_SZ;
	return name_to_handle_at(AT_FDCWD, arg[0], &handle.header, &mount_id,
				 0);
}

static int do_open_handle(char **arg)
{
	int mount = open(arg[0], O_RDONLY);

	if (mount < 0)
		return -1;
	file->fd = open_by_handle_at(mount, &handle.header, O_RDONLY);
	close(mount);
	return file->fd;
}

static int do_close(char **arg)
{
	(void)arg;
	return close(file->fd);
}

static int do_fsync(char **arg)
{
	(void)arg;
	return fsync(file->fd);
}

static int do_truncate(char **arg)
{
	return ftruncate(file->fd, size_of(arg[0]));
}

static int do_fdatasync(char **arg)
{
	(void)arg;
	return fdatasync(file->fd);
}

static int do_allocate(char **arg)
{
	return fallocate(file->fd, 0, size_of(arg[0]), size_of(arg[1]));
}

static int do_punch(char **arg)
{
	return fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			 size_of(arg[0]), size_of(arg[1]));
}

/* Fails with ERANGE if fstat gives another size. */
static int do_size(char **arg)
{
	struct stat st;

	if (fstat(file->fd, &st))
		return -1;
	errno = ERANGE;
	return st.st_size == size_of(arg[0]) ? 0 : -1;
}

static int do_link(char **arg)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
	return linkat(AT_FDCWD, path, AT_FDCWD, arg[0], AT_SYMLINK_FOLLOW);
}

static void ignore_signal(int number)
{
	(void)number;
}

static int do_catch_sigint(char **arg)
{
	(void)arg;
	return sigaction(SIGINT,
			 &(struct sigaction){ .sa_handler = ignore_signal,
					      .sa_flags = SA_RESTART },
			 NULL);
}

/* Fails with ERANGE if there is data to read there. */
static int do_eof(char **arg)
{
	char byte;
	ssize_t got = pread(file->fd, &byte, 1, size_of(arg[0]));

	if (got > 0)
		errno = ERANGE;
	return got ? -1 : 0;
}

const struct command descriptor_commands[] = {
	{ "use", do_use, "SLOT" },
	{ "open", do_open, "PATH FLAG,..." },
	{ "hoard", do_hoard, "DIR COUNT FLAG,..." },
	{ "handle", do_handle, "PATH" },
	{ "open-handle", do_open_handle, "MOUNTPOINT" },
	{ "close", do_close, "" },
	{ "fsync", do_fsync, "" },
	{ "fdatasync", do_fdatasync, "" },
	{ "truncate", do_truncate, "SIZE" },
	{ "allocate", do_allocate, "OFFSET LENGTH" },
	{ "punch", do_punch, "OFFSET LENGTH" },
	{ "size", do_size, "SIZE" },
	{ "link", do_link, "PATH" },
	{ "catch-sigint", do_catch_sigint, "" },
	{ "eof", do_eof, "OFFSET" },
	{ NULL, NULL, NULL },
};
