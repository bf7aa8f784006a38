/* SPDX-License-Identifier: MIT */
/* What each ioctl does, once it is known to be valid and allowed. */
#ifndef DAEMON_CONTROL_INTERNAL_H
#define DAEMON_CONTROL_INTERNAL_H

#include "daemon/control/decode.h"
#include "daemon/fuse/loop.h"
#include "daemon/fuse/pagefs.h"

struct control {
	struct pagefs *fs;
	fuse_req_t req;
	const struct control_call *call;
	struct handle *handle; /* NULL for a directory */
	struct control_request request; /* which becomes the reply */
};

typedef int control_fn(struct control *control);

/* report.c */
control_fn control_info, control_mount_stats, control_file_stats, control_map,
	control_busy;

/* steer.c */
control_fn control_advise, control_warm, control_pin, control_unpin,
	control_evict, control_sync, control_reclaim, control_settle,
	control_prune;

/* config.c */
control_fn control_get, control_set, control_swapon, control_swapoff;

#endif
