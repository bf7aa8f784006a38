// SPDX-License-Identifier: MIT
/* Checks the paths of a new mount, and opens its source as the right kind. */
#include <fnmatch.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "common/escape.h"
#include "daemon/source/internal.h"
#include "daemon/source/mount-table.h"

bool is_premounted(const char *mountpoint)
{
	return !fnmatch("/dev/fd/[0-9]*", mountpoint, FNM_PATHNAME);
}

int resolve_directory(const char *role, const char *path, char **resolved,
		      struct why *why)
{
	struct source_attr attr = { 0 };
	int err;

	*resolved = realpath(path, NULL);
	/* For a second, a cached answer would hide that a mount is dead. */
	err = *resolved ? source_stat_at_afresh(AT_FDCWD, *resolved, &attr) :
			  -errno;
	if (!err && !S_ISDIR(attr.st.st_mode))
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

/* O_DIRECTORY has an automount point fire. */
static int open_root(const char *path)
{
	int fd = SYSCALL(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
	int err = fd < 0 ? fd : SYSCALL(access(path, X_OK));

	if (err && fd >= 0)
		close(fd);
	return err ? err : fd;
}

/* Finds out what kind of filesystem root_fd is on. */
static void classify(struct source *source)
{
	struct mount_entry mount;
	struct statfs fs = { 0 };
	bool local =
		!fstatfs(source->root_fd, &fs) && !is_network_type(fs.f_type);

	source->ops = local ? &local_source_ops : &network_source_ops;
	source->multigrain = local && local_is_multigrain(fs.f_type);
	source->numbers_by_name = fs.f_type == FUSE_SUPER_MAGIC;
	source->read_only = fs.f_flags & ST_RDONLY;
	if (!mount_at_path(source->path, source->mount_dev, &mount))
		source->mount_depth = mount.depth;
}

/* Takes over path if it succeeds. */
static int open_directory(char *path, struct pc_cache *cache,
			  struct source **sourcep)
{
	struct source *source;
	int fd = open_root(path);

	if (fd < 0)
		return fd;
	source = malloc(sizeof(*source));
	if (!source) {
		close(fd);
		return -ENOMEM;
	}
	*source =
		(struct source){ .cache = cache, .path = path, .root_fd = fd };
	classify(source);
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
	(*sourcep)->mount_id = root.mount_id;
	(*sourcep)->single_threaded = options->max_threads == 1;
	(*sourcep)->shared = options->shared;
	(*sourcep)->max_file_size = max_file_size;
	return 0;
}

/* A mount that was made for us has no path that we know, but is the newest. */
int source_note_mount(struct source *source, const char *mountpoint)
{
	struct mount_entry mount;
	struct source_attr attr;
	int err;

	if (is_premounted(mountpoint)) {
		if (!mount_of_pagefs(0, &mount))
			source->mount_dev = mount.dev;
		return 0;
	}
	err = source_statx(AT_FDCWD, mountpoint, AT_STATX_DONT_SYNC, &attr);
	if (!err)
		source->mount_dev = attr.st.st_dev;
	return err;
}

/*
 * When the source is unmounted, its path leads into a mount that is nearer the
 * root: to the directory that the source used to hide. We never follow that.
 */
bool source_follow(struct source *source)
{
	struct mount_entry mount;
	struct source_attr root;
	bool moved;
	int fd;

	if (!source->ops->stores_data ||
	    mount_at_path(source->path, source->mount_dev, &mount) ||
	    mount.id == source->mount_id || mount.depth < source->mount_depth)
		return false;
	fd = open_root(source->path);
	if (fd < 0)
		return false;

	/* The table may have changed again. If so, we will be called again. */
	moved = !mount_at_path(source->path, source->mount_dev, &mount) &&
		!source_stat(fd, &root) && root.mount_id == mount.id &&
		mount.id != source->mount_id &&
		mount.depth >= source->mount_depth &&
		dup3(fd, source->root_fd, O_CLOEXEC) >= 0;
	close(fd);
	if (moved) {
		source->dev = root.st.st_dev;
		source->mount_id = root.mount_id;
		classify(source);
	}
	return moved;
}

/* Nothing tells whether a FUSE daemon has locks, so we go by its name. */
bool source_has_shared_locks(struct source *source)
{
	static const char *const with_locks[] = {
		"fuse.glusterfs",
		"fuse.ceph-fuse",
		"fuse.juicefs",
		"fuse.mfs",
		NULL,
	};
	struct mount_entry mount;

	if (!source->numbers_by_name)
		return source->ops->caches_attrs;
	if (mount_at_path(source->path, source->mount_dev, &mount))
		return false;
	for (const char *const *type = with_locks; *type; type++)
		if (!strcmp(mount.type, *type))
			return true;
	return false;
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
