/* SPDX-License-Identifier: MIT */
/* The counters, by the names that people and scripts know them by. */

#ifndef COMMON_COUNTER_NAMES_H
#define COMMON_COUNTER_NAMES_H

#include <stdbool.h>
#include <stddef.h>

#include "common/pagefs-ioctl.h"

struct counter {
	const char *name;
	size_t offset;
	bool is_event; /* it only ever rises */
	const char *help;
};

/* Of struct pagefs_state and pagefs_mount_stats. Each ends with no name. */
extern const struct counter state_counters[], mount_counters[];

__u64 *counter_field(const void *record, const struct counter *counter);

#endif
