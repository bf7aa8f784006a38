// SPDX-License-Identifier: MIT
/*
 * Errors that the source reports late. A filesystem accepts a buffered write,
 * fails to store it, and says so only at the file's next fsync or, on a
 * network, its next close. It says so once: the call after that succeeds,
 * although the data is gone.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "inject.h"

DECLARE(fstat);

/* The inode numbers of the files with an error to report, or 0. */
static atomic_ulong failed[64];
static atomic_bool any_failed, close_reports;

#define NR_SLOTS (sizeof(failed) / sizeof(failed[0]))

static unsigned long inode_number(int fd)
{
	struct stat st;

	return __real_fstat(fd, &st) ? 0 : st.st_ino;
}

void lost_write_add(int fd, bool report_at_close)
{
	unsigned long inode = inode_number(fd);

	close_reports = report_at_close;
	any_failed = true;
	for (size_t i = 0; i < NR_SLOTS; i++) {
		unsigned long found = 0;

		if (atomic_compare_exchange_strong(&failed[i], &found, inode) ||
		    found == inode)
			return;
	}
	abort();
}

bool lost_write_report(int fd, bool closing)
{
	unsigned long inode;
	bool lost = false;

	if (!any_failed)
		return false;
	if (closing &&
	    (!close_reports || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY))
		return false;
	inode = inode_number(fd);
	for (size_t i = 0; inode && i < NR_SLOTS; i++) {
		unsigned long found = inode;

		lost |= atomic_compare_exchange_strong(&failed[i], &found, 0);
	}
	if (lost)
		errno = EIO;
	return lost;
}
