// SPDX-License-Identifier: MIT
/*
 * Moves data between the cache and the source, so that the kernel does not keep
 * a second copy. Large transfers use O_DIRECT. Small writes would each wait for
 * the disk that way, so they are buffered, and dropped behind.
 */
#include "daemon/storage.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "common/escape.h"
#include "daemon/attr.h"
#include "daemon/caller.h"
#include "daemon/hold.h"
#include "daemon/mount.h"

/* Below this, a transfer costs less than the wait for the disk around it. */
#define DIRECT_MIN (256UL << 10)
/* Buffered writes to one file between attempts to drop the kernel's copy. */
#define DROP_INTERVAL (4UL << 20)
/* Every filesystem takes files of this size. */
#define SAFE_SIZE ((1UL << 31) - 1)
/* A full disk fails every write: log this many in that many seconds. */
#define LOG_BURST 10
#define LOG_INTERVAL 30

/* What is left of a transfer. */
struct transfer {
	const struct iovec *iov;
	int count;
	size_t skip; /* of the first segment */
	uint64_t offset, end;
};

typedef ssize_t transfer_fn(int fd, const struct iovec *iov, int count,
			    off_t offset);

static struct transfer transfer_of(const struct iovec *iov, int count,
				   uint64_t offset)
{
	struct transfer rest = { iov, count, 0, offset, offset };

	for (int i = 0; i < count; i++)
		rest.end += iov[i].iov_len;
	return rest;
}

static void advance(struct transfer *rest, size_t bytes)
{
	rest->offset += bytes;
	rest->skip += bytes;
	while (rest->count && rest->skip >= rest->iov->iov_len) {
		rest->skip -= rest->iov->iov_len;
		rest->iov++;
		rest->count--;
	}
}

/* One system call, which goes no further than end. Returns its result. */
static ssize_t step(transfer_fn *call, int fd, struct transfer *rest,
		    uint64_t end)
{
	size_t room = end - rest->offset;
	const struct iovec *iov = rest->iov;
	struct iovec part;
	int count = 0;
	ssize_t done;

	while (!rest->skip && count < rest->count && iov[count].iov_len <= room)
		room -= iov[count++].iov_len;
	if (!count) {
		part.iov_base = (char *)iov->iov_base + rest->skip;
		part.iov_len = MIN(iov->iov_len - rest->skip, room);
		iov = &part;
		count = 1;
	}
	done = SYSCALL(call(fd, iov, count, rest->offset));
	if (done > 0)
		advance(rest, done);
	return done;
}

/*
 * Moves what O_DIRECT can, up to an aligned end. What it leaves, at the end of
 * the file or because the source refuses, is for the buffered descriptor.
 */
static int move_direct(struct inode *inode, transfer_fn *call, int fd,
		       struct transfer *rest, uint64_t end)
{
	ssize_t done = 1;

	while (done > 0 && rest->offset < end && !(rest->offset % PC_PAGE_SIZE))
		done = step(call, fd, rest, end);
	if (done != -EINVAL)
		return MIN(done, 0);
	atomic_store_explicit(&inode->no_direct, true, memory_order_relaxed);
	return 0;
}

static int read_buffered(int fd, struct transfer *rest, uint64_t size)
{
	uint64_t start = rest->offset;
	ssize_t done = 1;

	/* Readahead is ours. In a small file, the kernel's can do no harm. */
	if (size >= DIRECT_MIN)
		posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	while (done > 0 && rest->offset < MIN(rest->end, size))
		done = step(preadv, fd, rest, rest->end);
	if (rest->offset > start)
		posix_fadvise(fd, start,
			      rest->offset < size ? rest->offset - start : 0,
			      POSIX_FADV_DONTNEED);
	return MIN(done, 0);
}

static ssize_t source_read(void *owner, const struct iovec *iov, int count,
			   uint64_t offset)
{
	struct inode *inode = owner;
	struct transfer rest = transfer_of(iov, count, offset);
	uint64_t size = pc_size(inode_mapping(inode));
	/* Readahead can outlive the handle that started it. */
	int err = inode_hold_data(inode, O_RDONLY, NULL);
	int direct;

	if (err < 0)
		return err;
	err = 0;
	direct = size >= DIRECT_MIN ? inode_direct_fd(inode, FD_DIRECT_READ) :
				      -1;
	if (direct >= 0)
		err = move_direct(inode, preadv, direct, &rest, rest.end);
	if (!err && rest.offset < MIN(rest.end, size))
		err = read_buffered(inode_fd(inode, FD_READ), &rest, size);
	inode_unhold(inode);
	return err ? err : (ssize_t)(rest.offset - offset);
}

static int write_buffered(struct inode *inode, struct transfer *rest)
{
	int fd = inode_fd(inode, FD_WRITE);
	uint64_t length = roundup(rest->end - rest->offset, PC_PAGE_SIZE);
	uint64_t before = atomic_fetch_add_explicit(
		&inode->buffered_bytes, length, memory_order_relaxed);

	while (rest->offset < rest->end) {
		ssize_t done = step(pwritev, fd, rest, rest->end);

		if (done <= 0)
			return done ? (int)done : -EIO;
	}
	/* This starts writing out the new pages, and drops the last lot. */
	if ((before + length) / DROP_INTERVAL != before / DROP_INTERVAL)
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	return 0;
}

/*
 * A direct write fails to invalidate a large folio of the kernel's that a
 * buffered write dirties meanwhile, so write_lock keeps the two kinds apart.
 */
static int write_all(struct inode *inode, int direct, struct transfer *rest)
{
	int err = caller_become_user(
		atomic_load_explicit(&inode->writer_uid, memory_order_relaxed),
		atomic_load_explicit(&inode->writer_gid, memory_order_relaxed));

	if (err)
		return err;
	if (direct >= 0) {
		pthread_rwlock_rdlock(&inode->write_lock);
		err = move_direct(inode, pwritev, direct, rest,
				  rest->end & ~(PC_PAGE_SIZE - 1));
		pthread_rwlock_unlock(&inode->write_lock);
	}
	if (!err && rest->offset < rest->end) {
		if (fs.remote)
			pthread_rwlock_rdlock(&inode->write_lock);
		else
			pthread_rwlock_wrlock(&inode->write_lock);
		err = write_buffered(inode, rest);
		pthread_rwlock_unlock(&inode->write_lock);
	}
	caller_leave();
	return err;
}

static void log_failure(struct inode *inode, int err)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static const struct inode *last;
	static time_t interval;
	static int count;
	time_t now = time(NULL) / LOG_INTERVAL;
	char path[PATH_MAX];
	bool quiet;

	pthread_mutex_lock(&lock);
	if (now != interval) {
		interval = now;
		count = 0;
		last = NULL;
	}
	quiet = inode == last || count == LOG_BURST;
	count += !quiet;
	last = inode;
	pthread_mutex_unlock(&lock);
	if (!quiet)
		log_error("cannot write back %s%s: %s", ESCAPED(fs.source),
			  ESCAPED(inode_path(inode, path, sizeof(path))),
			  strerror(-err));
}

/* Needs no hold: a dirty file keeps its descriptors. */
static int source_write(void *owner, const struct iovec *iov, int count,
			uint64_t offset)
{
	struct inode *inode = owner;
	struct transfer rest = transfer_of(iov, count, offset);
	int direct = -1;
	int err;

	/* A network filesystem's own write-behind hides its latency. */
	if (rest.end - offset >= DIRECT_MIN && !fs.remote)
		direct = inode_direct_fd(inode, FD_DIRECT_WRITE);
	attr_writeback_begin(inode);
	err = write_all(inode, direct, &rest);
	attr_writeback_end(inode);
	if (err)
		log_failure(inode, err);
	return err;
}

const struct pc_storage source_storage = {
	.read = source_read,
	.write = source_write,
};

void storage_set_writer(struct inode *inode, uid_t uid, gid_t gid)
{
	atomic_store_explicit(&inode->writer_uid, uid, memory_order_relaxed);
	atomic_store_explicit(&inode->writer_gid, gid, memory_order_relaxed);
}

int storage_check_size(struct inode *inode, uint64_t size)
{
	if (fs.scratch)
		return 0;
	if (size > fs.max_file_size)
		return -EFBIG;
	if (size <= SAFE_SIZE || size <= pc_size(inode_mapping(inode)))
		return 0;
	/* A filesystem refuses to seek past its largest file. */
	if (SYSCALL(lseek(inode_fd(inode, FD_WRITE), size, SEEK_SET)) ==
	    -EINVAL)
		return -EFBIG;
	return 0;
}

struct through {
	struct inode *inode;
	struct transfer rest;
	uint64_t size;
};

static int write_and_measure(void *arg)
{
	struct through *through = arg;
	struct sample sample;
	int err = write_all(through->inode, -1, &through->rest);

	if (!err)
		err = attr_restamp(through->inode, &sample);
	if (!err)
		through->size = sample.st.st_size;
	return err;
}

ssize_t storage_write_through(struct inode *inode, uint64_t offset,
			      const void *data, size_t length)
{
	struct iovec iov = { (void *)data, length };
	struct through through = { inode, transfer_of(&iov, 1, offset), 0 };
	int err = pc_refresh(inode_mapping(inode), &through.size,
			     write_and_measure, &through);

	return err ? err : (ssize_t)length;
}

int storage_flush(struct inode *inode)
{
	int fd = inode_fd(inode, FD_WRITE);

	if (!fs.remote || fd < 0)
		return 0;
	/* Any close is what makes a network filesystem flush. */
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return SYSCALL(fdatasync(inode_fd(inode, FD_WRITE)));
	return or_errno(close(fd));
}

void storage_drop_behind(struct inode *inode)
{
	int fd = inode_fd(inode, FD_WRITE);

	if (fd < 0 || atomic_load_explicit(&inode->buffered_bytes,
					   memory_order_relaxed) < DIRECT_MIN)
		return;
	atomic_store_explicit(&inode->buffered_bytes, 0, memory_order_relaxed);
	/* Waiting consumes errors, which fsync on fd must still get to see. */
	fd = open(FD_LINK(fd), O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	sync_file_range(fd, 0, 0,
			SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
				SYNC_FILE_RANGE_WAIT_AFTER);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	close(fd);
}
