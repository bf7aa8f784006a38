// SPDX-License-Identifier: MIT
/* Taking disk space for swap files and giving it back, in clusters. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "swap.h"
#include "pagecache/core/pages.h"

#define CLUSTER_BYTES (CLUSTER_SLOTS * PC_PAGE_SIZE)
#define MAX_CLUSTERS ((1UL << SWAP_SLOT_BITS) / CLUSTER_SLOTS)
/* Fewer calls to fallocate, and longer extents on the disk. */
#define GROW_CLUSTERS 16

unsigned long swap_capacity(struct swap *swap)
{
	unsigned long clusters = 0;
	struct swap_file *file;

	for_each_file(swap, file) {
		if (swap_file_usable(file))
			clusters += file->nr_backed;
	}
	return clusters * CLUSTER_SLOTS;
}

static bool extend_table(struct swap *swap, struct swap_file *file)
{
	unsigned long count =
		min_of(max_of(2 * file->nr_clusters, 64), MAX_CLUSTERS);
	struct swap_cluster *clusters;

	if (count == file->nr_clusters)
		return false;
	pthread_mutex_lock(&swap->lock);
	clusters = reallocarray(file->clusters, count, sizeof(*clusters));
	if (clusters) {
		memset(clusters + file->nr_clusters, 0,
		       (count - file->nr_clusters) * sizeof(*clusters));
		file->clusters = clusters;
		file->nr_clusters = count;
	}
	pthread_mutex_unlock(&swap->lock);
	return clusters;
}

static unsigned long disk_clusters(const struct swap_file *file)
{
	struct statvfs disk;
	uint64_t bytes;

	if (fstatvfs(file->fd, &disk))
		return 0;
	/* As a filesystem with no limit of its own reports itself. */
	if (!disk.f_blocks ||
	    __builtin_mul_overflow(disk.f_bavail, disk.f_frsize, &bytes))
		return MAX_CLUSTERS;
	return bytes / CLUSTER_BYTES;
}

void swap_punch(const struct swap_hole *hole)
{
	/* If this fails the space stays ours, and is used again first. */
	fallocate(hole->file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		  (off_t)(hole->first * CLUSTER_BYTES),
		  (off_t)(hole->count * CLUSTER_BYTES));
}

static bool take_disk_space(struct swap_file *file, unsigned long first,
			    unsigned long count)
{
	int failed;

	/* Also keeps a root daemon out of the blocks reserved for root. */
	if (disk_clusters(file) < count)
		return false;
	do {
		failed = fallocate(file->fd, 0, (off_t)(first * CLUSTER_BYTES),
				   (off_t)(count * CLUSTER_BYTES));
	} while (failed && errno == EINTR);
	/* Where no promise is to be had, free space is the next best thing. */
	if (!failed || errno == EOPNOTSUPP)
		return true;
	swap_punch(&(struct swap_hole){ file, first, count });
	return false;
}

/* Backs up to `count` more clusters, the lowest that there are. */
static bool grow_file(struct swap *swap, struct swap_file *file,
		      unsigned long count)
{
	unsigned long first = file->first_unbacked, end;

	while (first < file->nr_clusters && file->clusters[first].backed)
		first++;
	file->first_unbacked = first;
	if (first == file->nr_clusters && !extend_table(swap, file))
		return false;
	for (end = first; end < min_of(first + count, file->nr_clusters) &&
			  !file->clusters[end].backed;)
		end++;
	if (!take_disk_space(file, first, end - first))
		return false;
	pthread_mutex_lock(&swap->lock);
	file->nr_backed += end - first;
	file->nr_empty += end - first;
	while (first < end)
		file->clusters[first++].backed = true;
	pthread_mutex_unlock(&swap->lock);
	return true;
}

/* Grows the smallest file that can grow, which spreads the I/O over them. */
static bool grow_once(struct swap *swap)
{
	unsigned int tried = 0;

	for (;;) {
		struct swap_file *file, *smallest = NULL;

		for_each_file(swap, file) {
			if (swap_file_usable(file) &&
			    !(tried & 1U << (file - swap->files)) &&
			    (!smallest ||
			     file->nr_backed < smallest->nr_backed))
				smallest = file;
		}
		if (!smallest)
			return false;
		if (grow_file(swap, smallest, GROW_CLUSTERS) ||
		    grow_file(swap, smallest, 1))
			return true;
		tried |= 1U << (smallest - swap->files);
	}
}

bool swap_grow(struct swap *swap, unsigned long slots)
{
	while (swap_capacity(swap) < slots) {
		if (!grow_once(swap))
			return false;
	}
	return true;
}

/* Gives up the highest run of empty clusters, or the top `most` of it. */
static struct swap_hole shrink_file(struct swap_file *file, unsigned long most)
{
	unsigned long first, end = file->nr_clusters;

	while (!cluster_is_empty(&file->clusters[end - 1]))
		end--;
	for (first = end; first && end - first < most &&
			  cluster_is_empty(&file->clusters[first - 1]);)
		file->clusters[--first].backed = false;
	file->first_unbacked = min_of(file->first_unbacked, first);
	file->nr_backed -= end - first;
	file->nr_empty -= end - first;
	return (struct swap_hole){ file, first, end - first };
}

bool swap_shrink_locked(struct swap *swap, unsigned long slots,
			struct swap_hole *hole)
{
	unsigned long surplus =
		excess_of(swap_capacity(swap), slots) / CLUSTER_SLOTS;
	struct swap_file *file;

	for_each_file(swap, file) {
		if (surplus && swap_file_usable(file) && file->nr_empty) {
			*hole = shrink_file(file, surplus);
			return true;
		}
	}
	return false;
}

unsigned long swap_headroom(struct swap *swap)
{
	dev_t disks[SWAP_FILES];
	unsigned long clusters = 0;
	struct swap_file *file;
	int nr_disks = 0;

	for_each_file(swap, file) {
		struct stat st;
		int seen = 0;

		if (!swap_file_usable(file) || fstat(file->fd, &st))
			continue;
		while (seen < nr_disks && disks[seen] != st.st_dev)
			seen++;
		if (seen < nr_disks)
			continue;
		disks[nr_disks++] = st.st_dev;
		clusters += min_of(disk_clusters(file),
				   MAX_CLUSTERS - file->nr_backed);
	}
	return clusters * CLUSTER_SLOTS;
}

void swap_set_draining(struct swap *swap, int id, bool draining)
{
	pthread_mutex_lock(&swap->lock);
	swap->files[id].draining = draining;
	pthread_mutex_unlock(&swap->lock);
}
