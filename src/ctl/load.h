/* SPDX-License-Identifier: MIT */
/*
 * What warm and pin share: bringing a file, or a range of it, into the cache.
 */

#ifndef PAGEFSCTL_LOAD_H
#define PAGEFSCTL_LOAD_H

#include <stdint.h>

#include "commands.h"
#include "walk.h"

/* A range is for files. Returns an exit status. */
int load_check_operands(const struct invocation *call);

/* The part of a file of this size that the command asks for. */
struct pagefs_range load_range(const struct invocation *call, uint64_t size);

/*
 * Makes the request of that part, in steps. Returns 0, also after Ctrl-C, or an
 * errno.
 */
int load_file(const struct target *file, const struct invocation *call,
	      unsigned long request);

#endif
