// SPDX-License-Identifier: MIT
/* Attributes: GETATTR, SETATTR and STATFS. */
#include <linux/fuse.h>

#include "daemon/fuse/ops.h"

#define SET_OWNER (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)
#define SET_TIMES (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)
#define SET_METADATA (SET_OWNER | SET_TIMES | FUSE_SET_ATTR_MODE)

static void reply_attr(fuse_req_t req, int err, const struct stat *st)
{
	if (err)
		reply_status(req, err);
	else
		fuse_reply_attr(req, st,
				fs_of(req)->options.attr_timeout_ms / 1000.0);
}

/* The root must open even if the source is dead, for pagefsctl. */
static int keep_root_alive(struct pagefs *fs, int err, struct stat *st)
{
	pthread_mutex_lock(&fs->lock);
	if (!err)
		fs->root_stat = *st;
	*st = fs->root_stat;
	pthread_mutex_unlock(&fs->lock);
	return is_source_failure(err) ? 0 : err;
}

void op_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct inode *inode = inode_of(req, id);
	struct source_attr attr;
	int err = inode_get_fd(inode, &attr);

	(void)fi;
	if (err >= 0) {
		attrs_for_kernel(inode, &attr);
		inode_put_fd(inode);
		err = 0;
	}
	if (id == FUSE_ROOT_ID)
		err = keep_root_alive(fs_of(req), err, &attr.st);
	reply_attr(req, err, &attr.st);
}

static struct timespec time_to_set(struct timespec time, bool set, bool now)
{
	if (!set || now)
		time.tv_nsec = set ? UTIME_NOW : UTIME_OMIT;
	return time;
}

static int set_times(struct inode *inode, const struct stat *st, int to_set)
{
	const struct timespec times[2] = {
		time_to_set(st->st_atim, to_set & FUSE_SET_ATTR_ATIME,
			    to_set & FUSE_SET_ATTR_ATIME_NOW),
		time_to_set(st->st_mtim, to_set & FUSE_SET_ATTR_MTIME,
			    to_set & FUSE_SET_ATTR_MTIME_NOW),
	};

	return inode_set_times(inode, times);
}

static int set_owner(struct inode *inode, const struct stat *st, int to_set)
{
	uid_t uid = to_set & FUSE_SET_ATTR_UID ? st->st_uid : (uid_t)-1;
	gid_t gid = to_set & FUSE_SET_ATTR_GID ? st->st_gid : (gid_t)-1;
	int err = SYSCALL(fchownat(inode_fd(inode), "", uid, gid,
				   AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW));

	/*
	 * A request to set nothing is either chown(-1, -1) or the kernel's
	 * notice that a writer is about to change a setuid file. That writer
	 * need not own it, and its own request will clear the bits.
	 */
	if (err == -EPERM && !(to_set & SET_OWNER) && inode_has_writers(inode))
		return 0;
	return err;
}

static int set_metadata(fuse_req_t req, struct inode *inode,
			const struct stat *st, int to_set)
{
	int err = caller_become(req);

	if (err)
		return err;
	if ((to_set & SET_OWNER) || !(to_set & SET_METADATA))
		err = set_owner(inode, st, to_set);
	if (!err && (to_set & FUSE_SET_ATTR_MODE))
		err = fd_chmod(inode_fd(inode), st->st_mode & ALLPERMS);
	if (!err && (to_set & SET_TIMES))
		err = set_times(inode, st, to_set);
	creds_restore();
	return err;
}

static int prepare_truncate(fuse_req_t req, struct inode *inode, bool by_handle,
			    struct source_attr *attr)
{
	const struct fuse_setattr_in *args = loop_request_args();
	int err = by_handle ? 0 : caller_may(req, inode_fd(inode), W_OK);

	if (!err)
		err = inode_revalidate(inode, attr);
	if (!err)
		err = privs_drop(inode, !(args->valid & FATTR_KILL_SUIDGID));
	return err < 0 ? err : 0;
}

static int prepare_metadata(fuse_req_t req, struct inode *inode,
			    const struct stat *st, int to_set)
{
	/* The new mode may not let the daemon open it. */
	if ((to_set & FUSE_SET_ATTR_MODE) && !creds_are_root())
		inode_keep_open(inode, fuse_req_ctx(req)->uid);
	/* As on NFS. If this fails, the time is set again after write-back. */
	if ((to_set & FUSE_SET_ATTR_MTIME) && !(to_set & FUSE_SET_ATTR_SIZE) &&
	    inode_source(inode)->ops->caches_attrs && inode_is_dirty(inode))
		inode_sync(inode, SYNC_TO_SOURCE);
	if ((to_set & FUSE_SET_ATTR_MODE) &&
	    (st->st_mode & (S_ISUID | S_ISGID)))
		return privs_prepare_grant(inode);
	return 0;
}

static int set_attrs(fuse_req_t req, struct inode *inode, const struct stat *st,
		     int to_set, struct source_attr *attr)
{
	int err = 0, end_err;

	change_begin(inode, attr);
	if (to_set & FUSE_SET_ATTR_SIZE) {
		err = inode_truncate(inode, st->st_size);
		/* That has set mtime, which a mere writer could not. */
		if (to_set & FUSE_SET_ATTR_MTIME_NOW)
			to_set &= ~FUSE_SET_ATTR_MTIME;
	}
	if (!err && ((to_set & SET_METADATA) || !(to_set & FUSE_SET_ATTR_SIZE)))
		err = set_metadata(req, inode, st, to_set);
	end_err = change_end(inode, attr);
	return err ? err : end_err;
}

void op_setattr(fuse_req_t req, fuse_ino_t id, struct stat *st, int to_set,
		struct fuse_file_info *fi)
{
	struct inode *inode = inode_of(req, id);
	bool resize = to_set & FUSE_SET_ATTR_SIZE;
	struct source_attr attr;
	int err;

	/* A partial last page may have to be swapped in. */
	if (resize && st->st_size % PC_PAGE_SIZE &&
	    !inode_source(inode)->ops->stores_data && !loop_may_wait(req))
		return;
	err = resize ? inode_get_data_fd(inode, O_RDWR, &attr) :
		       inode_get_fd(inode, &attr);
	if (err < 0)
		goto out;
	err = resize ? prepare_truncate(req, inode, fi, &attr) : 0;
	if (!err)
		err = prepare_metadata(req, inode, st, to_set);
	if (!err)
		err = set_attrs(req, inode, st, to_set, &attr);
	if (!err)
		attrs_for_kernel(inode, &attr);
	inode_put_fd(inode);
out:
	reply_attr(req, err, &attr.st);
}

void op_statfs(fuse_req_t req, fuse_ino_t id)
{
	struct inode *inode = inode_of(req, id);
	struct source *source = inode_source(inode);
	struct statvfs st;
	int err = inode_get_fd(inode, NULL);

	if (err >= 0) {
		err = source->ops->statfs(source, inode_fd(inode), &st);
		inode_put_fd(inode);
	}
	if (err)
		reply_status(req, err);
	else
		fuse_reply_statfs(req, &st);
}
