// SPDX-License-Identifier: MIT
/* Swap files have no names, so users know them by their directories. */
#include "daemon/scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <urcu/list.h>

#include "common/escape.h"
#include "daemon/mount.h"
#include "daemon/sample.h"

struct swap_dir {
	struct cds_list_head link;
	int id;
	char path[];
};

static pthread_mutex_t swap_lock = PTHREAD_MUTEX_INITIALIZER;
static CDS_LIST_HEAD(swap_dirs);

static struct swap_dir *find_locked(const char *dir)
{
	struct swap_dir *swap;

	cds_list_for_each_entry(swap, &swap_dirs, link)
		if (!strcmp(swap->path, dir))
			return swap;
	return NULL;
}

/* For a filesystem without O_TMPFILE. */
static int open_and_unlink(const char *dir)
{
	char *path;
	int fd;

	if (asprintf(&path, "%s/pagefs-swap.XXXXXX", dir) < 0)
		return -ENOMEM;
	fd = or_errno(mkostemp(path, O_CLOEXEC));
	if (fd >= 0)
		unlink(path);
	free(path);
	return fd;
}

static int open_swap_file(const char *dir)
{
	/* O_EXCL: it can never be given a name. */
	int fd = SYSCALL(open(dir, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC,
			      S_IRUSR | S_IWUSR));

	if (fd == -EOPNOTSUPP)
		fd = open_and_unlink(dir);
	/* Where this is refused, the kernel caches swap, which still works. */
	if (fd >= 0)
		fcntl(fd, F_SETFL, O_DIRECT);
	return fd;
}

static int add_locked(const char *dir)
{
	size_t size = strlen(dir) + 1;
	struct swap_dir *swap = malloc(sizeof(*swap) + size);
	int fd = swap ? open_swap_file(dir) : -ENOMEM;
	int id = fd < 0 ? fd : pc_swapon(fs.cache, fd);

	if (id < 0) {
		if (fd >= 0)
			close(fd);
		free(swap);
		return id;
	}
	swap->id = id;
	memcpy(swap->path, dir, size);
	cds_list_add_tail(&swap->link, &swap_dirs);
	return 0;
}

int swap_add(const char *dir, struct why *why)
{
	int err;

	if (path_is_within(dir, fs.mountpoint))
		return explain(why, -EINVAL,
			       "cannot swap to %s: it is inside the mount",
			       ESCAPED(dir));
	pthread_mutex_lock(&swap_lock);
	err = find_locked(dir) ? -EEXIST : add_locked(dir);
	pthread_mutex_unlock(&swap_lock);
	if (err == -EEXIST)
		return explain(why, err, "%s has a swap file already",
			       ESCAPED(dir));
	if (err)
		return explain(why, err, "cannot make a swap file in %s: %s",
			       ESCAPED(dir), strerror(-err));
	return 0;
}

int swap_remove(const char *dir, struct why *why)
{
	struct swap_dir *swap;
	int err;

	pthread_mutex_lock(&swap_lock);
	swap = find_locked(dir);
	err = swap ? pc_swapoff(fs.cache, swap->id) : -ENOENT;
	if (!err) {
		cds_list_del(&swap->link);
		free(swap);
	}
	pthread_mutex_unlock(&swap_lock);
	if (err == -ENOENT)
		return explain(why, err, "%s has no swap file of this mount",
			       ESCAPED(dir));
	if (err)
		return explain(
			why, err, "cannot empty the swap file in %s: %s",
			ESCAPED(dir),
			err == -ENOSPC ?
				"its data does not fit in RAM and the other swap files" :
				strerror(-err));
	return 0;
}

void swap_for_each(void (*visit)(const char *dir, void *arg), void *arg)
{
	struct swap_dir *swap;

	pthread_mutex_lock(&swap_lock);
	cds_list_for_each_entry(swap, &swap_dirs, link)
		visit(swap->path, arg);
	pthread_mutex_unlock(&swap_lock);
}

void swap_forget(void)
{
	struct swap_dir *swap, *next;

	cds_list_for_each_entry_safe(swap, next, &swap_dirs, link)
		free(swap);
}
