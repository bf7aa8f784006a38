/* SPDX-License-Identifier: MIT */
/* The mount that this process serves. */
#ifndef DAEMON_MOUNT_H
#define DAEMON_MOUNT_H

#include <fuse_lowlevel.h>
#include <pthread.h>

#include "daemon/options.h"

struct mount {
	/* Fixed once requests are served. */
	struct fuse_session *session;
	struct pc_cache *cache;
	struct inode *root;
	char *source, *mountpoint; /* absolute; source is NULL for scratch */
	uid_t uid; /* the mount's owner */
	gid_t gid;
	bool scratch;
	bool remote; /* others may serve the source too: NFS, FUSE, ... */
	uint64_t max_file_size; /* our own RLIMIT_FSIZE */

	/*
	 * Guards options.cache.tunables and options.given. Nothing else in
	 * there changes or may be stored to, as it is read without the lock.
	 */
	pthread_mutex_t options_lock;
	struct options options;
};

extern struct mount fs;

/* Opens the source, or makes the scratch directory, and starts the cache. */
int mount_setup(struct why *why);
/* Writes everything back and frees it. Fails if data was lost. */
int mount_teardown(void);

/*
 * Writes back every file, durably. Success means that nothing written before
 * the call would be lost if the daemon ended now.
 */
int mount_sync(void);

#endif
