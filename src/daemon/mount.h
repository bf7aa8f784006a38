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
	dev_t dev; /* of the source's top directory */
	uint64_t max_file_size; /* our own RLIMIT_FSIZE */

	/*
	 * Guards options.cache.tunables and options.given. Nothing else in
	 * there changes or may be stored to, as it is read without the lock.
	 */
	pthread_mutex_t options_lock;
	struct options options;
};

extern struct mount fs;

/*
 * Checks the two paths, opens the source or makes the scratch directory, and
 * starts the cache. fs.options and fs.scratch are set already.
 */
int mount_setup(const char *source, const char *mountpoint, struct why *why);
/* The last write-back. Logs each file whose data is lost, and then fails. */
int mount_save(void);
/* Undoes as much as mount_setup() did. */
void mount_teardown(void);

/*
 * Writes back every file, durably. Success means that nothing written before
 * the call would be lost if the daemon ended now.
 */
int mount_sync(void);

/* Has the kernel send us what programs have written to shared mappings. */
void mount_collect_mapped_writes(void);

/* Has the kernel ask again for an inode's attributes. Locks no page. */
void mount_expire_attributes(struct inode *inode);

/* True if path is dir or lies below it. Both are canonical. */
bool path_is_within(const char *path, const char *dir);

#endif
