// SPDX-License-Identifier: MIT
/*
 * A FUSE daemon that does nothing: one directory of names and sizes, whose
 * files read as zeros and discard writes. It runs in the foreground.
 *
 * With direct_io, on pagefs's own request loop, it is the floor: what FUSE
 * itself costs. With --kernel-cache it is the 2024 thread's set-up. With
 * --delay it is a slow source. With --memory its zeros come from that many
 * bytes of RAM, as any cache's data must, and not from the CPU's own cache.
 */
#include <getopt.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench.h"
#include "daemon/loop/loop.h"

/* An inode number is never used twice, so this bounds all files ever made. */
#define MAX_INODES 65536
#define FIRST_FILE (FUSE_ROOT_ID + 1)
#define MAX_IO BENCH_MIB
/* As pagefs. */
#define TIMEOUT 1.0
/* So that the delay, not the number of threads, is what makes it slow. */
#define SLOW_THREADS 128

static bool kernel_cache;
static uint64_t delay_us;
static size_t memory = MAX_IO;
static char *zeros;

static _Atomic off_t sizes[MAX_INODES];
/* The lock guards the names. An unlinked file has none. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *names[MAX_INODES];
static fuse_ino_t next_inode = FIRST_FILE;

static void delay(void)
{
	if (delay_us) {
		loop_hand_over();
		usleep(delay_us);
	}
}

static off_t size_of(fuse_ino_t ino)
{
	return atomic_load_explicit(&sizes[ino], memory_order_relaxed);
}

static struct stat attributes(fuse_ino_t ino)
{
	struct stat st = {
		.st_ino = ino,
		.st_mode =
			ino == FUSE_ROOT_ID ? S_IFDIR | 0777 : S_IFREG | 0666,
		.st_size = size_of(ino),
	};

	pthread_mutex_lock(&lock);
	st.st_nlink = ino == FUSE_ROOT_ID ? 2 : names[ino] != NULL;
	pthread_mutex_unlock(&lock);
	return st;
}

static struct fuse_entry_param entry_of(fuse_ino_t ino)
{
	return (struct fuse_entry_param){
		.ino = ino,
		.attr = attributes(ino),
		.attr_timeout = TIMEOUT,
		.entry_timeout = TIMEOUT,
	};
}

static fuse_ino_t find_locked(const char *name)
{
	for (fuse_ino_t ino = FIRST_FILE; ino < next_inode; ino++) {
		if (names[ino] && !strcmp(names[ino], name))
			return ino;
	}
	return 0;
}

static void choose_caching(struct fuse_file_info *fi)
{
	fi->direct_io = !kernel_cache;
	fi->keep_cache = kernel_cache;
}

static void null_init(void *unused, struct fuse_conn_info *conn)
{
	(void)unused;
	conn->max_write = MAX_IO;
	conn->want &= ~(FUSE_CAP_SPLICE_READ | FUSE_CAP_ATOMIC_O_TRUNC |
			FUSE_CAP_AUTO_INVAL_DATA);
}

static void null_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	struct fuse_entry_param entry;
	fuse_ino_t ino;

	(void)parent;
	delay();
	pthread_mutex_lock(&lock);
	ino = find_locked(name);
	pthread_mutex_unlock(&lock);
	if (!ino) {
		fuse_reply_err(req, ENOENT);
		return;
	}
	entry = entry_of(ino);
	fuse_reply_entry(req, &entry);
}

static void null_getattr(fuse_req_t req, fuse_ino_t ino,
			 struct fuse_file_info *fi)
{
	struct stat st = attributes(ino);

	(void)fi;
	delay();
	fuse_reply_attr(req, &st, TIMEOUT);
}

static void null_setattr(fuse_req_t req, fuse_ino_t ino, struct stat *st,
			 int changes, struct fuse_file_info *fi)
{
	if (changes & FUSE_SET_ATTR_SIZE)
		atomic_store_explicit(&sizes[ino], st->st_size,
				      memory_order_relaxed);
	null_getattr(req, ino, fi);
}

static void null_create(fuse_req_t req, fuse_ino_t parent, const char *name,
			mode_t mode, struct fuse_file_info *fi)
{
	struct fuse_entry_param entry;
	fuse_ino_t ino = 0;

	(void)parent;
	(void)mode;
	delay();
	pthread_mutex_lock(&lock);
	if (next_inode < MAX_INODES) {
		names[next_inode] = strdup(name);
		ino = names[next_inode] ? next_inode++ : 0;
	}
	pthread_mutex_unlock(&lock);
	if (!ino) {
		fuse_reply_err(req, ENOSPC);
		return;
	}
	entry = entry_of(ino);
	choose_caching(fi);
	fuse_reply_create(req, &entry, fi);
}

static void null_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	fuse_ino_t ino;

	(void)parent;
	delay();
	pthread_mutex_lock(&lock);
	ino = find_locked(name);
	free(names[ino]);
	names[ino] = NULL;
	pthread_mutex_unlock(&lock);
	fuse_reply_err(req, ino ? 0 : ENOENT);
}

static void null_readdir(fuse_req_t req, fuse_ino_t dir, size_t size,
			 off_t offset, struct fuse_file_info *fi)
{
	char buffer[BENCH_PAGE];
	size_t used = 0;

	(void)dir;
	(void)fi;
	delay();
	if (size > sizeof(buffer))
		size = sizeof(buffer);
	pthread_mutex_lock(&lock);
	for (fuse_ino_t ino = offset; ino < next_inode; ino++) {
		struct stat st = { .st_ino = ino, .st_mode = S_IFREG };
		size_t length;

		if (!names[ino])
			continue;
		length = fuse_add_direntry(req, buffer + used, size - used,
					   names[ino], &st, ino + 1);
		if (length > size - used)
			break;
		used += length;
	}
	pthread_mutex_unlock(&lock);
	fuse_reply_buf(req, buffer, used);
}

static void null_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *fi)
{
	(void)ino;
	delay();
	choose_caching(fi);
	fuse_reply_open(req, fi);
}

static void null_read(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
		      struct fuse_file_info *fi)
{
	off_t left = size_of(ino) - offset;

	(void)fi;
	delay();
	if (left < (off_t)size)
		size = left > 0 ? left : 0;
	if (size > MAX_IO)
		fuse_reply_err(req, EINVAL);
	else
		fuse_reply_buf(req,
			       zeros + (memory > MAX_IO ? offset % memory : 0),
			       size);
}

/* The kernel's inode lock keeps extending writes and truncation apart. */
static void null_write(fuse_req_t req, fuse_ino_t ino, const char *data,
		       size_t size, off_t offset, struct fuse_file_info *fi)
{
	off_t end = offset + size;

	(void)data;
	(void)fi;
	delay();
	if (end > size_of(ino))
		atomic_store_explicit(&sizes[ino], end, memory_order_relaxed);
	fuse_reply_write(req, size);
}

static const struct fuse_lowlevel_ops operations = {
	.init = null_init,
	.lookup = null_lookup,
	.getattr = null_getattr,
	.setattr = null_setattr,
	.create = null_create,
	.unlink = null_unlink,
	.readdir = null_readdir,
	.open = null_open,
	.read = null_read,
	.write = null_write,
};

/* The plain floor reads the kernel's one page of zeros: nothing is faster. */
static void map_zeros(void)
{
	zeros = mmap(NULL, memory + MAX_IO, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (zeros == MAP_FAILED)
		err(1, "cannot map %zu bytes", memory);
	if (memory > MAX_IO) {
		madvise(zeros, memory + MAX_IO, MADV_HUGEPAGE);
		memset(zeros, 0, memory + MAX_IO);
	}
}

/* Returns the mount point. */
static const char *parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "kernel-cache", no_argument, NULL, 'k' },
		{ "delay", required_argument, NULL, 'd' },
		{ "memory", required_argument, NULL, 'm' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'k')
			kernel_cache = true;
		else if (option == 'd')
			delay_us = number_argument(optarg, 0);
		else if (option == 'm')
			memory = number_argument(optarg, MAX_IO);
		else
			exit(2);
	}
	if (optind != argc - 1)
		errx(2,
		     "usage: nullfs [--kernel-cache] [--delay MICROSECONDS] [--memory BYTES] MOUNTPOINT");
	map_zeros();
	return argv[optind];
}

int main(int argc, char **argv)
{
	const char *mountpoint = parse_arguments(argc, argv);
	struct fuse_args args = FUSE_ARGS_INIT(1, argv);
	struct fuse_session *session;
	int error;

	/* Real memory, as a cache has, rather than the kernel's zero page. */
	explicit_bzero(zeros, sizeof(zeros));
	session =
		fuse_session_new(&args, &operations, sizeof(operations), NULL);
	if (!session || fuse_session_mount(session, mountpoint))
		return 1;
	error = loop_run(session,
			 delay_us ? SLOW_THREADS : LOOP_DEFAULT_THREADS);
	fuse_session_unmount(session);
	fuse_session_destroy(session);
	fuse_opt_free_args(&args);
	if (error)
		errx(1, "cannot serve: %s", strerror(-error));
	return 0;
}
