// SPDX-License-Identifier: MIT
/*
 * Makes sure that the kernel knows a file's size by the end of an open.
 *
 * Appends, sendfile and page faults use the size that the kernel last heard of,
 * even when it has expired, and only a reply with attributes can set it. The
 * reply to OPEN has none. So an open that finds the size changed outside
 * answers ESTALE, and the kernel looks the file up and opens it again. It would
 * pass a second ESTALE on to the caller, so we note who has had the first.
 */
#include "daemon/fuse/ops.h"

#define SIZE_UNKNOWN UINT64_MAX

void attrs_for_kernel(struct inode *inode, struct source_attr *attr)
{
	inode_getattr(inode, attr);
	atomic_store_explicit(&inode->kernel.size, attr->st.st_size,
			      memory_order_relaxed);
}

void kernel_size_forget(struct inode *inode)
{
	atomic_store_explicit(&inode->kernel.size, SIZE_UNKNOWN,
			      memory_order_relaxed);
}

static _Atomic pid_t *slot_of(fuse_req_t req)
{
	uint32_t caller = fuse_req_ctx(req)->pid;

	return &fs_of(req)->told_stale[caller % STALE_SLOTS];
}

/* Callers outside our pid namespace all have pid 0, and share one mark. */
static pid_t mark_of(fuse_req_t req)
{
	return fuse_req_ctx(req)->pid + 1;
}

static bool take_mark(fuse_req_t req)
{
	pid_t mark = mark_of(req);

	return atomic_compare_exchange_strong_explicit(slot_of(req), &mark, 0,
						       memory_order_relaxed,
						       memory_order_relaxed);
}

void kernel_size_note_no_retry(fuse_req_t req)
{
	take_mark(req);
}

int kernel_size_check(fuse_req_t req, struct inode *inode, int err)
{
	struct inode_kernel *kernel = &inode->kernel;
	bool retrying = take_mark(req);
	uint64_t refreshes = inode_refreshes(inode);

	/* Without a refresh, the file has changed only as the kernel saw. */
	if (!err && atomic_load_explicit(&kernel->refreshes,
					 memory_order_relaxed) != refreshes) {
		notify_expire_attrs(fs_of(req), inode);
		if (atomic_load_explicit(&kernel->size, memory_order_relaxed) ==
		    pc_size(inode_mapping(inode)))
			atomic_store_explicit(&kernel->refreshes, refreshes,
					      memory_order_relaxed);
		else if (!retrying)
			err = -ESTALE;
	}
	if (err == -ESTALE && !retrying)
		atomic_store_explicit(slot_of(req), mark_of(req),
				      memory_order_relaxed);
	return err;
}
