// SPDX-License-Identifier: MIT
/*
 * The housekeeper is a thread that sleeps until the mount table changes, or
 * until a descriptor keeps a mount below the source busy.
 */

#include <poll.h>
#include <sys/eventfd.h>

#include "daemon/fuse/ops.h"
#include "daemon/source/mount-table.h"
#include "util/thread.h"

/* A descriptor is closed after one or two of these without use. */
#define EXPIRY_NS NS_PER_SECOND

/*
 * The kernel is told from our own thread, as a request may hold the root's
 * lock.
 */
void follow_source(struct pagefs *fs)
{
	if (!inode_table_follow_source(&fs->inodes))
		return;
	atomic_store(&fs->housekeeper.source_moved, true);
	eventfd_write(fs->inodes.wake_fd, 1);
}

/*
 * A remount tells a daemon nothing. Only a change counts, as a daemon that is
 * not root cannot get all of its flags into the table.
 */
static void follow_mount_flags(struct pagefs *fs)
{
	struct mount_entry mount;

	if (mount_of_pagefs(fs->source->mount_dev, &mount) ||
	    mount.flags == fs->housekeeper.table_flags)
		return;
	fs->housekeeper.table_flags = mount.flags;
	atomic_store(&fs->inodes.mount_flags, mount.flags);
}

static void *housekeeper_main(void *arg)
{
	struct pagefs *fs = arg;
	struct housekeeper *keeper = &fs->housekeeper;
	uint64_t expire_at = 0;

	while (!atomic_load(&keeper->stopping)) {
		struct pollfd fds[] = { { keeper->mount_table_fd, POLLPRI, 0 },
					{ fs->inodes.wake_fd, POLLIN, 0 } };
		eventfd_t count;

		poll(fds, 2, expire_at ? (int)(EXPIRY_NS / NS_PER_MS) : -1);
		if (fds[0].revents) {
			follow_mount_flags(fs);
			follow_source(fs);
		}
		if (!eventfd_read(fs->inodes.wake_fd, &count) && !expire_at)
			expire_at = clock_now() + EXPIRY_NS;
		if (atomic_exchange(&keeper->source_moved, false))
			refresh_tree(fs, fs->inodes.root);
		if (expire_at && clock_now() >= expire_at)
			expire_at = inode_table_expire_fds(&fs->inodes) ?
					    clock_now() + EXPIRY_NS :
					    0;
	}
	return NULL;
}

int housekeeper_start(struct pagefs *fs)
{
	struct housekeeper *keeper = &fs->housekeeper;
	struct mount_entry mount;
	int err;

	keeper->mount_table_fd =
		SYSCALL(open(MOUNT_TABLE, O_RDONLY | O_CLOEXEC));
	if (keeper->mount_table_fd < 0)
		return keeper->mount_table_fd;
	if (!mount_of_pagefs(fs->source->mount_dev, &mount))
		keeper->table_flags = mount.flags;
	atomic_store(&fs->inodes.mount_flags, is_premounted(fs->mountpoint) ?
						      keeper->table_flags :
						      fs->options.mount_flags);

	err = spawn_thread(&keeper->thread, "housekeeper", housekeeper_main,
			   fs);
	if (err)
		close(keeper->mount_table_fd);
	return err;
}

void housekeeper_stop(struct pagefs *fs)
{
	atomic_store(&fs->housekeeper.stopping, true);
	eventfd_write(fs->inodes.wake_fd, 1);
	pthread_join(fs->housekeeper.thread, NULL);
	close(fs->housekeeper.mount_table_fd);
}
