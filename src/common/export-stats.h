/* SPDX-License-Identifier: MIT */
/* From the cache's counters to those of pagefs-ioctl(2). */

#ifndef COMMON_EXPORT_STATS_H
#define COMMON_EXPORT_STATS_H

#include "common/pagefs-ioctl.h"
#include "pagecache/pagecache.h"

struct pagefs_state export_state(const struct pc_state *state);

/* Those that only a daemon has are 0. */
void export_stats(const struct pc_stats *stats, struct pagefs_mount_stats *out);

#endif
