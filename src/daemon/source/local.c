// SPDX-License-Identifier: MIT
/* A source on a filesystem of this machine. */
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "daemon/source/internal.h"

/* No interface tells this, so we go by what Linux 6.13 converted. */
bool local_is_multigrain(uint32_t type)
{
	struct utsname system;

	return (type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC ||
		type == BTRFS_SUPER_MAGIC || type == TMPFS_MAGIC) &&
	       !uname(&system) && strverscmp(system.release, "6.13") >= 0;
}

void local_close(struct source *source)
{
	close(source->root_fd);
	free(source->path);
	free(source);
}

int local_statfs(struct source *source, int fd, struct statvfs *st)
{
	(void)source;
	return SYSCALL(fstatvfs(fd, st));
}

/* Nothing here is ever out of date. */
int local_revalidate(struct source_file *file, enum source_reuse reuse,
		     struct source_attr *attr)
{
	(void)file;
	(void)reuse;
	(void)attr;
	return 0;
}

/* tar and cp take a file with too few blocks to have holes, and skip them. */
blkcnt_t local_blocks(struct pc_mapping *mapping, const struct stat *st)
{
	blkcnt_t full =
		howmany((uint64_t)st->st_size, PC_PAGE_SIZE) * BLOCKS_PER_PAGE;
	blkcnt_t most;

	if (!pc_is_dirty(mapping))
		return st->st_blocks;
	most = st->st_blocks + pc_span(mapping) * BLOCKS_PER_PAGE;
	return MAX(st->st_blocks, MIN(full, most));
}

static int write_buffered_alone(struct source_file *file, struct source_io *io,
				uint64_t end)
{
	int err;

	if (io->offset >= end)
		return 0;
	pthread_rwlock_wrlock(&file->write_lock);
	err = write_buffered(file, io, end);
	pthread_rwlock_unlock(&file->write_lock);
	return err;
}

/*
 * The whole pages of a long write go by O_DIRECT, and its two ends are
 * buffered. A direct write fails to invalidate a large folio of the kernel's
 * that a buffered write dirties meanwhile, so write_lock keeps the two apart.
 */
static int local_write(struct source_file *file, struct source_io *io)
{
	int err = 0;

	if (io->end - io->offset >= DIRECT_MIN) {
		err = write_buffered_alone(file, io,
					   roundup(io->offset, PC_PAGE_SIZE));
		if (err)
			return err;
		pthread_rwlock_rdlock(&file->write_lock);
		err = write_direct(file, io, io->end);
		pthread_rwlock_unlock(&file->write_lock);
	}
	return err ? err : write_buffered_alone(file, io, io->end);
}

/* A write is visible as soon as it returns. */
int local_flush(struct source_file *file)
{
	(void)file;
	return 0;
}

int local_fsync(int fd, bool datasync)
{
	return SYSCALL(datasync ? fdatasync(fd) : fsync(fd));
}

struct resize {
	struct source_file *file;
	int mode;
	uint64_t offset, length;
};

static int truncate_file(void *arg)
{
	struct resize *resize = arg;

	return source_begin_change(resize->file->source) ?:
		       (int)SYSCALL(ftruncate(source_fd(resize->file, FD_WRITE),
					      resize->length));
}

int local_truncate(struct source_file *file, struct pc_mapping *mapping,
		   uint64_t size)
{
	struct resize resize = { .file = file, .length = size };

	return pc_truncate(mapping, size, truncate_file, &resize);
}

static int fallocate_file(void *arg)
{
	struct resize *resize = arg;
	int err = source_begin_change(resize->file->source) ?:
			  become_writer(resize->file);

	if (!err)
		err = SYSCALL(fallocate(source_fd(resize->file, FD_WRITE),
					resize->mode, resize->offset,
					resize->length));
	creds_restore();
	return err;
}

int local_fallocate(struct source_file *file, struct pc_mapping *mapping,
		    int mode, uint64_t offset, uint64_t length)
{
	struct resize resize = { file, mode, offset, length };
	uint64_t end = offset + length;
	bool grows = !(mode & FALLOC_FL_KEEP_SIZE) && end > pc_size(mapping);
	int err;

	if (!(mode & FALLOC_ZEROES))
		return grows ? pc_truncate(mapping, end, fallocate_file,
					   &resize) :
			       fallocate_file(&resize);
	/* That gives the source its new size, and the cache has to follow. */
	err = pc_punch(mapping, offset, length, fallocate_file, &resize);
	return !err && grows ? pc_truncate(mapping, end, NULL, NULL) : err;
}

/* Only the source knows its holes, once it has the dirty pages. */
off_t local_lseek(struct source_file *file, struct pc_mapping *mapping,
		  off_t offset, int whence)
{
	int err = pc_sync(mapping, 0, PC_TO_END);

	return err ? err : SYSCALL(lseek(source_any_fd(file), offset, whence));
}

const struct source_ops local_source_ops = {
	.stores_data = true,
	.stable_inodes = true,
	.close = local_close,
	.statfs = local_statfs,
	.getattr = source_stat,
	.revalidate = local_revalidate,
	.blocks = local_blocks,
	.write = local_write,
	.flush = local_flush,
	.fsync = local_fsync,
	.truncate = local_truncate,
	.fallocate = local_fallocate,
	.lseek = local_lseek,
};
