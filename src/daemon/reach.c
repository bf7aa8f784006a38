// SPDX-License-Identifier: MIT
/*
 * Reopens inodes. Each step is one name in a directory that we have open, and
 * is checked against the inode's identity, so nothing that is swapped into the
 * source can lead us out of it.
 */
#include "daemon/reach.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/hold.h"
#include "daemon/mount.h"
#include "daemon/names.h"

/* The longest name that FUSE carries. */
#define NAME_TEXT_MAX 4096

static struct file_handle *source_handle(struct inode *inode)
{
	return atomic_load_explicit(&inode->source_handle,
				    memory_order_acquire);
}

void reach_remember(struct inode *inode, int parent_fd, const char *name)
{
	/* Ample for local filesystems; one that needs more goes by name. */
	const unsigned int bytes = 40;
	struct file_handle *handle, *none = NULL;
	int mount_id;

	if (!S_ISDIR(inode->type) || source_handle(inode) || fs.uid ||
	    fs.remote || fs.scratch || inode->dev != fs.dev)
		return;
	handle = malloc(sizeof(*handle) + bytes);
	if (!handle)
		return;
	handle->handle_bytes = bytes;
	if (name_to_handle_at(parent_fd, name, handle, &mount_id, 0) ||
	    !atomic_compare_exchange_strong_explicit(
		    &inode->source_handle, &none, handle, memory_order_release,
		    memory_order_relaxed))
		free(handle);
}

static bool is_same_file(struct inode *inode, const struct sample *sample)
{
	bool same;

	pthread_mutex_lock(&inode_table_lock);
	/*
	 * Some network filesystems number files afresh whenever the kernel has
	 * forgotten them. A file is then just looked up again, but nobody looks
	 * up a working directory.
	 */
	if (fs.remote && S_ISDIR(inode->type) && S_ISDIR(sample->st.st_mode) &&
	    inode->ino != sample->st.st_ino && !sample->birth)
		inode_renumber_locked(inode, sample->st.st_ino);
	same = inode_matches_locked(inode, sample);
	pthread_mutex_unlock(&inode_table_lock);
	return same;
}

/* Takes the result of an open, and passes it on if it is the inode's file. */
static int verify(struct inode *inode, int fd, struct sample *sample)
{
	int err;

	if (fd == -ENOENT || fd == -ELOOP || fd == -EISDIR || fd == -ENXIO)
		return -ESTALE;
	if (fd < 0)
		return fd;
	err = sample_fd(fd, sample);
	if (!err && is_same_file(inode, sample))
		return fd;
	close(fd);
	return err ? err : -ESTALE;
}

static bool is_at_hand_locked(struct inode *dir)
{
	return inode_any_fd(dir) >= 0 || !dir->names;
}

/* The ancestor to open first on the way to dir, referenced; NULL if none. */
static struct inode *first_closed_ancestor(struct inode *dir)
{
	struct inode *top = dir;

	pthread_mutex_lock(&inode_table_lock);
	while (!is_at_hand_locked(top) &&
	       !is_at_hand_locked(top->names->parent))
		top = top->names->parent;
	if (top != dir)
		inode_get_locked(top);
	pthread_mutex_unlock(&inode_table_lock);
	return top == dir ? NULL : top;
}

/* Works downwards in a loop, as a tree can be deeper than any stack. */
static int hold_parent(struct inode *dir)
{
	struct inode *top;

	while ((top = first_closed_ancestor(dir))) {
		int fd = inode_hold(top, NULL);

		if (fd >= 0)
			inode_unhold(top);
		inode_put(top);
		if (fd < 0)
			return fd;
	}
	return inode_hold(dir, NULL);
}

static int by_first_name(struct inode *inode, int flags, struct sample *sample,
			 unsigned int *version)
{
	char text[NAME_TEXT_MAX + 1];
	struct inode *parent = NULL;
	int fd;

	pthread_mutex_lock(&inode_table_lock);
	*version = inode->names_version;
	if (inode->names &&
	    memccpy(text, inode->names->text, 0, sizeof(text))) {
		parent = inode->names->parent;
		inode_get_locked(parent);
	}
	pthread_mutex_unlock(&inode_table_lock);
	if (!parent)
		return -ESTALE;

	fd = hold_parent(parent);
	if (fd >= 0) {
		int dir_fd = fd;

		fd = SYSCALL(
			openat(dir_fd, text, flags | O_NOFOLLOW | O_CLOEXEC));
		inode_unhold(parent);
	}
	inode_put(parent);
	return verify(inode, fd, sample);
}

static int by_handle(struct inode *inode, int flags, struct sample *sample)
{
	struct file_handle *handle = source_handle(inode);
	int fd, top;

	if (!handle)
		return -ESTALE;
	top = openat(inode_any_fd(fs.root), ".", O_RDONLY | O_CLOEXEC);
	if (top < 0)
		return -ESTALE;
	fd = open_by_handle_at(top, handle, flags | O_CLOEXEC);
	close(top);
	return fd < 0 ? -ESTALE : verify(inode, fd, sample);
}

int reach(struct inode *inode, int flags, struct sample *sample)
{
	unsigned int version;
	int fd;

	do
		fd = by_first_name(inode, flags, sample, &version);
	while (fd == -ESTALE && name_failed(inode, version));
	return fd == -ESTALE ? by_handle(inode, flags, sample) : fd;
}
