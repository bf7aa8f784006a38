// SPDX-License-Identifier: MIT
/* Sets the mount's state up, writes it back, and takes it down. */
#include "daemon/mount.h"

#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/escape.h"
#include "common/size.h"
#include "daemon/caller.h"
#include "daemon/file.h"
#include "daemon/hold.h"
#include "daemon/ops.h"
#include "daemon/scratch.h"

struct mount fs = { .options_lock = PTHREAD_MUTEX_INITIALIZER };

bool path_is_within(const char *path, const char *dir)
{
	size_t length = strcmp(dir, "/") != 0 ? strlen(dir) : 0;

	return !strncmp(path, dir, length) &&
	       (!path[length] || path[length] == '/');
}

static int resolve_directory(const char *role, const char *path,
			     char **resolved, struct why *why)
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

static bool is_remote(int fd)
{
	static const uint32_t types[] = {
		NFS_SUPER_MAGIC,   FUSE_SUPER_MAGIC, CIFS_SUPER_MAGIC,
		SMB2_SUPER_MAGIC,  CEPH_SUPER_MAGIC, V9FS_MAGIC,
		AFS_SUPER_MAGIC,   AFS_FS_MAGIC,     CODA_SUPER_MAGIC,
		OCFS2_SUPER_MAGIC, 0x01161970, /* GFS2 */
		0x0bd00bd0, /* Lustre */
		0x19830326, /* BeeGFS */
		0x47504653, /* GPFS */
	};
	struct statfs st;

	if (fstatfs(fd, &st))
		return true;
	for (size_t i = 0; i < sizeof(types) / sizeof(types[0]); i++)
		if ((uint32_t)st.f_type == types[i])
			return true;
	return false;
}

/* It is opened before mounting, so the mount may cover it. */
static int open_source(const char *source, struct why *why)
{
	int fd = resolve_directory("source", source, &fs.source, why);

	if (fd)
		return fd;
	if (strcmp(fs.mountpoint, fs.source) != 0 &&
	    path_is_within(fs.mountpoint, fs.source))
		return explain(
			why, -EINVAL,
			"mount point %s is inside the source, so the mount would contain itself",
			ESCAPED(fs.mountpoint));
	fd = SYSCALL(access(fs.source, X_OK));
	if (!fd)
		fd = SYSCALL(open(fs.source, O_PATH | O_CLOEXEC));
	if (fd < 0)
		return explain(why, fd, "source %s: %s", ESCAPED(source),
			       strerror(-fd));
	fs.remote = is_remote(fd);
	return fd;
}

static int open_scratch(struct why *why)
{
	char *dir;
	int result =
		resolve_directory("swap_dir", fs.options.swap_dir, &dir, why);

	if (!result && path_is_within(dir, fs.mountpoint))
		result = explain(
			why, -EINVAL,
			"the mount would cover swap_dir %s: choose another",
			ESCAPED(dir));
	if (!result && !fs.options.noswap)
		result = swap_add(dir, why);
	if (!result)
		result = scratch_create(dir, why);
	free(dir);
	return result;
}

/* A write that is too large must fail, at once, and not kill us later. */
static void raise_file_size_limit(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_FSIZE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_FSIZE, &limit);
	fs.max_file_size = limit.rlim_max;
	signal(SIGXFSZ, SIG_IGN);
}

static int start_cache(struct why *why)
{
	int err = pc_cache_new(&fs.options.cache, &fs.cache);

	if (!err)
		return 0;
	fs.cache = NULL;
	return explain(why, err, "cannot set up a cache of %s: %s",
		       SIZE_TEXT(fs.options.cache.tunables.cache_size),
		       strerror(-err));
}

int mount_setup(const char *source, const char *mountpoint, struct why *why)
{
	int fd, err;

	fs.uid = geteuid();
	fs.gid = getegid();
	hold_setup();
	raise_file_size_limit();
	err = caller_setup();
	if (err)
		return explain(why, err, "cannot read our credentials: %s",
			       strerror(-err));
	err = resolve_directory("mount point", mountpoint, &fs.mountpoint, why);
	if (!err)
		err = start_cache(why);
	if (err)
		return err;
	fd = fs.scratch ? open_scratch(why) : open_source(source, why);
	if (fd < 0)
		return fd;
	/* A name that another machine creates must show at the next open. */
	if (!options_given(&fs.options, "negative_timeout") && !fs.remote)
		fs.options.negative_timeout_ms = fs.options.entry_timeout_ms;
	err = inode_table_init(fd);
	if (err) {
		close(fd);
		return explain(why, err, "source %s: %s", ESCAPED(source),
			       strerror(-err));
	}
	return 0;
}

static bool has_writers(struct inode *inode)
{
	return atomic_load_explicit(&inode->nr_writers, memory_order_relaxed);
}

/* Goes on after a failure, and keeps the first in *arg. */
static int sync_inode(struct inode *inode, void *arg)
{
	int *first = arg;
	int err;

	if (inode_is_unlinked(inode) ||
	    (!inode_is_dirty(inode) && !has_writers(inode)))
		return 0;
	/* syncfs misses some servers, and filesystems mounted below. */
	err = file_sync(inode, fs.remote || inode->dev != fs.dev ?
				       SYNC_DURABLE :
				       SYNC_TO_SOURCE);
	if (!*first)
		*first = err;
	return 0;
}

static int sync_source(void)
{
	int fd = SYSCALL(
		openat(inode_any_fd(fs.root), ".", O_RDONLY | O_CLOEXEC));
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

int mount_sync(void)
{
	int first = 0, err;

	if (fs.scratch || fs.options.read_only)
		return 0;
	inode_for_each_mapped(sync_inode, &first);
	err = sync_source();
	return first ? first : err;
}

static int launder(struct inode *inode, void *unused)
{
	(void)unused;
	if (has_writers(inode))
		fuse_lowlevel_notify_inval_inode(fs.session, inode_id(inode), 0,
						 0);
	return 0;
}

void mount_collect_mapped_writes(void)
{
	if (!fs.scratch)
		inode_for_each_mapped(launder, NULL);
}

void mount_expire_attributes(struct inode *inode)
{
	fuse_lowlevel_notify_inval_inode(fs.session, inode_id(inode), -1, 0);
}

static int save_inode(struct inode *inode, void *arg)
{
	char path[PATH_MAX];
	int err = 0;

	sync_inode(inode, &err);
	if (err) {
		log_error("data written to %s%s is lost: %s",
			  ESCAPED(fs.source),
			  ESCAPED(inode_path(inode, path, sizeof(path))),
			  strerror(-err));
		*(int *)arg = err;
	}
	return 0;
}

int mount_save(void)
{
	int err = 0;

	if (!fs.scratch)
		inode_for_each_mapped(save_inode, &err);
	return err;
}

void mount_teardown(void)
{
	handles_destroy();
	dirs_destroy();
	inode_table_destroy();
	if (fs.cache)
		pc_cache_free(fs.cache);
	swap_forget();
	scratch_remove();
	caller_teardown();
	free(fs.source);
	free(fs.mountpoint);
}
