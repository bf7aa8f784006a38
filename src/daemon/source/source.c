// SPDX-License-Identifier: MIT
/* Checks the paths of a new mount, and opens its source as the right kind. */
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "common/escape.h"
#include "daemon/source/internal.h"

int resolve_directory(const char *role, const char *path, char **resolved,
		      struct why *why)
{
	struct stat st = { 0 };
	int err;

	*resolved = realpath(path, NULL);
	err = !*resolved || stat(*resolved, &st) ? -errno : 0;
	if (!err && !S_ISDIR(st.st_mode))
		err = -ENOTDIR;
	if (err == -ENOTCONN)
		return explain(
			why, err,
			"%s %s: a dead mount is there; remove it with 'fusermount3 -u'",
			role, ESCAPED(path));
	if (err)
		return explain(why, err, "%s %s: %s", role, ESCAPED(path),
			       strerror(-err));
	return 0;
}

/*
 * How many levels a resolved path lies below dir, or -1 if it does not. This
 * compares inodes, since a bind mount gives one directory several paths.
 */
static int depth_below(const char *path, const char *dir)
{
	char ancestor[PATH_MAX];
	struct stat top, st;

	if (stat(dir, &top))
		return -1;
	snprintf(ancestor, sizeof(ancestor), "%s", path);
	for (int depth = 0;; depth++) {
		char *slash = strrchr(ancestor, '/');

		if (!stat(*ancestor ? ancestor : "/", &st) &&
		    st.st_dev == top.st_dev && st.st_ino == top.st_ino)
			return depth;
		if (!slash)
			return -1;
		*slash = '\0';
	}
}

/* Takes over path if it succeeds. */
static int open_directory(char *path, struct pc_cache *cache,
			  struct source **sourcep)
{
	struct source *source;
	struct statfs fs = { 0 };
	int fd = SYSCALL(access(path, X_OK));

	if (!fd)
		fd = SYSCALL(open(path, O_PATH | O_CLOEXEC));
	if (fd < 0)
		return fd;
	source = malloc(sizeof(*source));
	if (!source) {
		close(fd);
		return -ENOMEM;
	}
	*source = (struct source){ .ops = &network_source_ops,
				   .cache = cache,
				   .path = path,
				   .root_fd = fd };
	if (!fstatfs(fd, &fs) && !is_network_type(fs.f_type)) {
		source->ops = &local_source_ops;
		source->multigrain = local_is_multigrain(fs.f_type);
	}
	source->numbers_by_name = fs.f_type == FUSE_SUPER_MAGIC;
	*sourcep = source;
	return 0;
}

static int open_path(const char *given, const char *mountpoint,
		     struct pc_cache *cache, struct source **sourcep,
		     struct why *why)
{
	char *path;
	int err = resolve_directory("source", given, &path, why);

	if (!err && depth_below(mountpoint, path) > 0)
		err = explain(
			why, -EINVAL,
			"mount point %s is inside the source, so the mount would contain itself",
			ESCAPED(mountpoint));
	else if (!err && (err = open_directory(path, cache, sourcep)))
		explain(why, err, "source %s: %s", ESCAPED(given),
			strerror(-err));
	if (err)
		free(path);
	return err;
}

static int open_none(const struct options *options, const char *mountpoint,
		     struct pc_cache *cache, struct source **sourcep,
		     struct why *why)
{
	char *dir;
	int err = resolve_directory("swap_dir", options->swap_dir, &dir, why);

	if (!err && depth_below(dir, mountpoint) >= 0)
		err = explain(
			why, -EINVAL,
			"the mount would cover swap_dir %s: choose another",
			ESCAPED(dir));
	if (!err)
		err = scratch_open(dir, !options->noswap, cache, sourcep, why);
	free(dir);
	return err;
}

/* A write that is too large must fail at once, and not kill us later. */
static uint64_t raise_file_size_limit(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_FSIZE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_FSIZE, &limit);
	signal(SIGXFSZ, SIG_IGN);
	return limit.rlim_max;
}

int source_open(const char *path, const char *mountpoint,
		const struct options *options, struct pc_cache *cache,
		struct source **sourcep, struct why *why)
{
	uint64_t max_file_size = raise_file_size_limit();
	struct source_attr root;
	int err = options->cache.scratch ?
			  open_none(options, mountpoint, cache, sourcep, why) :
			  open_path(path, mountpoint, cache, sourcep, why);

	if (err)
		return err;
	err = source_stat((*sourcep)->root_fd, &root);
	if (err)
		return explain(why, err, "source %s: %s", ESCAPED(path),
			       strerror(-err));
	(*sourcep)->dev = root.st.st_dev;
	(*sourcep)->single_threaded = options->max_threads == 1;
	(*sourcep)->noatime = options->noatime;
	(*sourcep)->shared = options->shared;
	(*sourcep)->max_file_size = max_file_size;
	return 0;
}

int source_note_mount(struct source *source, const char *mountpoint)
{
	struct source_attr attr;
	int err = source_statx(AT_FDCWD, mountpoint, AT_STATX_DONT_SYNC, &attr);

	if (!err)
		source->mount_dev = attr.st.st_dev;
	return err;
}

int source_syncfs(struct source *source)
{
	int fd = SYSCALL(openat(source->root_fd, ".", O_RDONLY | O_CLOEXEC));
	int err;

	if (fd == -EACCES) {
		sync();
		return 0;
	}
	if (fd < 0)
		return fd;
	err = SYSCALL(syncfs(fd));
	close(fd);
	return err;
}
