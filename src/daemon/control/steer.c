// SPDX-License-Identifier: MIT
/* The ioctls that move data into the cache, keep it there, or move it out. */
#include <errno.h>
#include <sys/param.h>

#include "daemon/control/internal.h"

/* Between looks for a signal to the caller. Reads drain at each. */
#define WARM_STEP (256ULL << 20)

static uint64_t length_of(const struct pagefs_range *range)
{
	return range->length ? range->length : PC_TO_END;
}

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

	if (control->request.advice.flags & PAGEFS_ADVISE_BORROWED)
		atomic_store_explicit(&handle->skip_flush_by,
				      fuse_req_ctx(control->req)->pid,
				      memory_order_relaxed);
	switch (control->request.advice.advice) {
	case PAGEFS_ADVICE_DONTNEED:
		return pc_dontneed(handle->mapping, range->offset,
				   length_of(range));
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
	int err = 0;

	if (range->length)
		end = MIN(end, offset + range->length);
	for (; !err && offset < end; offset += WARM_STEP) {
		if (fuse_req_interrupted(control->req))
			return -EINTR;
		err = pc_warm(mapping, offset, MIN(WARM_STEP, end - offset));
	}
	return err;
}

static int unpin_if_gone(struct inode *inode, void *unused)
{
	(void)unused;
	if (pc_is_pinned(inode_mapping(inode)))
		inode_drop_if_gone(inode);
	return 0;
}

/* Finds the pinned files that went with no lookup to show it. */
int control_prune(struct control *control)
{
	return for_each_mapped_inode(&control->fs->inodes, unpin_if_gone, NULL);
}

int control_pin(struct control *control)
{
	const struct pagefs_range *range = &control->request.range;
	struct handle *handle = control->handle;
	int err = pc_pin(handle->mapping, range->offset, length_of(range));

	if (err == -ENOSPC && !control_prune(control))
		err = pc_pin(handle->mapping, range->offset, length_of(range));
	/* So that a rename outside the mount is not taken for a removal. */
	if (!err && inode_get_fd(handle->inode, NULL) >= 0) {
		inode_save_handle(handle->inode);
		inode_put_fd(handle->inode);
	}
	return err;
}

struct each_inode {
	fuse_req_t req;
	int (*action)(struct inode *inode);
	int first_error;
};

static int act_on_inode(struct inode *inode, void *arg)
{
	struct each_inode *each = arg;
	int err = each->action(inode);

	if (!each->first_error)
		each->first_error = err;
	return fuse_req_interrupted(each->req) ? -EINTR : 0;
}

/* Acts on the caller's file or, from the root, on all, whichever fail. */
static int act_on_files(struct control *control,
			int (*action)(struct inode *inode))
{
	struct each_inode each = { .req = control->req, .action = action };
	int err;

	if (control->handle)
		return action(control->handle->inode);
	err = for_each_mapped_inode(&control->fs->inodes, act_on_inode, &each);
	return err ? err : each.first_error;
}

static int unpin_inode(struct inode *inode)
{
	pc_unpin(inode_mapping(inode));
	return 0;
}

int control_unpin(struct control *control)
{
	return act_on_files(control, unpin_inode);
}

static int evict_inode(struct inode *inode)
{
	int err = inode_sync(inode, SYNC_TO_SOURCE);

	unpin_if_gone(inode, NULL);
	return err ? err : pc_evict(inode_mapping(inode));
}

int control_evict(struct control *control)
{
	int err = act_on_files(control, evict_inode);

	/* So that the mount's counters are right when the caller looks. */
	if (!control->handle)
		pc_drain(control->fs->cache);
	return err;
}

int control_sync(struct control *control)
{
	if (control->handle)
		return inode_sync(control->handle->inode, SYNC_DURABLE);
	return control->fs->options.read_only ?
		       0 :
		       inode_table_sync(&control->fs->inodes);
}

int control_reclaim(struct control *control)
{
	struct pagefs_reclaim *reclaim = &control->request.reclaim;

	reclaim->reclaimed = pc_reclaim(control->fs->cache, reclaim->pages);
	return 0;
}

int control_settle(struct control *control)
{
	/* close and rm return before we have heard the last of a file. */
	loop_await_releases();
	pc_drain(control->fs->cache);
	return 0;
}
