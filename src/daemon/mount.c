// SPDX-License-Identifier: MIT
/* The order in which a mount's parts start and stop. */
#include "daemon/mount.h"

#include <stdlib.h>
#include <string.h>

#include "common/escape.h"
#include "common/size.h"
#include "daemon/background.h"
#include "daemon/control/control.h"
#include "daemon/deadline.h"
#include "daemon/inode/pins.h"
#include "daemon/source/mount-table.h"

static int start_cache(struct pagefs *fs, struct why *why)
{
	struct pc_config config = options_cache_config(&fs->options);
	int err = pc_cache_new(&config, &fs->cache);

	if (!err)
		return 0;
	fs->cache = NULL;
	return explain(why, err, "cannot set up a cache of %s: %s",
		       SIZE_TEXT(fs->options.cache.tunables.cache_size),
		       strerror(-err));
}

/* Scratch mounts all have one source, "none". */
static bool is_mounted_there(const char *source, const char *mountpoint)
{
	char *resolved =
		strcmp(source, "none") != 0 ? realpath(source, NULL) : NULL;
	struct mount_entry mount;
	bool mounted = !mount_at_path(mountpoint, 0, &mount) &&
		       mount.depth == strlen(mountpoint) &&
		       !strcmp(mount.type, "fuse.pagefs") &&
		       !strcmp(mount.source, resolved ?: source);

	free(resolved);
	return mounted;
}

static int find_mountpoint(struct pagefs *fs, const char *source,
			   const char *mountpoint, struct why *why)
{
	int err;

	if (is_premounted(mountpoint)) {
		fs->mountpoint = strdup(mountpoint);
		return fs->mountpoint ?
			       0 :
			       explain(why, -ENOMEM, "%s", strerror(ENOMEM));
	}
	err = resolve_directory("mount point", mountpoint, &fs->mountpoint,
				why);
	if (!err && is_mounted_there(source, fs->mountpoint))
		return explain(why, -EBUSY, "%s is already mounted on %s",
			       ESCAPED(source), ESCAPED(mountpoint));
	return err;
}

static int set_up(struct pagefs *fs, const char *source, const char *mountpoint,
		  struct why *why)
{
	struct options *options = &fs->options;
	int err = creds_init(options->shared);

	if (err)
		return explain(why, err, "cannot read our credentials: %s",
			       strerror(-err));
	err = find_mountpoint(fs, source, mountpoint, why);
	if (!err)
		err = start_cache(fs, why);
	if (!err)
		err = source_open(source, fs->mountpoint, options, fs->cache,
				  &fs->source, why);
	if (err)
		return err;
	fs->has_attr_timeout = options_given(options, "attr_timeout");
	fs->has_entry_timeout = options_given(options, "entry_timeout");
	fs->has_negative_timeout = options_given(options, "negative_timeout");
	fs->source_locks = fs->source->ops->stores_data &&
			   (options->locks == LOCKS_BY_SOURCE_TYPE ?
				    source_has_shared_locks(fs->source) :
				    options->locks == LOCKS_SOURCE);

	err = inode_table_init(&fs->inodes, fs->source,
			       options->cache.tunables.cache_size);
	if (err)
		return explain(why, err, "source %s: %s", ESCAPED(source),
			       strerror(-err));
	trust_set_period(&fs->inodes, options->live.revalidate_ms);
	calls.timeout_ns = options->live.source_timeout_ms * NS_PER_MS;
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

/* Each helper may wait for the kernel, so they end while it is still served. */
static int start_threads(struct pagefs *fs, const struct loop_hooks *hooks)
{
	int err = kernel_cache_start(fs);

	if (err)
		return err;
	err = housekeeper_start(fs);
	if (err)
		goto stop_kernel_cache;
	err = loop_start(fs->session, fs->options.max_threads, hooks);
	if (!err)
		return 0;

	housekeeper_stop(fs);
stop_kernel_cache:
	kernel_cache_stop(fs);
	return err;
}

static int serve(struct pagefs *fs, struct why *why)
{
	struct loop_hooks hooks = request_hooks(fs);
	int err;

	pins_init(&fs->inodes);
	err = SYSCALL(chdir("/")) ?: start_threads(fs, &hooks);
	if (err)
		return explain(why, err, "cannot start serving: %s",
			       strerror(-err));

	loop_wait();
	deadline_start(fs);
	/* Any step below may wait for one stalled file until the deadline. */
	if (fs->source->ops->stores_data)
		pc_hurry_writeback(fs->cache);
	if (loop_signalled())
		notify_flush_mappings(fs);
	housekeeper_stop(fs);
	kernel_cache_stop(fs);
	err = loop_end();
	if (err)
		explain(why, err, "cannot read requests: %s", strerror(-err));
	if (inode_table_save(&fs->inodes))
		err = explain(why, -EIO, "not all data reached the source");
	pins_destroy(&fs->inodes);
	deadline_note_result(err ? EXIT_FAILURE : EXIT_SUCCESS);
	return err;
}

int mount_and_serve(const char *source, const char *mountpoint,
		    const struct options *options, struct why *why)
{
	struct pagefs fs = {
		.owner = geteuid(),
		.on_ready = background_ready,
		.control = control_ioctl,
		.options_lock = PTHREAD_MUTEX_INITIALIZER,
		.options = *options,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	int err = set_up(&fs, source, mountpoint, why);

	if (!err) {
		loop_catch_signals();
		err = session_mount(&fs, why);
	}
	if (!err) {
		err = serve(&fs, why);
		session_end(&fs);
	}
	tear_down(&fs);
	deadline_cancel();
	return err;
}
