/* SPDX-License-Identifier: MIT */
/* Compaction, for machines whose pages are larger than the cache's. */
#ifndef PC_COMPACT_H
#define PC_COMPACT_H

struct pc_cache;

/*
 * Moves folios so that the memory a shrink has retired can go back to the
 * system. Waits for no I/O. The caller holds neither a tree's nor the LRU lock.
 */
void compact_pool(struct pc_cache *cache);

#endif
