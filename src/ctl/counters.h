/* SPDX-License-Identifier: MIT */
/* Printing the counters, in three formats. */
#ifndef PAGEFSCTL_COUNTERS_H
#define PAGEFSCTL_COUNTERS_H

#include <stdint.h>

#include "commands.h"
#include "common/pagefs-ioctl.h"

void state_add(struct pagefs_state *sum, const struct pagefs_state *state);

void print_state(const char *path, const struct pagefs_state *state,
		 enum format format);
void print_file_json(const char *path, const struct pagefs_file_stats *stats);
void print_mount_stats(const char *path, const struct pagefs_mount_stats *stats,
		       enum format format);

#endif
