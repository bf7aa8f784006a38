// SPDX-License-Identifier: MIT
/* Attributes: GETATTR, SETATTR and STATFS. */
#include <linux/fuse.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/attr.h"
#include "daemon/caller.h"
#include "daemon/file.h"
#include "daemon/hold.h"
#include "daemon/loop.h"
#include "daemon/mount.h"
#include "daemon/ops.h"
#include "daemon/privs.h"

#define SET_OWNER (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)
#define SET_TIMES (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)
#define SET_METADATA (SET_OWNER | SET_TIMES | FUSE_SET_ATTR_MODE)

static void reply_attr(fuse_req_t req, int err, const struct sample *sample)
{
	if (err)
		reply_status(req, err);
	else
		fuse_reply_attr(req, &sample->st,
				fs.options.attr_timeout_ms / 1000.0);
}

void op_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct inode *inode = inode_of(id);
	struct sample sample;
	int err = inode_hold(inode, &sample);

	(void)fi;
	if (err >= 0) {
		file_attributes(inode, &sample);
		inode_unhold(inode);
		err = 0;
	}
	reply_attr(req, err, &sample);
}

static struct timespec time_to_set(struct timespec time, bool set, bool now)
{
	if (!set || now)
		time.tv_nsec = set ? UTIME_NOW : UTIME_OMIT;
	return time;
}

static int set_times(struct inode *inode, const struct stat *attr, int to_set)
{
	const struct timespec times[2] = {
		time_to_set(attr->st_atim, to_set & FUSE_SET_ATTR_ATIME,
			    to_set & FUSE_SET_ATTR_ATIME_NOW),
		time_to_set(attr->st_mtim, to_set & FUSE_SET_ATTR_MTIME,
			    to_set & FUSE_SET_ATTR_MTIME_NOW),
	};

	return attr_set_times(inode, times);
}

static int set_owner(struct inode *inode, const struct stat *attr, int to_set)
{
	uid_t uid = to_set & FUSE_SET_ATTR_UID ? attr->st_uid : (uid_t)-1;
	gid_t gid = to_set & FUSE_SET_ATTR_GID ? attr->st_gid : (gid_t)-1;
	int err = SYSCALL(fchownat(inode_any_fd(inode), "", uid, gid,
				   AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW));

	/*
	 * A request to set nothing is either chown(-1, -1) or the kernel's
	 * notice that a writer is about to change a setuid file. That writer
	 * need not own it, and its own request will clear the bits.
	 */
	if (err == -EPERM && !(to_set & SET_OWNER) &&
	    atomic_load_explicit(&inode->nr_writers, memory_order_relaxed))
		return 0;
	return err;
}

static int set_metadata(fuse_req_t req, struct inode *inode,
			const struct stat *attr, int to_set)
{
	int err = caller_become(req);

	if (err)
		return err;
	if ((to_set & SET_OWNER) || !(to_set & SET_METADATA))
		err = set_owner(inode, attr, to_set);
	if (!err && (to_set & FUSE_SET_ATTR_MODE))
		err = fd_chmod(inode_any_fd(inode), attr->st_mode & ALLPERMS);
	if (!err && (to_set & SET_TIMES))
		err = set_times(inode, attr, to_set);
	caller_leave();
	return err;
}

static int prepare_truncate(fuse_req_t req, struct inode *inode, bool by_handle,
			    struct sample *sample)
{
	const struct fuse_setattr_in *args = loop_request_args();
	int err = by_handle ? 0 : caller_may(req, inode_any_fd(inode), W_OK);

	if (!err)
		err = file_revalidate(inode, sample);
	if (err < 0)
		return err;
	return privs_drop(inode, !(args->valid & FATTR_KILL_SUIDGID));
}

static int change(fuse_req_t req, struct inode *inode, const struct stat *attr,
		  int to_set, struct sample *sample)
{
	int err = 0, sampled;

	attr_change_begin(inode, sample);
	if (to_set & FUSE_SET_ATTR_SIZE) {
		err = file_truncate(inode, attr->st_size);
		/* That has set mtime, which a mere writer could not. */
		if (to_set & FUSE_SET_ATTR_MTIME_NOW)
			to_set &= ~FUSE_SET_ATTR_MTIME;
	}
	if (!err && ((to_set & SET_METADATA) || !(to_set & FUSE_SET_ATTR_SIZE)))
		err = set_metadata(req, inode, attr, to_set);
	sampled = attr_change_end(inode, sample);
	return err ? err : sampled;
}

void op_setattr(fuse_req_t req, fuse_ino_t id, struct stat *attr, int to_set,
		struct fuse_file_info *fi)
{
	struct inode *inode = inode_of(id);
	bool resize = to_set & FUSE_SET_ATTR_SIZE;
	struct sample sample;
	int err;

	/* A partial last page may have to be swapped in. */
	if (fs.scratch && resize && attr->st_size % PC_PAGE_SIZE &&
	    !loop_may_wait(req))
		return;
	err = resize ? inode_hold_data(inode, O_RDWR, &sample) :
		       inode_hold(inode, &sample);
	if (err < 0)
		goto out;
	err = resize ? prepare_truncate(req, inode, fi, &sample) : 0;
	if (!err && (to_set & FUSE_SET_ATTR_MODE) &&
	    (attr->st_mode & (S_ISUID | S_ISGID)))
		err = privs_prepare_grant(inode);
	if (!err)
		err = change(req, inode, attr, to_set, &sample);
	if (!err)
		file_attributes(inode, &sample);
	inode_unhold(inode);
out:
	reply_attr(req, err, &sample);
}

void op_statfs(fuse_req_t req, fuse_ino_t id)
{
	struct inode *inode = inode_of(id);
	struct pc_space space;
	struct statvfs st;
	int fd = inode_hold(inode, NULL);
	int err = fd;

	if (fd >= 0) {
		err = SYSCALL(fstatvfs(fd, &st));
		inode_unhold(inode);
	}
	if (err) {
		reply_status(req, err);
		return;
	}
	if (fs.scratch) {
		pc_scratch_space(fs.cache, &space);
		st.f_bsize = st.f_frsize = PC_PAGE_SIZE;
		st.f_blocks = space.total_pages;
		st.f_bfree = st.f_bavail = space.free_pages;
	}
	fuse_reply_statfs(req, &st);
}
