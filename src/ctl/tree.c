// SPDX-License-Identifier: MIT
/* Reads a tree level by level, and the directories of each level at once. */

#include "tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "parallel.h"
#include "progress.h"
#include "report.h"

struct level {
	int top;
	struct tree dirs;
	pthread_mutex_t lock; /* guards the rest */
	struct tree subdirs, files;
};

static int open_beneath(int dir, const char *path, int flags)
{
	struct open_how how = { .flags = flags | O_CLOEXEC,
				.resolve =
					RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV };

	return (int)syscall(SYS_openat2, dir, *path ? path : ".", &how,
			    sizeof(how));
}

/* A path that is too long for one call is taken in parts. */
int tree_open(int top, const char *path, int flags)
{
	int dir = top, fd, error;

	for (;;) {
		const char *slash = strlen(path) < PATH_MAX ?
					    NULL :
					    memrchr(path, '/', PATH_MAX);
		char part[PATH_MAX];

		if (slash)
			snprintf(part, sizeof(part), "%.*s",
				 (int)(slash - path), path);
		fd = slash ? open_beneath(dir, part, O_PATH) :
			     open_beneath(dir, path, flags);
		error = errno;
		if (dir != top)
			close(dir);
		errno = error;
		if (!slash || fd < 0)
			return fd;
		dir = fd;
		path = slash + 1;
	}
}

bool tree_entry_is_gone(int error)
{
	return error == ENOENT || error == ELOOP || error == EXDEV ||
	       error == ENOTDIR;
}

static void add(struct level *level, struct tree *tree, const char *dir,
		const char *name, int error)
{
	struct tree_entry entry = { .error = error };

	if (asprintf(&entry.path, "%s%s%s", dir, *dir && *name ? "/" : "",
		     name) < 0)
		exit(fail_errno(NULL, ENOMEM));

	pthread_mutex_lock(&level->lock);
	if (tree->count == tree->room) {
		tree->room = 2 * tree->room + 16;
		tree->entries = must_have(
			reallocarray(tree->entries, tree->room, sizeof(entry)));
	}
	tree->entries[tree->count++] = entry;
	pthread_mutex_unlock(&level->lock);
}

static void add_by_type(struct level *level, DIR *stream, const char *dir,
			const struct dirent *entry)
{
	mode_t type = DTTOIF(entry->d_type);
	const char *name = entry->d_name;
	struct stat attr;

	if (!strcmp(name, ".") || !strcmp(name, ".."))
		return;
	if (entry->d_type == DT_UNKNOWN) {
		if (fstatat(dirfd(stream), name, &attr, AT_SYMLINK_NOFOLLOW)) {
			add(level, &level->files, dir, name, errno);
			return;
		}
		type = attr.st_mode;
	}
	if (S_ISDIR(type) || S_ISREG(type))
		add(level, S_ISDIR(type) ? &level->subdirs : &level->files, dir,
		    name, 0);
}

static void read_dir(size_t index, void *arg)
{
	struct level *level = arg;
	const char *dir = level->dirs.entries[index].path;
	const struct dirent *entry;
	DIR *stream;
	int fd;

	if (progress_interrupted())
		return;
	fd = tree_open(level->top, dir, O_RDONLY | O_DIRECTORY);
	stream = fd < 0 ? NULL : must_have(fdopendir(fd));
	while (stream && (errno = 0, entry = readdir(stream)))
		add_by_type(level, stream, dir, entry);
	if (errno)
		add(level, &level->files, dir, "", errno);
	if (stream)
		closedir(stream);
}

/* A name sorts before all that it is the start of, whatever is below it. */
static int compare_paths(const void *a, const void *b)
{
	const unsigned char *x = (void *)((const struct tree_entry *)a)->path;
	const unsigned char *y = (void *)((const struct tree_entry *)b)->path;

	while (*x && *x == *y) {
		x++;
		y++;
	}
	return (*x == '/' ? 0 : *x) - (*y == '/' ? 0 : *y);
}

struct tree tree_list(int top)
{
	struct level level = { .top = top, .lock = PTHREAD_MUTEX_INITIALIZER };

	add(&level, &level.subdirs, "", "", 0);
	while (level.subdirs.count) {
		level.dirs = level.subdirs;
		level.subdirs = (struct tree){ 0 };
		parallel_for(level.dirs.count, read_dir, &level);
		tree_free(&level.dirs);
	}
	if (level.files.count)
		qsort(level.files.entries, level.files.count,
		      sizeof(struct tree_entry), compare_paths);
	return level.files;
}

void tree_free(struct tree *tree)
{
	for (size_t i = 0; i < tree->count; i++)
		free(tree->entries[i].path);
	free(tree->entries);
}
