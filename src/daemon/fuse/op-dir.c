// SPDX-License-Identifier: MIT
/* Open directories: OPENDIR, READDIR, READDIRPLUS, FSYNCDIR and RELEASEDIR. */

#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/param.h>

#include "daemon/fuse/dir-stream.h"
#include "daemon/fuse/ops.h"
#include "daemon/inode/trace.h"

/*
 * Beside a lookup that takes this long, the request that it saves counts for
 * nothing. And the caller may not want it, or could overlap it with others.
 */
#define SLOW_LOOKUP_NS 500000

struct dir_handle {
	struct open_file file;
	struct pagefs *fs;
	struct cds_list_head link; /* in fs->dir_handles */
	uid_t uid; /* who opened it */
	bool charged; /* its opener has room to keep the source open */

	pthread_mutex_t lock; /* guards the rest */
	struct dir_stream stream; /* has a reference to its directory */
	bool checked; /* its opener was allowed to list it */
	bool has_slow_lookups;
};

/* A reply to READDIR or READDIRPLUS, as it fills. */
struct reply {
	fuse_req_t req;
	struct dir_handle *handle;
	bool may_ask; /* the source */
	char *buffer;
	size_t size, used;
};

typedef bool add_entry_fn(struct reply *reply, const struct dir_name *name);

static struct dir_handle *dir_handle_of(const struct fuse_file_info *fi)
{
	return (struct dir_handle *)(uintptr_t)fi->fh;
}

static void put_source_locked(struct dir_handle *handle)
{
	if (!handle->charged)
		dir_stream_close_source(&handle->stream);
	inode_put_fd(handle->stream.dir);
}

/* Opens the stream's source, and gets a descriptor for its directory. */
static int get_source_locked(struct dir_handle *handle)
{
	int err = inode_get_fd(handle->stream.dir, NULL);

	if (err < 0)
		return err;
	err = handle->checked ? 0 : caller_may(err, R_OK);
	handle->checked = !err;
	if (!err && !handle->stream.source)
		err = dir_stream_open_source(&handle->stream);
	if (err)
		put_source_locked(handle);
	return err;
}

static void close_handle(struct open_file *file)
{
	struct dir_handle *handle =
		caa_container_of(file, struct dir_handle, file);
	struct inode *dir = handle->stream.dir;
	struct pagefs *fs = handle->fs;

	pthread_mutex_lock(&fs->lock);
	cds_list_del(&handle->link);
	pthread_mutex_unlock(&fs->lock);

	if (dir == fs->inodes.root)
		trace_stop(&fs->inodes, handle);
	dir_stream_destroy(&handle->stream);
	if (handle->charged)
		fd_uncharge(&fs->inodes, handle->uid);
	inode_fds_closed(dir);
	inode_put(dir);
	free(handle);
}

void dir_handles_destroy(struct pagefs *fs)
{
	struct dir_handle *handle, *next;

	cds_list_for_each_entry_safe(handle, next, &fs->dir_handles, link)
		close_handle(&handle->file);
}

static struct dir_handle *new_handle(fuse_req_t req, struct inode *dir,
				     int flags)
{
	struct dir_handle *handle = malloc(sizeof(*handle));
	struct pagefs *fs = fs_of(req);
	uid_t uid = fuse_req_ctx(req)->uid;

	if (!handle)
		return NULL;
	*handle = (struct dir_handle){
		.file = { 1, close_handle },
		.fs = fs,
		.uid = uid,
		.charged = fd_try_charge(&fs->inodes, uid),
		.stream.noatime = (flags & O_NOATIME) ||
				  (fs->inodes.mount_flags &
				   (MS_NOATIME | MS_NODIRATIME | MS_RDONLY)),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.stream.dir = dir,
	};
	inode_get(dir);
	inode_fds_opened(dir, uid);

	pthread_mutex_lock(&fs->lock);
	cds_list_add(&handle->link, &fs->dir_handles);
	pthread_mutex_unlock(&fs->lock);
	return handle;
}

static bool has_trusted_listing(struct inode *dir)
{
	struct item *listing = item_find(dir, ITEM_LISTING, "");

	if (listing)
		item_put(dir->table, listing);
	return listing;
}

/*
 * pagefsctl opens the root, so that must succeed whatever the source says. If
 * it does not allow the caller now, it is asked again at the first listing.
 */
static int may_list_root(fuse_req_t req)
{
	struct pagefs *fs = fs_of(req);
	int err = creds_vary() ? -ETIMEDOUT : 0;

	if (err && root_begin_asking(fs)) {
		err = request_may_wait(req) ?
			      caller_may(fs->source->root_fd, R_OK) :
			      POSTPONED;
		root_end_asking(fs);
	}
	return err;
}

void op_opendir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	struct inode *dir = inode_of(req, id);
	bool trusted = has_trusted_listing(dir);
	bool needs_source = !trusted && id != FUSE_ROOT_ID;
	int refusal = trusted || needs_source ? 0 : may_list_root(req);
	struct dir_handle *handle;
	int err = 0;

	if (refusal == POSTPONED || (needs_source && !request_may_wait(req)))
		return;
	handle = new_handle(req, dir, fi->flags);
	if (!handle)
		err = -ENOMEM;
	else if (!needs_source)
		handle->checked = !refusal;
	else if (!(err = get_source_locked(handle)))
		put_source_locked(handle);

	fi->fh = (uintptr_t)handle;
	if (err)
		reply_status(req, err);
	else
		err = fuse_reply_open(req, fi);
	if (err && handle)
		open_file_put(&handle->file);
}

void op_releasedir(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *fi)
{
	(void)id;
	reply_status(req, 0);
	open_file_put(&dir_handle_of(fi)->file);
}

static struct stat brief_stat(const struct dir_name *name)
{
	return (struct stat){ .st_ino = name->ino,
			      .st_mode = DTTOIF(name->type) };
}

static bool add_name(struct reply *reply, const struct dir_name *name)
{
	size_t room = reply->size - reply->used;
	struct stat st = brief_stat(name);
	size_t size =
		fuse_add_direntry(reply->req, reply->buffer + reply->used, room,
				  name->text, &st, name->next_offset);

	if (size > room)
		return false;
	reply->used += size;
	return true;
}

/* Whoever lists many directories is walking into them. */
static bool worth_looking_up(struct reply *reply, const struct dir_name *name)
{
	if (!strcmp(name->text, ".") || !strcmp(name->text, ".."))
		return false;
	return name->type == DT_DIR || name->type == DT_UNKNOWN ||
	       readdirplus_wants_attrs(fuse_req_ctx(reply->req)->pid);
}

static void look_up(struct reply *reply, const char *name,
		    struct fuse_entry_param *found)
{
	struct dir_handle *handle = reply->handle;
	uint64_t began;

	if (entry_lookup_trusted(reply->req, handle->stream.dir, name, found) !=
		    -EAGAIN ||
	    !reply->may_ask || handle->has_slow_lookups)
		return;
	began = clock_now();
	entry_lookup(reply->req, handle->stream.dir, name, found);
	handle->has_slow_lookups = handle->fs->source->ops->caches_attrs &&
				   clock_now() - began > SLOW_LOOKUP_NS;
}

static bool add_name_and_inode(struct reply *reply, const struct dir_name *name)
{
	struct fuse_entry_param found = { .attr = brief_stat(name) };
	size_t room = reply->size - reply->used;

	if (fuse_add_direntry_plus(reply->req, NULL, 0, name->text, &found, 0) >
	    room)
		return false;

	/* A name that is not looked up, or cannot be, is still listed. */
	if (worth_looking_up(reply, name))
		look_up(reply, name->text, &found);
	reply->used += fuse_add_direntry_plus(
		reply->req, reply->buffer + reply->used, room, name->text,
		&found, name->next_offset);
	return true;
}

static int fill_locked(struct reply *reply, off_t offset, add_entry_fn *add)
{
	struct dir_stream *stream = &reply->handle->stream;
	struct dir_name name;
	int result = dir_stream_seek(stream, offset);

	if (result)
		return result;
	while ((result = dir_stream_peek(stream, &name)) > 0 &&
	       add(reply, &name))
		dir_stream_advance(stream, &name);
	return MIN(result, 0);
}

static int fill_from_source_locked(struct reply *reply, off_t offset,
				   add_entry_fn *add)
{
	struct dir_handle *handle = reply->handle;
	int err;

	if (!request_may_wait(reply->req))
		return POSTPONED;
	err = get_source_locked(handle);
	if (err)
		return err;
	if (!offset && table_trusts(&handle->fs->inodes))
		dir_stream_remember(&handle->stream);
	reply->may_ask = true;
	err = fill_locked(reply, offset, add);
	put_source_locked(handle);
	return err;
}

/* Each inode in a reply has a reference for the kernel, which never got it. */
static void abandon_entries(const struct reply *reply)
{
	for (size_t at = 0; at < reply->used;) {
		const struct fuse_direntplus *entry =
			(const void *)(reply->buffer + at);

		entry_abandon(&(struct fuse_entry_param){
			.ino = entry->entry_out.nodeid });
		at += FUSE_DIRENTPLUS_SIZE(entry);
	}
}

static void reply_listing(fuse_req_t req, size_t size, off_t offset,
			  struct dir_handle *handle, add_entry_fn *add)
{
	struct reply reply = { .req = req,
			       .handle = handle,
			       .buffer = malloc(size),
			       .size = size };
	struct dir_stream *stream = &handle->stream;
	int err;

	pthread_mutex_lock(&handle->lock);
	/* A new stream goes on from where another one on this listing was. */
	if (!offset || (!stream->listing && !stream->offset))
		dir_stream_recall(stream);
	if (!reply.buffer)
		err = -ENOMEM;
	else if (stream->listing)
		err = fill_locked(&reply, offset, add);
	else
		err = fill_from_source_locked(&reply, offset, add);
	pthread_mutex_unlock(&handle->lock);

	/* After some entries, an error is left for the next request to meet. */
	if (!err || reply.used) {
		if (fuse_reply_buf(req, reply.buffer, reply.used) &&
		    add == add_name_and_inode)
			abandon_entries(&reply);
	} else if (err != POSTPONED) {
		reply_status(req, err);
	}
	free(reply.buffer);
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
	int err;

	(void)id;
	loop_hand_over();
	pthread_mutex_lock(&handle->lock);
	err = get_source_locked(handle);
	if (!err) {
		err = fs_of(req)->source->ops->fsync(
			dirfd(handle->stream.source), datasync);
		put_source_locked(handle);
	}
	pthread_mutex_unlock(&handle->lock);
	reply_status(req, err);
}
