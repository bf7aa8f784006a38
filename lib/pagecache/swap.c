// SPDX-License-Identifier: MIT
/* Swap files, their clusters and their slots. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "swap.h"
#include "util.h"

#define CLUSTER_BYTES (CLUSTER_SLOTS * PC_PAGE_SIZE)
#define MAX_CLUSTERS ((1UL << SWAP_SLOT_BITS) / CLUSTER_SLOTS)
/* Fewer calls to fallocate, and longer extents on the disk. */
#define GROW_CLUSTERS 16

#define for_each_file(swap, file)                                             \
	for ((file) = (swap)->files + 1; (file) < (swap)->files + SWAP_FILES; \
	     (file)++)

static bool usable(const struct swap_file *file)
{
	return file->open && !file->draining;
}

void swap_init(struct swap *swap)
{
	*swap = (struct swap){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

static void close_file(struct swap *swap, struct swap_file *file)
{
	close(file->fd);
	free(file->clusters);
	*file = (struct swap_file){ 0 };
	sub_relaxed(&swap->nr_files, 1);
}

void swap_destroy(struct swap *swap)
{
	struct swap_file *file;

	for_each_file(swap, file) {
		if (file->open)
			close_file(swap, file);
	}
}

int swap_add_file(struct swap *swap, int fd)
{
	struct swap_file *file;
	int id = -EMFILE;

	pthread_mutex_lock(&swap->lock);
	for_each_file(swap, file) {
		if (file->open)
			continue;
		*file = (struct swap_file){ .open = true, .fd = fd };
		id = (int)(file - swap->files);
		add_relaxed(&swap->nr_files, 1);
		store_relaxed(&swap->error, 0);
		break;
	}
	pthread_mutex_unlock(&swap->lock);
	return id;
}

int swap_close_file(struct swap *swap, int id)
{
	int err = -EBUSY;

	pthread_mutex_lock(&swap->lock);
	if (!swap->files[id].nr_used && !swap->files[id].refs) {
		close_file(swap, &swap->files[id]);
		err = 0;
	}
	pthread_mutex_unlock(&swap->lock);
	return err;
}

void swap_file_get(struct swap *swap, int id)
{
	pthread_mutex_lock(&swap->lock);
	swap->files[id].refs++;
	pthread_mutex_unlock(&swap->lock);
}

void swap_file_put(struct swap *swap, int id)
{
	pthread_mutex_lock(&swap->lock);
	swap->files[id].refs--;
	pthread_mutex_unlock(&swap->lock);
}

bool swap_working(struct swap *swap)
{
	return load_relaxed(&swap->nr_files) && !load_relaxed(&swap->error);
}

int swap_error(struct swap *swap)
{
	int err = load_relaxed(&swap->error);

	return err ? err : -EIO;
}

unsigned long swap_capacity_locked(struct swap *swap)
{
	unsigned long clusters = 0;
	struct swap_file *file;

	for_each_file(swap, file) {
		if (usable(file))
			clusters += file->nr_backed;
	}
	return clusters * CLUSTER_SLOTS;
}

static bool extend_table(struct swap_file *file)
{
	unsigned long count =
		min_of(max_of(2 * file->nr_clusters, 64), MAX_CLUSTERS);
	struct swap_cluster *clusters;

	if (count == file->nr_clusters)
		return false;
	clusters = reallocarray(file->clusters, count, sizeof(*clusters));
	if (!clusters)
		return false;
	memset(clusters + file->nr_clusters, 0,
	       (count - file->nr_clusters) * sizeof(*clusters));
	file->clusters = clusters;
	file->nr_clusters = count;
	return true;
}

static unsigned long disk_clusters(const struct swap_file *file)
{
	struct statvfs disk;

	if (fstatvfs(file->fd, &disk))
		return 0;
	/* As a filesystem with no limit of its own reports itself. */
	if (!disk.f_blocks)
		return MAX_CLUSTERS;
	return disk.f_bavail * disk.f_frsize / CLUSTER_BYTES;
}

static void punch(struct swap_file *file, unsigned long first,
		  unsigned long count)
{
	/* If this fails the space stays ours, and is used again first. */
	fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		  (off_t)(first * CLUSTER_BYTES),
		  (off_t)(count * CLUSTER_BYTES));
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
	punch(file, first, count);
	return false;
}

/* Backs up to `count` more clusters, the lowest that there are. */
static bool grow_file(struct swap_file *file, unsigned long count)
{
	unsigned long first = file->first_unbacked, end;

	while (first < file->nr_clusters && file->clusters[first].backed)
		first++;
	file->first_unbacked = first;
	if (first == file->nr_clusters && !extend_table(file))
		return false;
	for (end = first; end < min_of(first + count, file->nr_clusters) &&
			  !file->clusters[end].backed;)
		end++;
	if (!take_disk_space(file, first, end - first))
		return false;
	file->nr_backed += end - first;
	file->nr_empty += end - first;
	while (first < end)
		file->clusters[first++].backed = true;
	return true;
}

/* Grows the smallest file that can grow, which spreads the I/O over them. */
static bool grow_once(struct swap *swap)
{
	unsigned int tried = 0;

	for (;;) {
		struct swap_file *file, *smallest = NULL;

		for_each_file(swap, file) {
			if (usable(file) &&
			    !(tried & 1U << (file - swap->files)) &&
			    (!smallest ||
			     file->nr_backed < smallest->nr_backed))
				smallest = file;
		}
		if (!smallest)
			return false;
		if (grow_file(smallest, GROW_CLUSTERS) ||
		    grow_file(smallest, 1))
			return true;
		tried |= 1U << (smallest - swap->files);
	}
}

unsigned long swap_grow_locked(struct swap *swap, unsigned long slots)
{
	while (swap_capacity_locked(swap) < slots && grow_once(swap))
		;
	return swap_capacity_locked(swap);
}

static bool is_empty(const struct swap_cluster *cluster)
{
	return cluster->backed && !cluster->nr_used;
}

/* Gives back up to `count` empty clusters, from the top. Returns how many. */
static unsigned long shrink_file(struct swap_file *file, unsigned long count)
{
	unsigned long left = min_of(count, file->nr_empty);
	unsigned long end = file->nr_clusters;

	count = left;
	while (left) {
		unsigned long first;

		while (!is_empty(&file->clusters[end - 1]))
			end--;
		for (first = end;
		     left && first && is_empty(&file->clusters[first - 1]);
		     left--)
			file->clusters[--first].backed = false;
		punch(file, first, end - first);
		end = first;
	}
	file->first_unbacked = min_of(file->first_unbacked, end);
	file->nr_backed -= count;
	file->nr_empty -= count;
	return count;
}

void swap_shrink_locked(struct swap *swap, unsigned long slots)
{
	unsigned long surplus =
		excess_of(swap_capacity_locked(swap), slots) / CLUSTER_SLOTS;
	struct swap_file *file;

	for_each_file(swap, file) {
		if (usable(file))
			surplus -= shrink_file(file, surplus);
	}
}

unsigned long swap_headroom_locked(struct swap *swap)
{
	dev_t disks[SWAP_FILES];
	unsigned long clusters = 0;
	struct swap_file *file;
	int nr_disks = 0;

	for_each_file(swap, file) {
		struct stat st;
		int seen = 0;

		if (!usable(file) || fstat(file->fd, &st))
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

static bool has_room(const struct swap_cluster *cluster)
{
	return cluster->backed && cluster->nr_used < CLUSTER_SLOTS;
}

/* Moves to the next such cluster of a file that is known to have one. */
static void seek_cluster(struct swap *swap, struct swap_file *file,
			 bool (*wanted)(const struct swap_cluster *))
{
	while (!wanted(&file->clusters[file->cursor]))
		file->cursor = (file->cursor + 1) % file->nr_clusters;
	swap->current = (int)(file - swap->files);
}

/* The next file in turn that has an empty cluster, or else any free slot. */
static struct swap_file *file_with_room(struct swap *swap, bool empty)
{
	for (int i = 1; i <= SWAP_FILES; i++) {
		struct swap_file *file =
			&swap->files[(swap->current + i) % SWAP_FILES];

		if (usable(file) &&
		    (empty ? file->nr_empty :
			     file->nr_used < file->nr_backed * CLUSTER_SLOTS))
			return file;
	}
	return NULL;
}

static bool half_used(struct swap *swap)
{
	unsigned long used = 0;
	struct swap_file *file;

	for_each_file(swap, file) {
		if (usable(file))
			used += file->nr_used;
	}
	return 2 * used >= swap_capacity_locked(swap);
}

/*
 * An empty cluster makes for one long write, and is worth more disk space, up
 * to twice what is in use. After that the gaps in the others are filled.
 */
static bool choose_cluster(struct swap *swap)
{
	struct swap_file *file = &swap->files[swap->current];

	if (usable(file) && file->nr_backed &&
	    has_room(&file->clusters[file->cursor]))
		return true;
	file = file_with_room(swap, true);
	if (!file && half_used(swap) && grow_once(swap))
		file = file_with_room(swap, true);
	if (file)
		seek_cluster(swap, file, is_empty);
	else if ((file = file_with_room(swap, false)))
		seek_cluster(swap, file, has_room);
	return file;
}

static bool slot_used(const struct swap_cluster *cluster, unsigned long slot)
{
	return cluster->used[slot / 64] >> slot % 64 & 1;
}

static unsigned int take_slots(struct swap *swap, unsigned int count,
			       unsigned long *entry)
{
	struct swap_file *file = &swap->files[swap->current];
	struct swap_cluster *cluster = &file->clusters[file->cursor];
	unsigned long first = 0, slot;

	while (slot_used(cluster, first))
		first++;
	for (slot = first; slot < min_of(first + count, CLUSTER_SLOTS) &&
			   !slot_used(cluster, slot);
	     slot++)
		cluster->used[slot / 64] |= 1ULL << slot % 64;
	file->nr_empty -= !cluster->nr_used;
	cluster->nr_used += slot - first;
	file->nr_used += slot - first;
	*entry = (unsigned long)swap->current << SWAP_SLOT_BITS |
		 (file->cursor * CLUSTER_SLOTS + first);
	return slot - first;
}

unsigned int swap_alloc(struct swap *swap, unsigned int count,
			unsigned long *entry)
{
	pthread_mutex_lock(&swap->lock);
	count = choose_cluster(swap) ? take_slots(swap, count, entry) : 0;
	pthread_mutex_unlock(&swap->lock);
	return count;
}

void swap_free(struct swap *swap, const unsigned long *entries,
	       unsigned int count)
{
	if (!count)
		return;
	pthread_mutex_lock(&swap->lock);
	for (unsigned int i = 0; i < count; i++) {
		struct swap_file *file = &swap->files[swap_file_of(entries[i])];
		unsigned long slot = swap_slot_of(entries[i]);
		struct swap_cluster *cluster =
			&file->clusters[slot / CLUSTER_SLOTS];

		cluster->used[slot % CLUSTER_SLOTS / 64] &=
			~(1ULL << slot % 64);
		file->nr_empty += !--cluster->nr_used;
		file->nr_used--;
	}
	pthread_mutex_unlock(&swap->lock);
}

void swap_unclaim(struct swap *swap, unsigned long pages)
{
	if (!pages)
		return;
	pthread_mutex_lock(&swap->lock);
	swap->claimed -= pages;
	pthread_mutex_unlock(&swap->lock);
}
