// SPDX-License-Identifier: MIT
/* Attributes: GETATTR, SETATTR and STATFS. */
#include "daemon/fuse/ops.h"

#define SET_OWNER (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)
#define SET_TIMES (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)
#define SET_METADATA (SET_OWNER | SET_TIMES | FUSE_SET_ATTR_MODE)

static void reply_attr(fuse_req_t req, int err, const struct source_attr *attr)
{
	if (err)
		reply_status(req, err);
	else
		fuse_reply_attr(req, &attr->st,
				attr_timeout(fs_of(req), attr->asked_at));
}

/* What is to be trusted must not come from the cache of the source's client. */
static int ask_source(struct pagefs *fs, struct inode *inode,
		      struct source_attr *attr)
{
	bool afresh = table_trusts(&fs->inodes);
	int err = inode_get_fd(inode, afresh ? NULL : attr);

	if (err < 0)
		return err;
	err = afresh ? fs->source->ops->getattr(inode_fd(inode), attr) : 0;
	if (!err)
		attrs_for_kernel(inode, attr);
	inode_put_fd(inode);
	return err;
}

static int get_root_attr(fuse_req_t req, struct source_attr *attr)
{
	struct pagefs *fs = fs_of(req);
	int err = -ETIMEDOUT;

	if (root_begin_asking(fs)) {
		err = request_may_wait(req) ?
			      ask_source(fs, fs->inodes.root, attr) :
			      POSTPONED;
		root_end_asking(fs);
	}
	if (!err)
		root_remember_stat(fs, &attr->st);
	if (!is_source_failure(err))
		return err;

	*attr = (struct source_attr){ 0 };
	root_recall_stat(fs, &attr->st);
	return 0;
}

static int get_attr(fuse_req_t req, struct inode *inode,
		    struct source_attr *attr)
{
	struct pagefs *fs = fs_of(req);
	int err = 0;

	if (!current_call->hurried && trusted_attr(inode, attr))
		attrs_for_kernel(inode, attr);
	else if (inode == fs->inodes.root)
		return get_root_attr(req, attr);
	else if (request_may_wait(req))
		err = ask_source(fs, inode, attr);
	else
		return POSTPONED;
	kernel_cache_note_change(fs, inode);
	return err;
}

void op_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct source_attr attr;
	int err = get_attr(req, inode_of(req, id), &attr);

	(void)fi;
	if (err != POSTPONED)
		reply_attr(req, err, &attr);
}

#ifdef HAVE_STRUCT_FUSE_LOWLEVEL_OPS_STATX
void op_statx(fuse_req_t req, fuse_ino_t id, int flags, int mask,
	      struct fuse_file_info *fi)
{
	struct source_attr attr;
	int err = get_attr(req, inode_of(req, id), &attr);
	struct statx x;

	(void)flags;
	(void)mask;
	(void)fi;
	if (err && err != POSTPONED)
		reply_status(req, err);
	if (err)
		return;
	source_attr_to_statx(&attr, &x);
	fuse_reply_statx(req, 0, &x, attr_timeout(fs_of(req), attr.asked_at));
}
#endif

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
	int err = caller_begin_change(req, FILES(inode_fd(inode)));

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

static int prepare_truncate(struct inode *inode, bool by_handle,
			    struct source_attr *attr)
{
	const struct fuse_setattr_in *args = call_args();
	int err = by_handle ? 0 : caller_may(inode_fd(inode), W_OK);

	if (!err)
		err = inode_revalidate(inode, attr);
	if (!err)
		err = privs_drop_for_truncate(
			inode, !(args->valid & FATTR_KILL_SUIDGID));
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
	root_note_change(fs_of(req), inode);
	return err ? err : end_err;
}

void op_setattr(fuse_req_t req, fuse_ino_t id, struct stat *st, int to_set,
		struct fuse_file_info *fi)
{
	struct inode *inode = inode_of(req, id);
	bool resize = to_set & FUSE_SET_ATTR_SIZE;
	struct source_attr attr;
	int err;

	err = resize ? inode_get_data_fd(inode, O_RDWR, &attr) :
		       inode_get_fd(inode, &attr);
	if (err < 0)
		goto out;
	err = resize ? prepare_truncate(inode, fi, &attr) : 0;
	if (!err)
		err = prepare_metadata(req, inode, st, to_set);
	if (!err)
		err = set_attrs(req, inode, st, to_set, &attr);
	if (!err)
		attrs_for_kernel(inode, &attr);
	inode_put_fd(inode);
out:
	reply_attr(req, err, &attr);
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
