/* SPDX-License-Identifier: MIT */
/*
 * Swap files: their slots, the disk space behind those, and I/O on them.
 *
 * A swap entry names one page's slot and carries its checksum, so a swapped
 * page costs nothing but its place in the tree. It is never 0:
 *
 *	| 30 bits: checksum | 4 bits: file, from 1 | 29 bits: slot in the file |
 *
 * Disk space is taken and given back a cluster at a time. A slot is only ever
 * handed out of a cluster that the disk has promised, so that a full disk shows
 * when data is accepted and not when it is evicted.
 *
 * Requests take swap.lock, so no system call is made under it. A thread that
 * opens, closes, grows or shrinks a file holds swap.resize_lock throughout, and
 * takes swap.lock only to publish the change. So either lock is enough to read
 * the limits, which files are open or draining, and which clusters are backed.
 */
#ifndef PC_SWAP_H
#define PC_SWAP_H

#include <pthread.h>

#include "pagecache/pagecache.h"

#define SWAP_SLOT_BITS 29
#define SWAP_FILE_BITS 4
#define SWAP_SUM_SHIFT (SWAP_SLOT_BITS + SWAP_FILE_BITS)
#define SWAP_SUM_BITS (63 - SWAP_SUM_SHIFT)
#define SWAP_FILES (1 << SWAP_FILE_BITS)
#define CLUSTER_SLOTS 256UL

struct swap_cluster {
	uint64_t used[CLUSTER_SLOTS / 64];
	uint16_t nr_used;
	bool backed;
};

struct swap_file {
	bool open;
	bool draining; /* gives out no slots, and counts for no capacity */
	int fd; /* stays while any slot is in use, or refs is not 0 */
	unsigned int refs;
	struct swap_cluster *clusters;
	unsigned long nr_clusters, nr_backed, nr_empty, nr_used;
	unsigned long cursor; /* the cluster last allocated from */
	unsigned long first_unbacked; /* none is below this */
};

struct swap {
	pthread_mutex_t resize_lock, lock;
	struct swap_file files[SWAP_FILES];
	int current; /* the file last allocated from */

	/* The limits on data, and pages promised to writes under way. */
	unsigned long ram_pages, limit_pages, claimed;

	_Atomic unsigned int nr_files;
	_Atomic int error; /* of the last swap-out, or 0 */
	_Atomic unsigned int nr_swapouts; /* queued or running */
};

struct swap_page {
	void *data;
	unsigned long entry;
};

/* Clusters that are no longer backed, but have yet to be punched. */
struct swap_hole {
	struct swap_file *file;
	unsigned long first, count;
};

#define for_each_file(swap, file)                                             \
	for ((file) = (swap)->files + 1; (file) < (swap)->files + SWAP_FILES; \
	     (file)++)

static inline bool swap_file_usable(const struct swap_file *file)
{
	return file->open && !file->draining;
}

static inline bool cluster_is_empty(const struct swap_cluster *cluster)
{
	return cluster->backed && !cluster->nr_used;
}

static inline int swap_file_of(unsigned long entry)
{
	return (int)(entry >> SWAP_SLOT_BITS) & (SWAP_FILES - 1);
}

static inline unsigned long swap_slot_of(unsigned long entry)
{
	return entry & ((1UL << SWAP_SLOT_BITS) - 1);
}

/* swap.c */
void swap_init(struct swap *swap);
void swap_destroy(struct swap *swap);
int swap_add_file(struct swap *swap, int fd);
/* -EBUSY while a slot is in use. */
int swap_close_file(struct swap *swap, int id);
/* Keeps a file open, for a reader whose slot may be freed under it. */
void swap_file_get(struct swap *swap, int id);
void swap_file_put(struct swap *swap, int id);
/* Whether there is swap, and the last write to it went well. */
bool swap_working(struct swap *swap);
int swap_error(struct swap *swap);

/* Up to `count` slots in a row. Returns how many; *entry is the first's. */
unsigned int swap_alloc(struct swap *swap, unsigned int count,
			unsigned long *entry);
void swap_free(struct swap *swap, const unsigned long *entries,
	       unsigned int count);
void swap_unclaim(struct swap *swap, unsigned long pages);

/* swap-space.c: the resize lock is held. */
/* The slots that the disk has promised. For this one, either lock will do. */
unsigned long swap_capacity(struct swap *swap);
/* Has it promise this many in all, or as near as it will. True if it did. */
bool swap_grow(struct swap *swap, unsigned long slots);
/*
 * With swap.lock held too: gives up one run of empty clusters, as long as this
 * many slots remain. False if there is none; else pass the hole to
 * swap_punch().
 */
bool swap_shrink_locked(struct swap *swap, unsigned long slots,
			struct swap_hole *hole);
void swap_punch(const struct swap_hole *hole);
/* How many more slots the disks have room for. */
unsigned long swap_headroom(struct swap *swap);
void swap_set_draining(struct swap *swap, int id, bool draining);

/* swap-io.c */
/* Sets the entries of the pages that it writes, and returns how many. */
unsigned int swap_write(struct swap *swap, struct swap_page *pages,
			unsigned int count, int *err);
/* -EIO if a page is not what was written. */
int swap_read(struct swap *swap, const struct swap_page *pages,
	      unsigned int count);

/* checksum.c */
uint32_t page_checksum(const void *page);

#endif
