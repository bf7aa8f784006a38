// SPDX-License-Identifier: MIT
/* Mounts through libfuse, and agrees with the kernel on what each side does. */
#include <dirent.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>

#include "common/escape.h"
#include "daemon/fuse/ops.h"
#include "daemon/source/mount-table.h"

#define DEVICE "/dev/fuse"
/* Shared mappings of direct_io files. Linux 6.7; not in older headers. */
#define INIT_DIRECT_IO_ALLOW_MMAP (1ULL << 36)
/* RELEASE is a background request, and should not queue behind mmap's I/O. */
#define MAX_BACKGROUND 64

/* Ample for fusermount3 to unmount. */
#define HELPER_MS 2000

/* Set between INIT and its reply: what to add to the reply's flags. */
static _Thread_local bool replying_to_init;
static _Thread_local uint64_t extra_init_flags;

static uint64_t offered_flags(void)
{
	const struct fuse_init_in *args = call_args();

	if (!(args->flags & FUSE_INIT_EXT))
		return args->flags;
	return args->flags | (uint64_t)args->flags2 << 32;
}

static void op_init(void *userdata, struct fuse_conn_info *conn)
{
	const unsigned int wanted = FUSE_CAP_POSIX_ACL | FUSE_CAP_DONT_MASK |
				    FUSE_CAP_EXPLICIT_INVAL_DATA |
				    FUSE_CAP_IOCTL_DIR;
	/*
	 * The first two would let size changes past the kernel's inode lock.
	 * The last would have it send us node ids that it has forgotten.
	 */
	const unsigned int unwanted =
		FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_ASYNC_DIO |
		FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_HANDLE_KILLPRIV |
		FUSE_CAP_SPLICE_READ | FUSE_CAP_EXPORT_SUPPORT;

	struct pagefs *fs = userdata;

	conn->max_read = fs->options.max_read;
	conn->want = (conn->want | (wanted & conn->capable)) & ~unwanted;
	conn->max_write = MAX_WRITE;
	conn->max_background = MAX_BACKGROUND;
	extra_init_flags = offered_flags() &
			   (FUSE_HANDLE_KILLPRIV_V2 | FUSE_PARALLEL_DIROPS |
			    INIT_DIRECT_IO_ALLOW_MMAP);
	replying_to_init = true;
}

static const struct fuse_lowlevel_ops operations = {
	.init = op_init,
	.lookup = op_lookup,
	.forget = op_forget,
	.forget_multi = op_forget_multi,
	.readlink = op_readlink,
	.mknod = op_mknod,
	.mkdir = op_mkdir,
	.symlink = op_symlink,
	.link = op_link,
	.unlink = op_unlink,
	.rmdir = op_rmdir,
	.rename = op_rename,
	.getattr = op_getattr,
	.setattr = op_setattr,
	.statfs = op_statfs,
	.getxattr = op_getxattr,
	.listxattr = op_listxattr,
	.setxattr = op_setxattr,
	.removexattr = op_removexattr,
	.opendir = op_opendir,
	.readdir = op_readdir,
	.readdirplus = op_readdirplus,
	.fsyncdir = op_fsyncdir,
	.releasedir = op_releasedir,
	.open = op_open,
	.create = op_create,
	.flush = op_flush,
	.fsync = op_fsync,
	.release = op_release,
	.read = op_read,
	.write = op_write,
	.copy_file_range = op_copy_file_range,
	.fallocate = op_fallocate,
	.lseek = op_lseek,
	.ioctl = op_ioctl,
	.retrieve_reply = op_retrieve_reply,
#ifdef HAVE_STRUCT_FUSE_LOWLEVEL_OPS_TMPFILE
	.tmpfile = op_tmpfile,
#endif
#ifdef HAVE_STRUCT_FUSE_LOWLEVEL_OPS_STATX
	.statx = op_statx,
#endif
};

/*
 * Only one thread reads at a time, so a RELEASE that is noted here counts
 * before any OPEN that the kernel queued after it.
 */
static ssize_t device_read(int fd, void *buffer, size_t size, void *userdata)
{
	struct pagefs *fs = userdata;
	const struct fuse_in_header *in = buffer;
	const struct fuse_release_in *release = (const void *)(in + 1);
	ssize_t got = page_refs_read_request(&fs->page_refs, fd, buffer, size);

	/* An unmount that races with the read ends it so. It is no failure. */
	if (got < 0 && errno == ECONNABORTED)
		errno = ENODEV;
	if (got > 0 && in->opcode == FUSE_RELEASE)
		handle_note_release((struct handle *)(uintptr_t)release->fh);
	return got;
}

static ssize_t device_writev(int fd, struct iovec *iov, int count,
			     void *userdata)
{
	const struct fuse_out_header *header = iov[0].iov_base;
	struct pagefs *fs = userdata;

	/* As the kernel says of a reply that nobody waits for. */
	if (!call_claim_reply(header->unique)) {
		errno = ENOENT;
		return -1;
	}
	/* libfuse 3.14 has no other way to ask for these. */
	if (replying_to_init && count == 2) {
		struct fuse_init_out *reply = iov[1].iov_base;

		reply->flags |= (uint32_t)extra_init_flags;
		if (extra_init_flags >> 32) {
			reply->flags |= FUSE_INIT_EXT;
			reply->flags2 |= extra_init_flags >> 32;
		}
		/* libfuse would hold reads to the length of writes. */
		reply->max_pages = PC_MAX_IO / getpagesize();
		fs->on_ready();
	}
	replying_to_init = false;
	return writev(fd, iov, count);
}

static int check_device(struct why *why)
{
	int fd = open(DEVICE, O_RDWR | O_CLOEXEC);
	int err = fd < 0 ? -errno : 0;
	const char *remedy = "";

	if (!err)
		return close(fd);
	if (err == -ENOENT || err == -ENODEV || err == -ENXIO)
		remedy =
			"; try 'modprobe fuse', or give the container the device";
	else if (err == -EACCES || err == -EPERM)
		remedy = "; this user needs to read and write it";
	return explain(why, err, "cannot open " DEVICE ": %s%s", strerror(-err),
		       remedy);
}

static struct fuse_session *new_session(struct pagefs *fs)
{
	struct fuse_lowlevel_ops ops = operations;
	struct fuse_args args = FUSE_ARGS_INIT(0, NULL);
	struct fuse_session *session = NULL;
	char *fsname, *list = NULL, max_read[32] = "";

	/* Without these, the kernel keeps locks by itself. */
	if (fs->source_locks) {
		ops.getlk = op_getlk;
		ops.setlk = op_setlk;
		ops.flock = op_flock;
	}
	if (fs->options.max_read)
		snprintf(max_read, sizeof(max_read), "max_read=%u",
			 (unsigned int)fs->options.max_read);
	if (asprintf(&fsname, "fsname=%s", fs->source->path) < 0)
		return NULL;
	if (!fuse_opt_add_opt(&list, "subtype=pagefs,default_permissions") &&
	    !fuse_opt_add_opt_escaped(&list, fsname) &&
	    (!*max_read || !fuse_opt_add_opt(&list, max_read)) &&
	    (!*fs->options.for_fuse ||
	     !fuse_opt_add_opt(&list, fs->options.for_fuse)) &&
	    !fuse_opt_add_arg(&args, "pagefs") &&
	    !fuse_opt_add_arg(&args, "-o") && !fuse_opt_add_arg(&args, list))
		session = fuse_session_new(&args, &ops, sizeof(ops), fs);
	fuse_opt_free_args(&args);
	free(list);
	free(fsname);
	return session;
}

static void unmount(struct pagefs *fs)
{
	fuse_session_unmount(fs->session);
	fuse_session_destroy(fs->session);
	fs->session = NULL;
}

/* Those that libfuse does not know. The daemon obeys the last two by itself. */
static bool set_other_flags(struct pagefs *fs)
{
	unsigned long flags = fs->options.mount_flags;

	if (!(flags & (MS_NOSYMFOLLOW | MS_STRICTATIME | MS_NODIRATIME)) ||
	    !mount(NULL, fs->mountpoint, NULL, MS_REMOUNT | MS_BIND | flags,
		   NULL) ||
	    !(flags & MS_NOSYMFOLLOW))
		return true;
	fprintf(stderr, "nosymfollow needs the right to mount: %m\n");
	return false;
}

static bool try_mount(struct pagefs *fs)
{
	static const struct fuse_custom_io io = { .read = device_read,
						  .writev = device_writev };

	fs->session = new_session(fs);
	if (!fs->session)
		return false;
	if (!fuse_session_mount(fs->session, fs->mountpoint) &&
	    !fuse_session_custom_io(fs->session, &io,
				    fuse_session_fd(fs->session)) &&
	    !source_note_mount(fs->source, fs->mountpoint) &&
	    set_other_flags(fs))
		return true;
	unmount(fs);
	return false;
}

/* Keeps the first line that libfuse or fusermount3 writes to stderr. */
static bool try_mount_quietly(struct pagefs *fs, char *said, size_t size)
{
	int capture = memfd_create("stderr", MFD_CLOEXEC);
	int saved = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	bool capturing =
		capture >= 0 && saved >= 0 && dup2(capture, STDERR_FILENO) >= 0;
	bool mounted = try_mount(fs);

	if (capturing) {
		dup2(saved, STDERR_FILENO);
		if (pread(capture, said, size - 1, 0) > 0)
			said[strcspn(said, "\n")] = '\0';
	}
	if (capture >= 0)
		close(capture);
	if (saved >= 0)
		close(saved);
	return mounted;
}

static void log_from_fuse(enum fuse_log_level level, const char *format,
			  va_list args)
{
	char line[512];

	(void)level;
	vsnprintf(line, sizeof(line), format, args);
	line[strcspn(line, "\n")] = '\0';
	log_error("%s", ESCAPED(line));
}

int session_mount(struct pagefs *fs, struct why *why)
{
	char said[512] = "";
	int err = is_premounted(fs->mountpoint) ? 0 : check_device(why);

	if (err)
		return err;
	CDS_INIT_LIST_HEAD(&fs->handles);
	CDS_INIT_LIST_HEAD(&fs->dir_handles);
	err = root_init(fs);
	if (err)
		return explain(why, err, "source %s: %s",
			       ESCAPED(fs->source->path), strerror(-err));
	if (!try_mount_quietly(fs, said, sizeof(said)))
		return explain(why, -EIO, "cannot mount on %s: %s",
			       ESCAPED(fs->mountpoint),
			       *said ? ESCAPED(said) :
				       "libfuse gave no reason");
	fuse_set_log_func(log_from_fuse);
	page_refs_init(&fs->page_refs);
	return 0;
}

void session_end(struct pagefs *fs)
{
	unmount(fs);
	page_refs_destroy(&fs->page_refs);
	handles_destroy(fs);
	dir_handles_destroy(fs);
}

/*
 * Closing a file can wait for the source, so the helper must close none of ours
 * before it has done its work, and we cannot wait for it to end.
 */
static void unmount_through_helper(struct pagefs *fs)
{
	char *argv[] = { "fusermount3", "-uzq", "--", fs->mountpoint, NULL };
	struct pollfd table = { open(MOUNT_TABLE, O_RDONLY), POLLPRI, 0 };
	DIR *fds = opendir("/proc/self/fd");
	struct dirent *entry;
	pid_t helper;

	while (fds && (entry = readdir(fds)))
		fcntl((int)strtol(entry->d_name, NULL, 10), F_SETFD, 0);
	if (fds)
		closedir(fds);
	if (!posix_spawnp(&helper, *argv, NULL, NULL, argv, environ))
		poll(&table, 1, HELPER_MS);
}

void session_abort(struct pagefs *fs)
{
	struct mount_entry mount;

	loop_abort(fs->session, MAX_WRITE + FUSE_MIN_READ_BUFFER);
	if (!mount_at_path(fs->mountpoint, 0, &mount) &&
	    mount.dev == fs->source->mount_dev &&
	    umount2(fs->mountpoint, MNT_DETACH))
		unmount_through_helper(fs);
}
