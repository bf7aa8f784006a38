// SPDX-License-Identifier: MIT
/* Opening a regular file: OPEN, CREATE and TMPFILE. */
#include "daemon/fuse/ops.h"

static int rights_needed(int flags)
{
	if (flags & OPEN_FOR_EXEC)
		return X_OK;
	if ((flags & O_ACCMODE) == O_RDONLY)
		return R_OK;
	return (flags & O_ACCMODE) == O_WRONLY ? W_OK : R_OK | W_OK;
}

/* The caller's rights come first, as an open has effects of its own. */
static int get_fd_for_open(struct inode *inode, int flags,
			   struct source_attr *attr)
{
	int access = (flags & O_ACCMODE) == O_RDONLY ? O_RDONLY : O_RDWR;
	int fd, err;

	if (!inode_source(inode)->shared)
		return inode_get_data_fd(inode, access, attr);
	fd = inode_get_fd(inode, NULL);
	if (fd < 0)
		return fd;
	err = caller_may(fd, rights_needed(flags));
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

/* The daemon's descriptor may be older than the flags, or opened for others. */
static int check_file_flags(struct inode *inode, int flags)
{
	if ((flags & O_ACCMODE) == O_RDONLY)
		return 0;
	if (inode_has_flag(inode, STATX_ATTR_IMMUTABLE))
		return -EPERM;
	return inode_is_append_only(inode) &&
			       (flags & (O_APPEND | O_TRUNC)) != O_APPEND ?
		       -EPERM :
		       0;
}

static int finish_open(fuse_req_t req, struct inode *inode,
		       struct fuse_file_info *fi)
{
	return check_file_flags(inode, fi->flags)    ?:
		       kernel_size_check(req, inode) ?:
		       handle_open(req, inode, fi);
}

static int open_in_source(fuse_req_t req, struct inode *inode,
			  struct fuse_file_info *fi)
{
	bool was_open = source_fd(&inode->fds.file, FD_READ) >= 0;
	struct source_attr attr;
	int err = get_fd_for_open(inode, fi->flags, &attr);

	if (err < 0)
		return err;
	err = revalidate(inode, was_open, &attr) ?: finish_open(req, inode, fi);
	if (!err && !inode_may_keep_fds(inode, FD_USEFUL))
		inode_save_handle(inode);
	inode_put_fd(inode);
	return err;
}

static int open_from_cache(fuse_req_t req, struct inode *inode,
			   struct fuse_file_info *fi)
{
	inode_open_lazily(inode);
	return finish_open(req, inode, fi);
}

/* A reader who will have no miss needs one round trip, and no real open. */
static bool one_call_may_do(struct inode *inode, int flags)
{
	return (flags & O_ACCMODE) == O_RDONLY &&
	       inode_source(inode)->ops->caches_attrs && !creds_vary() &&
	       inode_mapping(inode) && pc_is_resident(inode_mapping(inode)) &&
	       !inode_is_dirty(inode) && !inode_has_writers(inode);
}

/* The O_PATH descriptor stays, so that sshfs cannot renumber the open file. */
static int open_if_unchanged(fuse_req_t req, struct inode *inode,
			     struct fuse_file_info *fi)
{
	struct source_attr attr;
	int err;

	if (inode_get_fd_afresh(inode, &attr) < 0)
		return open_in_source(req, inode, fi);
	err = inode_is_unchanged(inode, &attr) ?
		      open_from_cache(req, inode, fi) :
		      open_in_source(req, inode, fi);
	inode_put_fd(inode);
	return err;
}

/* The first write opens the file as the daemon, and is too late to refuse. */
static bool may_open_on_trust(struct inode *inode, int flags)
{
	if ((flags & O_ACCMODE) != O_RDONLY &&
	    (creds_vary() || inode_source(inode)->read_only))
		return false;
	return trusts_data(inode) && !inode_is_replaced(inode);
}

void op_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct inode *inode = inode_of(req, id);
	bool trusted = may_open_on_trust(inode, fi->flags);
	int err;

	if (!trusted && !request_may_wait(req))
		return;
	if (trusted)
		err = open_from_cache(req, inode, fi);
	else if (one_call_may_do(inode, fi->flags))
		err = open_if_unchanged(req, inode, fi);
	else
		err = open_in_source(req, inode, fi);

	if (err) {
		reply_status(req, err);
		return;
	}
	/* No READ may come from a handle that the kernel serves. */
	if (handle_of(fi)->cached && !(fi->flags & (O_NOATIME | O_NONBLOCK)))
		inode_accessed(inode);
	if (fuse_reply_open(req, fi))
		open_file_put(&handle_of(fi)->file);
}

/* With no name, the file is made as by O_TMPFILE. */
static int create_in_source(fuse_req_t req, struct inode *dir, const char *name,
			    mode_t mode, int flags)
{
	int how = name ? O_CREAT | O_EXCL : O_TMPFILE | (flags & O_EXCL);
	int fd = caller_begin_create(req, inode_fd(dir), &mode);

	if (fd)
		return fd;
	fd = SYSCALL(openat(inode_fd(dir), name ?: ".",
			    how | O_RDWR | O_CLOEXEC, mode & ALLPERMS));
	creds_restore();
	trust_note_change(dir);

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
	err = inode_revalidate(inode, &attr) ?: handle_open(req, inode, fi);
	if (!err && !inode_may_keep_fds(inode, FD_USEFUL))
		inode_save_handle(inode);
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
		open_file_put(&handle_of(fi)->file);
		entry_abandon(&entry);
	}
}

void op_tmpfile(fuse_req_t req, fuse_ino_t parent, mode_t mode,
		struct fuse_file_info *fi)
{
	op_create(req, parent, NULL, mode, fi);
}
