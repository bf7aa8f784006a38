// SPDX-License-Identifier: MIT
/* The life of a handle: OPEN, CREATE, FLUSH, FSYNC and RELEASE. */
#include <stdlib.h>

#include "daemon/fuse/ops.h"

/* Needs a descriptor, and a file that has been revalidated. */
static int handle_open(fuse_req_t req, struct inode *inode,
		       struct fuse_file_info *fi)
{
	struct pagefs *fs = fs_of(req);
	struct handle *handle = malloc(sizeof(*handle));

	if (!handle)
		return -ENOMEM;
	*handle = (struct handle){
		.fs = fs,
		.inode = inode,
		.mapping = inode_mapping(inode),
		.flags = fi->flags,
		.uid = fuse_req_ctx(req)->uid,
		.gid = fuse_req_ctx(req)->gid,
		.writable = (fi->flags & O_ACCMODE) != O_RDONLY,
	};
	pc_ra_init(&handle->ra, handle->mapping);
	inode_get(inode);
	inode_fds_opened(inode, handle->uid);
	if (!inode_may_keep_fds(inode, FD_USEFUL))
		inode_save_handle(inode);
	atomic_fetch_add_explicit(&inode->data.nr_writers, handle->writable,
				  memory_order_relaxed);
	pthread_mutex_lock(&fs->lock);
	cds_list_add(&handle->link, &fs->handles);
	pthread_mutex_unlock(&fs->lock);

	fi->fh = (uintptr_t)handle;
	fi->direct_io = true;
	fi->noflush = !handle->writable;
	atomic_fetch_add_explicit(&inode->kernel.nr_writers, handle->writable,
				  memory_order_relaxed);
	markers_open(req, handle, fi);
	return 0;
}

/* An unlinked file's data need not reach the source. */
static int write_back(struct handle *handle)
{
	if (!handle->writable || inode_is_unlinked(handle->inode))
		return 0;
	return inode_sync(handle->inode, SYNC_TO_SOURCE);
}

void handle_note_release(struct handle *handle)
{
	struct inode_kernel *kernel = &handle->inode->kernel;

	if (handle->released)
		return;
	handle->released = true;
	atomic_fetch_sub_explicit(&kernel->nr_writers, handle->writable,
				  memory_order_relaxed);
	atomic_fetch_sub_explicit(&kernel->nr_handles, 1, memory_order_acq_rel);
}

static void handle_close(struct handle *handle)
{
	struct inode *inode = handle->inode;
	struct pagefs *fs = handle->fs;

	handle_note_release(handle);
	/* A shared mapping may have written since the last FLUSH. */
	write_back(handle);
	if (handle->writable &&
	    atomic_fetch_sub_explicit(&inode->data.nr_writers, 1,
				      memory_order_relaxed) == 1 &&
	    !inode_is_unlinked(inode))
		inode_drop_behind(inode);

	pthread_mutex_lock(&fs->lock);
	cds_list_del(&handle->link);
	pthread_mutex_unlock(&fs->lock);
	free(handle);
	inode_fds_closed(inode);
	inode_drop_if_unlinked(inode);
	inode_put(inode);
}

void handles_destroy(struct pagefs *fs)
{
	struct handle *handle, *next;

	cds_list_for_each_entry_safe(handle, next, &fs->handles, link)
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
static int get_fd_for_open(fuse_req_t req, struct inode *inode, int flags,
			   struct source_attr *attr)
{
	int access = (flags & O_ACCMODE) == O_RDONLY ? O_RDONLY : O_RDWR;
	int fd, err;

	if (!inode_source(inode)->shared)
		return inode_get_data_fd(inode, access, attr);
	fd = inode_get_fd(inode, NULL);
	if (fd < 0)
		return fd;
	err = caller_may(req, fd, rights_needed(flags));
	fd = err ? err : inode_get_data_fd(inode, access, attr);
	inode_put_fd(inode);
	return fd;
}

static int revalidate(struct inode *inode, bool was_open,
		      struct source_attr *attr)
{
	struct source_file *file = &inode->fds.file;
	enum source_reuse reuse = was_open ? REUSE_IDLE : REUSE_NONE;
	int err;

	if (was_open && (inode_is_dirty(inode) ||
			 atomic_load_explicit(&inode->kernel.nr_writers,
					      memory_order_relaxed)))
		reuse = REUSE_WRITING;
	err = file->source->ops->revalidate(file, reuse, attr);
	if (!err)
		err = inode_revalidate(inode, attr);
	return !err && inode_is_replaced(inode) ? -ESTALE : err;
}

static int open_file(fuse_req_t req, struct inode *inode,
		     struct fuse_file_info *fi)
{
	bool was_open = source_fd(&inode->fds.file, FD_READ) >= 0;
	struct source_attr attr;
	int err = get_fd_for_open(req, inode, fi->flags, &attr);

	if (err < 0)
		return err;
	err = revalidate(inode, was_open, &attr);
	if (!err)
		err = kernel_size_check(req, inode);
	if (!err)
		err = handle_open(req, inode, fi);
	inode_put_fd(inode);
	return err;
}

void op_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	int err = open_file(req, inode_of(req, id), fi);

	if (err)
		reply_status(req, err);
	else if (fuse_reply_open(req, fi))
		handle_close(handle_of(fi));
}

static int create_in_source(fuse_req_t req, struct inode *dir, const char *name,
			    mode_t mode, int flags)
{
	int fd = caller_become_creator(req, &mode);

	if (fd)
		return fd;
	fd = SYSCALL(openat(inode_fd(dir), name,
			    O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC,
			    mode & ALLPERMS));
	creds_restore();
	/*
	 * It has appeared outside the mount, and the kernel has checked no
	 * right to it. This has it look the name up again, and open what it
	 * finds.
	 */
	return fd == -EEXIST && !(flags & O_EXCL) ? -ESTALE : fd;
}

static int create_file(fuse_req_t req, struct inode *dir, const char *name,
		       mode_t mode, struct fuse_file_info *fi,
		       struct fuse_entry_param *entry)
{
	int fd = create_in_source(req, dir, name, mode, fi->flags);
	struct source_attr attr;
	struct inode *inode;
	int err = fd < 0 ? fd : inode_instantiate(dir, name, fd, &attr, &inode);

	if (err)
		return err;
	err = inode_revalidate(inode, &attr);
	if (!err)
		err = handle_open(req, inode, fi);
	inode_put_fd(inode);
	if (err) {
		inode_put(inode);
		return err;
	}
	inode_set_lacks_caps(inode, true);
	entry_fill(fs_of(req), inode, &attr, entry);
	return 0;
}

void op_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
	       struct fuse_file_info *fi)
{
	struct inode *dir = inode_of(req, parent);
	struct fuse_entry_param entry;
	int err = inode_get_fd(dir, NULL);

	if (err >= 0) {
		err = create_file(req, dir, name, mode, fi, &entry);
		inode_put_fd(dir);
	}
	if (err) {
		reply_status(req, err);
	} else if (fuse_reply_create(req, &entry, fi)) {
		handle_close(handle_of(fi));
		entry_abandon(&entry);
	}
}

/* Adds any error in the file's sequence, which each handle hears of once. */
static int with_earlier_error(struct handle *handle, int err)
{
	int earlier = pc_check_error(&handle->ra, handle->mapping);

	return err ? err : earlier;
}

/* pagefsctl run closes its copy of a descriptor after each advice. */
static bool should_skip_flush(fuse_req_t req, struct handle *handle)
{
	pid_t caller = fuse_req_ctx(req)->pid;

	return caller && atomic_compare_exchange_strong_explicit(
				 &handle->skip_flush_by, &caller, 0,
				 memory_order_relaxed, memory_order_relaxed);
}

void op_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);
	int err = 0;

	(void)id;
	if (handle->writable && !should_skip_flush(req, handle)) {
		/*
		 * A source that keeps writers waiting for memory stalls this.
		 */
		if (inode_is_dirty(handle->inode) && !loop_may_wait(req))
			return;
		err = with_earlier_error(handle, write_back(handle));
	}
	if (err)
		reply_status(req, err);
	else
		markers_flush(req, handle);
}

void op_fsync(fuse_req_t req, fuse_ino_t id, int datasync,
	      struct fuse_file_info *fi)
{
	struct handle *handle = handle_of(fi);
	int err;

	(void)id;
	if (handle->fs->source->ops->stores_data) {
		if (!loop_may_wait(req))
			return;
		loop_hand_over();
	}
	err = inode_sync(handle->inode, datasync ? SYNC_DATA : SYNC_DURABLE);
	reply_status(req, with_earlier_error(handle, err));
}

void op_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	(void)id;
	handle_close(handle_of(fi));
	reply_status(req, 0);
}
