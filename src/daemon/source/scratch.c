// SPDX-License-Identifier: MIT
/*
 * The source of a scratch mount. Each file is an empty one in a private
 * directory, which holds its name and attributes. Its size and data are in the
 * cache and its swap, and nothing is ever durable.
 */
#include <stdlib.h>
#include <string.h>

#include "common/escape.h"
#include "daemon/source/internal.h"

static void scratch_close(struct source *source)
{
	struct scratch *scratch = scratch_of(source);

	if (source->root_fd >= 0)
		close(source->root_fd);
	swap_dirs_free(scratch);
	scratch_dir_remove(scratch);
	free(scratch);
}

static int scratch_statfs(struct source *source, int fd, struct statvfs *st)
{
	struct pc_space space;
	int err = SYSCALL(fstatvfs(fd, st));

	pc_scratch_space(source->cache, &space);
	st->f_bsize = st->f_frsize = PC_PAGE_SIZE;
	st->f_blocks = space.total_pages;
	st->f_bfree = st->f_bavail = space.free_pages;
	return err;
}

static blkcnt_t scratch_blocks(struct pc_mapping *mapping,
			       const struct stat *st)
{
	(void)st;
	return pc_data_pages(mapping) * BLOCKS_PER_PAGE;
}

static int scratch_fsync(int fd, bool datasync)
{
	(void)fd;
	(void)datasync;
	return 0;
}

static void move_mtime(struct source_file *file)
{
	const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT },
					   { .tv_nsec = UTIME_NOW } };

	utimensat(source_any_fd(file), "", times, AT_EMPTY_PATH);
}

static int scratch_truncate(struct source_file *file,
			    struct pc_mapping *mapping, uint64_t size)
{
	int err = call_begin_change() ?: pc_truncate(mapping, size, NULL, NULL);

	if (!err)
		move_mtime(file);
	return err;
}

static int scratch_fallocate(struct source_file *file,
			     struct pc_mapping *mapping, int mode,
			     uint64_t offset, uint64_t length)
{
	int err = call_begin_change();

	if (!err && (mode & FALLOC_ZEROES))
		err = pc_punch(mapping, offset, length, NULL, NULL);
	if (!err && !(mode & FALLOC_FL_PUNCH_HOLE))
		err = pc_allocate(mapping, offset, length);
	if (!err && !(mode & FALLOC_FL_KEEP_SIZE) &&
	    offset + length > pc_size(mapping))
		err = pc_truncate(mapping, offset + length, NULL, NULL);
	if (!err)
		move_mtime(file);
	return err;
}

static off_t scratch_lseek(struct source_file *file, struct pc_mapping *mapping,
			   off_t offset, int whence)
{
	(void)file;
	return pc_seek(mapping, offset, whence);
}

static const struct source_ops scratch_source_ops = {
	.stable_inodes = true,
	.close = scratch_close,
	.statfs = scratch_statfs,
	.getattr = source_stat,
	.revalidate = local_revalidate,
	.blocks = scratch_blocks,
	.flush = local_flush,
	.fsync = scratch_fsync,
	.truncate = scratch_truncate,
	.fallocate = scratch_fallocate,
	.lseek = scratch_lseek,
	.swapon = swap_dir_add,
	.swapoff = swap_dir_remove,
	.for_each_swap = swap_dir_for_each,
};

/* Sets *sourcep even if it then fails, as the cache must be freed first. */
int scratch_open(const char *dir, bool with_swap, struct pc_cache *cache,
		 struct source **sourcep, struct why *why)
{
	static char path[] = "none";
	struct scratch *scratch = malloc(sizeof(*scratch));
	int err = 0;

	if (!scratch)
		return explain(why, -ENOMEM, "%s", strerror(ENOMEM));
	*scratch = (struct scratch){
		.source = { .ops = &scratch_source_ops,
			    .cache = cache,
			    .path = path,
			    .root_fd = -1 },
		.dir_fd = -1,
		.swap_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	CDS_INIT_LIST_HEAD(&scratch->swap_dirs);
	*sourcep = &scratch->source;
	if (with_swap)
		err = swap_dir_add(&scratch->source, dir, why);
	if (err)
		return err;
	err = scratch->source.root_fd = scratch_dir_create(scratch, dir);
	if (err < 0)
		return explain(why, err, "cannot make a directory in %s: %s",
			       ESCAPED(dir), strerror(-err));
	return 0;
}
