/* SPDX-License-Identifier: MIT */
/*
 * Turns an ioctl from anyone into a request that is well formed and allowed, or
 * into an error. It has no state and touches nothing.
 */
#ifndef DAEMON_CONTROL_DECODE_H
#define DAEMON_CONTROL_DECODE_H

#include <stdbool.h>
#include <stddef.h>

#include "common/pagefs-ioctl.h"

#define CONTROL_REQUESTS (_IOC_NR(PAGEFS_IOC_TRACE) + 1)

/* What the caller's descriptor is open on. */
enum control_object {
	CONTROL_FILE = 1,
	CONTROL_DIR = 2, /* other than the root */
	CONTROL_ROOT = 4,
};

struct control_call {
	unsigned int cmd;
	const void *in;
	size_t in_size, out_size;
	enum control_object object;
	bool by_owner; /* of the mount, or by root */
};

struct control_request {
	unsigned int number; /* _IOC_NR(), below CONTROL_REQUESTS */
	size_t reply_size;
	/* The input, and zero in all else that is known or will be sent. */
	union {
		struct pagefs_info info;
		struct pagefs_range range;
		struct pagefs_advice advice;
		struct pagefs_file_stats file_stats;
		struct pagefs_mount_stats mount_stats;
		struct pagefs_map map;
		struct pagefs_busy busy;
		struct pagefs_reclaim reclaim;
		struct pagefs_text text;
		struct pagefs_trace trace;
		unsigned char bytes[_IOC_SIZEMASK];
	};
};

int control_decode(const struct control_call *call,
		   struct control_request *request);

#endif
