// SPDX-License-Identifier: MIT
/*
 * Open directories. Offsets are the source's own and nothing is kept of a
 * listing, so a directory's size costs no memory.
 */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/caller.h"
#include "daemon/hold.h"
#include "daemon/listers.h"
#include "daemon/loop.h"
#include "daemon/mount.h"
#include "daemon/ops.h"

struct dir_handle {
	struct cds_list_head link; /* guarded by open_dirs_lock */
	pthread_mutex_t lock; /* guards the rest */
	DIR *stream;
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

static pthread_mutex_t open_dirs_lock = PTHREAD_MUTEX_INITIALIZER;
static CDS_LIST_HEAD(open_dirs);

static struct dir_handle *dir_handle_of(const struct fuse_file_info *fi)
{
	return (struct dir_handle *)(uintptr_t)fi->fh;
}

static int open_stream(fuse_req_t req, int path_fd, DIR **stream)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
	int fd = caller_may(req, path_fd, R_OK);
	int err;

	if (fd)
		return fd;
	fd = SYSCALL(openat(path_fd, ".", flags));
	/* Listing needs no right to search, but looking up "." does. */
	if (fd == -EACCES)
		fd = SYSCALL(open(FD_LINK(path_fd), flags));
	if (fd < 0)
		return fd;
	*stream = fdopendir(fd);
	if (*stream)
		return 0;
	err = -errno;
	close(fd);
	return err;
}

static void close_handle(struct dir_handle *handle)
{
	pthread_mutex_lock(&open_dirs_lock);
	cds_list_del(&handle->link);
	pthread_mutex_unlock(&open_dirs_lock);
	closedir(handle->stream);
	free(handle);
}

void dirs_destroy(void)
{
	struct dir_handle *handle, *next;

	cds_list_for_each_entry_safe(handle, next, &open_dirs, link)
		close_handle(handle);
}

/* The handle's hold lets it survive a rename outside the mount. */
static int open_handle(fuse_req_t req, struct inode *dir,
		       struct dir_handle *handle)
{
	int fd = inode_hold(dir, NULL);
	int err;

	if (fd < 0)
		return fd;
	err = open_stream(req, fd, &handle->stream);
	if (err) {
		inode_unhold(dir);
		return err;
	}
	inode_get(dir);
	pthread_mutex_init(&handle->lock, NULL);
	pthread_mutex_lock(&open_dirs_lock);
	cds_list_add(&handle->link, &open_dirs);
	pthread_mutex_unlock(&open_dirs_lock);
	return 0;
}

static void release_handle(struct inode *dir, struct dir_handle *handle)
{
	close_handle(handle);
	inode_unhold(dir);
	inode_put(dir);
}

void op_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct dir_handle *handle = calloc(1, sizeof(*handle));
	int err = handle ? open_handle(req, inode_of(id), handle) : -ENOMEM;

	if (err) {
		free(handle);
		reply_status(req, err);
		return;
	}
	fi->fh = (uintptr_t)handle;
	if (fuse_reply_open(req, fi))
		release_handle(inode_of(id), handle);
}

void op_releasedir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	release_handle(inode_of(id), dir_handle_of(fi));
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
	       lister_wants_attributes(fuse_req_ctx(listing->req)->pid);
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
		entry_lookup(listing->dir, name, &found);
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

static void list(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		 struct dir_handle *handle, add_entry_fn *add)
{
	struct listing listing = { req, inode_of(id), malloc(size), size, 0 };
	int err = -ENOMEM;

	if (listing.buffer) {
		pthread_mutex_lock(&handle->lock);
		err = fill_locked(handle, &listing, offset, add);
		pthread_mutex_unlock(&handle->lock);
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
	list(req, id, size, offset, dir_handle_of(fi), add_name);
}

void op_readdirplus(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
		    struct fuse_file_info *fi)
{
	if (!offset)
		lister_note_listing(fuse_req_ctx(req)->pid);
	list(req, id, size, offset, dir_handle_of(fi), add_name_and_inode);
}

void op_fsyncdir(fuse_req_t req, fuse_ino_t id, int datasync,
		 struct fuse_file_info *fi)
{
	int fd = dirfd(dir_handle_of(fi)->stream);
	int err = 0;

	(void)id;
	if (!fs.scratch) {
		loop_hand_over();
		err = SYSCALL(datasync ? fdatasync(fd) : fsync(fd));
	}
	reply_status(req, err);
}
