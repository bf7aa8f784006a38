// SPDX-License-Identifier: MIT
/* The ioctls that move data into the cache or out of it. */
#include <errno.h>
#include <sys/mount.h>
#include <sys/param.h>

#include "daemon/control/internal.h"

/* Between looks for a signal to the caller. Reads drain at each. */
#define WARM_STEP (256ULL << 20)

int control_advise(struct control *control)
{
	static const enum pc_advice patterns[] = {
		[PAGEFS_ADVICE_NORMAL] = PC_ADVICE_NORMAL,
		[PAGEFS_ADVICE_RANDOM] = PC_ADVICE_RANDOM,
		[PAGEFS_ADVICE_SEQUENTIAL] = PC_ADVICE_SEQUENTIAL,
		[PAGEFS_ADVICE_NOREUSE] = PC_ADVICE_NOREUSE,
	};
	const struct pagefs_range *range = &control->request.advice.range;
	struct handle *handle = control->handle;
	int err;

	trace(handle->inode,
	      PAGEFS_TRACE_ADVICE + control->request.advice.advice,
	      handle->number, range->offset, range->length, 0);
	if (control->request.advice.flags & PAGEFS_ADVISE_BORROWED)
		atomic_store_explicit(&handle->skip_flush_by,
				      fuse_req_ctx(control->req)->pid,
				      memory_order_relaxed);
	switch (control->request.advice.advice) {
	case PAGEFS_ADVICE_DONTNEED:
		err = pc_dontneed(handle->mapping, range->offset,
				  length_of(range));
		kernel_cache_take_back(control->fs, handle->inode);
		return err;
	case PAGEFS_ADVICE_WILLNEED:
		pc_willneed(handle->mapping, range->offset, length_of(range));
		return 0;
	default:
		pc_ra_advise(&handle->ra,
			     patterns[control->request.advice.advice]);
		return 0;
	}
}

int control_warm(struct control *control)
{
	const struct pagefs_range *range = &control->request.range;
	struct pc_mapping *mapping = control->handle->mapping;
	uint64_t offset = range->offset, end = pc_size(mapping);
	int refreshes = 0, err = 0;

	trace(control->inode, PAGEFS_TRACE_WARM, control->handle->number,
	      range->offset, range->length, 0);
	if (range->length)
		end = MIN(end, offset + range->length);
	for (; !err && offset < end; offset += WARM_STEP) {
		if (call_interrupted())
			return -EINTR;
		do
			err = pc_warm(mapping, offset,
				      MIN(WARM_STEP, end - offset));
		while (inode_refreshed_after(control->inode, err, &refreshes));
	}
	return err;
}

struct eviction {
	struct pagefs *fs;
	int first_error;
};

static int evict_visit(struct inode *inode, void *arg)
{
	struct eviction *eviction = arg;
	int err = inode_sync(inode, SYNC_TO_SOURCE);

	unpin_if_gone(inode, NULL);
	if (!err)
		err = pc_evict(inode_mapping(inode));
	kernel_cache_take_back(eviction->fs, inode);
	trace(inode, PAGEFS_TRACE_EVICT, 0, 0, 0, err);
	call_note_progress();

	if (!eviction->first_error)
		eviction->first_error = err;
	return call_interrupted() ? -EINTR : 0;
}

/* Acts on the caller's file or, from the root, on all, whichever fail. */
int control_evict(struct control *control)
{
	struct eviction eviction = { .fs = control->fs };
	int err;

	if (control->handle) {
		evict_visit(control->inode, &eviction);
		return eviction.first_error;
	}
	err = for_each_mapped_inode(&control->fs->inodes, evict_visit,
				    &eviction);
	/* So that the mount's counters are right when the caller looks. */
	pc_drain(control->fs->cache);
	return err ? err : eviction.first_error;
}

static bool has_written(struct pagefs *fs)
{
	struct pc_stats stats;

	pc_stats(fs->cache, &stats);
	return stats.source_write_bytes || stats.state.dirty_pages;
}

int control_sync(struct control *control)
{
	if (control->handle)
		return inode_sync(control->handle->inode, SYNC_DURABLE);
	return (control->fs->inodes.mount_flags & MS_RDONLY) &&
			       !has_written(control->fs) ?
		       0 :
		       inode_table_sync(&control->fs->inodes);
}

int control_reclaim(struct control *control)
{
	struct pagefs_reclaim *reclaim = &control->request.reclaim;

	reclaim->reclaimed = pc_reclaim(control->fs->cache, reclaim->pages);
	kernel_cache_sweep(control->fs);
	trace(control->inode, PAGEFS_TRACE_RECLAIM, 0, 0,
	      reclaim->reclaimed * PC_PAGE_SIZE, 0);
	return 0;
}

int control_settle(struct control *control)
{
	/* close and rm return before we have heard the last of a file. */
	loop_await_releases(0);
	pc_drain(control->fs->cache);
	return 0;
}

static int check_if_open(struct inode *inode, void *fs)
{
	if (inode_mapping(inode) && inode_is_open(inode)) {
		inode_check_size(inode);
		kernel_cache_note_change(fs, inode);
	}
	return 0;
}

/* A file that is open has no next open to bring it up to date. */
int control_refresh(struct control *control)
{
	refresh_tree(control->fs, control->inode);
	return for_each_inode_below(control->inode, check_if_open, control->fs);
}
