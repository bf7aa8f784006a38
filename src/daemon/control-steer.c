// SPDX-License-Identifier: MIT
/* The ioctls that move data into the cache, keep it there, or move it out. */
#include <errno.h>
#include <sys/param.h>

#include "daemon/control-ops.h"
#include "daemon/loop.h"
#include "daemon/markers.h"
#include "daemon/mount.h"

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
		atomic_store_explicit(&handle->borrower,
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
		pc_stream_advise(&handle->stream,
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

int control_pin(struct control *control)
{
	const struct pagefs_range *range = &control->request.range;

	return pc_pin(control->handle->mapping, range->offset,
		      length_of(range));
}

struct sweep {
	fuse_req_t req;
	int (*action)(struct inode *inode);
	int first_error;
};

static int sweep_inode(struct inode *inode, void *arg)
{
	struct sweep *sweep = arg;
	int err = sweep->action(inode);

	if (!sweep->first_error)
		sweep->first_error = err;
	return fuse_req_interrupted(sweep->req) ? -EINTR : 0;
}

/* Acts on the caller's file or, from the root, on all, whichever fail. */
static int apply(struct control *control, int (*action)(struct inode *inode))
{
	struct sweep sweep = { .req = control->req, .action = action };
	int err;

	if (control->handle)
		return action(control->handle->inode);
	err = inode_for_each_mapped(sweep_inode, &sweep);
	return err ? err : sweep.first_error;
}

static int unpin_inode(struct inode *inode)
{
	pc_unpin(inode_mapping(inode));
	return 0;
}

int control_unpin(struct control *control)
{
	return apply(control, unpin_inode);
}

static int evict_inode(struct inode *inode)
{
	int err = file_sync(inode, SYNC_TO_SOURCE);

	return err ? err : pc_evict(inode_mapping(inode));
}

int control_evict(struct control *control)
{
	int err = apply(control, evict_inode);

	/* So that the mount's counters are right when the caller looks. */
	if (!control->handle)
		pc_settle(fs.cache);
	return err;
}

int control_sync(struct control *control)
{
	if (control->handle)
		return file_sync(control->handle->inode, SYNC_DURABLE);
	return mount_sync();
}

int control_reclaim(struct control *control)
{
	struct pagefs_reclaim *reclaim = &control->request.reclaim;

	reclaim->reclaimed = pc_reclaim(fs.cache, reclaim->pages);
	return 0;
}

int control_settle(struct control *control)
{
	(void)control;
	/* close and rm return before we have heard the last of a file. */
	loop_await_endings();
	markers_resolve(NULL);
	pc_settle(fs.cache);
	return 0;
}
