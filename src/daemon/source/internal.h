/* SPDX-License-Identifier: MIT */
/* What the kinds of source share with each other. */
#ifndef DAEMON_SOURCE_INTERNAL_H
#define DAEMON_SOURCE_INTERNAL_H

#include <limits.h>
#include <urcu/list.h>

#include "daemon/source/source.h"

/*
 * Below this, O_DIRECT's wait for the disk costs more than the copy it saves.
 */
#define DIRECT_MIN (256UL << 10)
#define BLOCKS_PER_PAGE (PC_PAGE_SIZE / S_BLKSIZE)
#define FALLOC_ZEROES (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)

extern const struct source_ops local_source_ops, network_source_ops;

/* stat.c */
int source_statx(int fd, const char *name, int flags, struct source_attr *attr);

/* file.c: FD_DIRECT_READ or FD_DIRECT_WRITE, opened on first use, or -1. */
int source_direct_fd(struct source_file *file, enum source_fd kind);

/* file-io.c */
/* Each writes up to end, as the file's writer. */
int write_buffered(struct source_file *file, struct source_io *io,
		   uint64_t end);
/* Succeeds with bytes left over if the source refuses O_DIRECT. */
int write_direct(struct source_file *file, struct source_io *io, uint64_t end);
int become_writer(struct source_file *file);

/* local.c: the operations that a network source has in common with it. */
void local_close(struct source *source);
int local_statfs(struct source *source, int fd, struct statvfs *st);
int local_revalidate(struct source_file *file, enum source_reuse reuse,
		     struct source_attr *attr);
blkcnt_t local_blocks(struct pc_mapping *mapping, const struct stat *st);
int local_flush(struct source_file *file);
int local_fsync(int fd, bool datasync);
int local_truncate(struct source_file *file, struct pc_mapping *mapping,
		   uint64_t size);
int local_fallocate(struct source_file *file, struct pc_mapping *mapping,
		    int mode, uint64_t offset, uint64_t length);
off_t local_lseek(struct source_file *file, struct pc_mapping *mapping,
		  off_t offset, int whence);
/* Whether filesystems of this statfs type have multigrain timestamps. */
bool local_is_multigrain(uint32_t type);

/* network.c */
bool is_network_type(uint32_t type);

/* A scratch source. */
struct scratch {
	struct source source;

	/* scratch-dir.c's. */
	char dir_path[PATH_MAX + NAME_MAX];
	int dir_fd;

	/* swap-dirs.c's. */
	pthread_mutex_t swap_lock;
	struct cds_list_head swap_dirs;
};

static inline struct scratch *scratch_of(struct source *source)
{
	return caa_container_of(source, struct scratch, source);
}

/* scratch.c: dir is swap_dir, resolved. */
int scratch_open(const char *dir, bool with_swap, struct pc_cache *cache,
		 struct source **sourcep, struct why *why);

/*
 * scratch-dir.c: makes the private directory under parent, having removed any
 * that a killed daemon left there. Returns a descriptor for the mount's root.
 */
int scratch_dir_create(struct scratch *scratch, const char *parent);
void scratch_dir_remove(struct scratch *scratch);

/* swap-dirs.c: dir is absolute, and has at most one swap file. */
int swap_dir_add(struct source *source, const char *dir, struct why *why);
int swap_dir_remove(struct source *source, const char *dir, struct why *why);
void swap_dir_for_each(struct source *source,
		       void (*visit)(const char *dir, void *arg), void *arg);
void swap_dirs_free(struct scratch *scratch);

#endif
