// SPDX-License-Identifier: MIT
/*
 * Reads and writes a file of the source so that the kernel keeps no second copy
 * of it. Large transfers use O_DIRECT. Small ones are buffered, and then we
 * drop them from the kernel's cache.
 */
#include <sys/mount.h>
#include <sys/param.h>

#include "daemon/source/internal.h"

/* Buffered writes to one file between attempts to drop the kernel's copy. */
#define DROP_INTERVAL (4UL << 20)
/* Every filesystem takes files of this size. */
#define SAFE_SIZE ((1UL << 31) - 1)

typedef ssize_t transfer_fn(int fd, const struct iovec *iov, int count,
			    off_t offset);

struct source_io source_io_of(const struct iovec *iov, int count,
			      uint64_t offset)
{
	struct source_io io = { iov, count, 0, offset, offset };

	for (int i = 0; i < count; i++)
		io.end += iov[i].iov_len;
	/* The kernel refuses a range that ends past the largest offset. */
	io.end = MIN(io.end, INT64_MAX);
	return io;
}

static void advance(struct source_io *io, size_t bytes)
{
	io->offset += bytes;
	io->skip += bytes;
	while (io->count && io->skip >= io->iov->iov_len) {
		io->skip -= io->iov->iov_len;
		io->iov++;
		io->count--;
	}
}

/* One system call, which goes no further than end. Returns its result. */
static ssize_t transfer(transfer_fn *call, int fd, struct source_io *io,
			uint64_t end)
{
	size_t room = end - io->offset;
	const struct iovec *iov = io->iov;
	struct iovec part;
	int count = 0;
	ssize_t done;

	while (!io->skip && count < io->count && iov[count].iov_len <= room)
		room -= iov[count++].iov_len;
	if (!count) {
		part.iov_base = (char *)iov->iov_base + io->skip;
		part.iov_len = MIN(iov->iov_len - io->skip, room);
		iov = &part;
		count = 1;
	}
	done = SYSCALL(call(fd, iov, count, io->offset));
	if (done > 0)
		advance(io, done);
	return done;
}

static bool is_aligned(const struct source_io *io)
{
	uintptr_t address = (uintptr_t)io->iov->iov_base + io->skip;

	return !((io->offset | address) % PC_PAGE_SIZE);
}

/*
 * Moves whole pages. What it leaves, at the end of the file or because the
 * source refuses O_DIRECT, is for the buffered descriptor.
 */
static int transfer_direct(struct source_file *file, transfer_fn *call, int fd,
			   struct source_io *io, uint64_t end)
{
	ssize_t done = 1;

	if (fd < 0)
		return 0;
	end -= end % PC_PAGE_SIZE;
	while (done > 0 && io->offset < end && is_aligned(io))
		done = transfer(call, fd, io, end);
	if (done != -EINVAL)
		return MIN(done, 0);
	atomic_store_explicit(&file->no_direct, true, memory_order_relaxed);
	return 0;
}

static int read_buffered(int fd, struct source_io *io, uint64_t size)
{
	uint64_t start = io->offset;
	ssize_t done = 1;

	/* Readahead is ours. In a small file, the kernel's can do no harm. */
	if (size >= DIRECT_MIN)
		posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	while (done > 0 && io->offset < MIN(io->end, size))
		done = transfer(preadv, fd, io, io->end);
	if (io->offset > start)
		posix_fadvise(fd, start,
			      io->offset < size ? io->offset - start : 0,
			      POSIX_FADV_DONTNEED);
	return MIN(done, 0);
}

int source_file_read(struct source_file *file, struct source_io *io,
		     uint64_t size)
{
	int err = 0;

	if (size >= DIRECT_MIN)
		err = transfer_direct(file, preadv,
				      source_direct_fd(file, FD_DIRECT_READ),
				      io, io->end);
	if (!err && io->offset < MIN(io->end, size))
		err = read_buffered(source_fd(file, FD_READ), io, size);
	return err;
}

void source_file_set_writer(struct source_file *file, uid_t uid, gid_t gid,
			    bool keeps_setid)
{
	atomic_store_explicit(&file->writer_uid, uid, memory_order_relaxed);
	atomic_store_explicit(&file->writer_gid, gid, memory_order_relaxed);
	atomic_store_explicit(&file->writer_keeps_setid, keeps_setid,
			      memory_order_relaxed);
}

int become_writer(struct source_file *file)
{
	uid_t uid =
		atomic_load_explicit(&file->writer_uid, memory_order_relaxed);
	gid_t gid =
		atomic_load_explicit(&file->writer_gid, memory_order_relaxed);
	bool keeps_setid = atomic_load_explicit(&file->writer_keeps_setid,
						memory_order_relaxed);

	return creds_switch(uid, gid, NULL, 0,
			    !uid	? UINT64_MAX :
			    keeps_setid ? CAP_BIT(CAP_FSETID) :
					  0);
}

/* Opens the file through a strictatime mount that only this descriptor has. */
static int reopen_strictatime(struct source_file *file)
{
	struct mount_attr attr = { .attr_set = MOUNT_ATTR_STRICTATIME,
				   .attr_clr = MOUNT_ATTR__ATIME };
	int tree =
		open_tree(source_any_fd(file), "",
			  AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	int fd = -1;

	if (tree < 0)
		return -1;
	if (!mount_setattr(tree, "", AT_EMPTY_PATH, &attr, sizeof(attr)))
		fd = open(FD_LINK(tree), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(tree);
	return fd;
}

/* A read at the end of the file is an access. utimensat would move ctime. */
void source_file_touch(struct source_file *file, bool strict)
{
	int fd = strict ? reopen_strictatime(file) : -1;
	struct iovec byte = { &(char){ 0 }, 1 };
	struct stat st;

	if (fd < 0)
		fd = source_file_reopen(file, O_RDONLY | O_NONBLOCK);
	if (fd < 0)
		return;
	if (!fstat(fd, &st))
		SYSCALL(preadv2(fd, &byte, 1, st.st_size, 0));
	close(fd);
}

ssize_t source_file_copy(struct source_file *from, uint64_t from_offset,
			 struct source_file *to, uint64_t to_offset,
			 size_t length)
{
	off_t in = (off_t)from_offset, out = (off_t)to_offset;
	ssize_t result = become_writer(to);

	if (!result)
		result = SYSCALL(copy_file_range(source_fd(from, FD_READ), &in,
						 source_fd(to, FD_WRITE), &out,
						 length, 0));
	creds_restore();
	/*
	 * Where it could not share blocks, it went through the kernel's cache.
	 */
	if (result > 0) {
		posix_fadvise(source_fd(from, FD_READ), (off_t)from_offset,
			      result, POSIX_FADV_DONTNEED);
		atomic_fetch_add_explicit(&to->buffered_bytes, result,
					  memory_order_relaxed);
	}
	return result;
}

int write_direct(struct source_file *file, struct source_io *io, uint64_t end)
{
	int fd = source_direct_fd(file, FD_DIRECT_WRITE);
	int err = become_writer(file);

	if (!err)
		err = transfer_direct(file, pwritev, fd, io, end);
	creds_restore();
	return err;
}

int write_buffered(struct source_file *file, struct source_io *io, uint64_t end)
{
	int fd = source_fd(file, FD_WRITE);
	uint64_t length = roundup(end - io->offset, PC_PAGE_SIZE);
	uint64_t before = atomic_fetch_add_explicit(
		&file->buffered_bytes, length, memory_order_relaxed);
	int err = become_writer(file);

	while (!err && io->offset < end) {
		ssize_t done = transfer(pwritev, fd, io, end);

		if (done <= 0)
			err = done ? (int)done : -EIO;
	}
	creds_restore();
	/* This starts writing out the new pages, and drops the earlier ones. */
	if (!err && (before + length) / DROP_INTERVAL != before / DROP_INTERVAL)
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	return err;
}

int source_file_may_grow(struct source_file *file, uint64_t old_size,
			 uint64_t new_size)
{
	if (!file->source->ops->stores_data)
		return 0;
	if (new_size > file->source->max_file_size)
		return -EFBIG;
	if (new_size <= MAX(old_size, SAFE_SIZE))
		return 0;
	/* A filesystem refuses to seek past its largest file. */
	if (SYSCALL(lseek(source_fd(file, FD_WRITE), new_size, SEEK_SET)) ==
	    -EINVAL)
		return -EFBIG;
	return 0;
}

int source_file_drop_behind(struct source_file *file)
{
	int fd = source_fd(file, FD_WRITE);
	int err;

	if (fd < 0 || atomic_load_explicit(&file->buffered_bytes,
					   memory_order_relaxed) < DIRECT_MIN)
		return 0;
	atomic_store_explicit(&file->buffered_bytes, 0, memory_order_relaxed);
	err = SYSCALL(sync_file_range(fd, 0, 0,
				      SYNC_FILE_RANGE_WAIT_BEFORE |
					      SYNC_FILE_RANGE_WRITE |
					      SYNC_FILE_RANGE_WAIT_AFTER));
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	return err == -ENOSYS ? 0 : err;
}
