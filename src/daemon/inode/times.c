// SPDX-License-Identifier: MIT
/*
 * The times that the mount shows for a cached file.
 *
 * A write sets mtime and ctime when it is made, not when it is written back. So
 * we read a clock ourselves and show those times, and change.c puts the mtime
 * in the source after each write-back. Likewise a read that the cache serves
 * moves the access time.
 */
#include <sys/mount.h>
#include <sys/param.h>

#include "daemon/inode/internal.h"

/* Under relatime, a read moves an access time that is this old. */
#define RELATIME_NS (24 * 3600 * NS_PER_SECOND)

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* Whether the times that we set must differ from all that the source gives. */
static bool needs_own_times(const struct inode *inode)
{
	return inode_ops(inode)->stores_data && !has_multigrain_times(inode);
}

/*
 * The kernel stamps files from a coarse clock, but never earlier than its last
 * fine stamp. We do the same, or make(1) would see files out of order.
 *
 * On a source whose times move by ticks, we add a few microseconds of this
 * mount's own. Any other write in the same tick then changes the mtime.
 */
static struct timespec file_time_now(struct inode *inode)
{
	int64_t now = read_clock(CLOCK_REALTIME_COARSE);
	int64_t latest = atomic_load_explicit(&inode->table->latest_ctime_ns,
					      memory_order_relaxed);

	if (latest > now && latest <= read_clock(CLOCK_REALTIME))
		now = latest;
	if (needs_own_times(inode))
		now += inode->table->time_offset_ns;
	return clock_timespec(now);
}

/* Racing callers may leave the earlier of two times from one tick. */
static void note_source_ctime(struct inode_table *table, struct timespec time)
{
	struct timespec latest = clock_timespec(atomic_load_explicit(
		&table->latest_ctime_ns, memory_order_relaxed));

	if (time_before(latest, time) &&
	    !time_before(clock_timespec(read_clock(CLOCK_REALTIME)), time))
		atomic_store_explicit(&table->latest_ctime_ns,
				      time.tv_sec * NS_PER_SECOND +
					      time.tv_nsec,
				      memory_order_relaxed);
}

static bool has_whole_seconds(const struct inode *inode)
{
	const struct change_attr *recorded = &inode->change.recorded;

	return !has_multigrain_times(inode) && !recorded->ctime.tv_nsec &&
	       !recorded->mtime.tv_nsec;
}

static void touch_locked(struct inode *inode)
{
	struct inode_change *change = &inode->change;
	struct timespec now;

	note_source_ctime(inode->table, change->recorded.ctime);
	now = file_time_now(inode);
	/* Or the time would change when it is next read from the source. */
	if (has_whole_seconds(inode))
		now.tv_nsec = 0;
	change->mtime = now;
	atomic_store_explicit(&change->atime_due, 0, memory_order_relaxed);
	if (time_before(change->ctime, now))
		change->ctime = now;
	change->ctime_unseen = true;
	change->restore_mtime = true;
}

int times_begin_write(struct inode *inode)
{
	int err;

	pthread_mutex_lock(&inode->change.lock);
	err = call_begin_write();
	if (!err)
		touch_locked(inode);
	pthread_mutex_unlock(&inode->change.lock);
	return err;
}

/* Where the source's own stamp will do, taking it saves a system call. */
static void note_touch_locked(struct inode *inode)
{
	touch_locked(inode);
	inode->change.restore_mtime =
		needs_own_times(inode) || inode_is_dirty(inode);
}

void times_note_touch(struct inode *inode)
{
	pthread_mutex_lock(&inode->change.lock);
	note_touch_locked(inode);
	pthread_mutex_unlock(&inode->change.lock);
}

int inode_set_times(struct inode *inode, const struct timespec times[2])
{
	struct inode_change *change = &inode->change;
	int err;

	pthread_mutex_lock(&change->lock);
	err = SYSCALL(utimensat(inode_fd(inode), "", times,
				AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW));
	if (!err && times[1].tv_nsec == UTIME_NOW) {
		note_touch_locked(inode);
	} else if (!err && times[1].tv_nsec != UTIME_OMIT) {
		change->mtime = times[1];
		change->restore_mtime = inode_is_dirty(inode) ||
					change->nr_changes > 1 ||
					change->moves_mtime;
	}
	/* The source's may be what it was, though ours has moved. */
	if (!err && times[0].tv_nsec != UTIME_OMIT)
		change->source_atime.tv_nsec = UTIME_OMIT;
	change->moves_mtime |= !err && times[1].tv_nsec != UTIME_OMIT;
	pthread_mutex_unlock(&change->lock);
	return err;
}

static int64_t to_ns(struct timespec time)
{
	const time_t most = INT64_MAX / 2 / NS_PER_SECOND;

	return MAX(MIN(time.tv_sec, most), -most) * (int64_t)NS_PER_SECOND +
	       time.tv_nsec;
}

/* When a read should next move the access time. */
static int64_t atime_due_locked(const struct inode_change *change,
				unsigned long flags)
{
	if ((flags & MS_STRICTATIME) ||
	    !time_before(change->mtime, change->atime) ||
	    !time_before(change->ctime, change->atime))
		return 0;
	return to_ns(change->atime) + (int64_t)RELATIME_NS;
}

/* Moves the access time that we show, if that is due. Never waits. */
static bool move_atime(struct inode *inode)
{
	struct inode_change *change = &inode->change;
	unsigned long flags = atomic_load_explicit(&inode->table->mount_flags,
						   memory_order_relaxed);
	int64_t now = read_clock(CLOCK_REALTIME_COARSE), due;
	bool moves;

	/*
	 * The lock's holder may be waiting for the source. The next read will
	 * do.
	 */
	if ((flags & (MS_NOATIME | MS_RDONLY)) ||
	    now < atomic_load_explicit(&change->atime_due,
				       memory_order_relaxed) ||
	    pthread_mutex_trylock(&change->lock))
		return false;

	due = atime_due_locked(change, flags);
	moves = now >= due;
	if (moves)
		change->atime = file_time_now(inode);
	/* At most once in a tick of the clock. */
	atomic_store_explicit(&change->atime_due, moves ? now + 1 : due,
			      memory_order_relaxed);
	pthread_mutex_unlock(&change->lock);
	return moves;
}

void inode_accessed(struct inode *inode)
{
	/* A hit must not cost a round trip. */
	if (!move_atime(inode) || !inode_ops(inode)->stores_data ||
	    inode_ops(inode)->caches_attrs || table_trusts(inode->table) ||
	    inode_get_fd(inode, NULL) < 0)
		return;
	source_file_touch(&inode->fds.file,
			  atomic_load_explicit(&inode->table->mount_flags,
					       memory_order_relaxed) &
				  MS_STRICTATIME);
	inode_put_fd(inode);
}

void times_present(struct inode *inode, struct source_attr *attr)
{
	struct stat *st = &attr->st;
	struct pc_mapping *mapping;

	note_source_ctime(inode->table, st->st_ctim);
	pthread_mutex_lock(&inode->change.lock);
	mapping = inode_mapping(inode);
	if (mapping) {
		trust_note_attr_locked(inode, attr);
		change_note_atime_locked(inode, attr);
		st->st_atim = inode->change.atime;
		st->st_mtim = inode->change.mtime;
		st->st_ctim = inode->change.ctime;
		inode->change.ctime_unseen = false;
		st->st_size = pc_size(mapping);
		st->st_blocks = inode_ops(inode)->blocks(mapping, st);
	} else {
		change_observe_locked(inode, attr);
	}
	pthread_mutex_unlock(&inode->change.lock);
	/* The mount is one device, though the source may span several. */
	if (st->st_dev != inode_source(inode)->dev)
		st->st_ino ^= st->st_dev * 0x9e3779b97f4a7c15 & ~0xffffffffUL;
}
