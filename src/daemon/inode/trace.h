/* SPDX-License-Identifier: MIT */
/*
 * Tracing: a ring of records of what reaches the cache, for one recorder to
 * drain. When the ring is full, records are counted and lost, so no recorder
 * can hold the mount up. Nothing here waits for anything else.
 */

#ifndef DAEMON_INODE_TRACE_H
#define DAEMON_INODE_TRACE_H

#include "daemon/inode/inode.h"

void trace_record(struct inode *inode, const struct pagefs_trace_record *event);

/* The inode has a mapping, or is the root for what concerns the whole mount. */
static inline void trace(struct inode *inode, uint32_t operation,
			 uint32_t handle, uint64_t offset, uint64_t length,
			 long outcome)
{
	if (atomic_load_explicit(&inode->table->trace.recording,
				 memory_order_relaxed))
		trace_record(inode, &(struct pagefs_trace_record){
					    .offset = offset,
					    .length = length,
					    .handle = handle,
					    .operation = operation,
					    .outcome = (int)outcome });
}

/*
 * Takes the oldest records, having started to record. -EBUSY if another does.
 */
int trace_drain(struct inode_table *table, const void *recorder,
		struct pagefs_trace *out);

/* Does nothing unless this is the recorder. */
void trace_stop(struct inode_table *table, const void *recorder);

#endif
