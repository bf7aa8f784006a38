/* SPDX-License-Identifier: MIT */
/*
 * The ioctls of a pagefs mount. pagefs-ioctl(2) describes each.
 *
 * This is a stable interface. A structure only ever grows at its end, where
 * zero means the old behaviour, and its size is part of the request number. A
 * daemon takes any size from the first version's up: it reads missing input as
 * zero, refuses unknown input that is not zero with E2BIG, and fills unknown
 * output with zero. The layout is the same for 32-bit and 64-bit programs.
 */
#ifndef PAGEFS_IOCTL_H
#define PAGEFS_IOCTL_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Goes up by one whenever a request, field or flag is added. */
#define PAGEFS_IOC_VERSION 3
#define PAGEFS_IOC_TYPE 0xfc

/* The unit of every count of pages, whatever the machine's page size. */
#define PAGEFS_PAGE_SIZE 4096

#define PAGEFS_INFO_SCRATCH 1 /* the mount has no source */
#define PAGEFS_INFO_ROOT 2 /* the descriptor is the mount's root */
#define PAGEFS_INFO_OWNER 4 /* the caller may steer the whole mount */

struct pagefs_info {
	__u32 version;
	__u32 flags;
	__u32 pid;
	__u32 owner;
};

/* In bytes. A length of 0 reaches to the end of the file. */
struct pagefs_range {
	__u64 offset;
	__u64 length;
};

#define PAGEFS_ADVICE_NORMAL 0
#define PAGEFS_ADVICE_RANDOM 1
#define PAGEFS_ADVICE_SEQUENTIAL 2
#define PAGEFS_ADVICE_WILLNEED 3
#define PAGEFS_ADVICE_DONTNEED 4
#define PAGEFS_ADVICE_NOREUSE 5

/* The descriptor is a copy, and closing it should not write the file back. */
#define PAGEFS_ADVISE_BORROWED 1

struct pagefs_advice {
	struct pagefs_range range;
	__u32 advice;
	__u32 flags;
};

/* Part of other structures, so it never grows. */
struct pagefs_state {
	__u64 resident_pages;
	__u64 dirty_pages;
	__u64 shadow_pages;
	__u64 swapped_pages;
	__u64 pinned_pages;
	__u64 resident_entries;
	__u64 shadow_entries;
};

#define PAGEFS_FILE_PINNED 1

struct pagefs_file_stats {
	struct pagefs_state state;
	__u64 size;
	__u64 flags;
	__u64 hits;
	__u64 misses;
};

/* Each is a quarter of the cache wide, but the last, which takes the rest. */
#define PAGEFS_REFAULT_BUCKETS 17

/* Bucket i is for up to 2^i microseconds. The last takes the rest. */
#define PAGEFS_LATENCY_BUCKETS 26

/* Part of another structure, so it never grows. */
struct pagefs_latency {
	__u64 sum_ns;
	__u64 buckets[PAGEFS_LATENCY_BUCKETS];
};

struct pagefs_mount_stats {
	struct pagefs_state state;
	__u64 pid;
	__u64 cache_pages;
	__u64 active_pages;
	__u64 inactive_pages;
	__u64 tree_nodes;
	__u64 pending_free;
	__u64 pin_limit_pages;
	__u64 shadow_nodes;
	__u64 tree_bytes;
	__u64 hits;
	__u64 misses;
	__u64 evictions;
	__u64 refaults;
	__u64 refault_activations;
	__u64 readahead_pages;
	__u64 swapins;
	__u64 swapouts;
	__u64 source_read_bytes;
	__u64 source_write_bytes;
	__u64 writeback_errors;
	__u64 shadow_nodes_reclaimed;
	__u64 invalidations;
	__u64 marker_drops;
	__u64 memory_stalls;
	__u64 more_hits_1_5x;
	__u64 more_hits_2x;
	__u64 more_hits_4x;
	__u64 refault_distances[PAGEFS_REFAULT_BUCKETS];

	/* Since version 3. */
	__u64 refault_distance_sum; /* in thousandths of the cache */
	__u64 read_bytes;
	__u64 source_read_errors;
	__u64 oldest_dirty_seconds;
	__u64 kernel_cache_pages;
	__u64 more_spared_bytes_1_5x;
	__u64 more_spared_bytes_2x;
	__u64 more_spared_bytes_4x;
	struct pagefs_latency source_read_latency;
	struct pagefs_latency source_write_latency;
	struct pagefs_latency invalidate_latency;
	struct pagefs_latency settle_latency;
};

/* A page is of the first kind that applies, or else absent. */
#define PAGEFS_KIND_DIRTY 0
#define PAGEFS_KIND_PINNED 1
#define PAGEFS_KIND_ACTIVE 2
#define PAGEFS_KIND_INACTIVE 3
#define PAGEFS_KIND_SHADOW 4
#define PAGEFS_KIND_SWAPPED 5
#define PAGEFS_KINDS 6

#define PAGEFS_MAP_CELLS 256

struct pagefs_map {
	__u64 first_page;
	__u64 cell_pages;
	__u32 nr_cells;
	__u32 flags; /* must be 0 */
	__u64 cells[PAGEFS_MAP_CELLS][PAGEFS_KINDS]; /* out */
};

#define PAGEFS_BUSY_FILES 20
#define PAGEFS_BUSY_PATH 512

/* Part of an array, so it never grows. */
struct pagefs_busy_file {
	__u64 hits; /* these three in pages, during the interval */
	__u64 misses;
	__u64 written_pages;
	__u64 resident_pages;
	char path[PAGEFS_BUSY_PATH]; /* from the root; a long one's end */
};

struct pagefs_busy {
	__u64 interval_ns; /* since anyone last asked */
	__u64 nr_files;
	struct pagefs_busy_file files[PAGEFS_BUSY_FILES];
};

struct pagefs_reclaim {
	__u64 pages;
	__u64 reclaimed; /* out */
};

/* Both strings end in a NUL. */
struct pagefs_text {
	char text[4096];
	char error[512]; /* out: the cause of a failure, or empty */
};

/* What a trace record tells of. */
#define PAGEFS_TRACE_NAME 0 /* `length` bytes of path fill the next records */
#define PAGEFS_TRACE_LOST 1 /* `length` records were lost here */
#define PAGEFS_TRACE_READ 2
#define PAGEFS_TRACE_WRITE 3
#define PAGEFS_TRACE_TRUNCATE 4
#define PAGEFS_TRACE_PUNCH 5
#define PAGEFS_TRACE_REMOVE 6
#define PAGEFS_TRACE_REFRESH 7
#define PAGEFS_TRACE_WARM 8
#define PAGEFS_TRACE_PIN 9
#define PAGEFS_TRACE_UNPIN 10
#define PAGEFS_TRACE_EVICT 11
#define PAGEFS_TRACE_RECLAIM 12
#define PAGEFS_TRACE_SYNC 13
#define PAGEFS_TRACE_CLOSE 14
#define PAGEFS_TRACE_ADVICE 16 /* plus a PAGEFS_ADVICE_* */

/* An outcome is one of these, or a negative errno. */
#define PAGEFS_OUTCOME_OK 0
#define PAGEFS_OUTCOME_HIT 1
#define PAGEFS_OUTCOME_MISS 2

/* Part of an array, so it never grows. */
struct pagefs_trace_record {
	__u64 time_ns; /* since the recording began */
	__u64 offset;
	__u64 length;
	__u64 size; /* of the file, afterwards */
	__u32 file; /* a number for the file, or 0 */
	__u32 handle; /* a number for the open file, or 0 */
	__u32 operation;
	__s32 outcome;
};

#define PAGEFS_TRACE_RECORDS 340

struct pagefs_trace {
	__u64 nr_records;
	struct pagefs_trace_record records[PAGEFS_TRACE_RECORDS];
};

/* On any file or directory. */
#define PAGEFS_IOC_INFO _IOR(PAGEFS_IOC_TYPE, 0, struct pagefs_info)
#define PAGEFS_IOC_MOUNT_STATS \
	_IOR(PAGEFS_IOC_TYPE, 1, struct pagefs_mount_stats)
#define PAGEFS_IOC_SETTLE _IO(PAGEFS_IOC_TYPE, 2)
#define PAGEFS_IOC_GET _IOR(PAGEFS_IOC_TYPE, 3, struct pagefs_text)
#define PAGEFS_IOC_PRUNE _IO(PAGEFS_IOC_TYPE, 17) /* since version 2 */
#define PAGEFS_IOC_REFRESH _IO(PAGEFS_IOC_TYPE, 18) /* since version 3 */

/* On a regular file. */
#define PAGEFS_IOC_FILE_STATS _IOR(PAGEFS_IOC_TYPE, 4, struct pagefs_file_stats)
#define PAGEFS_IOC_MAP _IOWR(PAGEFS_IOC_TYPE, 5, struct pagefs_map)
#define PAGEFS_IOC_ADVISE _IOW(PAGEFS_IOC_TYPE, 6, struct pagefs_advice)
#define PAGEFS_IOC_WARM _IOW(PAGEFS_IOC_TYPE, 7, struct pagefs_range)
#define PAGEFS_IOC_PIN _IOW(PAGEFS_IOC_TYPE, 8, struct pagefs_range)
/* Since version 3. ENOBUFS if the file has eight other ranges. */
#define PAGEFS_IOC_PIN_RANGE _IOW(PAGEFS_IOC_TYPE, 21, struct pagefs_range)

/* On a regular file, or on the root for the whole mount. */
#define PAGEFS_IOC_UNPIN _IO(PAGEFS_IOC_TYPE, 9)
#define PAGEFS_IOC_EVICT _IO(PAGEFS_IOC_TYPE, 10)
#define PAGEFS_IOC_SYNC _IO(PAGEFS_IOC_TYPE, 11)

/* On a directory, since version 3. */
#define PAGEFS_IOC_PIN_DIR _IO(PAGEFS_IOC_TYPE, 19)
#define PAGEFS_IOC_UNPIN_DIR _IO(PAGEFS_IOC_TYPE, 20)

/* On the root. */
#define PAGEFS_IOC_BUSY _IOR(PAGEFS_IOC_TYPE, 12, struct pagefs_busy)
#define PAGEFS_IOC_RECLAIM _IOWR(PAGEFS_IOC_TYPE, 13, struct pagefs_reclaim)
#define PAGEFS_IOC_SET _IOWR(PAGEFS_IOC_TYPE, 14, struct pagefs_text)
#define PAGEFS_IOC_SWAPON _IOWR(PAGEFS_IOC_TYPE, 15, struct pagefs_text)
#define PAGEFS_IOC_SWAPOFF _IOWR(PAGEFS_IOC_TYPE, 16, struct pagefs_text)
/* Since version 3. */
#define PAGEFS_IOC_TRACE _IOR(PAGEFS_IOC_TYPE, 22, struct pagefs_trace)

#endif
