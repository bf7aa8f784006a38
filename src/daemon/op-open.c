// SPDX-License-Identifier: MIT
/* The life of a handle: OPEN, CREATE, FLUSH, FSYNC and RELEASE. */
#include <stdlib.h>
#include <unistd.h>

#include "daemon/caller.h"
#include "daemon/file.h"
#include "daemon/hold.h"
#include "daemon/loop.h"
#include "daemon/mount.h"
#include "daemon/names.h"
#include "daemon/ops.h"
#include "daemon/privs.h"
#include "daemon/storage.h"

static pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;
static CDS_LIST_HEAD(handles);

/* Takes over the caller's hold if it succeeds. */
static int handle_open(fuse_req_t req, struct inode *inode,
		       struct sample *sample, struct fuse_file_info *fi)
{
	int changed = file_revalidate(inode, sample);
	struct handle *handle;

	if (changed < 0)
		return changed;
	handle = malloc(sizeof(*handle));
	if (!handle)
		return -ENOMEM;
	*handle = (struct handle){
		.inode = inode,
		.mapping = inode_mapping(inode),
		.flags = fi->flags,
		.uid = fuse_req_ctx(req)->uid,
		.gid = fuse_req_ctx(req)->gid,
		.readable = (fi->flags & O_ACCMODE) != O_WRONLY,
		.writable = (fi->flags & O_ACCMODE) != O_RDONLY,
		.unchanged = !changed,
	};
	pc_stream_init(&handle->stream, handle->mapping);
	inode_get(inode);
	pthread_mutex_lock(&handles_lock);
	cds_list_add(&handle->link, &handles);
	pthread_mutex_unlock(&handles_lock);

	fi->fh = (uintptr_t)handle;
	fi->direct_io = true;
	fi->noflush = !handle->writable || fs.scratch;

	markers_resolve(inode);
	pthread_mutex_lock(&inode->open_lock);
	inode->nr_handles++;
	markers_open(handle, fi);
	atomic_fetch_add_explicit(&inode->nr_writers, handle->writable,
				  memory_order_relaxed);
	pthread_mutex_unlock(&inode->open_lock);
	return 0;
}

/* An unlinked file's data need not reach the source. */
static int write_back(struct handle *handle)
{
	if (!handle->writable || inode_is_unlinked(handle->inode))
		return 0;
	return file_sync(handle->inode, SYNC_TO_SOURCE);
}

static void handle_close(struct handle *handle)
{
	struct inode *inode = handle->inode;
	bool last_writer;

	markers_close(handle);
	pthread_mutex_lock(&inode->open_lock);
	inode->nr_handles--;
	last_writer = handle->writable &&
		      atomic_fetch_sub_explicit(&inode->nr_writers, 1,
						memory_order_relaxed) == 1;
	pthread_mutex_unlock(&inode->open_lock);

	/* A shared mapping may have written since the last FLUSH. */
	write_back(handle);
	if (last_writer && !inode_is_unlinked(inode))
		storage_drop_behind(inode);

	pthread_mutex_lock(&handles_lock);
	cds_list_del(&handle->link);
	pthread_mutex_unlock(&handles_lock);
	free(handle);
	inode_unhold(inode);
	inode_put(inode);
}

void handles_destroy(void)
{
	struct handle *handle, *next;

	cds_list_for_each_entry_safe(handle, next, &handles, link)
		free(handle);
}

static int rights_needed(int flags)
{
	if (flags & OPEN_FOR_EXEC)
		return X_OK;
	if ((flags & O_ACCMODE) == O_RDONLY)
		return R_OK;
	return (flags & O_ACCMODE) == O_WRONLY ? W_OK : R_OK | W_OK;
}

/* The caller's rights come first, as an open has effects of its own. */
static int hold_for_open(fuse_req_t req, struct inode *inode, int flags,
			 struct sample *sample)
{
	int access = (flags & O_ACCMODE) == O_RDONLY ? O_RDONLY : O_RDWR;
	int fd, err;

	if (!fs.options.shared && !fs.remote)
		return inode_hold_data(inode, access, sample);
	fd = inode_hold(inode, NULL);
	if (fd < 0)
		return fd;
	err = caller_may(req, fd, rights_needed(flags));
	if (!err && fs.remote)
		inode_reopen(inode);
	fd = err ? err : inode_hold_data(inode, access, sample);
	inode_unhold(inode);
	return fd;
}

static int open_file(fuse_req_t req, struct inode *inode,
		     struct fuse_file_info *fi)
{
	struct sample sample;
	int fd = hold_for_open(req, inode, fi->flags, &sample);
	int err;

	if (fd < 0)
		return fd;
	err = fs.remote ? sample_fd_fresh(fd, &sample) : 0;
	if (!err)
		err = handle_open(req, inode, &sample, fi);
	if (err) {
		inode_unhold(inode);
		return err;
	}
	if (!handle_of(fi)->unchanged)
		mount_expire_attributes(inode);
	return 0;
}

void op_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	int err = open_file(req, inode_of(id), fi);

	if (err)
		reply_status(req, err);
	else if (fuse_reply_open(req, fi))
		handle_close(handle_of(fi));
}

static int create_in_source(fuse_req_t req, struct inode *dir, const char *name,
			    mode_t mode, int flags)
{
	int dir_fd = inode_hold(dir, NULL);
	int fd;

	if (dir_fd < 0)
		return dir_fd;
	fd = caller_become_creator(req, &mode);
	if (!fd) {
		fd = SYSCALL(openat(dir_fd, name,
				    O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC,
				    mode & ALLPERMS));
		caller_leave();
	}
	inode_unhold(dir);
	/*
	 * It has appeared outside the mount, and the kernel has checked no
	 * right to it. This has it look the name up again, and open what it
	 * finds.
	 */
	return fd == -EEXIST && !(flags & O_EXCL) ? -ESTALE : fd;
}

/* Takes over fd. */
static int open_created(fuse_req_t req, struct inode *dir, const char *name,
			int fd, struct fuse_file_info *fi,
			struct fuse_entry_param *entry)
{
	struct sample sample;
	int err = sample_fd(fd, &sample);
	struct inode *inode = err ? NULL : inode_obtain(&sample);

	if (!inode) {
		close(fd);
		return err ? err : -ENOMEM;
	}
	inode_hold_with(inode, fd, O_RDWR);
	do
		err = name_add(inode, dir, name, 1, names_clock());
	while (err == -EAGAIN);
	if (!err)
		err = handle_open(req, inode, &sample, fi);
	if (err) {
		inode_unhold(inode);
		inode_put(inode);
		return err;
	}
	privs_set_lacks_caps(inode, true);
	entry_fill(inode, &sample, entry);
	return 0;
}

void op_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
	       struct fuse_file_info *fi)
{
	struct inode *dir = inode_of(parent);
	struct fuse_entry_param entry;
	int fd = create_in_source(req, dir, name, mode, fi->flags);
	int err = fd < 0 ? fd : open_created(req, dir, name, fd, fi, &entry);

	if (err) {
		reply_status(req, err);
	} else if (fuse_reply_create(req, &entry, fi)) {
		handle_close(handle_of(fi));
		entry_abandon(&entry);
	}
}

/* Adds any failure of earlier write-back, which each handle hears of once. */
static void reply_synced(fuse_req_t req, struct handle *handle, int err)
{
	int earlier = pc_stream_error(&handle->stream, handle->mapping);

	reply_status(req, err ? err : earlier);
}

/* pagefsctl run closes its copy of a descriptor after each advice. */
static bool returns_loan(fuse_req_t req, struct handle *handle)
{
	pid_t caller = fuse_req_ctx(req)->pid;

	return caller && atomic_compare_exchange_strong_explicit(
				 &handle->borrower, &caller, 0,
				 memory_order_relaxed, memory_order_relaxed);
}

void op_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);

	(void)id;
	if (returns_loan(req, handle)) {
		reply_status(req, 0);
		return;
	}
	/* A source that keeps writers waiting for memory stalls this too. */
	if (handle->writable && inode_is_dirty(handle->inode) &&
	    !loop_may_wait(req))
		return;
	reply_synced(req, handle, write_back(handle));
}

void op_fsync(fuse_req_t req, fuse_ino_t id, int datasync,
	      struct fuse_file_info *fi)
{
	if (!fs.scratch) {
		if (!loop_may_wait(req))
			return;
		loop_hand_over();
	}
	reply_synced(
		req, handle_of(fi),
		file_sync(inode_of(id), datasync ? SYNC_DATA : SYNC_DURABLE));
}

void op_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	(void)id;
	handle_close(handle_of(fi));
	reply_status(req, 0);
}
