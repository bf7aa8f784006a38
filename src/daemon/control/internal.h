/* SPDX-License-Identifier: MIT */
/* What each ioctl does, once it is known to be valid and allowed. */
#ifndef DAEMON_CONTROL_INTERNAL_H
#define DAEMON_CONTROL_INTERNAL_H

#include "daemon/control/decode.h"
#include "daemon/fuse/ops.h"
#include "daemon/inode/trace.h"

struct control {
	struct pagefs *fs;
	fuse_req_t req;
	const struct control_call *call;
	struct inode *inode;
	const void *open_file;
	struct handle *handle; /* the same, or NULL for a directory */
	struct control_request request; /* which becomes the reply */
};

typedef int control_fn(struct control *control);

static inline uint64_t length_of(const struct pagefs_range *range)
{
	return range->length ? range->length : PC_TO_END;
}

/* report.c */
control_fn control_info, control_mount_stats, control_file_stats, control_map,
	control_busy, control_trace;

/* steer.c */
control_fn control_advise, control_warm, control_evict, control_sync,
	control_reclaim, control_settle, control_refresh;

/* pin.c */
control_fn control_pin, control_pin_range, control_pin_dir, control_unpin,
	control_prune;
int unpin_if_gone(struct inode *inode, void *unused);

/* config.c */
control_fn control_get, control_set, control_swapon, control_swapoff;

#endif
