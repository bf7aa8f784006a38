// SPDX-License-Identifier: MIT
/* The commands that make, move and remove names. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fileio.h"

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

static const char *numbered(char path[PATH_MAX], const char *dir, off_t number)
{
	snprintf(path, PATH_MAX, "%s/%ld", dir, number);
	return path;
}

/* A thousand names to a file, as names are much cheaper to make than files. */
static int do_names(char **arg)
{
	char first[PATH_MAX], name[PATH_MAX];

	for (off_t i = 0; i < size_of(arg[1]); i++) {
		numbered(first, arg[0], i - i % 1000);
		numbered(name, arg[0], i);
		if (i % 1000 ? link(first, name) : mknod(name, 0644, 0))
			return -1;
	}
	return 0;
}

/* Makes DIR/1 to DIR/COUNT, of SIZE bytes of which only the last is written. */
static int do_files(char **arg)
{
	off_t size = size_of(arg[2]);
	char path[PATH_MAX];

	for (off_t i = 1; i <= size_of(arg[1]); i++) {
		int fd = creat(numbered(path, arg[0], i), 0666);

		if (fd < 0 || (size && pwrite(fd, "x", 1, size - 1) < 0) ||
		    close(fd))
			return -1;
	}
	return 0;
}

static int do_remove(char **arg)
{
	char path[PATH_MAX];

	for (off_t i = 1; i <= size_of(arg[1]); i++)
		if (unlink(numbered(path, arg[0], i)))
			return -1;
	return 0;
}

/*
 * Fails with EOVERFLOW, as a 32-bit program would, at an offset that needs more
 * bits, and with ERANGE if seeking back does not lead to the same entry.
 */
static int do_list32(char **arg)
{
	DIR *dir = opendir(arg[0]);
	struct dirent *entry;
	long before = 0;
	int error = 0;

	if (!dir)
		return -1;
	for (long n = 0; !error && (entry = readdir(dir)); n++) {
		ino_t ino = entry->d_ino;

		if (entry->d_off != (int32_t)entry->d_off)
			error = EOVERFLOW;
		if (n % 97 == 96) {
			seekdir(dir, before);
			entry = readdir(dir);
			if (!entry || entry->d_ino != ino)
				error = ERANGE;
		}
		before = telldir(dir);
	}
	closedir(dir);
	errno = error;
	return error ? -1 : 0;
}

const struct command name_commands[] = {
	{ "list32", do_list32, "DIR" },
	{ "exchange", do_exchange, "PATH PATH" },
	{ "noreplace", do_noreplace, "FROM TO" },
	{ "socket", do_socket, "PATH" },
	{ "names", do_names, "DIR COUNT" },
	{ "files", do_files, "DIR COUNT SIZE" },
	{ "remove", do_remove, "DIR COUNT" },
	{ NULL, NULL, NULL },
};
