/* SPDX-License-Identifier: MIT */
/*
 * Fault injection. pagefs-faulty is the daemon's own objects, linked so that
 * their calls for storage and memory pass through inject.c. It shares a plan
 * with the fault command, in the file that $FAULTS names.
 */
#ifndef FAULT_H
#define FAULT_H

#include <stdatomic.h>

enum fault_class {
	FAULT_READ = 1 << 0,
	FAULT_WRITE = 1 << 1,
	FAULT_SYNC = 1 << 2,
	FAULT_RESIZE = 1 << 3,
	FAULT_OTHER = 1 << 4, /* names and attributes */
	FAULT_ALLOC = 1 << 5,
	FAULT_TRANSFER = FAULT_READ | FAULT_WRITE,
	FAULT_SOURCE = FAULT_ALLOC - 1,
};

/* An action is an errno, or one of these. */
enum {
	FAULT_SHORT = -1, /* transfer only a part */
	FAULT_SLOW = -2, /* wait a little */
	FAULT_STALL = -3, /* wait until the plan is withdrawn */
	/* Report a write as done, drop it, and fail the file's next fsync. */
	FAULT_LOSE = -4,
	/* The same, but a close that comes first fails instead, as on NFS. */
	FAULT_LOSE_REMOTE = -5,
};

struct fault_plan {
	atomic_uint classes; /* 0 while there is no plan */
	atomic_int action;
	/* Of the calls in those classes, numbers first to last are hit. */
	atomic_long first, last;
	/* If not 0, only calls on a descriptor of such a file count. */
	atomic_ulong only_inode, only_owner;
	atomic_long calls, hits;
	atomic_uint hit_class;
	atomic_char hit_name[24];
};

struct fault_plan *fault_plan_map(void);
void fault_plan_set(struct fault_plan *plan, unsigned int classes, int action,
		    long first, long last);

/* Hits each call of a scenario in turn. Exits if the mount answers wrongly. */
void fault_sweep(struct fault_plan *shared, unsigned int classes, int action,
		 const char *mount, const char *source);

#endif
