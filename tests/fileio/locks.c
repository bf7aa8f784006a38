// SPDX-License-Identifier: MIT
/* The commands that take and test locks. A TYPE is read, write or none. */
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/file.h>

#include "fileio.h"

static struct flock lock_of(char **arg)
{
	return (struct flock){ .l_type = *arg[0] == 'w' ? F_WRLCK :
					 *arg[0] == 'r' ? F_RDLCK :
							  F_UNLCK,
			       .l_start = size_of(arg[1]),
			       .l_len = size_of(arg[2]) };
}

static int set_lock(int command, char **arg)
{
	struct flock lock = lock_of(arg);

	return fcntl(file->fd, command, &lock);
}

static int do_lock(char **arg)
{
	return set_lock(F_SETLK, arg);
}

static int do_lock_wait(char **arg)
{
	return set_lock(F_SETLKW, arg);
}

static int do_ofd_lock(char **arg)
{
	return set_lock(F_OFD_SETLK, arg);
}

/* Fails with ERANGE unless that process is in the way, or nobody if it is 0. */
static int do_blocker(char **arg)
{
	struct flock lock = lock_of(arg);

	if (fcntl(file->fd, F_GETLK, &lock))
		return -1;
	errno = ERANGE;
	return (lock.l_type == F_UNLCK ? 0 : lock.l_pid) == size_of(arg[3]) ?
		       0 :
		       -1;
}

static int do_flock(char **arg)
{
	return flock(file->fd, LOCK_NB | (*arg[0] == 'w' ? LOCK_EX :
					  *arg[0] == 'r' ? LOCK_SH :
							   LOCK_UN));
}

const struct command lock_commands[] = {
	{ "lock", do_lock, "TYPE OFFSET LENGTH" },
	{ "lock-wait", do_lock_wait, "TYPE OFFSET LENGTH" },
	{ "ofd-lock", do_ofd_lock, "TYPE OFFSET LENGTH" },
	{ "blocker", do_blocker, "TYPE OFFSET LENGTH PID" },
	{ "flock", do_flock, "TYPE" },
	{ NULL, NULL, NULL },
};
