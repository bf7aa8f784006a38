// SPDX-License-Identifier: MIT
/* The IOCTL handler: it decodes, calls the operation and replies. */
#include "daemon/control/control.h"

#include "daemon/control/internal.h"

enum pace {
	QUICK,
	SLOW, /* may wait for the source or for memory */
	/* The same, and cannot be given up once it has begun. */
	SLOW_CHANGE,
};

#define OPERATION(cmd, ...) [_IOC_NR(cmd)] = { __VA_ARGS__ }

static const struct operation {
	control_fn *run;
	enum pace pace;
} operations[CONTROL_REQUESTS] = {
	OPERATION(PAGEFS_IOC_INFO, control_info, QUICK),
	OPERATION(PAGEFS_IOC_MOUNT_STATS, control_mount_stats, QUICK),
	OPERATION(PAGEFS_IOC_SETTLE, control_settle, SLOW),
	OPERATION(PAGEFS_IOC_GET, control_get, QUICK),
	OPERATION(PAGEFS_IOC_PRUNE, control_prune, SLOW),
	OPERATION(PAGEFS_IOC_FILE_STATS, control_file_stats, QUICK),
	OPERATION(PAGEFS_IOC_MAP, control_map, QUICK),
	OPERATION(PAGEFS_IOC_ADVISE, control_advise, QUICK),
	OPERATION(PAGEFS_IOC_WARM, control_warm, SLOW),
	OPERATION(PAGEFS_IOC_PIN, control_pin, SLOW),
	OPERATION(PAGEFS_IOC_UNPIN, control_unpin, SLOW_CHANGE),
	OPERATION(PAGEFS_IOC_EVICT, control_evict, SLOW),
	OPERATION(PAGEFS_IOC_SYNC, control_sync, SLOW),
	OPERATION(PAGEFS_IOC_REFRESH, control_refresh, SLOW),
	OPERATION(PAGEFS_IOC_PIN_RANGE, control_pin_range, SLOW),
	OPERATION(PAGEFS_IOC_PIN_DIR, control_pin_dir, QUICK),
	OPERATION(PAGEFS_IOC_UNPIN_DIR, control_unpin, SLOW_CHANGE),
	OPERATION(PAGEFS_IOC_TRACE, control_trace, QUICK),
	OPERATION(PAGEFS_IOC_BUSY, control_busy, QUICK),
	OPERATION(PAGEFS_IOC_RECLAIM, control_reclaim, SLOW),
	OPERATION(PAGEFS_IOC_SET, control_set, SLOW_CHANGE),
	OPERATION(PAGEFS_IOC_SWAPON, control_swapon, SLOW_CHANGE),
	OPERATION(PAGEFS_IOC_SWAPOFF, control_swapoff, SLOW_CHANGE),
};

static enum control_object object_of(fuse_ino_t id, unsigned int flags)
{
	if (!(flags & FUSE_IOCTL_DIR))
		return CONTROL_FILE;
	return id == FUSE_ROOT_ID ? CONTROL_ROOT : CONTROL_DIR;
}

static bool is_owner(fuse_req_t req)
{
	uid_t uid = fuse_req_ctx(req)->uid;

	return uid == 0 || uid == fs_of(req)->owner;
}

void control_ioctl(fuse_req_t req, fuse_ino_t id, unsigned int cmd, void *arg,
		   struct fuse_file_info *fi, unsigned int flags,
		   const void *in, size_t in_size, size_t out_size)
{
	const struct control_call call = { .cmd = cmd,
					   .in = in,
					   .in_size = in_size,
					   .out_size = out_size,
					   .object = object_of(id, flags),
					   .by_owner = is_owner(req) };
	const struct operation *operation;
	struct control control;
	int err;

	(void)arg;
	control.fs = fs_of(req);
	control.req = req;
	control.call = &call;
	control.inode = inode_of(req, id);
	control.open_file = handle_of(fi);
	control.handle = call.object == CONTROL_FILE ? handle_of(fi) : NULL;
	err = control_decode(&call, &control.request);
	if (err) {
		reply_status(req, err);
		return;
	}
	operation = &operations[control.request.number];
	if (operation->pace != QUICK && !request_may_wait(req))
		return;
	if (operation->pace != QUICK)
		loop_hand_over();
	/* A caller that can tell us what it wants needs no guessing. */
	if (control.handle)
		markers_cancel(control.handle);
	err = operation->pace == SLOW_CHANGE ? call_begin_change() : 0;
	if (!err)
		err = operation->run(&control);
	/* Unlike an error reply, a negative result takes its message along. */
	fuse_reply_ioctl(req, error_for_kernel(err), control.request.bytes,
			 control.request.reply_size);
}
