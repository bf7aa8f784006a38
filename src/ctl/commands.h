/* SPDX-License-Identifier: MIT */
/* The commands of pagefsctl. Each returns the program's exit status. */
#ifndef PAGEFSCTL_COMMANDS_H
#define PAGEFSCTL_COMMANDS_H

#include <stdbool.h>

#include "common/pagefs-ioctl.h"

#define EXIT_USAGE 2

enum format {
	FORMAT_PLAIN,
	FORMAT_JSON,
	FORMAT_PROMETHEUS,
};

/* The number of operands is already known to suit the command. */
struct invocation {
	char **operands; /* ends in NULL */
	int nr_operands;
	enum format format;
	bool force;
	bool watch;
	bool pinned;
	bool has_range;
	struct pagefs_range range;
	const char *output; /* or NULL */
	double delay; /* seconds between frames */
	long count; /* frames; 0 is no end, and -1 the command's choice */
};

typedef int command_fn(const struct invocation *call);

command_fn cmd_stat, cmd_ls, cmd_map, cmd_top, cmd_trace;
command_fn cmd_advise, cmd_run;
command_fn cmd_warm, cmd_evict, cmd_pin, cmd_unpin, cmd_sync, cmd_refresh;
command_fn cmd_reclaim, cmd_settle, cmd_get, cmd_set, cmd_swapon, cmd_swapoff;
command_fn cmd_umount;

#endif
