// SPDX-License-Identifier: MIT
/*
 * Makes sure that the kernel knows a file's size by the end of an open.
 *
 * sendfile, page faults and RWF_APPEND use the size that the kernel last heard
 * of, even when it has expired, and only a reply with attributes can set it.
 * The reply to OPEN has none. So an open that finds the size changed outside
 * answers ESTALE, and the kernel looks the file up and opens it again.
 *
 * It retries only once, and would pass a second ESTALE on to the caller. So we
 * note each thread that has had one, send ours only to a thread that we can
 * tell has not, and keep the file open until its retry.
 */
#include "common/clock.h"
#include "daemon/fuse/ops.h"

#define SIZE_UNKNOWN UINT64_MAX
/* A retry that has not come by then has ended in an error. */
#define RETRY_NS NS_PER_SECOND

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

static struct retry *retry_slot(fuse_req_t req)
{
	uint32_t caller = fuse_req_ctx(req)->pid;

	return &fs_of(req)->retries[caller % RETRY_SLOTS];
}

/* Takes over inode, unless another thread has the slot. */
static bool expect_retry(fuse_req_t req, struct inode *inode)
{
	struct retry *slot = retry_slot(req);
	pid_t caller = fuse_req_ctx(req)->pid;
	bool vacant;

	pthread_mutex_lock(&fs_of(req)->lock);
	vacant = !slot->caller;
	if (vacant)
		*slot = (struct retry){ caller, clock_now(), inode };
	pthread_mutex_unlock(&fs_of(req)->lock);
	return vacant;
}

void retry_expect(fuse_req_t req)
{
	expect_retry(req, NULL);
}

bool retry_end(fuse_req_t req)
{
	struct retry *slot = retry_slot(req), ended = { 0 };
	pid_t caller = fuse_req_ctx(req)->pid;

	pthread_mutex_lock(&fs_of(req)->lock);
	if (slot->caller &&
	    (slot->caller == caller || clock_now() - slot->since > RETRY_NS)) {
		ended = *slot;
		*slot = (struct retry){ 0 };
	}
	pthread_mutex_unlock(&fs_of(req)->lock);
	if (ended.inode) {
		inode_put_fd(ended.inode);
		inode_put(ended.inode);
	}
	/* All callers from outside our pid namespace are 0. */
	return !caller || ended.caller == caller;
}

static int ask_for_retry(fuse_req_t req, struct inode *inode)
{
	if (inode_get_fd(inode, NULL) < 0)
		return 0;
	inode_get(inode);
	if (expect_retry(req, inode))
		return -ESTALE;
	inode_put_fd(inode);
	inode_put(inode);
	return 0;
}

int kernel_size_check(fuse_req_t req, struct inode *inode)
{
	struct inode_kernel *kernel = &inode->kernel;
	uint64_t refreshes = inode_refreshes(inode);
	bool retrying = retry_end(req);

	/* Without a refresh, the file has changed only as the kernel saw. */
	if (atomic_load_explicit(&kernel->refreshes, memory_order_relaxed) ==
	    refreshes)
		return 0;
	notify_expire_attrs(fs_of(req), inode);
	if (atomic_load_explicit(&kernel->size, memory_order_relaxed) !=
	    pc_size(inode_mapping(inode)))
		return retrying ? 0 : ask_for_retry(req, inode);
	atomic_store_explicit(&kernel->refreshes, refreshes,
			      memory_order_relaxed);
	return 0;
}
