// SPDX-License-Identifier: MIT
/* The descriptors that the daemon has for one file of the source. */
#include "daemon/source/internal.h"

void source_file_init(struct source_file *file, struct source *source)
{
	*file = (struct source_file){
		.source = source,
		.write_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
	};
	for (int kind = 0; kind < NR_SOURCE_FDS; kind++)
		atomic_init(&file->fds[kind], -1);
}

int source_any_fd(struct source_file *file)
{
	int fd = source_fd(file, FD_WRITE);

	if (fd < 0)
		fd = source_fd(file, FD_READ);
	return fd < 0 ? source_fd(file, FD_PATH) : fd;
}

static bool fill_slot(struct source_file *file, enum source_fd kind, int fd)
{
	int empty = -1;

	return atomic_compare_exchange_strong_explicit(&file->fds[kind], &empty,
						       fd, memory_order_acq_rel,
						       memory_order_acquire);
}

void source_file_install(struct source_file *file, int fd, int flags)
{
	bool reads = (flags & O_ACCMODE) != O_WRONLY;
	bool writes = (flags & O_ACCMODE) != O_RDONLY;
	bool kept;

	/*
	 * Our own reads, such as readahead, are no access by a caller. Only a
	 * file's owner may ask for this, so it is a best effort.
	 */
	if (reads && !(flags & O_PATH))
		fcntl(fd, F_SETFL, (flags & (O_DIRECT | O_APPEND)) | O_NOATIME);
	/* Before any writer can find the descriptor. */
	if (flags & O_APPEND)
		atomic_store_explicit(&file->appends, true,
				      memory_order_relaxed);

	if (flags & O_PATH) {
		kept = source_any_fd(file) < 0 && fill_slot(file, FD_PATH, fd);
	} else if (flags & O_DIRECT) {
		kept = fill_slot(file, reads ? FD_DIRECT_READ : FD_DIRECT_WRITE,
				 fd);
	} else {
		kept = reads && fill_slot(file, FD_READ, fd);
		kept |= writes && fill_slot(file, FD_WRITE, fd);
	}
	if (!kept)
		close(fd);
}

int source_file_reopen(struct source_file *file, int flags)
{
	return SYSCALL_OR_AS_USER(
		file, open(FD_LINK(source_any_fd(file)), flags | O_CLOEXEC));
}

/* dup3() keeps each number good for the reads and writes in flight. */
int source_file_move(struct source_file *file, int path_fd)
{
	const int kept = O_ACCMODE | O_PATH | O_DIRECT | O_APPEND | O_NOATIME;

	for (int kind = 0; kind < NR_SOURCE_FDS; kind++) {
		int fd = source_fd(file, kind), fresh;

		if (fd < 0 ||
		    (kind == FD_WRITE && fd == source_fd(file, FD_READ)))
			continue;
		fresh = SYSCALL_OR_AS_USER(
			file, open(FD_LINK(path_fd),
				   (fcntl(fd, F_GETFL) & kept) | O_CLOEXEC));
		if (fresh < 0)
			return fresh;
		dup3(fresh, fd, O_CLOEXEC);
		close(fresh);
	}
	return 0;
}

/*
 * The source lets O_APPEND be cleared once the file is no longer append-only.
 */
bool source_file_can_seek(struct source_file *file)
{
	int fd = source_fd(file, FD_WRITE);

	if (!atomic_load_explicit(&file->appends, memory_order_acquire))
		return true;
	if (fd < 0 || fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_APPEND))
		return false;
	atomic_store_explicit(&file->appends, false, memory_order_release);
	return true;
}

void source_file_set_opener(struct source_file *file, uid_t uid, gid_t gid)
{
	atomic_store_explicit(&file->opener_uid, uid, memory_order_relaxed);
	atomic_store_explicit(&file->opener_gid, gid, memory_order_relaxed);
}

int source_direct_fd(struct source_file *file, enum source_fd kind)
{
	int flags = O_DIRECT | (kind == FD_DIRECT_READ ? O_RDONLY : O_WRONLY);

	if (atomic_load_explicit(&file->no_direct, memory_order_relaxed))
		return -1;
	if (source_fd(file, kind) < 0) {
		int fd = source_file_reopen(file, flags);

		if (fd >= 0)
			source_file_install(file, fd, flags);
		else
			atomic_store_explicit(&file->no_direct, true,
					      memory_order_relaxed);
	}
	return source_fd(file, kind);
}

/* Lists each descriptor once. */
static unsigned int list_fds(struct source_file *file, enum source_fd first,
			     int fds[NR_SOURCE_FDS])
{
	unsigned int count = 0;

	for (int kind = first; kind < NR_SOURCE_FDS; kind++) {
		int fd = source_fd(file, kind);

		if (fd >= 0 &&
		    (kind != FD_WRITE || fd != source_fd(file, FD_READ)))
			fds[count++] = fd;
	}
	return count;
}

unsigned int source_file_count(struct source_file *file)
{
	int fds[NR_SOURCE_FDS];

	return list_fds(file, FD_PATH, fds);
}

unsigned int source_file_detach(struct source_file *file, enum source_fd first,
				int fds[NR_SOURCE_FDS])
{
	unsigned int count = list_fds(file, first, fds);

	for (int kind = first; kind < NR_SOURCE_FDS; kind++)
		atomic_store_explicit(&file->fds[kind], -1,
				      memory_order_relaxed);
	atomic_store_explicit(&file->no_direct, false, memory_order_relaxed);
	if (first <= FD_WRITE)
		atomic_store_explicit(&file->appends, false,
				      memory_order_relaxed);
	return count;
}
