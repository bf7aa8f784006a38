/* SPDX-License-Identifier: MIT */
/* Marker pages: how the daemon learns of a plain fadvise(DONTNEED). */
#ifndef DAEMON_MARKERS_H
#define DAEMON_MARKERS_H

#include <fuse_lowlevel.h>
#include <stdatomic.h>
#include <stdbool.h>

struct handle;
struct inode;

/* Part of an inode. Zero is its first state. */
struct markers {
	/* Handles that the kernel may still use. Ahead of inode->nr_handles. */
	atomic_uint nr_open;
	/* Its sole handle has markers, and has done nothing that we saw. */
	atomic_bool watching;
	/* Set before watching. */
	_Atomic uint64_t placed_at, last_index;
};

/*
 * For every new handle, with inode->open_lock held and before the reply, whose
 * flags it may set. Call markers_resolve() before taking that lock.
 */
void markers_open(struct handle *handle, struct fuse_file_info *fi);
/*
 * As soon as the kernel is done with a handle. Does not wait, and does nothing
 * the second time.
 */
void markers_close(struct handle *handle);
/* The same, for loop_on_release(). */
void markers_released(uint64_t fh);
/* For each request that could explain why markers are gone. */
void markers_spoil(struct inode *inode);

/*
 * Waits until the handles closed so far, of one inode or with NULL of all, have
 * had their effect. Hold no lock.
 */
void markers_resolve(const struct inode *inode);

/* The NOTIFY_REPLY handler. */
void markers_retrieved(fuse_req_t req, void *cookie, fuse_ino_t id,
		       off_t offset, struct fuse_bufvec *data);

uint64_t markers_drops(void);

#endif
