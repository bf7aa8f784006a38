// SPDX-License-Identifier: MIT
/*
 * Change detection: knowing whether somebody else has changed a cached file.
 *
 * We record the file's change attribute, its size, mtime and ctime. The rule:
 *
 * 1. Whatever we do to the file lies between change_begin(), which compares the
 *    source with the record, and change_end(), which records it again. So any
 *    difference from the record is somebody else's work, and makes the cache
 *    stale. It stays stale until change_reset().
 * 2. change_end() checks all that our changes cannot explain: the size, and the
 *    mtime unless they moved it. That leaves one blind spot, a write that keeps
 *    the size and lands during one of ours. We never undo it, because
 *    write-back writes only the bytes that came through the mount.
 * 3. Write-back moves the source's mtime, and change_end() sets it back to the
 *    time of the write(2). It does not if that would go back to or past a
 *    change that was not ours: its author would then miss our write.
 * 4. A record is racy while the source's clock could give a later change the
 *    same times. Data that is cached meanwhile is unverified, and the next open
 *    drops it.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "daemon/inode/internal.h"

/* Times with no fraction may come from FAT, which counts in twos. */
#define WHOLE_SECOND_GRAIN_NS (2 * NS_PER_SECOND)
/* Others move at least with the kernel's tick, and exFAT's 10 ms on top. */
#define FINE_GRAIN_NS (20 * NS_PER_MS)

bool has_multigrain_times(const struct inode *inode)
{
	const struct source *source = inode_source(inode);

	return source->multigrain && inode->dev == source->dev;
}

/* How long a change could go on getting this ctime. 0 if that time is past. */
static uint64_t racy_ns(const struct inode *inode, struct timespec ctime)
{
	int64_t grain = ctime.tv_nsec ? FINE_GRAIN_NS : WHOLE_SECOND_GRAIN_NS;
	int64_t margin = grain + (int64_t)inode_ops(inode)->clock_skew_ns;
	struct timespec now;
	double age;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	age = difftime(now.tv_sec, ctime.tv_sec) * NS_PER_SECOND +
	      (double)(now.tv_nsec - ctime.tv_nsec);
	return age > (double)-margin && age < (double)margin ? grain : 0;
}

static void set_racy(struct inode *inode, uint64_t ns)
{
	atomic_store_explicit(&inode->change.racy_until,
			      ns ? clock_now() + ns : 0, memory_order_relaxed);
}

static void set_unverified(struct inode *inode, bool unverified)
{
	atomic_store_explicit(&inode->change.unverified, unverified,
			      memory_order_relaxed);
}

bool change_unverified(struct inode *inode)
{
	return atomic_load_explicit(&inode->change.unverified,
				    memory_order_relaxed);
}

/* A filesystem that has multigrain times may yet store whole seconds. */
static bool every_change_shows(const struct inode *inode, struct timespec ctime)
{
	return has_multigrain_times(inode) && ctime.tv_nsec;
}

static bool differs(const struct change_attr *recorded, const struct stat *st)
{
	return recorded->size != st->st_size ||
	       !time_equal(recorded->mtime, st->st_mtim) ||
	       !time_equal(recorded->ctime, st->st_ctim);
}

bool change_is_as_recorded(struct inode *inode, const struct source_attr *attr)
{
	const struct change_attr *recorded = &inode->change.recorded;
	bool same;

	pthread_mutex_lock(&inode->change.lock);
	same = recorded->size == attr->st.st_size &&
	       time_equal(recorded->mtime, attr->st.st_mtim);
	pthread_mutex_unlock(&inode->change.lock);
	return same;
}

/* The access time that we show stands until the source's moves. */
void change_note_atime_locked(struct inode *inode,
			      const struct source_attr *attr)
{
	struct inode_change *change = &inode->change;

	if (time_equal(change->source_atime, attr->st.st_atim) ||
	    attr->asked_at < change->atime_asked_at)
		return;
	change->atime = change->source_atime = attr->st.st_atim;
	change->atime_asked_at = attr->asked_at;
	atomic_store_explicit(&change->atime_due, 0, memory_order_relaxed);
}

static void record_locked(struct inode *inode, const struct source_attr *attr)
{
	const struct stat *st = &attr->st;

	inode->change.recorded =
		(struct change_attr){ st->st_size, st->st_mtim, st->st_ctim };
	inode->change.expected_size = st->st_size;
	atomic_store_explicit(&inode->change.mode, st->st_mode,
			      memory_order_relaxed);
	atomic_store_explicit(&inode->birth, attr->birth, memory_order_relaxed);
	atomic_store_explicit(&inode->change.flags, attr->flags,
			      memory_order_relaxed);
	if (!st->st_nlink && inode_ops(inode)->stable_inodes)
		atomic_store_explicit(&inode->unlinked, true,
				      memory_order_relaxed);
	atomic_store_explicit(&inode->change.atime_due, 0,
			      memory_order_relaxed);
	change_note_atime_locked(inode, attr);
	trust_note_attr_locked(inode, attr);
}

/* Records what somebody else left. Dirty data may still be newer than that. */
static void record_theirs_locked(struct inode *inode,
				 const struct source_attr *attr)
{
	struct inode_change *change = &inode->change;
	const struct stat *st = &attr->st;

	if (differs(&change->recorded, st))
		set_racy(inode, racy_ns(inode, st->st_ctim));
	record_locked(inode, attr);
	change->ctime = st->st_ctim;
	if (inode_is_dirty(inode) && !time_before(change->mtime, st->st_mtim))
		return;
	change->mtime = st->st_mtim;
	change->restore_mtime = false;
}

/*
 * A write gives mtime and ctime one value. If we have left them different, any
 * later write shows, however coarse the clock.
 */
static void record_ours_locked(struct inode *inode,
			       const struct source_attr *attr)
{
	struct inode_change *change = &inode->change;
	const struct stat *st = &attr->st;

	if (change->moves_ctime &&
	    !time_equal(change->recorded.ctime, st->st_ctim))
		change->ctime = st->st_ctim;
	/* The source's outlasts the mount, so show that while we still can. */
	if (change->ctime_unseen && time_before(change->ctime, st->st_ctim))
		change->ctime = st->st_ctim;
	if (change->moves_mtime) {
		uint64_t racy = 0;

		if (!every_change_shows(inode, st->st_ctim) &&
		    time_equal(st->st_mtim, st->st_ctim) &&
		    inode_ops(inode)->stores_data)
			racy = racy_ns(inode, st->st_ctim);
		set_racy(inode, racy);
		if (racy)
			set_unverified(inode, true);
		/*
		 * Whatever write-back has left there, the file shows no change.
		 */
		if (change->moves_ctime) {
			change->mtime = st->st_mtim;
			change->restore_mtime = true;
		}
	}
	record_locked(inode, attr);
}

void change_init(struct inode *inode, const struct source_attr *attr)
{
	pthread_mutex_init(&inode->change.lock, NULL);
	record_theirs_locked(inode, attr);
}

void change_observe_locked(struct inode *inode, const struct source_attr *attr)
{
	/* A trusted copy of older attributes is no news. */
	if (!inode->change.nr_changes &&
	    attr->asked_at >= inode->change.attr.asked_at)
		record_theirs_locked(inode, attr);
}

/* A file that has been replaced is ours alone, and is as we last left it. */
static int fetch_attr(struct inode *inode, struct source_attr *attr)
{
	struct inode_change *change = &inode->change;
	int err = inode_ops(inode)->getattr(inode_fd(inode), attr);

	if (!err && inode_is_replaced(inode)) {
		attr->st.st_size = change->expected_size;
		attr->st.st_mtim = change->recorded.mtime;
		attr->st.st_ctim = change->recorded.ctime;
	}
	return err;
}

static bool can_compare_locked(const struct inode *inode)
{
	return inode_ops(inode)->stores_data && !inode->change.nr_changes;
}

static void note_their_change_locked(struct inode *inode,
				     const struct source_attr *attr)
{
	const struct source_ops *ops = inode_ops(inode);

	/* Descriptors that nobody has open are new, and of the named file. */
	if (ops->was_replaced &&
	    (inode_is_open(inode) || inode_is_dirty(inode)) &&
	    ops->was_replaced(&inode->fds.file, attr)) {
		atomic_store_explicit(&inode->replaced, true,
				      memory_order_relaxed);
		return;
	}
	inode->change.stale = true;
	record_theirs_locked(inode, attr);
}

/* Compares with the source as it is now. Not knowing counts as a change. */
static void compare_now_locked(struct inode *inode, struct source_attr *attr)
{
	if (fetch_attr(inode, attr))
		inode->change.stale = true;
	else if (differs(&inode->change.recorded, &attr->st))
		note_their_change_locked(inode, attr);
}

/* While only write-back is under way, the size at least has known bounds. */
static bool size_is_impossible(const struct inode_change *change, off_t size)
{
	return change->nr_changes && !change->moves_ctime &&
	       (size < change->expected_size ||
		size > MAX(change->expected_size, change->writeback_end));
}

/* attr may predate a change of our own, so a difference must be confirmed. */
static void compare_locked(struct inode *inode, struct source_attr *attr)
{
	struct inode_change *change = &inode->change;

	if (can_compare_locked(inode) && differs(&change->recorded, &attr->st))
		compare_now_locked(inode, attr);
	else if (size_is_impossible(change, attr->st.st_size) &&
		 (fetch_attr(inode, attr) ||
		  size_is_impossible(change, attr->st.st_size)))
		change->stale = true;
}

bool change_suspected(struct inode *inode, const struct source_attr *attr)
{
	bool suspected;

	pthread_mutex_lock(&inode->change.lock);
	suspected = inode->change.stale ||
		    (can_compare_locked(inode) &&
		     differs(&inode->change.recorded, &attr->st));
	pthread_mutex_unlock(&inode->change.lock);
	return suspected;
}

bool change_check(struct inode *inode, struct source_attr *attr)
{
	bool stale;

	pthread_mutex_lock(&inode->change.lock);
	compare_locked(inode, attr);
	stale = inode->change.stale;
	pthread_mutex_unlock(&inode->change.lock);
	return stale;
}

/*
 * The lock keeps change_observe_locked() from recording another size between.
 */
int change_map(struct inode *inode, const struct pc_backing_ops *ops)
{
	struct pc_mapping *mapping;

	pthread_mutex_lock(&inode->change.lock);
	mapping = pc_mapping_new(inode_source(inode)->cache, ops, inode,
				 inode->change.recorded.size);
	atomic_store_explicit(&inode->data.mapping, mapping,
			      memory_order_release);
	pthread_mutex_unlock(&inode->change.lock);
	return mapping ? 0 : -ENOMEM;
}

void change_set_stale(struct inode *inode)
{
	pthread_mutex_lock(&inode->change.lock);
	inode->change.stale = true;
	pthread_mutex_unlock(&inode->change.lock);
}

int change_reset(struct inode *inode, struct source_attr *attr)
{
	struct inode_change *change = &inode->change;
	int err;

	pthread_mutex_lock(&change->lock);
	err = fetch_attr(inode, attr);
	if (!err) {
		if (differs(&change->recorded, &attr->st))
			record_theirs_locked(inode, attr);
		change->expected_size = attr->st.st_size;
		change->stale = false;
		atomic_store_explicit(&inode->data.unchecked, false,
				      memory_order_relaxed);
		set_unverified(inode, false);
	}
	pthread_mutex_unlock(&change->lock);
	return err;
}

/*
 * With multigrain times, the only write that can hide behind a fresh record is
 * the one that made it, since a write sets the times before it copies. It holds
 * the source's inode lock, which SEEK_DATA waits for.
 */
void change_note_read(struct inode *inode)
{
	uint64_t racy_until = atomic_load_explicit(&inode->change.racy_until,
						   memory_order_relaxed);
	struct timespec ctime;

	if (!racy_until || clock_now() >= racy_until)
		return;
	pthread_mutex_lock(&inode->change.lock);
	ctime = inode->change.recorded.ctime;
	pthread_mutex_unlock(&inode->change.lock);
	if (every_change_shows(inode, ctime))
		lseek(inode_fd(inode), 0, SEEK_DATA);
	else
		set_unverified(inode, true);
}

static void begin_locked(struct inode *inode, const struct source_attr *before)
{
	struct source_attr attr;

	if (inode_mapping(inode) && can_compare_locked(inode) &&
	    (!before || inode_ops(inode)->caches_attrs ||
	     differs(&inode->change.recorded, &before->st)))
		compare_now_locked(inode, &attr);
	inode->change.nr_changes++;
}

static bool is_explained_locked(struct inode *inode, const struct stat *st)
{
	struct inode_change *change = &inode->change;

	return !inode_ops(inode)->stores_data ||
	       (st->st_size == change->expected_size &&
		(change->moves_mtime ||
		 time_equal(st->st_mtim, change->recorded.mtime)));
}

/*
 * Over SFTP there is no ctime, and mtime is in seconds. Setting it back could
 * then leave the file exactly as others last saw it, and hide our write.
 */
static bool restoring_hides_write(const struct inode_change *change)
{
	const struct change_attr *old = &change->recorded;

	return !old->ctime.tv_nsec && time_equal(old->ctime, old->mtime) &&
	       old->mtime.tv_sec == change->mtime.tv_sec &&
	       old->size == change->expected_size;
}

/* Updates *attr. False if it shows that somebody else got in meanwhile. */
static bool restore_mtime_locked(struct inode *inode, struct source_attr *attr)
{
	struct inode_change *change = &inode->change;
	struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, change->mtime };

	if (!change->moves_mtime || !change->restore_mtime ||
	    inode_is_replaced(inode) ||
	    time_equal(attr->st.st_mtim, change->mtime))
		return true;
	/* If that would hide the write, no later write-back may do it. */
	if (!change->moves_ctime && restoring_hides_write(change)) {
		change->restore_mtime = false;
		return true;
	}
	/* Only an owner may. For others, mtime stays that of the write-back. */
	if (SYSCALL_OR_AS_USER(
		    &inode->fds.file,
		    utimensat(inode_fd(inode), "", times, AT_EMPTY_PATH)))
		return true;
	/* A coarse source rounds the time down. */
	return !fetch_attr(inode, attr) &&
	       is_explained_locked(inode, &attr->st) &&
	       !time_before(change->mtime, attr->st.st_mtim);
}

static int end_locked(struct inode *inode, struct source_attr *attr)
{
	struct inode_change *change = &inode->change;
	int err;

	trust_note_change(inode);
	err = fetch_attr(inode, attr);
	if (--change->nr_changes)
		return err;
	if (err)
		change->stale = inode_ops(inode)->stores_data;
	else if (!inode_mapping(inode) &&
		 attr->st.st_size == change->recorded.size)
		record_theirs_locked(inode, attr);
	else if (is_explained_locked(inode, &attr->st) &&
		 restore_mtime_locked(inode, attr))
		record_ours_locked(inode, attr);
	else
		note_their_change_locked(inode, attr);
	change->moves_mtime = change->moves_ctime = false;
	change->writeback_end = 0;
	return err;
}

void change_begin(struct inode *inode, const struct source_attr *before)
{
	pthread_mutex_lock(&inode->change.lock);
	begin_locked(inode, before);
	inode->change.moves_ctime = true;
	pthread_mutex_unlock(&inode->change.lock);
}

int change_end(struct inode *inode, struct source_attr *after)
{
	struct source_attr spare;
	int err;

	pthread_mutex_lock(&inode->change.lock);
	err = end_locked(inode, after ? after : &spare);
	pthread_mutex_unlock(&inode->change.lock);
	return err;
}

void change_note_size(struct inode *inode, uint64_t size)
{
	pthread_mutex_lock(&inode->change.lock);
	inode->change.expected_size = size;
	inode->change.moves_mtime = true;
	pthread_mutex_unlock(&inode->change.lock);
}

static void note_extent_locked(struct inode_change *change, uint64_t end)
{
	change->expected_size = MAX(change->expected_size, (off_t)end);
	change->moves_mtime = true;
}

void change_note_extent(struct inode *inode, uint64_t end)
{
	pthread_mutex_lock(&inode->change.lock);
	note_extent_locked(&inode->change, end);
	pthread_mutex_unlock(&inode->change.lock);
}

void change_writeback_begin(struct inode *inode, uint64_t end)
{
	pthread_mutex_lock(&inode->change.lock);
	begin_locked(inode, NULL);
	inode->change.writeback_end =
		MAX(inode->change.writeback_end, (off_t)end);
	pthread_mutex_unlock(&inode->change.lock);
}

void change_writeback_end(struct inode *inode, uint64_t end)
{
	struct inode_change *change = &inode->change;
	struct source_attr attr;

	pthread_mutex_lock(&change->lock);
	note_extent_locked(change, end);
	/* The last to end looks at the source, which may be a round trip. */
	if (change->nr_changes > 1)
		change->nr_changes--;
	else
		end_locked(inode, &attr);
	pthread_mutex_unlock(&change->lock);
}
