// SPDX-License-Identifier: MIT
/*
 * Open directories. Offsets are the source's own and nothing is kept of a
 * listing, so a directory's size costs no memory.
 */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/fuse/ops.h"

struct dir_handle {
	struct cds_list_head link; /* in fs->dir_handles */
	struct inode *dir; /* with a reference */
	uid_t uid; /* who opened it */
	bool charged; /* its opener has room to keep the stream open */

	pthread_mutex_t lock; /* guards the rest */
	DIR *stream; /* or NULL */
	off_t offset; /* of the next entry */
	struct dirent *next; /* that entry, if it has been read already */
};

/* A reply to READDIR or READDIRPLUS, as it fills. */
struct listing {
	fuse_req_t req;
	struct inode *dir;
	char *buffer;
	size_t size, used;
};

typedef bool add_entry_fn(struct listing *listing, const struct dirent *entry);

static struct dir_handle *dir_handle_of(const struct fuse_file_info *fi)
{
	return (struct dir_handle *)(uintptr_t)fi->fh;
}

static int open_stream(struct dir_handle *handle)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
	int path_fd = inode_fd(handle->dir);
	int fd = SYSCALL(openat(path_fd, ".", flags));
	int err;

	/* Listing needs no right to search, but looking up "." does. */
	if (fd == -EACCES)
		fd = SYSCALL(open(FD_LINK(path_fd), flags));
	if (fd < 0)
		return fd;
	handle->offset = 0;
	handle->next = NULL;
	handle->stream = fdopendir(fd);
	if (handle->stream)
		return 0;
	err = -errno;
	close(fd);
	return err;
}

static void close_stream(struct dir_handle *handle)
{
	if (handle->stream)
		closedir(handle->stream);
	handle->stream = NULL;
}

static void stream_put(struct dir_handle *handle)
{
	if (!handle->charged)
		close_stream(handle);
	pthread_mutex_unlock(&handle->lock);
	inode_put_fd(handle->dir);
}

/* Locks the handle, with its stream open and a descriptor for its inode. */
static int stream_get(struct dir_handle *handle)
{
	int err = inode_get_fd(handle->dir, NULL);

	if (err < 0)
		return err;
	pthread_mutex_lock(&handle->lock);
	err = handle->stream ? 0 : open_stream(handle);
	if (err)
		stream_put(handle);
	return err;
}

static void release_handle(struct pagefs *fs, struct dir_handle *handle)
{
	pthread_mutex_lock(&fs->lock);
	cds_list_del(&handle->link);
	pthread_mutex_unlock(&fs->lock);
	close_stream(handle);
	if (handle->charged)
		fd_uncharge(&fs->inodes, handle->uid);
	inode_fds_closed(handle->dir);
	inode_put(handle->dir);
	free(handle);
}

void dir_handles_destroy(struct pagefs *fs)
{
	struct dir_handle *handle, *next;

	cds_list_for_each_entry_safe(handle, next, &fs->dir_handles, link)
		release_handle(fs, handle);
}

static struct dir_handle *new_handle(fuse_req_t req, struct inode *dir)
{
	struct dir_handle *handle = malloc(sizeof(*handle));
	struct pagefs *fs = fs_of(req);
	uid_t uid = fuse_req_ctx(req)->uid;

	if (!handle)
		return NULL;
	*handle = (struct dir_handle){
		.dir = dir,
		.uid = uid,
		.charged = fd_try_charge(&fs->inodes, uid),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	inode_get(dir);
	inode_fds_opened(dir, uid);
	pthread_mutex_lock(&fs->lock);
	cds_list_add(&handle->link, &fs->dir_handles);
	pthread_mutex_unlock(&fs->lock);
	return handle;
}

void op_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct dir_handle *handle = new_handle(req, inode_of(req, id));
	struct pagefs *fs = fs_of(req);
	int err = handle ? stream_get(handle) : -ENOMEM;

	if (!err) {
		err = caller_may(req, inode_fd(handle->dir), R_OK);
		stream_put(handle);
	}
	/* The owner must be able to unmount even if the source is dead. */
	if (handle && id == FUSE_ROOT_ID && is_source_failure(err) &&
	    (!handle->uid || handle->uid == fs->owner))
		err = 0;
	fi->fh = (uintptr_t)handle;
	if (err)
		reply_status(req, err);
	else
		err = fuse_reply_open(req, fi);
	if (err && handle)
		release_handle(fs, handle);
}

void op_releasedir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	(void)id;
	release_handle(fs_of(req), dir_handle_of(fi));
	reply_status(req, 0);
}

static struct stat brief_stat(const struct dirent *entry)
{
	return (struct stat){ .st_ino = entry->d_ino,
			      .st_mode = DTTOIF(entry->d_type) };
}

static bool add_name(struct listing *listing, const struct dirent *entry)
{
	size_t room = listing->size - listing->used;
	struct stat st = brief_stat(entry);
	size_t size =
		fuse_add_direntry(listing->req, listing->buffer + listing->used,
				  room, entry->d_name, &st, entry->d_off);

	if (size > room)
		return false;
	listing->used += size;
	return true;
}

/* Whoever lists many directories is walking into them. */
static bool worth_looking_up(struct listing *listing,
			     const struct dirent *entry)
{
	if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
		return false;
	return entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN ||
	       readdirplus_wants_attrs(fuse_req_ctx(listing->req)->pid);
}

static bool add_name_and_inode(struct listing *listing,
			       const struct dirent *entry)
{
	struct fuse_entry_param found = { .attr = brief_stat(entry) };
	size_t room = listing->size - listing->used;
	const char *name = entry->d_name;

	if (fuse_add_direntry_plus(listing->req, NULL, 0, name, &found, 0) >
	    room)
		return false;
	/* A name that is not looked up, or cannot be, is still listed. */
	if (worth_looking_up(listing, entry))
		entry_lookup(listing->req, listing->dir, name, &found);
	listing->used += fuse_add_direntry_plus(
		listing->req, listing->buffer + listing->used, room, name,
		&found, entry->d_off);
	return true;
}

static int fill_locked(struct dir_handle *handle, struct listing *listing,
		       off_t offset, add_entry_fn *add)
{
	if (offset != handle->offset) {
		seekdir(handle->stream, offset);
		handle->offset = offset;
		handle->next = NULL;
	}
	for (;;) {
		errno = 0;
		if (!handle->next)
			handle->next = readdir(handle->stream);
		if (!handle->next)
			return -errno;
		if (!add(listing, handle->next))
			return 0;
		handle->offset = handle->next->d_off;
		handle->next = NULL;
	}
}

static void reply_listing(fuse_req_t req, size_t size, off_t offset,
			  struct dir_handle *handle, add_entry_fn *add)
{
	struct listing listing = { req, handle->dir, malloc(size), size, 0 };
	int err = listing.buffer ? stream_get(handle) : -ENOMEM;

	if (!err) {
		err = fill_locked(handle, &listing, offset, add);
		stream_put(handle);
	}
	/* After some entries, an error is left for the next request to meet. */
	if (err && !listing.used)
		reply_status(req, err);
	else
		fuse_reply_buf(req, listing.buffer, listing.used);
	free(listing.buffer);
}

void op_readdir(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		struct fuse_file_info *fi)
{
	(void)id;
	reply_listing(req, size, offset, dir_handle_of(fi), add_name);
}

void op_readdirplus(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		    struct fuse_file_info *fi)
{
	(void)id;
	if (!offset)
		readdirplus_note_listing(fuse_req_ctx(req)->pid);
	reply_listing(req, size, offset, dir_handle_of(fi), add_name_and_inode);
}

void op_fsyncdir(fuse_req_t req, fuse_ino_t id, int datasync,
		 struct fuse_file_info *fi)
{
	struct dir_handle *handle = dir_handle_of(fi);
	int err = stream_get(handle);

	(void)id;
	if (!err) {
		loop_hand_over();
		err = fs_of(req)->source->ops->fsync(dirfd(handle->stream),
						     datasync);
		stream_put(handle);
	}
	reply_status(req, err);
}
