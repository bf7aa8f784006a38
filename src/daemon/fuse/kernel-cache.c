// SPDX-License-Identifier: MIT
/*
 * Lets the kernel keep copies of hot files, so that a hit is no round trip.
 *
 * A file that is resident, and that nobody is writing, is opened without
 * direct_io if its whole size can be reserved within kernel_cache. The kernel
 * then fills its pages from our cache. Ours stays the cache of record, and
 * whatever changes or drops a file there takes the kernel's pages back.
 *
 * A handle cannot be made direct again. It refills the pages that we take, so
 * its reservation stays. If the file outgrows that, or the limit falls, we take
 * the pages back after each fill.
 *
 * The policy cannot see the kernel's hits, so the mapping is marked as
 * referenced. While the cache is evicting, we test that now and then, as Linux
 * clears accessed bits: we take the pages back, and see whether a fill follows.
 */

#include <sys/param.h>

#include "daemon/fuse/ops.h"
#include "util/thread.h"

#define SWEEP_MS 500

/*
 * A test makes the kernel fill each page again, in 20 us. This is ten times
 * that.
 */
#define AGE_NS_PER_PAGE 200000
#define MIN_AGE_NS (2 * NS_PER_SECOND)

static uint64_t bytes_needed(struct inode *inode)
{
	return roundup(pc_size(inode_mapping(inode)), (uint64_t)getpagesize());
}

static void set_reserved_locked(struct kernel_cache *cache, struct inode *inode,
				uint64_t bytes)
{
	cache->reserved += bytes - inode->kernel.reserved;
	inode->kernel.reserved = bytes;
}

static bool fits_locked(struct kernel_cache *cache, struct inode *inode)
{
	return cache->reserved - inode->kernel.reserved + bytes_needed(inode) <=
	       cache->limit;
}

/*
 * Lists the inode last. False if it had no reservation, and there is no room.
 */
static bool reserve(struct kernel_cache *cache, struct inode *inode)
{
	struct inode_kernel *kernel = &inode->kernel;
	bool fits, first = false;

	pthread_mutex_lock(&cache->lock);
	fits = fits_locked(cache, inode);
	if (fits) {
		if (kernel->link.next) {
			cds_list_del(&kernel->link);
		} else {
			inode_get(inode);
			first = !cache->nr_inodes++;
			kernel->aged_at = clock_now();
		}
		cds_list_add_tail(&kernel->link, &cache->inodes);
		set_reserved_locked(cache, inode,
				    MAX(bytes_needed(inode), kernel->reserved));
		kernel->nr_cached++;
	}
	pthread_mutex_unlock(&cache->lock);
	if (first)
		wake_up_all(&cache->wake);
	return fits;
}

void kernel_cache_take_back(struct pagefs *fs, struct inode *inode)
{
	struct kernel_cache *cache = &fs->kernel_cache;
	struct inode_kernel *kernel = &inode->kernel;
	bool unlisted;

	if (!cache->nr_inodes)
		return;
	pthread_mutex_lock(&cache->lock);
	unlisted = !kernel->link.next;
	pthread_mutex_unlock(&cache->lock);
	if (unlisted)
		return;

	if (kernel_has_pages(inode))
		notify_drop_pages(fs, inode);
	pc_mapping_set_referenced(inode_mapping(inode), false);

	pthread_mutex_lock(&cache->lock);
	unlisted = kernel->link.next && !kernel->nr_cached &&
		   !kernel_has_pages(inode);
	if (unlisted || cache->reserved > cache->limit)
		set_reserved_locked(cache, inode, 0);
	if (unlisted) {
		cds_list_del(&kernel->link);
		kernel->link.next = NULL;
		cache->nr_inodes--;
	}
	pthread_mutex_unlock(&cache->lock);
	if (unlisted)
		inode_put(inode);
}

/* The file that was opened longest ago and is closed, with a reference. */
static struct inode *oldest_closed(struct kernel_cache *cache,
				   struct inode *but)
{
	struct inode *inode, *found = NULL;

	pthread_mutex_lock(&cache->lock);
	cds_list_for_each_entry(inode, &cache->inodes, kernel.link) {
		if (inode != but && !inode->kernel.nr_handles) {
			found = inode;
			inode_get(found);
			break;
		}
	}
	pthread_mutex_unlock(&cache->lock);
	return found;
}

/* Only a file that has been read twice over may displace others. */
static bool reserve_by_displacing(struct pagefs *fs, struct inode *inode)
{
	struct kernel_cache *cache = &fs->kernel_cache;
	struct pc_mapping_stats stats;
	struct inode *victim;

	pc_mapping_stats(inode_mapping(inode), &stats);
	if (stats.hits + stats.misses < 2 * stats.state.resident_pages)
		return false;

	for (size_t left = cache->nr_inodes;
	     left && (victim = oldest_closed(cache, inode)); left--) {
		kernel_cache_take_back(fs, victim);
		inode_put(victim);
		if (reserve(cache, inode))
			return true;
	}
	return false;
}

static bool is_candidate(struct handle *handle)
{
	struct inode *inode = handle->inode;
	uint64_t bytes = bytes_needed(inode);

	return bytes && bytes <= handle->fs->kernel_cache.limit &&
	       !(handle->flags & O_DIRECT) && !inode->kernel.nr_writers &&
	       pc_is_resident(handle->mapping);
}

void kernel_cache_open(struct handle *handle, struct fuse_file_info *fi)
{
	struct inode *inode = handle->inode;
	struct pagefs *fs = handle->fs;

	if (!is_candidate(handle) || (!reserve(&fs->kernel_cache, inode) &&
				      !reserve_by_displacing(fs, inode)))
		return;

	handle->cached = true;
	inode->kernel.opened = true;
	pc_mapping_set_referenced(handle->mapping, true);
	kernel_cache_note_change(fs, inode);
	fi->direct_io = false;
	fi->keep_cache = true;
}

void kernel_cache_close(struct handle *handle)
{
	handle->inode->kernel.nr_cached -= handle->cached;
}

void kernel_cache_note_fill(struct pagefs *fs, struct inode *inode,
			    uint64_t end)
{
	atomic_fetch_add(&inode->kernel.fills, 1);
	if (!inode->kernel.nr_cached)
		return;

	pc_mapping_set_referenced(inode_mapping(inode), true);
	if (MIN(end, pc_size(inode_mapping(inode))) > inode->kernel.reserved &&
	    !atomic_exchange(&fs->kernel_cache.overdrawn, true))
		wake_up_all(&fs->kernel_cache.wake);
}

/*
 * The change comes before this look at `fills`, and a fill is counted before it
 * reads. So a fill that is not counted yet will have the new data.
 */
void kernel_cache_note_change(struct pagefs *fs, struct inode *inode)
{
	uint64_t version = inode_version(inode);

	if (!inode->kernel.nr_cached || inode->kernel.version == version)
		return;
	if (kernel_has_pages(inode))
		notify_drop_pages(fs, inode);
	else
		inode->kernel.version = version;
}

enum verdict {
	KEEP,
	TAKE_BACK,
	TEST, /* the same, but it stays referenced */
};

static enum verdict judge_locked(struct kernel_cache *cache,
				 struct inode *inode, bool evicting)
{
	struct inode_kernel *kernel = &inode->kernel;
	uint64_t now = clock_now(), bytes = bytes_needed(inode);
	bool used;

	if (!fits_locked(cache, inode) ||
	    !pc_is_resident(inode_mapping(inode)) ||
	    (inode_is_unlinked(inode) && !kernel->nr_cached))
		return TAKE_BACK;
	set_reserved_locked(cache, inode, bytes);

	if (!evicting ||
	    now - kernel->aged_at <
		    MAX(bytes / PC_PAGE_SIZE * AGE_NS_PER_PAGE, MIN_AGE_NS))
		return KEEP;
	kernel->aged_at = now;
	used = atomic_exchange(&kernel->opened, false) ||
	       kernel_has_pages(inode);
	return used ? TEST : TAKE_BACK;
}

/* One turn of the list leaves it in the order that it had. */
static void sweep(struct pagefs *fs, bool evicting)
{
	struct kernel_cache *cache = &fs->kernel_cache;

	pthread_mutex_lock(&cache->lock);
	for (size_t left = cache->nr_inodes; left && cache->nr_inodes; left--) {
		struct inode *inode = cds_list_first_entry(
			&cache->inodes, struct inode, kernel.link);
		enum verdict verdict = judge_locked(cache, inode, evicting);

		cds_list_del(&inode->kernel.link);
		cds_list_add_tail(&inode->kernel.link, &cache->inodes);
		if (verdict == KEEP)
			continue;

		inode_get(inode);
		pthread_mutex_unlock(&cache->lock);
		if (verdict == TEST)
			notify_drop_pages(fs, inode);
		else
			kernel_cache_take_back(fs, inode);
		inode_put(inode);
		pthread_mutex_lock(&cache->lock);
	}
	pthread_mutex_unlock(&cache->lock);
}

void kernel_cache_sweep(struct pagefs *fs)
{
	sweep(fs, false);
}

void kernel_cache_set_limit(struct pagefs *fs, uint64_t bytes)
{
	pthread_mutex_lock(&fs->kernel_cache.lock);
	fs->kernel_cache.limit = bytes;
	pthread_mutex_unlock(&fs->kernel_cache.lock);
	sweep(fs, false);
}

static void *sweeper_main(void *arg)
{
	struct pagefs *fs = arg;
	struct kernel_cache *cache = &fs->kernel_cache;
	uint64_t evictions = 0, invalidations = 0;

	for (;;) {
		unsigned int sample = wait_prepare(&cache->wake);
		struct pc_stats stats;

		if (cache->stopping)
			return NULL;
		pc_stats(fs->cache, &stats);
		if (atomic_exchange(&cache->overdrawn, false) ||
		    stats.evictions != evictions ||
		    stats.invalidations != invalidations ||
		    cache->reserved > cache->limit)
			sweep(fs, stats.evictions != evictions);
		evictions = stats.evictions;
		/* Until its pages are free, a file may seem resident. */
		if (!stats.pending_free)
			invalidations = stats.invalidations;
		wait_sleep(&cache->wake, sample,
			   cache->nr_inodes ? SWEEP_MS : WAIT_FOREVER);
	}
}

int kernel_cache_start(struct pagefs *fs)
{
	struct kernel_cache *cache = &fs->kernel_cache;

	pthread_mutex_init(&cache->lock, NULL);
	CDS_INIT_LIST_HEAD(&cache->inodes);
	cache->limit = fs->options.live.kernel_cache;
	return spawn_thread(&cache->thread, "kernel-cache", sweeper_main, fs);
}

void kernel_cache_stop(struct pagefs *fs)
{
	fs->kernel_cache.stopping = true;
	wake_up_all(&fs->kernel_cache.wake);
	pthread_join(fs->kernel_cache.thread, NULL);
}
