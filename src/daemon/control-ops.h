/* SPDX-License-Identifier: MIT */
/* What each ioctl does, once it is known to be valid and allowed. */
#ifndef DAEMON_CONTROL_OPS_H
#define DAEMON_CONTROL_OPS_H

#include "daemon/control-decode.h"
#include "daemon/file.h"

struct control {
	fuse_req_t req;
	const struct control_call *call;
	struct handle *handle; /* NULL for a directory */
	struct control_request request; /* which becomes the reply */
};

typedef int control_fn(struct control *control);

/* control-look.c */
control_fn control_info, control_mount_stats, control_file_stats, control_map,
	control_busy;

/* control-steer.c */
control_fn control_advise, control_warm, control_pin, control_unpin,
	control_evict, control_sync, control_reclaim, control_settle;

/* control-config.c */
control_fn control_get, control_set, control_swapon, control_swapoff;

#endif
