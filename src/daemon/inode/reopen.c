// SPDX-License-Identifier: MIT
/*
 * Opens an inode's file when we have no descriptor for it. Each step is one
 * name in a directory that we have open, and is checked against the inode's
 * identity, so nothing that is swapped into the source can lead us out of it.
 */
#include <stdlib.h>
#include <string.h>

#include "daemon/inode/internal.h"

/* The longest name that FUSE carries. */
#define NAME_TEXT_MAX 4096
/* Ample for local filesystems. One that needs more goes by name alone. */
#define HANDLE_BYTES 40

static struct file_handle *saved_handle(struct inode *inode)
{
	return atomic_load_explicit(&inode->fds.handle, memory_order_acquire);
}

void inode_save_handle_at(struct inode *inode, int dir_fd, const char *name)
{
	struct file_handle *handle, *none = NULL;
	int mount_id;

	if (saved_handle(inode) || !creds_are_root() ||
	    !inode_ops(inode)->stable_inodes ||
	    !inode_ops(inode)->stores_data ||
	    inode->dev != inode_source(inode)->dev)
		return;
	handle = malloc(sizeof(*handle) + HANDLE_BYTES);
	if (!handle)
		return;
	handle->handle_bytes = HANDLE_BYTES;
	if (name_to_handle_at(dir_fd, name, handle, &mount_id, AT_EMPTY_PATH) ||
	    !atomic_compare_exchange_strong_explicit(
		    &inode->fds.handle, &none, handle, memory_order_release,
		    memory_order_relaxed))
		free(handle);
}

void inode_save_handle(struct inode *inode)
{
	inode_save_handle_at(inode, inode_fd(inode), "");
}

/* Takes the result of an open, and passes it on if it is the inode's file. */
static int verify_by(int (*getattr)(int fd, struct source_attr *attr),
		     struct inode *inode, int fd, struct source_attr *attr)
{
	int err;

	if (fd == -ENOENT || fd == -ELOOP || fd == -EISDIR || fd == -ENXIO)
		return -ESTALE;
	if (fd < 0)
		return fd;
	err = getattr(fd, attr);
	if (!err)
		inode_try_adopt(inode, attr);
	if (!err && inode_matches(inode, attr))
		return fd;
	close(fd);
	return err ? err : -ESTALE;
}

static int verify(struct inode *inode, int fd, struct source_attr *attr)
{
	return verify_by(source_stat, inode, fd, attr);
}

static bool needs_no_parent_locked(struct inode *dir)
{
	return inode_fd(dir) >= 0 || !dir->names.first;
}

/* The ancestor to open first on the way to dir, referenced; NULL if none. */
static struct inode *first_closed_ancestor(struct inode *dir)
{
	struct inode *top = dir;

	table_lock(dir);
	while (!needs_no_parent_locked(top) &&
	       !needs_no_parent_locked(top->names.first->parent))
		top = top->names.first->parent;
	if (top != dir)
		inode_get_locked(top);
	table_unlock(dir);
	return top == dir ? NULL : top;
}

/* Works downwards in a loop, as a tree can be deeper than any stack. */
static int get_parent_fd(struct inode *dir)
{
	struct inode *top;

	while ((top = first_closed_ancestor(dir))) {
		int fd = inode_get_fd(top, NULL);

		if (fd >= 0)
			inode_put_fd(top);
		inode_put(top);
		if (fd < 0)
			return fd;
	}
	return inode_get_fd(dir, NULL);
}

static int open_by_first_name(struct inode *inode, int flags,
			      struct source_attr *attr, unsigned int *version)
{
	char text[NAME_TEXT_MAX + 1];
	struct inode *parent = NULL;
	struct name *name;
	int fd;

	table_lock(inode);
	*version = inode->names.version;
	name = inode->names.first;
	if (name && memccpy(text, name->text, 0, sizeof(text))) {
		parent = name->parent;
		inode_get_locked(parent);
	}
	table_unlock(inode);
	if (!parent)
		return -ESTALE;

	fd = get_parent_fd(parent);
	if (fd >= 0) {
		int dir_fd = fd;

		fd = SYSCALL_OR_AS_USER(
			&inode->fds.file,
			openat(dir_fd, text, flags | O_NOFOLLOW | O_CLOEXEC));
		inode_put_fd(parent);
	}
	inode_put(parent);
	return verify(inode, fd, attr);
}

static int open_path_by_name(struct inode *inode)
{
	char text[NAME_TEXT_MAX + 1];
	struct inode *parent = inode_nth_name(inode, 0, text, sizeof(text));
	int fd = parent ? get_parent_fd(parent) : -ESTALE;

	if (fd >= 0) {
		fd = SYSCALL(openat(fd, text, O_PATH | O_NOFOLLOW | O_CLOEXEC));
		inode_put_fd(parent);
	}
	if (parent)
		inode_put(parent);
	return fd;
}

int inode_get_fd_afresh(struct inode *inode, struct source_attr *attr)
{
	unsigned int mount_seq = inode_source(inode)->mount_seq;
	int fd = verify_by(inode_ops(inode)->getattr, inode,
			   open_path_by_name(inode), attr);

	if (fd < 0)
		return fd;
	inode_use_fds(inode);
	if (inode_fd(inode) < 0)
		inode->fds.mount_seq = mount_seq;
	source_file_install(&inode->fds.file, fd, O_PATH);
	return inode_fd(inode);
}

static int open_by_handle(struct inode *inode, int flags,
			  struct source_attr *attr)
{
	struct file_handle *handle = saved_handle(inode);
	int fd, top;

	if (!handle || is_of_old_mount(inode))
		return -ESTALE;
	top = SYSCALL(openat(inode_source(inode)->root_fd, ".",
			     O_RDONLY | O_CLOEXEC));
	if (top < 0)
		return top;
	fd = open_by_handle_at(top, handle, flags | O_CLOEXEC);
	close(top);
	if (fd < 0)
		return -ESTALE;
	fd = verify(inode, fd, attr);
	/* A handle also reaches a file that is removed, but open elsewhere. */
	if (fd >= 0 && !attr->st.st_nlink && !inode_is_open(inode)) {
		close(fd);
		return -ESTALE;
	}
	return fd;
}

/* Follows no symlink, and returns -ESTALE rather than any other file. */
static int open_anew(struct inode *inode, int flags, struct source_attr *attr)
{
	unsigned int mount_seq = inode_source(inode)->mount_seq, version;
	int fd;

	do
		fd = open_by_first_name(inode, flags, attr, &version);
	while (fd == -ESTALE && name_failed(inode, version));
	if (fd == -ESTALE) {
		trust_end(inode);
		fd = open_by_handle(inode, flags, attr);
	}
	if (inode_fd(inode) < 0)
		inode->fds.mount_seq = mount_seq;
	return fd;
}

int inode_reconnect_fds(struct inode *inode)
{
	unsigned int mount_seq = inode_source(inode)->mount_seq;
	struct source_attr attr;
	int fd, err;

	if (inode->fds.mount_seq == mount_seq || inode_fd(inode) < 0 ||
	    inode == inode->table->root || inode_stays_on_old_mount(inode))
		return 0;
	fd = open_anew(inode, O_PATH, &attr);
	if (fd < 0)
		return fd;
	err = source_file_move(&inode->fds.file, fd);
	close(fd);
	if (!err)
		inode->fds.mount_seq = mount_seq;
	return err;
}

static int ensure_any_fd(struct inode *inode, struct source_attr *attr)
{
	if (inode_fd(inode) < 0) {
		struct source_attr spare;
		int fd = open_anew(inode, O_PATH, attr ? attr : &spare);

		if (fd >= 0) {
			source_file_install(&inode->fds.file, fd, O_PATH);
			return 0;
		}
		/* If it was unlinked meanwhile, that has left it one. */
		if (inode_fd(inode) < 0)
			return fd;
	}
	return attr ? source_stat(inode_fd(inode), attr) : 0;
}

static int open_data(struct inode *inode, int access, struct source_attr *attr)
{
	int fd = -1;

	/*
	 * Opening by name is quicker, but opens whatever has the name now. We
	 * do not let other users steer us to a device, however briefly.
	 */
	if (inode_fd(inode) < 0 && !inode_source(inode)->shared)
		fd = open_anew(inode, access | O_NONBLOCK | O_NOCTTY, attr);
	if (fd < 0) {
		int err = ensure_any_fd(inode, attr);

		fd = err ? err : source_file_reopen(&inode->fds.file, access);
	}
	if (fd < 0)
		return fd;
	source_file_install(&inode->fds.file, fd, access);
	return 0;
}

static int ensure_data_fd(struct inode *inode, int access,
			  struct source_attr *attr)
{
	enum source_fd kind = access == O_RDONLY ? FD_READ : FD_WRITE;
	struct source_attr spare;
	int err;

	if (!inode_ops(inode)->stores_data ||
	    source_fd(&inode->fds.file, kind) >= 0)
		return ensure_any_fd(inode, attr);
	if (!attr)
		attr = &spare;
	err = open_data(inode, access, attr);
	if (err == -EACCES && access == O_RDWR)
		err = open_data(inode, O_WRONLY, attr);
	/* It may be append-only. */
	if (err == -EPERM && access == O_RDWR)
		err = open_data(inode, O_RDWR | O_APPEND, attr);
	return err;
}

static int fd_or_error(struct inode *inode, int err)
{
	if (!err)
		return inode_fd(inode);
	inode_put_fd(inode);
	return err;
}

int inode_get_fd(struct inode *inode, struct source_attr *attr)
{
	inode_use_fds(inode);
	return fd_or_error(inode, inode_reconnect_fds(inode) ?:
					  ensure_any_fd(inode, attr));
}

int inode_get_data_fd(struct inode *inode, int access, struct source_attr *attr)
{
	inode_use_fds(inode);
	return fd_or_error(inode, inode_reconnect_fds(inode) ?:
					  ensure_data_fd(inode, access, attr));
}

/* On a network filesystem, only a real open keeps an unlinked file. */
int inode_keep_open(struct inode *inode, uid_t caller)
{
	int access = inode_has_writers(inode) ? O_RDWR : O_RDONLY;
	bool refuse;

	if (!S_ISREG(inode->type) || !inode_is_open(inode) ||
	    inode_get_data_fd(inode, access, NULL) < 0)
		return 0;
	/*
	 * If another user has too many, it is that user's file that goes stale.
	 */
	refuse = !inode_may_keep_fds(inode, FD_ESSENTIAL) &&
		 inode_fds_user(inode) == caller;
	inode_put_fd(inode);
	return refuse ? -EMFILE : 0;
}
