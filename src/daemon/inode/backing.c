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

/* New data must not be cached beside old. -ESTALE has the reader refresh. */
static int check_first_read(struct inode *inode)
{
	struct source_attr attr;
	int err;

	if (!atomic_load_explicit(&inode->data.unchecked, memory_order_relaxed))
		return 0;
	err = inode_ops(inode)->getattr(inode_fd(inode), &attr);
	if (err)
		return err;
	if (change_check(inode, &attr))
		return -ESTALE;
	atomic_store_explicit(&inode->data.unchecked, false,
			      memory_order_relaxed);
	return 0;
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
	err = check_first_read(inode) ?:
					source_file_read(&inode->fds.file, &io,
							 pc_size(inode_mapping(inode)));
	inode_put_fd(inode);
	call_note_progress();
	return err ? err : (ssize_t)(io.offset - offset);
}

/* A dirty file keeps its descriptors, so this opens it only after a remount. */
static int backing_write(void *owner, const struct iovec *iov, int count,
			 uint64_t offset)
{
	struct inode *inode = owner;
	struct source_io io = source_io_of(iov, count, offset);
	int err;

	inode_use_fds(inode);
	err = inode_reconnect_fds(inode);
	if (!err) {
		atomic_fetch_add(&inode->data.unflushed,
				 inode_ops(inode)->caches_attrs);
		change_writeback_begin(inode, io.end);
		err = inode_ops(inode)->write(&inode->fds.file, &io);
		change_writeback_end(inode, io.offset > offset ? io.offset : 0);
	}
	inode_put_fd(inode);
	call_note_progress();
	if (err)
		inode_log_error(inode, "cannot write back", err);
	return err;
}

static int backing_begin_step(void *owner, bool to_storage)
{
	if (to_storage)
		source_await_answer(inode_source(owner));
	return times_begin_write(owner);
}

static void backing_end_step(void *owner, size_t bytes)
{
	(void)owner;
	call_end_write(bytes);
}

const struct pc_backing_ops inode_backing_ops = {
	.read = backing_read,
	.write = backing_write,
	.begin_step = backing_begin_step,
	.end_step = backing_end_step,
};
