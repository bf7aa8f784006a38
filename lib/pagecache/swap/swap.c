// SPDX-License-Identifier: MIT
/* The table of swap files, and the allocation of their slots. */
#include <errno.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "swap.h"
#include "pagecache/core/pages.h"

void swap_init(struct swap *swap)
{
	*swap = (struct swap){
		.resize_lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
}

static void close_file(struct swap_file *file)
{
	close(file->fd);
	free(file->clusters);
}

void swap_destroy(struct swap *swap)
{
	struct swap_file *file;

	for_each_file(swap, file) {
		if (file->open)
			close_file(file);
	}
}

/*
 * A copy-on-write filesystem needs new space to overwrite a slot, unless the
 * file is marked while it is empty. Others refuse the flag, and need none.
 */
static void disable_cow(int fd)
{
	int flags;

	if (ioctl(fd, FS_IOC_GETFLAGS, &flags))
		return;
	flags |= FS_NOCOW_FL;
	ioctl(fd, FS_IOC_SETFLAGS, &flags);
}

int swap_add_file(struct swap *swap, int fd)
{
	struct swap_file *file;
	int id = -EMFILE;

	disable_cow(fd);
	pthread_mutex_lock(&swap->resize_lock);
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
	pthread_mutex_unlock(&swap->resize_lock);
	return id;
}

int swap_close_file(struct swap *swap, int id)
{
	struct swap_file file;
	bool busy;

	pthread_mutex_lock(&swap->resize_lock);
	pthread_mutex_lock(&swap->lock);
	file = swap->files[id];
	busy = file.nr_used || file.refs;
	if (!busy) {
		swap->files[id] = (struct swap_file){ 0 };
		sub_relaxed(&swap->nr_files, 1);
	}
	pthread_mutex_unlock(&swap->lock);
	pthread_mutex_unlock(&swap->resize_lock);
	if (busy)
		return -EBUSY;
	close_file(&file);
	return 0;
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

		if (swap_file_usable(file) &&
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
		if (swap_file_usable(file))
			used += file->nr_used;
	}
	return 2 * used >= swap_capacity(swap);
}

static bool cursor_has_room(struct swap *swap)
{
	struct swap_file *file = &swap->files[swap->current];

	return swap_file_usable(file) && file->nr_backed &&
	       has_room(&file->clusters[file->cursor]);
}

/*
 * An empty cluster makes for one long write, and is worth more disk space, up
 * to twice what is in use. After that the gaps in the others are filled.
 */
static bool should_grow(struct swap *swap)
{
	return !cursor_has_room(swap) && !file_with_room(swap, true) &&
	       half_used(swap);
}

static bool choose_cluster(struct swap *swap)
{
	struct swap_file *file;

	if (cursor_has_room(swap))
		return true;
	file = file_with_room(swap, true);
	if (file)
		seek_cluster(swap, file, cluster_is_empty);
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

/* Returns false, with nothing done, if swap should grow first and may. */
static bool try_alloc(struct swap *swap, unsigned int *count,
		      unsigned long *entry, bool may_grow)
{
	bool done;

	pthread_mutex_lock(&swap->lock);
	done = !may_grow || !should_grow(swap);
	if (done)
		*count = choose_cluster(swap) ?
				 take_slots(swap, *count, entry) :
				 0;
	pthread_mutex_unlock(&swap->lock);
	return done;
}

unsigned int swap_alloc(struct swap *swap, unsigned int count,
			unsigned long *entry)
{
	bool may_grow = true;

	if (try_alloc(swap, &count, entry, may_grow))
		return count;
	pthread_mutex_lock(&swap->resize_lock);
	while (!try_alloc(swap, &count, entry, may_grow))
		may_grow = swap_grow(swap, swap_capacity(swap) + 1);
	pthread_mutex_unlock(&swap->resize_lock);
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
