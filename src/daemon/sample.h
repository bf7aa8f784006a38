/* SPDX-License-Identifier: MIT */
/* Looking at files of the source, and reaching them by descriptor. */
#ifndef DAEMON_SAMPLE_H
#define DAEMON_SAMPLE_H

#include <errno.h>
#include <stdint.h>
#include <sys/stat.h>

/* A file of the source at one moment. */
struct sample {
	struct stat st;
	int64_t birth; /* in ns, or 0; tells a reused inode number */
};

/* A system call's result, with failure as a negative errno. */
static inline long or_errno(long result)
{
	return result < 0 ? -errno : result;
}

/* The same for a call that is to be made again if it is interrupted. */
#define SYSCALL(call) or_errno(TEMP_FAILURE_RETRY(call))

/* Does not follow a symlink. */
int sample_at(int dir_fd, const char *name, struct sample *sample);
int sample_fd(int fd, struct sample *sample);
/* Asks the server, if the source has one. */
int sample_fd_fresh(int fd, struct sample *sample);

/*
 * For calls that take no O_PATH descriptor: a path that leads to exactly its
 * file, and no further even if that is a symlink. It lasts for the block.
 */
#define FD_LINK(fd) fd_link((char[FD_LINK_MAX]){ 0 }, (fd))
#define FD_LINK_MAX 32
char *fd_link(char path[FD_LINK_MAX], int fd);

/* As fchmod(2), but for O_PATH descriptors too. */
int fd_chmod(int fd, mode_t mode);

#endif
