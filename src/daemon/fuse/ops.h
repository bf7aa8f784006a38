/* SPDX-License-Identifier: MIT */
/*
 * The FUSE handlers, and what they share. Each decodes a request, does it, and
 * replies once.
 */
#ifndef DAEMON_FUSE_OPS_H
#define DAEMON_FUSE_OPS_H

#include "daemon/fuse/pagefs.h"

/* The kernel's own flag for an open on behalf of execve(2). */
#define OPEN_FOR_EXEC 040
#define ACCESS_ACL "system.posix_acl_access"

/* The longest WRITE. With its header, it must fit in a pipe: see page-ref.c. */
#define MAX_WRITE (PC_MAX_IO / 2)

/*
 * A node id is the inode's address. Its generation tells it from earlier ones.
 */
static inline struct inode *inode_of_node(struct pagefs *fs, fuse_ino_t id)
{
	return id == FUSE_ROOT_ID ? fs->inodes.root :
				    (struct inode *)(uintptr_t)id;
}

static inline struct inode *inode_of(fuse_req_t req, fuse_ino_t id)
{
	return inode_of_node(fs_of(req), id);
}

static inline fuse_ino_t node_id(const struct inode *inode)
{
	return inode == inode->table->root ? FUSE_ROOT_ID : (uintptr_t)inode;
}

/* In place of a result: request_may_wait() has failed. It is no errno. */
#define POSTPONED INT_MIN

/* Whether a result says that the source as a whole has stopped working. */
static inline bool is_source_failure(long err)
{
	if (err >= 0 || err == POSTPONED)
		return false;
	return error_for_kernel(err) == -EIO || err == -ESTALE ||
	       err == -ETIMEDOUT || err == -EHOSTDOWN || err == -ESHUTDOWN;
}

/* timeouts.c: in seconds, for an answer that was asked for at that time. */
double attr_timeout(struct pagefs *fs, uint64_t asked_at);
double entry_timeout(struct pagefs *fs, uint64_t asked_at);
double negative_timeout(struct pagefs *fs);

/* root.c: the root must open however the source is, for pagefsctl. */

int root_init(struct pagefs *fs);
/* Call after a change to an inode's attributes. Waits for the source. */
void root_note_change(struct pagefs *fs, struct inode *inode);

/*
 * Whether to ask the source about the root. If so, the call is now optional,
 * and root_end_asking() must follow.
 */
bool root_begin_asking(struct pagefs *fs);
void root_end_asking(struct pagefs *fs);

void root_remember_stat(struct pagefs *fs, const struct stat *st);
void root_recall_stat(struct pagefs *fs, struct stat *st);
/* As getxattr(2), for the access ACL. */
void root_remember_acl(struct pagefs *fs, const char *acl, ssize_t size);
ssize_t root_recall_acl(struct pagefs *fs, char *acl, size_t size);

/* housekeeper.c: looks now whether the source has been mounted again. */
void follow_source(struct pagefs *fs);

/* kernel-cache.c */

/* For every new handle, before the reply, whose flags it may set. */
void kernel_cache_open(struct handle *handle, struct fuse_file_info *fi);
void kernel_cache_close(struct handle *handle);

/* Before data that ends there is read for the kernel's pages. Never waits. */
void kernel_cache_note_fill(struct pagefs *fs, struct inode *inode,
			    uint64_t end);

/*
 * Before the reply to a request that may have changed the file's data, unless
 * the kernel removes its pages itself after such a request.
 */
void kernel_cache_note_change(struct pagefs *fs, struct inode *inode);

/* kernel-size.c */

/* inode_getattr(), for attributes that are about to go to the kernel. */
void attrs_for_kernel(struct inode *inode, struct source_attr *attr);
/* The kernel is about to change its size on its own. */
void kernel_size_forget(struct inode *inode);
/* For an OPEN that has revalidated the file. Returns 0 or -ESTALE. */
int kernel_size_check(fuse_req_t req, struct inode *inode);
/* The caller is about to get ESTALE. */
void retry_expect(fuse_req_t req);
/* Its call is at an end. Returns whether that may have been a second try. */
bool retry_end(fuse_req_t req);

/*
 * caller.c. The kernel has checked each request, but against attributes that
 * may be a moment old. So a root daemon also acts with the caller's identity.
 */

/* Begins a change to these files, as the caller. End with creds_restore(). */
int caller_begin_change(fuse_req_t req, struct files files);
/* The same, and takes the caller's umask, or else applies it to *mode. */
int caller_begin_create(fuse_req_t req, int dir_fd, mode_t *mode);
/* Would the source grant the caller this access (R_OK, W_OK, X_OK)? */
int caller_may(int fd, int access);
/* Whether pagefsctl run sends us the caller's advice. */
bool caller_is_under_run(fuse_req_t req);
/* Whether the caller is `vmtouch -e`, and given no range. */
bool caller_is_vmtouch_evict(fuse_req_t req);

/* notify.c: the last two wait for the locks of pages. */

void notify_expire_attrs(struct pagefs *fs, struct inode *inode);
/* Waits for the directory's lock. */
void notify_expire_name(struct pagefs *fs, struct inode *dir, const char *name);

/* Writes back and removes all that the kernel caches of the file. */
int notify_drop_pages(struct pagefs *fs, struct inode *inode);
/* Whether it may have got any since they were last dropped. */
bool kernel_has_pages(struct inode *inode);
int notify_store(struct pagefs *fs, struct inode *inode, uint64_t offset,
		 void *data, size_t length);

/* page-ref.c */

/* Without pipes, page_ref_take() just fails. */
void page_refs_init(struct page_refs *refs);
void page_refs_destroy(struct page_refs *refs);
/* Takes a reference to the kernel's page at offset, and keeps it a while. */
int page_ref_take(struct pagefs *fs, struct inode *inode, uint64_t offset);
/* Reads the next request from the device, as read(2) would. */
ssize_t page_refs_read_request(struct page_refs *refs, int fd, void *buffer,
			       size_t size);

/* markers.c */

/* For every new handle, before the reply, whose flags it may set. Counts it. */
void markers_open(fuse_req_t req, struct handle *handle,
		  struct fuse_file_info *fi);
/* Replies to a FLUSH that has succeeded, having acted on any advice. */
void markers_flush(fuse_req_t req, struct handle *handle);
void op_retrieve_reply(fuse_req_t req, void *cookie, fuse_ino_t id,
		       off_t offset, struct fuse_bufvec *data);

/* readdirplus.c */

/* The caller has started on a directory. */
void readdirplus_note_listing(pid_t caller);
/* It has asked about a file that exists and is not a directory. */
void readdirplus_note_lookup(pid_t caller);
bool readdirplus_wants_attrs(pid_t caller);

/* op-lookup.c */

/*
 * Fills in the entry for a name, as the source has it now, and gives
 * the kernel a reference. If that does not reach it, call entry_abandon().
 */
int entry_lookup(fuse_req_t req, struct inode *dir, const char *name,
		 struct fuse_entry_param *entry);
/* The same from what is trusted, or -EAGAIN. */
int entry_lookup_trusted(fuse_req_t req, struct inode *dir, const char *name,
			 struct fuse_entry_param *entry);

/* The same for an inode that is known. Takes over the caller's reference. */
void entry_fill(struct pagefs *fs, struct inode *inode,
		struct source_attr *attr, struct fuse_entry_param *entry);
void entry_abandon(const struct fuse_entry_param *entry);
void reply_entry(fuse_req_t req, int err, const struct fuse_entry_param *entry);

void op_lookup(fuse_req_t req, fuse_ino_t parent, const char *name);
void op_forget(fuse_req_t req, fuse_ino_t id, uint64_t lookups);
void op_forget_multi(fuse_req_t req, size_t count,
		     struct fuse_forget_data *forgets);
void op_readlink(fuse_req_t req, fuse_ino_t id);

/* op-make.c */
void op_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
	      dev_t rdev);
void op_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode);
void op_symlink(fuse_req_t req, const char *target, fuse_ino_t parent,
		const char *name);
void op_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent,
	     const char *name);

/* op-remove.c */
void op_unlink(fuse_req_t req, fuse_ino_t parent, const char *name);
void op_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name);
void op_rename(fuse_req_t req, fuse_ino_t parent, const char *name,
	       fuse_ino_t new_parent, const char *new_name, unsigned int flags);

/* op-attr.c */
void op_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi);
void op_setattr(fuse_req_t req, fuse_ino_t id, struct stat *st, int to_set,
		struct fuse_file_info *fi);
void op_statx(fuse_req_t req, fuse_ino_t id, int flags, int mask,
	      struct fuse_file_info *fi);
void op_statfs(fuse_req_t req, fuse_ino_t id);

/* op-xattr.c */
void op_getxattr(fuse_req_t req, fuse_ino_t id, const char *name, size_t size);
void op_listxattr(fuse_req_t req, fuse_ino_t id, size_t size);
void op_setxattr(fuse_req_t req, fuse_ino_t id, const char *name,
		 const char *value, size_t size, int flags);
void op_removexattr(fuse_req_t req, fuse_ino_t id, const char *name);

/*
 * op-flags.c: serves the ioctls of lsattr and chattr, and passes others to
 * control.
 */
ioctl_handler op_ioctl;

/* op-lock.c */
void op_getlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi,
	      struct flock *lock);
void op_setlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi,
	      struct flock *lock, int sleep);
void op_flock(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi,
	      int operation);

/* op-dir.c */
void op_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi);
void op_readdir(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		struct fuse_file_info *fi);
void op_readdirplus(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		    struct fuse_file_info *fi);
void op_fsyncdir(fuse_req_t req, fuse_ino_t id, int datasync,
		 struct fuse_file_info *fi);
void op_releasedir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi);
/* Frees the directory handles that the kernel never released. */
void dir_handles_destroy(struct pagefs *fs);

/* op-open.c */
void op_tmpfile(fuse_req_t req, fuse_ino_t parent, mode_t mode,
		struct fuse_file_info *fi);
void op_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi);
void op_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
	       struct fuse_file_info *fi);
/* op-close.c */
void op_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi);
void op_fsync(fuse_req_t req, fuse_ino_t id, int datasync,
	      struct fuse_file_info *fi);
void op_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi);

/* handle.c */

/* For a file that has been revalidated, or is trusted. Sets fi->fh. */
int handle_open(fuse_req_t req, struct inode *inode, struct fuse_file_info *fi);

/* Gets what was written through the handle to the source. */
int handle_write_back(struct handle *handle);

/* Adds any error in the file's sequence, which each handle hears of once. */
int handle_add_earlier_error(struct handle *handle, int err);

/*
 * As soon as the kernel is done with a handle. Does not wait, and does nothing
 * the second time.
 */
void handle_note_release(struct handle *handle);
/* Frees the handles that the kernel never released. */
void handles_destroy(struct pagefs *fs);

/* op-read.c */
void op_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
	     struct fuse_file_info *fi);

/* op-write.c */

enum keep_privs {
	KEEP_NONE,
	KEEP_SETID,
	KEEP_ALL,
};

/*
 * Gets a descriptor for writing, as the handle's opener, and clears the file's
 * privileges unless keep says otherwise. On success end with inode_put_fd().
 */
int handle_begin_write(struct handle *handle, enum keep_privs keep);
void op_write(fuse_req_t req, fuse_ino_t id, const char *data, size_t size,
	      off_t offset, struct fuse_file_info *fi);
void op_copy_file_range(fuse_req_t req, fuse_ino_t from_id, off_t from_offset,
			struct fuse_file_info *from, fuse_ino_t to_id,
			off_t to_offset, struct fuse_file_info *to,
			size_t length, int flags);

/* op-space.c */
void op_fallocate(fuse_req_t req, fuse_ino_t id, int mode, off_t offset,
		  off_t length, struct fuse_file_info *fi);
void op_lseek(fuse_req_t req, fuse_ino_t id, off_t offset, int whence,
	      struct fuse_file_info *fi);

#endif
