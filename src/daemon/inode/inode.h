/* SPDX-License-Identifier: MIT */
/* What can be done with an inode. types.h describes it, and its locks. */

#ifndef DAEMON_INODE_H
#define DAEMON_INODE_H

#include "daemon/inode/types.h"

/* table.c */

int inode_table_init(struct inode_table *table, struct source *source,
		     uint64_t cache_size);
/* Bounds the inodes that stay for their cached data alone. */
void inode_table_resize(struct inode_table *table, uint64_t cache_size);
/* Frees every inode, and discards what is cached. Accepts a zeroed table. */
void inode_table_destroy(struct inode_table *table);

/* The inode of a file, with a reference, or NULL if we have none. */
struct inode *inode_find(struct inode_table *table,
			 const struct source_attr *attr);
/* The same, but makes one if need be. NULL if out of memory. */
struct inode *inode_obtain(struct inode_table *table,
			   const struct source_attr *attr);
/* The inode of a name in the cache, with a reference, or NULL. */
struct inode *inode_find_name(struct inode *dir, const char *name);

void inode_get(struct inode *inode);
/* May close mappings, unless it is a directory, so hold no lock. */
void inode_put(struct inode *inode);
/* Turns the caller's reference into one of the kernel's. */
void inode_give_to_kernel(struct inode *inode);
void inode_forget(struct inode *inode, uint64_t lookups);
/* For a file that we have removed from a source that may reuse its number. */
void inode_note_removed(struct inode *inode);

/*
 * Calls visit for each inode that has a mapping, until it returns other than 0,
 * and returns that. visit runs with a reference and no lock, and may block.
 */
int for_each_mapped_inode(struct inode_table *table,
			  int (*visit)(struct inode *inode, void *arg),
			  void *arg);

/* The same for every inode that is `top`, or has a name at or below it. */
int for_each_inode_below(struct inode *top,
			 int (*visit)(struct inode *inode, void *arg),
			 void *arg);

/* reconnect.c */

/*
 * If another filesystem has been mounted at the source's path, makes it the
 * source, and returns true. Each file is then found again by its name.
 */
bool inode_table_follow_source(struct inode_table *table);

/* lookup.c: the caller has a descriptor for dir. */

/* Looks a name up in the source, and returns its inode with a reference. */
int inode_lookup(struct inode *dir, const char *name, struct source_attr *attr,
		 struct inode **inodep);
/*
 * The same for a file that was just created, and opened for reading and
 * writing. name is NULL if it has none. Takes over fd. On success, end with
 * inode_put_fd() and inode_put().
 */
int inode_instantiate(struct inode *dir, const char *name, int fd,
		      struct source_attr *attr, struct inode **inodep);

/* inode_find(), for the file that has this name. */
struct inode *inode_find_at(struct inode *dir, const char *name,
			    const struct source_attr *attr);
/*
 * Takes the name from any cached inode but `owner`, which may be NULL. Do not
 * call it between names_change_begin() and names_change_end().
 */
void inode_note_name_owner(struct inode *dir, const char *name,
			   struct inode *owner);

/* names.c */

/* These bracket a change of names in the source together with its record. */
void names_change_begin(struct inode_table *table);
void names_change_end(struct inode_table *table);
/*
 * A rename must be recorded once the source has made it, so the memory for the
 * new name is taken first. name_move() takes it over; else free() it.
 */
struct name *name_new(struct inode *parent, const char *text);
void name_move(struct inode *inode, struct inode *parent, const char *text,
	       struct name *to);
void name_remove(struct inode *inode, struct inode *parent, const char *text);
/*
 * The path from the mount's root as last seen, such as "/dir/file", unescaped.
 * One that is too long, or has lost a name, starts with "...". size is at least
 * 8. Returns buffer.
 */
char *inode_path(struct inode *inode, char *buffer, size_t size);

/* The same by its nth name that is up to date, or NULL if it has no more. */
char *inode_nth_path(struct inode *inode, unsigned int nth, char *buffer,
		     size_t size);

/* Copies that name's text, and returns its directory with a reference. */
struct inode *inode_nth_name(struct inode *inode, unsigned int nth, char *text,
			     size_t size);

/*
 * reopen.c. -ESTALE means that the file is no longer where we knew it. The
 * kernel answers that by looking the path up again.
 */

/*
 * Returns a descriptor, which may be O_PATH, and is good until inode_put_fd().
 * Fills in *attr too, unless that is NULL.
 */
int inode_get_fd(struct inode *inode, struct source_attr *attr);
/*
 * The same by the newest name alone, with attributes from past any cache. On a
 * network filesystem that is one round trip.
 */
int inode_get_fd_afresh(struct inode *inode, struct source_attr *attr);
/*
 * As inode_get_fd(), for a regular file's data. access is O_RDONLY or O_RDWR.
 * The latter opens FD_WRITE, and FD_READ too unless we may not read the file.
 */
int inode_get_data_fd(struct inode *inode, int access,
		      struct source_attr *attr);
/*
 * Where the daemon may use file handles, lets it reopen the file even after a
 * rename outside the mount. Needs a descriptor.
 */
void inode_save_handle(struct inode *inode);

/*
 * Opens a file that a caller has open, before a change after which we could
 * not. Needs a descriptor. -EMFILE if the change would take its caller past a
 * limit.
 */
int inode_keep_open(struct inode *inode, uid_t caller);

/* fd-cache.c */

/* As inode_get_fd(), but brings a descriptor, which it may close at once. */
int inode_give_fd(struct inode *inode, int fd, int flags);
void inode_put_fd(struct inode *inode);
/* A caller has opened the file, so its descriptors are worth keeping. */
void inode_fds_opened(struct inode *inode, uid_t uid);
void inode_fds_closed(struct inode *inode);
bool inode_is_open(struct inode *inode);

enum fd_need {
	FD_USEFUL, /* it could be opened again */
	FD_ESSENTIAL, /* closing it would lose the file, or data */
};

/* Whether the user who opened the file has room for its descriptors. */
bool inode_may_keep_fds(struct inode *inode, enum fd_need need);
/* Counts a useful descriptor of no inode against a user, if there is room. */
bool fd_try_charge(struct inode_table *table, uid_t uid);
void fd_uncharge(struct inode_table *table, uid_t uid);

/*
 * Closes the descriptors that have kept another mount busy, unused, since the
 * last call. Returns whether to call again; if not, wake_fd will say when.
 */
bool inode_table_expire_fds(struct inode_table *table);

/* change.c: both need a descriptor. */

/* Around a change of ours to the file. before is recent, or NULL. */
void change_begin(struct inode *inode, const struct source_attr *before);
/* Fills in *after, unless that is NULL. */
int change_end(struct inode *inode, struct source_attr *after);

/* times.c: inside a change, as futimens(2). */
int inode_set_times(struct inode *inode, const struct timespec times[2]);

/*
 * A caller is reading. As the kernel's file_accessed(), this may update a local
 * source's inode. Call it before the reply, or the time could move after the
 * caller has seen it.
 */
void inode_accessed(struct inode *inode);

/* data.c */

/*
 * Compares a regular file with attributes just read from the source, drops what
 * is cached if it may be old, and gives it a mapping if it has none. Needs a
 * descriptor.
 */
int inode_revalidate(struct inode *inode, struct source_attr *attr);
/*
 * Turns the source's attributes into those that the mount shows. If they show a
 * change to a clean file, drops what is cached first.
 */
void inode_getattr(struct inode *inode, struct source_attr *attr);
/*
 * inode_revalidate() and inode_getattr(), with attributes from past any cache.
 */
int inode_check_source(struct inode *inode);
void inode_check_size(struct inode *inode);

/* Drops what is cached, as if the file were known to have changed. */
int inode_force_refresh(struct inode *inode);

/* Whether these attributes show the cache of a clean file to be up to date. */
bool inode_is_unchanged(struct inode *inode, const struct source_attr *attr);

/* A caller opens a cached file, and we do not open it in the source. */
void inode_open_lazily(struct inode *inode);

/* Keeps the file's size still, and other opens of it waiting. */
void inode_lock_data(struct inode *inode);
void inode_unlock_data(struct inode *inode);
/* Frees the pages of a file that has no name and that nobody has open. */
void inode_drop_if_unlinked(struct inode *inode);
/* Asks the source if the file still exists, and if not frees pages and pins. */
void inode_drop_if_gone(struct inode *inode);

/* io.c: each needs a mapping. */

bool inode_is_append_only(struct inode *inode);

/* Whether a call failed as the source had changed, and is worth repeating. */
bool inode_refreshed_after(struct inode *inode, ssize_t result, int *refreshes);

/* As pc_read(), and copes with a file that has shrunk in the source. */
ssize_t inode_read(struct inode *inode, struct pc_ra_state *ra, uint64_t offset,
		   size_t length, struct pc_folio_vec *vec);

/* The rest need a descriptor for writing. */

/* Later writes and allocations are this user's. */
void inode_set_writer(struct inode *inode, uid_t uid, gid_t gid,
		      bool keeps_setid);
ssize_t inode_write(struct inode *inode, struct pc_ra_state *ra,
		    uint64_t offset, const void *data, size_t length);
/* Where an append belongs, given where the kernel thinks that the file ends. */
uint64_t inode_append_offset(struct inode *inode, uint64_t offset);
/*
 * These three are inside a change. The first needs `from` clean, and open for
 * reading.
 */
ssize_t inode_copy_in_source(struct inode *from, uint64_t from_offset,
			     struct inode *to, uint64_t to_offset,
			     size_t length);
int inode_truncate(struct inode *inode, uint64_t size);
int inode_fallocate(struct inode *inode, int mode, uint64_t offset,
		    uint64_t length);

/* sync.c: a failure also goes to the file's error sequence. */

enum sync_level {
	SYNC_TO_SOURCE,
	SYNC_DATA, /* and fdatasync */
	SYNC_DURABLE, /* and fsync */
};

/* Writes back one inode. It need not be open, or have a mapping. */
int inode_sync(struct inode *inode, enum sync_level level);
/* For when the last writer has gone. */
void inode_drop_behind(struct inode *inode);
/*
 * Writes back every file, durably. Success means that nothing written before
 * the call would be lost if the daemon ended now.
 */
int inode_table_sync(struct inode_table *table);
/* The last write-back. Logs each file whose data is lost, and then fails. */
int inode_table_save(struct inode_table *table);

/* Whether data would be lost if the daemon ended now. Never waits. */
bool inode_table_has_unsaved(struct inode_table *table);

/* For when there is no time for that: logs each dirty file. False if none. */
bool inode_table_report_unsaved(struct inode_table *table, int err);

/* backing.c: logs "WHAT PATH: CAUSE", at a bounded rate. */
void inode_log_error(struct inode *inode, const char *what, int err);

/* privs.c */

#define CAPS_XATTR "security.capability"

/*
 * Removes file capabilities and, unless told not to, setuid and setgid, as a
 * change of data must. Needs a descriptor. Returns 1 if the mode has changed.
 */
int privs_drop(struct inode *inode, bool keep_setid);
int privs_drop_for_truncate(struct inode *inode, bool keep_setid);
/* Call before granting any, which later write-back would take away again. */
int privs_prepare_grant(struct inode *inode);

/* The kernel asks for capabilities before every truncate and chown. */
static inline bool inode_lacks_caps(struct inode *inode)
{
	return atomic_load_explicit(&inode->data.lacks_caps,
				    memory_order_relaxed);
}

static inline void inode_set_lacks_caps(struct inode *inode, bool lacks)
{
	atomic_store_explicit(&inode->data.lacks_caps, lacks,
			      memory_order_relaxed);
}

#endif
