// SPDX-License-Identifier: MIT
/*
 * The private directory that holds a scratch mount's names and attributes. Its
 * daemon keeps it locked, so one that can be locked has been left behind.
 */
#include <dirent.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/xattr.h>

#include "daemon/source/internal.h"

#define TEMPLATE "pagefs-scratch.XXXXXX"
#define PREFIX_LENGTH (sizeof(TEMPLATE) - sizeof("XXXXXX"))
/* The mount's root is one level down, as anybody may be let into that. */
#define ROOT "root"

static void remove_tree(char *path)
{
	FTS *walk = fts_open((char *[]){ path, NULL }, FTS_PHYSICAL | FTS_XDEV,
			     NULL);
	FTSENT *entry;

	if (!walk)
		return;
	while ((entry = fts_read(walk))) {
		if (entry->fts_info != FTS_D)
			remove(entry->fts_accpath);
		else if ((entry->fts_statp->st_mode & S_IRWXU) != S_IRWXU)
			chmod(entry->fts_accpath, S_IRWXU);
	}
	fts_close(walk);
}

/* Opens and locks a private directory of our user's, or fails. */
static int lock_private(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;
	int err;

	if (fd < 0)
		return -errno;
	err = SYSCALL(flock(fd, LOCK_EX | LOCK_NB));
	if (!err)
		err = SYSCALL(fstat(fd, &st));
	if (!err && !st.st_nlink)
		err = -ENOENT;
	if (!err &&
	    (st.st_uid != geteuid() || (st.st_mode & (S_IRWXG | S_IRWXO))))
		err = -EPERM;
	if (!err)
		return fd;
	close(fd);
	return err;
}

static void remove_leftovers(const char *parent)
{
	DIR *dir = opendir(parent);
	struct dirent *entry;

	if (!dir)
		return;
	while ((entry = readdir(dir))) {
		char path[PATH_MAX + sizeof(entry->d_name)];
		int fd;

		if (strncmp(entry->d_name, TEMPLATE, PREFIX_LENGTH) != 0 ||
		    strlen(entry->d_name) != strlen(TEMPLATE))
			continue;
		snprintf(path, sizeof(path), "%s/%s", parent, entry->d_name);
		fd = lock_private(path);
		if (fd < 0)
			continue;
		remove_tree(path);
		close(fd);
	}
	closedir(dir);
}

/* Another daemon may take ours for a leftover before we have locked it. */
static int make_private(struct scratch *scratch, const char *parent)
{
	int fd;

	do {
		snprintf(scratch->dir_path, sizeof(scratch->dir_path), "%s/%s",
			 parent, TEMPLATE);
		if (!mkdtemp(scratch->dir_path))
			return -errno;
		fd = lock_private(scratch->dir_path);
	} while (fd == -EWOULDBLOCK || fd == -ENOENT);
	if (fd < 0)
		rmdir(scratch->dir_path);
	return fd;
}

/* It starts as tmpfs's does, and inherits nothing from the parent. */
static int make_root(int dir_fd)
{
	int err;

	fremovexattr(dir_fd, "system.posix_acl_default");
	err = SYSCALL(fchmod(dir_fd, S_IRWXU));
	if (!err)
		err = SYSCALL(mkdirat(dir_fd, ROOT, S_ISVTX | ACCESSPERMS));
	if (err)
		return err;
	return SYSCALL(openat(dir_fd, ROOT, O_PATH | O_CLOEXEC));
}

int scratch_dir_create(struct scratch *scratch, const char *parent)
{
	remove_leftovers(parent);
	scratch->dir_fd = make_private(scratch, parent);
	if (scratch->dir_fd < 0)
		return scratch->dir_fd;
	return make_root(scratch->dir_fd);
}

void scratch_dir_remove(struct scratch *scratch)
{
	if (scratch->dir_fd < 0)
		return;
	remove_tree(scratch->dir_path);
	close(scratch->dir_fd);
}
