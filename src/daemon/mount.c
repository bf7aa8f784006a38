// SPDX-License-Identifier: MIT
/* The order in which a mount's parts start and stop. */
#include "daemon/mount.h"

#include <stdlib.h>
#include <string.h>

#include "common/escape.h"
#include "common/size.h"
#include "daemon/background.h"
#include "daemon/control/control.h"
#include "daemon/fuse/loop.h"

static int start_cache(struct pagefs *fs, struct why *why)
{
	int err = pc_cache_new(&fs->options.cache, &fs->cache);

	if (!err)
		return 0;
	fs->cache = NULL;
	return explain(why, err, "cannot set up a cache of %s: %s",
		       SIZE_TEXT(fs->options.cache.tunables.cache_size),
		       strerror(-err));
}

static int set_up(struct pagefs *fs, const char *source, const char *mountpoint,
		  struct why *why)
{
	struct options *options = &fs->options;
	int err = creds_init();

	if (err)
		return explain(why, err, "cannot read our credentials: %s",
			       strerror(-err));
	err = resolve_directory("mount point", mountpoint, &fs->mountpoint,
				why);
	if (!err)
		err = start_cache(fs, why);
	if (!err)
		err = source_open(source, fs->mountpoint, options, fs->cache,
				  &fs->source, why);
	if (err)
		return err;
	/* A name that another machine creates must show at the next open. */
	if (!options_given(options, "negative_timeout") &&
	    !fs->source->ops->caches_attrs)
		options->negative_timeout_ms = options->entry_timeout_ms;
	err = inode_table_init(&fs->inodes, fs->source,
			       options->cache.tunables.cache_size);
	if (err)
		return explain(why, err, "source %s: %s", ESCAPED(source),
			       strerror(-err));
	return 0;
}

/* Undoes as much as set_up() did. */
static void tear_down(struct pagefs *fs)
{
	inode_table_destroy(&fs->inodes);
	if (fs->cache)
		pc_cache_free(fs->cache);
	if (fs->source)
		fs->source->ops->close(fs->source);
	creds_free();
	free(fs->mountpoint);
}

static int serve(struct pagefs *fs, struct why *why)
{
	int err = SYSCALL(chdir("/"));

	if (!err)
		err = loop_start(fs->session, fs->options.max_threads);
	if (err)
		return explain(why, err, "cannot start serving: %s",
			       strerror(-err));
	if (loop_wait())
		notify_flush_mappings(fs);
	err = loop_end();
	if (err)
		explain(why, err, "cannot read requests: %s", strerror(-err));
	if (inode_table_save(&fs->inodes))
		err = explain(why, -EIO, "not all data reached the source");
	return err;
}

int mount_and_serve(const char *source, const char *mountpoint,
		    const struct options *options, struct why *why)
{
	struct pagefs fs = {
		.owner = geteuid(),
		.on_ready = background_ready,
		.options_lock = PTHREAD_MUTEX_INITIALIZER,
		.options = *options,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	int err = set_up(&fs, source, mountpoint, why);

	if (!err) {
		loop_catch_signals();
		err = session_mount(&fs, control_ioctl, why);
	}
	if (!err) {
		err = serve(&fs, why);
		session_end(&fs);
	}
	tear_down(&fs);
	return err;
}
