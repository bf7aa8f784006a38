// SPDX-License-Identifier: MIT
/* The calls by which the cache reads and writes an inode's file. */
#include <limits.h>
#include <string.h>

#include "common/escape.h"
#include "daemon/inode/internal.h"

/* A full disk fails every write: log this many in that many seconds. */
#define LOG_BURST 10
#define LOG_INTERVAL 30

void inode_log_error(struct inode *inode, const char *what, int err)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static uint32_t last_generation;
	static time_t interval;
	static int count;
	time_t now = time(NULL) / LOG_INTERVAL;
	char path[PATH_MAX];
	bool quiet;

	pthread_mutex_lock(&lock);
	if (now != interval) {
		interval = now;
		count = 0;
	}
	quiet = count == LOG_BURST ||
		(count && inode->generation == last_generation);
	count += !quiet;
	last_generation = inode->generation;
	pthread_mutex_unlock(&lock);
	if (!quiet)
		log_error("%s %s%s: %s", what,
			  ESCAPED(inode_source(inode)->path),
			  ESCAPED(inode_path(inode, path, sizeof(path))),
			  strerror(-err));
}

static ssize_t backing_read(void *owner, const struct iovec *iov, int count,
			    uint64_t offset)
{
	struct inode *inode = owner;
	struct source_io io = source_io_of(iov, count, offset);
	int err = inode_get_data_fd(inode, O_RDONLY, NULL);

	if (err < 0)
		return err;
	change_note_read(inode);
	err = source_file_read(&inode->fds.file, &io,
			       pc_size(inode_mapping(inode)));
	inode_put_fd(inode);
	return err ? err : (ssize_t)(io.offset - offset);
}

/* A dirty file keeps its descriptors, so this never has to open it. */
static int backing_write(void *owner, const struct iovec *iov, int count,
			 uint64_t offset)
{
	struct inode *inode = owner;
	struct source_io io = source_io_of(iov, count, offset);
	int err;

	inode_use_fds(inode);
	change_writeback_begin(inode, io.end);
	err = inode_ops(inode)->write(&inode->fds.file, &io);
	change_writeback_end(inode, io.offset > offset ? io.offset : 0);
	inode_put_fd(inode);
	if (err)
		inode_log_error(inode, "cannot write back", err);
	return err;
}

const struct pc_backing_ops inode_backing_ops = {
	.read = backing_read,
	.write = backing_write,
};
