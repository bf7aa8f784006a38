// SPDX-License-Identifier: MIT
/*
 * The swap files of a scratch mount. They have no names, so users know them by
 * their directories.
 */
#include <stdlib.h>
#include <string.h>

#include "common/escape.h"
#include "daemon/source/internal.h"

struct swap_dir {
	struct cds_list_head link;
	int id;
	char path[];
};

static struct swap_dir *find_locked(struct scratch *scratch, const char *dir)
{
	struct swap_dir *swap;

	cds_list_for_each_entry(swap, &scratch->swap_dirs, link)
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

static int add_locked(struct scratch *scratch, const char *dir)
{
	size_t size = strlen(dir) + 1;
	struct swap_dir *swap = malloc(sizeof(*swap) + size);
	int fd = swap ? open_swap_file(dir) : -ENOMEM;
	int id = fd < 0 ? fd : pc_swapon(scratch->source.cache, fd);

	if (id < 0) {
		if (fd >= 0)
			close(fd);
		free(swap);
		return id;
	}
	swap->id = id;
	memcpy(swap->path, dir, size);
	cds_list_add_tail(&swap->link, &scratch->swap_dirs);
	return 0;
}

static bool is_on_mount(struct source *source, const char *path)
{
	struct source_attr attr;

	return !source_statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, &attr) &&
	       attr.st.st_dev == source->mount_dev;
}

/*
 * Goes by device, since a bind mount gives ours other names. A lone worker
 * cannot even walk through its own mount, so it looks at each component.
 */
static bool is_inside_mount(struct source *source, const char *dir)
{
	char prefix[PATH_MAX + 1];

	for (const char *end = dir; *end;) {
		end = strchrnul(end + 1, '/');
		snprintf(prefix, sizeof(prefix), "%.*s/", (int)(end - dir),
			 dir);
		if ((!*end || source->single_threaded) &&
		    is_on_mount(source, prefix))
			return true;
	}
	return false;
}

int swap_dir_add(struct source *source, const char *dir, struct why *why)
{
	struct scratch *scratch = scratch_of(source);
	int err;

	if (is_inside_mount(source, dir))
		return explain(why, -EINVAL,
			       "cannot swap to %s: it is inside the mount",
			       ESCAPED(dir));
	pthread_mutex_lock(&scratch->swap_lock);
	err = find_locked(scratch, dir) ? -EEXIST : add_locked(scratch, dir);
	pthread_mutex_unlock(&scratch->swap_lock);
	if (err == -EEXIST)
		return explain(why, err, "%s has a swap file already",
			       ESCAPED(dir));
	if (err)
		return explain(why, err, "cannot make a swap file in %s: %s",
			       ESCAPED(dir), strerror(-err));
	return 0;
}

int swap_dir_remove(struct source *source, const char *dir, struct why *why)
{
	struct scratch *scratch = scratch_of(source);
	struct swap_dir *swap;
	int err;

	pthread_mutex_lock(&scratch->swap_lock);
	swap = find_locked(scratch, dir);
	err = swap ? pc_swapoff(scratch->source.cache, swap->id) : -ENOENT;
	if (!err) {
		cds_list_del(&swap->link);
		free(swap);
	}
	pthread_mutex_unlock(&scratch->swap_lock);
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

void swap_dir_for_each(struct source *source,
		       void (*visit)(const char *dir, void *arg), void *arg)
{
	struct scratch *scratch = scratch_of(source);
	struct swap_dir *swap;

	pthread_mutex_lock(&scratch->swap_lock);
	cds_list_for_each_entry(swap, &scratch->swap_dirs, link)
		visit(swap->path, arg);
	pthread_mutex_unlock(&scratch->swap_lock);
}

void swap_dirs_free(struct scratch *scratch)
{
	struct swap_dir *swap, *next;

	cds_list_for_each_entry_safe(swap, next, &scratch->swap_dirs, link)
		free(swap);
}
