// SPDX-License-Identifier: MIT
/*
 * A source on a network filesystem. Its client caches attributes and data, and
 * promises only that an open sees what was closed before it. So each of our
 * callers' opens and closes must be an open or a close there too.
 */
#include <linux/magic.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "daemon/source/internal.h"

#define TAIL_BYTES 64

bool is_network_type(uint32_t type)
{
	static const uint32_t types[] = {
		NFS_SUPER_MAGIC,   FUSE_SUPER_MAGIC, CIFS_SUPER_MAGIC,
		SMB2_SUPER_MAGIC,  CEPH_SUPER_MAGIC, V9FS_MAGIC,
		AFS_SUPER_MAGIC,   AFS_FS_MAGIC,     CODA_SUPER_MAGIC,
		OCFS2_SUPER_MAGIC, 0x01161970, /* GFS2 */
		0x0bd00bd0, /* Lustre */
		0x19830326, /* BeeGFS */
		0x47504653, /* GPFS */
	};

	for (size_t i = 0; i < sizeof(types) / sizeof(types[0]); i++)
		if (type == types[i])
			return true;
	return false;
}

bool source_name_is_transient(const struct source *source, const char *name)
{
	return source->ops->caches_attrs &&
	       (!strncmp(name, ".nfs", strlen(".nfs")) ||
		!strncmp(name, ".fuse_hidden", strlen(".fuse_hidden")));
}

static int network_getattr(int fd, struct source_attr *attr)
{
	return source_statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, attr);
}

/* dup3() keeps the descriptor's number good for reads in flight. */
static void replace_fd(struct source_file *file, enum source_fd kind)
{
	int fd = source_fd(file, kind);
	int flags = fd < 0 ? -1 : fcntl(fd, F_GETFL);
	int fresh = flags < 0 ? -1 :
				source_file_reopen(
					file, flags & (O_ACCMODE | O_DIRECT |
						       O_APPEND | O_NOATIME));

	if (fresh < 0)
		return;
	dup3(fresh, fd, O_CLOEXEC);
	close(fresh);
}

/* The bytes around a file's supposed end. */
struct tail {
	ssize_t length;
	char bytes[2 * TAIL_BYTES];
};

/*
 * Asks the server, as O_DIRECT passes the client's cache and its idea of size.
 */
static bool read_tail(int fd, off_t size, struct tail *tail)
{
	int flags = fcntl(fd, F_GETFL);

	*tail = (struct tail){ 0 };
	if (flags < 0 || fcntl(fd, F_SETFL, flags | O_DIRECT))
		return false;
	tail->length = pread(fd, tail->bytes, sizeof(tail->bytes),
			     MAX(size - TAIL_BYTES, 0));
	fcntl(fd, F_SETFL, flags & ~O_DIRECT);
	return tail->length >= 0;
}

/*
 * sshfs numbers files, and stats them, by name. When a file is replaced, as a
 * log is, the only sign is that a new descriptor reads other data than ours.
 * Ours is read before and after, in case the file is just being written.
 */
static bool network_was_replaced(struct source_file *file,
				 const struct source_attr *attr)
{
	int ours = source_fd(file, FD_READ), fresh;
	off_t size = attr->st.st_size;
	struct tail before, named, after;
	bool replaced;

	if (ours < 0 || !file->source->numbers_by_name)
		return false;
	fresh = source_file_reopen(file, O_RDONLY);
	if (fresh < 0)
		return false;
	replaced = read_tail(ours, size, &before) &&
		   read_tail(fresh, size, &named) &&
		   memcmp(&before, &named, sizeof(before)) != 0 &&
		   read_tail(ours, size, &after) &&
		   !memcmp(&before, &after, sizeof(before));
	close(fresh);
	return replaced;
}

/*
 * The number may be a new file's by now. A writer must stay with the old one.
 */
static int network_revalidate(struct source_file *file, enum source_reuse reuse,
			      struct source_attr *attr)
{
	if (reuse == REUSE_IDLE) {
		replace_fd(file, FD_READ);
		replace_fd(file, FD_DIRECT_READ);
		if (source_fd(file, FD_WRITE) != source_fd(file, FD_READ))
			replace_fd(file, FD_WRITE);
	} else if (reuse == REUSE_WRITING) {
		int fd = source_file_reopen(file, O_RDONLY);

		if (fd >= 0)
			close(fd);
	}
	return network_getattr(source_any_fd(file), attr);
}

/* O_DIRECT would defeat the client's write-behind, which hides its latency. */
static int network_write(struct source_file *file, struct source_io *io)
{
	return write_buffered(file, io, io->end);
}

/* The client flushes at any close, even that of a duplicate. */
static int network_flush(struct source_file *file)
{
	int fd = source_fd(file, FD_WRITE), copy;

	if (fd < 0)
		return 0;
	copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return copy < 0 ? local_fsync(fd, true) : (int)or_errno(close(copy));
}

const struct source_ops network_source_ops = {
	.stores_data = true,
	.caches_attrs = true,
	.clock_skew_ns = 2 * NS_PER_SECOND,
	.close = local_close,
	.statfs = local_statfs,
	.getattr = network_getattr,
	.revalidate = network_revalidate,
	.was_replaced = network_was_replaced,
	.blocks = local_blocks,
	.write = network_write,
	.flush = network_flush,
	.fsync = local_fsync,
	.truncate = local_truncate,
	.fallocate = local_fallocate,
	.lseek = local_lseek,
};
