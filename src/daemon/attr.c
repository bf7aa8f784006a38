// SPDX-License-Identifier: MIT
/* Stamps and held times. attr.h tells the scheme. */
#include "daemon/attr.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "daemon/hold.h"
#include "daemon/mount.h"

#define BLOCKS_PER_PAGE (PC_PAGE_SIZE / S_BLKSIZE)
/* The coarsest clock of any source, FAT's. */
#define COARSE_SECONDS 2

/*
 * The kernel stamps files from a coarse clock, but never earlier than its last
 * fine stamp. Ours must do the same, or make(1) would see files out of order.
 */
static _Atomic int64_t latest_stamp_ns;

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static struct timespec file_time_now(void)
{
	int64_t now = read_clock(CLOCK_REALTIME_COARSE);
	int64_t latest =
		atomic_load_explicit(&latest_stamp_ns, memory_order_relaxed);

	if (latest > now && latest <= read_clock(CLOCK_REALTIME))
		now = latest;
	return clock_timespec(now);
}

/* Racing callers may leave the earlier of two stamps from one tick. */
static void note_stamp(struct timespec time)
{
	int64_t ns = time.tv_sec * NS_PER_SECOND + time.tv_nsec;

	if (ns > atomic_load_explicit(&latest_stamp_ns, memory_order_relaxed) &&
	    ns <= read_clock(CLOCK_REALTIME))
		atomic_store_explicit(&latest_stamp_ns, ns,
				      memory_order_relaxed);
}

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static void stamp_locked(struct inode *inode, const struct sample *sample)
{
	const struct stat *st = &sample->st;

	inode->stamp = (struct stamp){ st->st_size, st->st_mtim, st->st_ctim };
	/* With whole seconds, a change just after this would look the same. */
	inode->stamp_is_racy =
		!st->st_ctim.tv_nsec &&
		st->st_ctim.tv_sec >= time(NULL) - COARSE_SECONDS &&
		st->st_ctim.tv_sec <= time(NULL) + COARSE_SECONDS;
	atomic_store_explicit(&inode->mode, st->st_mode, memory_order_relaxed);
	atomic_store_explicit(&inode->birth, sample->birth,
			      memory_order_relaxed);
	/* A network filesystem may not count links. */
	if (!st->st_nlink && !fs.remote)
		atomic_store_explicit(&inode->unlinked, true,
				      memory_order_relaxed);
}

static int restamp_locked(struct inode *inode, struct sample *sample)
{
	int err = sample_fd(inode_any_fd(inode), sample);

	if (!err)
		stamp_locked(inode, sample);
	return err;
}

void attr_init(struct inode *inode, const struct sample *sample)
{
	pthread_mutex_init(&inode->attr_lock, NULL);
	stamp_locked(inode, sample);
}

/* False while the stamp cannot be expected to match. */
static bool is_comparable_locked(const struct inode *inode)
{
	return !fs.scratch && !inode->nr_changes && !inode->mtime_moved;
}

static bool differs_locked(const struct inode *inode,
			   const struct sample *sample)
{
	return is_comparable_locked(inode) &&
	       (inode->stamp.size != sample->st.st_size ||
		!same_time(inode->stamp.mtime, sample->st.st_mtim) ||
		!same_time(inode->stamp.ctime, sample->st.st_ctim));
}

/* The sample may predate a change of our own, so a difference is confirmed. */
static void compare_locked(struct inode *inode, struct sample *sample)
{
	if (!differs_locked(inode, sample) ||
	    sample_fd(inode_any_fd(inode), sample) ||
	    !differs_locked(inode, sample))
		return;
	inode->stale = true;
	stamp_locked(inode, sample);
}

/* Only an owner may set mtime. For others it stays at that of write-back. */
static void restore_mtime_locked(struct inode *inode)
{
	struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, inode->mtime };
	struct sample sample;

	if (inode->times_held)
		utimensat(inode_any_fd(inode), "", times, AT_EMPTY_PATH);
	inode->mtime_moved = false;
	restamp_locked(inode, &sample);
}

static void settle_locked(struct inode *inode)
{
	if (fs.scratch || inode->nr_writes || inode->nr_changes ||
	    inode_is_dirty(inode))
		return;
	if (inode->mtime_moved)
		restore_mtime_locked(inode);
	inode->times_held = false;
}

void attr_settle(struct inode *inode)
{
	pthread_mutex_lock(&inode->attr_lock);
	settle_locked(inode);
	pthread_mutex_unlock(&inode->attr_lock);
}

bool attr_is_suspect(struct inode *inode, const struct sample *sample)
{
	bool suspect;

	if (!inode_mapping(inode) || inode_is_dirty(inode))
		return false;
	pthread_mutex_lock(&inode->attr_lock);
	suspect = inode->stale || differs_locked(inode, sample);
	pthread_mutex_unlock(&inode->attr_lock);
	return suspect;
}

bool attr_check(struct inode *inode, struct sample *sample)
{
	bool stale;

	pthread_mutex_lock(&inode->attr_lock);
	if (inode->mtime_moved)
		settle_locked(inode);
	if (inode->stamp_is_racy && is_comparable_locked(inode))
		inode->stale = true;
	compare_locked(inode, sample);
	stale = inode->stale;
	pthread_mutex_unlock(&inode->attr_lock);
	return stale;
}

int attr_restamp(struct inode *inode, struct sample *sample)
{
	int err;

	pthread_mutex_lock(&inode->attr_lock);
	err = restamp_locked(inode, sample);
	if (!err) {
		inode->stale = false;
		inode->times_held &= inode->nr_writes > 0;
	}
	pthread_mutex_unlock(&inode->attr_lock);
	return err;
}

/* tar and cp take a file with too few blocks to have holes, and skip them. */
static blkcnt_t count_blocks(struct pc_mapping *mapping, const struct stat *st)
{
	blkcnt_t full =
		howmany((uint64_t)st->st_size, PC_PAGE_SIZE) * BLOCKS_PER_PAGE;
	blkcnt_t most;

	if (fs.scratch)
		return pc_data_pages(mapping) * BLOCKS_PER_PAGE;
	if (!pc_is_dirty(mapping))
		return st->st_blocks;
	most = st->st_blocks + pc_span(mapping) * BLOCKS_PER_PAGE;
	return MAX(st->st_blocks, MIN(full, most));
}

void attr_present(struct inode *inode, struct sample *sample)
{
	struct stat *st = &sample->st;
	struct pc_mapping *mapping;

	note_stamp(st->st_ctim);
	pthread_mutex_lock(&inode->attr_lock);
	mapping = inode_mapping(inode);
	if (mapping) {
		bool held = inode->times_held;

		st->st_mtim = held ? inode->mtime : inode->stamp.mtime;
		st->st_ctim = held ? inode->ctime : inode->stamp.ctime;
		st->st_size = pc_size(mapping);
		st->st_blocks = count_blocks(mapping, st);
	} else if (!inode->nr_changes) {
		stamp_locked(inode, sample);
	}
	pthread_mutex_unlock(&inode->attr_lock);
	/* The mount is one device, though the source may span several. */
	if (st->st_dev != fs.dev)
		st->st_ino ^= st->st_dev * 0x9e3779b97f4a7c15 & ~0xffffffffUL;
}

static void change_begin_locked(struct inode *inode,
				const struct sample *before)
{
	struct sample sample;

	if (inode_mapping(inode) && is_comparable_locked(inode)) {
		if (before)
			sample = *before;
		if (before || !sample_fd(inode_any_fd(inode), &sample))
			compare_locked(inode, &sample);
	}
	inode->nr_changes++;
}

/* On a network each call is a round trip, so there it waits for the close. */
static void change_end_locked(struct inode *inode)
{
	if (!--inode->nr_changes && inode->mtime_moved && !fs.remote)
		restore_mtime_locked(inode);
}

void attr_change_begin(struct inode *inode, const struct sample *before)
{
	pthread_mutex_lock(&inode->attr_lock);
	change_begin_locked(inode, before);
	pthread_mutex_unlock(&inode->attr_lock);
}

int attr_change_end(struct inode *inode, struct sample *after)
{
	struct sample spare;
	int err;

	pthread_mutex_lock(&inode->attr_lock);
	change_end_locked(inode);
	err = restamp_locked(inode, after ? after : &spare);
	if (!err && inode->times_held) {
		note_stamp(inode->stamp.ctime);
		inode->ctime = file_time_now();
	}
	pthread_mutex_unlock(&inode->attr_lock);
	return err;
}

static void hold_times_locked(struct inode *inode)
{
	inode->times_held = true;
	inode->mtime = inode->ctime = file_time_now();
}

void attr_write_begin(struct inode *inode)
{
	pthread_mutex_lock(&inode->attr_lock);
	inode->nr_writes++;
	hold_times_locked(inode);
	pthread_mutex_unlock(&inode->attr_lock);
}

void attr_write_end(struct inode *inode)
{
	pthread_mutex_lock(&inode->attr_lock);
	inode->nr_writes--;
	pthread_mutex_unlock(&inode->attr_lock);
}

void attr_writeback_begin(struct inode *inode)
{
	pthread_mutex_lock(&inode->attr_lock);
	change_begin_locked(inode, NULL);
	inode->mtime_moved = true;
	pthread_mutex_unlock(&inode->attr_lock);
}

void attr_writeback_end(struct inode *inode)
{
	pthread_mutex_lock(&inode->attr_lock);
	change_end_locked(inode);
	pthread_mutex_unlock(&inode->attr_lock);
}

int attr_set_times(struct inode *inode, const struct timespec times[2])
{
	int err;

	/* The lock keeps write-back from restoring the old mtime over this. */
	pthread_mutex_lock(&inode->attr_lock);
	err = SYSCALL(utimensat(inode_any_fd(inode), "", times,
				AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW));
	if (!err && times[1].tv_nsec != UTIME_OMIT)
		inode->mtime = times[1].tv_nsec == UTIME_NOW ? file_time_now() :
							       times[1];
	pthread_mutex_unlock(&inode->attr_lock);
	return err;
}

void attr_touch(struct inode *inode)
{
	pthread_mutex_lock(&inode->attr_lock);
	if (inode->times_held || fs.scratch) {
		hold_times_locked(inode);
		inode->mtime_moved = !fs.scratch;
	}
	pthread_mutex_unlock(&inode->attr_lock);
}
