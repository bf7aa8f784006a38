// SPDX-License-Identifier: MIT
/* Keeps a descriptor of the source's file for each owner of locks on it. */

#include "daemon/inode/locks.h"

#include <stdlib.h>
#include <sys/file.h>

#include "daemon/inode/internal.h"

struct source_lock {
	struct source_lock *_Atomic next;
	struct lock_owner owner;
	pid_t pid;
	int fd; /* closing it releases the owner's locks */
};

/*
 * Skips the entries of released handles. The kernel may reuse such an owner's
 * id while we still hold its locks, until its data is written back.
 */
static struct source_lock *_Atomic *find_locked(struct inode *inode,
						uint64_t id, bool is_flock)
{
	struct source_lock *_Atomic *link = &inode->locks.first, *entry;

	while ((entry = *link) &&
	       (entry->owner.id != id || entry->owner.is_flock != is_flock ||
		*entry->owner.released))
		link = &entry->next;
	return link;
}

/*
 * The list changes under both locks.lock and the table's, so either will do for
 * reading it. Only the first is held across calls on the source.
 */
static void set_link_locked(struct inode *inode,
			    struct source_lock *_Atomic *link,
			    struct source_lock *entry)
{
	table_lock(inode);
	*link = entry;
	table_unlock(inode);
}

static void remove_locked(struct inode *inode,
			  struct source_lock *_Atomic *link)
{
	struct source_lock *entry = *link, *next = entry->next;

	set_link_locked(inode, link, next);
	close(entry->fd);
	fd_uncharge(inode->table, entry->owner.uid);
	free(entry);
}

/* A process may later ask for a write lock through another descriptor. */
static int open_for_locks(struct inode *inode, const struct lock_owner *owner)
{
	static const int modes[] = { O_RDWR, O_RDWR | O_APPEND, O_RDONLY,
				     O_WRONLY };
	size_t i = owner->is_flock && !owner->writable ? 2 : 0;
	int fd = inode_get_fd(inode, NULL);

	if (fd < 0)
		return fd;
	do
		fd = source_file_reopen(&inode->fds.file,
					modes[i] | O_NONBLOCK);
	while (fd < 0 && ++i < sizeof(modes) / sizeof(*modes));
	inode_put_fd(inode);
	return fd;
}

static int add_locked(struct inode *inode, const struct lock_owner *owner,
		      struct source_lock *_Atomic *link)
{
	struct source_lock *entry = malloc(sizeof(*entry));
	int fd;

	if (!entry || !fd_try_charge(inode->table, owner->uid)) {
		free(entry);
		return -ENOLCK;
	}
	fd = open_for_locks(inode, owner);
	if (fd < 0) {
		fd_uncharge(inode->table, owner->uid);
		free(entry);
		return fd;
	}
	*entry = (struct source_lock){ .owner = *owner, .fd = fd };
	set_link_locked(inode, link, entry);
	return 0;
}

static int set_in_source(struct source_lock *entry, const struct flock *lock)
{
	struct flock ofd = *lock;
	int err;

	ofd.l_pid = 0;
	if (entry->owner.is_flock)
		err = SYSCALL(
			flock(entry->fd,
			      LOCK_NB | (lock->l_type == F_WRLCK ? LOCK_EX :
								   LOCK_SH)));
	else
		err = SYSCALL(fcntl(entry->fd, F_OFD_SETLK, &ofd));
	if (!err && lock->l_type != F_UNLCK)
		entry->pid = lock->l_pid;
	return err == -EACCES ? -EAGAIN : err;
}

int inode_set_lock(struct inode *inode, const struct lock_owner *owner,
		   const struct flock *lock)
{
	struct source_lock *_Atomic *link;
	bool unlocks = lock->l_type == F_UNLCK, had_none;
	int err = 0;

	pthread_mutex_lock(&inode->locks.lock);
	link = find_locked(inode, owner->id, owner->is_flock);
	had_none = !*link;
	if (had_none && (unlocks || (err = add_locked(inode, owner, link))))
		goto out;

	if (unlocks && (owner->is_flock || (!lock->l_start && !lock->l_len))) {
		err = call_begin_change();
		if (!err)
			remove_locked(inode, link);
		goto out;
	}
	err = call_begin_write() ?: set_in_source(*link, lock);
	if (err)
		call_end_write(0);
	if (err && had_none)
		remove_locked(inode, link);
out:
	pthread_mutex_unlock(&inode->locks.lock);
	return err;
}

/* Since Linux 6.6, asking with F_UNLCK finds a description's own locks. */
static pid_t holder_locked(struct inode *inode, const struct source_lock *asker,
			   const struct flock *held)
{
	for (struct source_lock *entry = inode->locks.first; entry;
	     entry = entry->next) {
		struct flock own = { .l_type = F_UNLCK,
				     .l_start = held->l_start,
				     .l_len = held->l_len };

		if (entry != asker && !entry->owner.is_flock &&
		    !fcntl(entry->fd, F_OFD_GETLK, &own) &&
		    own.l_type == held->l_type &&
		    own.l_start == held->l_start && own.l_len == held->l_len)
			return entry->pid;
	}
	return held->l_pid > 0 ? held->l_pid : 0;
}

int inode_get_lock(struct inode *inode, const struct lock_owner *owner,
		   struct flock *lock)
{
	int err = inode_get_data_fd(inode, owner->writable ? O_RDWR : O_RDONLY,
				    NULL);
	struct source_lock *entry;

	if (err < 0)
		return err;
	pthread_mutex_lock(&inode->locks.lock);
	entry = *find_locked(inode, owner->id, false);
	lock->l_pid = 0;
	err = SYSCALL(
		fcntl(entry ? entry->fd : inode_fd(inode), F_OFD_GETLK, lock));
	if (!err && lock->l_type != F_UNLCK)
		lock->l_pid = holder_locked(inode, entry, lock);
	pthread_mutex_unlock(&inode->locks.lock);
	inode_put_fd(inode);
	return err;
}

bool inode_has_locks_of(struct inode *inode, uint64_t id)
{
	bool has;

	if (!inode_has_locks(inode))
		return false;
	table_lock(inode);
	has = *find_locked(inode, id, false);
	table_unlock(inode);
	return has;
}

bool inode_unlock_owner(struct inode *inode, uint64_t id)
{
	struct source_lock *_Atomic *link;
	bool found;

	pthread_mutex_lock(&inode->locks.lock);
	link = find_locked(inode, id, false);
	found = *link;
	if (found)
		remove_locked(inode, link);
	pthread_mutex_unlock(&inode->locks.lock);
	return found;
}

bool inode_unlock_handle(struct inode *inode, const void *handle)
{
	struct source_lock *_Atomic *link = &inode->locks.first, *entry;
	bool found = false;

	pthread_mutex_lock(&inode->locks.lock);
	while ((entry = *link)) {
		if (entry->owner.handle == handle) {
			remove_locked(inode, link);
			found = true;
		} else {
			link = &entry->next;
		}
	}
	pthread_mutex_unlock(&inode->locks.lock);
	return found;
}
