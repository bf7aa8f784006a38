/* SPDX-License-Identifier: MIT */
/* Open regular files. A directory's fi->fh is another type, op-dir.c's own. */
#ifndef DAEMON_FILE_H
#define DAEMON_FILE_H

#include "daemon/inode.h"

/* Has a reference to its inode and a hold on it. The inode has a mapping. */
struct handle {
	struct inode *inode;
	struct pc_mapping *mapping;
	struct pc_stream stream;
	struct cds_list_head link; /* among all handles */
	int flags; /* as opened */
	uid_t uid; /* who opened it */
	gid_t gid;
	bool readable, writable;
	bool unchanged; /* the open found the source as the cache knew it */
	bool kernel_has_it; /* markers.c's */
	_Atomic pid_t borrower; /* a thread whose next FLUSH is no close */
};

/* The kernel's own flag for an open on behalf of execve(2). */
#define OPEN_FOR_EXEC 040

static inline struct handle *handle_of(const struct fuse_file_info *fi)
{
	return (struct handle *)(uintptr_t)fi->fh;
}

/*
 * Checks a regular file against a fresh sample of the source, as an open does,
 * and gives it a mapping if it has none. Needs a hold. Returns 1 if the file
 * has changed outside the mount, 0 if not, or an error.
 */
int file_revalidate(struct inode *inode, struct sample *sample);

/*
 * Turns a sample into the attributes to report, first dropping what is cached
 * of a file that has changed outside the mount.
 */
void file_attributes(struct inode *inode, struct sample *sample);

/* Sets the size of a revalidated file that is held for writing. */
int file_truncate(struct inode *inode, uint64_t size);

enum sync_level {
	SYNC_TO_SOURCE,
	SYNC_DATA, /* and fdatasync */
	SYNC_DURABLE, /* and fsync */
};

/* Writes back one inode. It need not be open, or have a mapping. */
int file_sync(struct inode *inode, enum sync_level level);

#endif
