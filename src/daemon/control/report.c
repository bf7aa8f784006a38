// SPDX-License-Identifier: MIT
/* The ioctls that report on the cache, and leave it as it is. */
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/export-stats.h"
#include "daemon/control/internal.h"

int control_info(struct control *control)
{
	struct pagefs_info *info = &control->request.info;

	info->version = PAGEFS_IOC_VERSION;
	info->pid = getpid();
	info->owner = control->fs->owner;
	if (control->fs->options.cache.scratch)
		info->flags |= PAGEFS_INFO_SCRATCH;
	if (control->call->object == CONTROL_ROOT)
		info->flags |= PAGEFS_INFO_ROOT;
	if (control->call->by_owner)
		info->flags |= PAGEFS_INFO_OWNER;
	return 0;
}

int control_mount_stats(struct control *control)
{
	struct pagefs_mount_stats *out = &control->request.mount_stats;
	struct marker_stats *markers = &control->fs->markers;
	struct pc_stats stats;

	/* Whoever gave plain advice may look at once, and expects to see it. */
	if (atomic_exchange_explicit(&markers->undrained, false,
				     memory_order_acquire))
		pc_drain(control->fs->cache);
	pc_stats(control->fs->cache, &stats);
	export_stats(&stats, out);
	out->pid = getpid();
	out->marker_drops =
		atomic_load_explicit(&markers->drops, memory_order_relaxed);
	out->kernel_cache_pages =
		control->fs->kernel_cache.reserved / PC_PAGE_SIZE;
	return 0;
}

int control_file_stats(struct control *control)
{
	struct pc_mapping *mapping = control->handle->mapping;
	struct pc_mapping_stats stats;

	pc_mapping_stats(mapping, &stats);
	control->request.file_stats = (struct pagefs_file_stats){
		.state = export_state(&stats.state),
		.size = pc_size(mapping),
		.flags = pc_is_pinned(mapping) ? PAGEFS_FILE_PINNED : 0,
		.hits = stats.hits,
		.misses = stats.misses,
	};
	return 0;
}

int control_map(struct control *control)
{
	static const enum pc_page_kind kinds[PAGEFS_KINDS] = {
		[PAGEFS_KIND_DIRTY] = PC_PAGE_DIRTY,
		[PAGEFS_KIND_PINNED] = PC_PAGE_PINNED,
		[PAGEFS_KIND_ACTIVE] = PC_PAGE_ACTIVE,
		[PAGEFS_KIND_INACTIVE] = PC_PAGE_INACTIVE,
		[PAGEFS_KIND_SHADOW] = PC_PAGE_SHADOW,
		[PAGEFS_KIND_SWAPPED] = PC_PAGE_SWAPPED,
	};
	struct pagefs_map *map = &control->request.map;

	for (unsigned int i = 0; i < map->nr_cells; i++) {
		uint64_t counts[PC_PAGE_KINDS] = { 0 };

		pc_census(control->handle->mapping,
			  map->first_page + i * map->cell_pages,
			  map->cell_pages, counts);
		for (int kind = 0; kind < PAGEFS_KINDS; kind++)
			map->cells[i][kind] = counts[kinds[kind]];
	}
	return 0;
}

static uint64_t traffic(const struct pagefs_busy_file *file)
{
	return file->hits + file->misses + file->written_pages;
}

/* Keeps the list in order, busiest first. */
static int rank_file(struct inode *inode, void *arg)
{
	struct inode_traffic *seen = &inode->traffic;
	struct pagefs_busy_file file = { 0 };
	struct pagefs_busy *busy = arg;
	struct pc_mapping_stats stats;
	size_t rank = busy->nr_files;

	pc_mapping_stats(inode_mapping(inode), &stats);
	file.hits = stats.hits - seen->hits;
	file.misses = stats.misses - seen->misses;
	file.written_pages = stats.written_pages - seen->written_pages;
	file.resident_pages = stats.state.resident_pages;
	*seen = (struct inode_traffic){ stats.hits, stats.misses,
					stats.written_pages };

	while (rank && traffic(&busy->files[rank - 1]) < traffic(&file))
		rank--;
	if (!traffic(&file) || rank == PAGEFS_BUSY_FILES)
		return 0;
	if (busy->nr_files < PAGEFS_BUSY_FILES)
		busy->nr_files++;
	memmove(&busy->files[rank + 1], &busy->files[rank],
		(busy->nr_files - 1 - rank) * sizeof(file));
	inode_path(inode, file.path, sizeof(file.path));
	busy->files[rank] = file;
	return 0;
}

int control_busy(struct control *control)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static uint64_t last_time;
	struct pagefs_busy *busy = &control->request.busy;
	uint64_t now;
	int err;

	pthread_mutex_lock(&lock);
	now = clock_now();
	busy->interval_ns = last_time ? now - last_time : 0;
	last_time = now;
	err = for_each_mapped_inode(&control->fs->inodes, rank_file, busy);
	pthread_mutex_unlock(&lock);
	return err;
}

int control_trace(struct control *control)
{
	return trace_drain(&control->fs->inodes, control->open_file,
			   &control->request.trace);
}
