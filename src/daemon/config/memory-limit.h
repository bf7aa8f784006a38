/* SPDX-License-Identifier: MIT */
/* The memory that a percentage in an option is a share of. */
#ifndef DAEMON_MEMORY_LIMIT_H
#define DAEMON_MEMORY_LIMIT_H

#include <stdint.h>

/* The machine's RAM, or the tightest limit of our cgroups if that is less. */
uint64_t memory_limit(void);

#endif
