// SPDX-License-Identifier: MIT
/*
 * Visits the regular files under paths. The walk is ours and not the daemon's,
 * so that the kernel checks each step against the caller's rights.
 */
#include "walk.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "progress.h"
#include "report.h"

struct file_id {
	uint64_t device, inode;
};

static int compare_ids(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct file_id));
}

bool file_set_has(const struct file_set *set, const struct stat *attr)
{
	struct file_id id = { attr->st_dev, attr->st_ino };

	return tfind(&id, &set->tree, compare_ids);
}

bool file_set_add(struct file_set *set, const struct stat *attr)
{
	struct file_id *id;

	if (file_set_has(set, attr))
		return false;
	id = malloc(sizeof(*id));
	if (id)
		*id = (struct file_id){ attr->st_dev, attr->st_ino };
	if (!id || !tsearch(id, &set->tree, compare_ids))
		exit(fail_errno(NULL, ENOMEM));
	return true;
}

void file_set_clear(struct file_set *set)
{
	tdestroy(set->tree, free);
	set->tree = NULL;
}

static bool walk_ended(const struct walk *walk)
{
	return progress_interrupted() ||
	       (walk->status && walk->stop_at_failure);
}

static int visit(struct walk *walk, const struct target *file)
{
	if (!file_set_add(&walk->seen, &file->attr))
		return 0;
	return walk->file(file, walk->arg);
}

/* A file that goes away during the walk is no failure. */
static int entry_failed(const FTSENT *entry, int error)
{
	return error == ENOENT ? 0 : fail_errno(entry->fts_path, error);
}

static int visit_entry(struct walk *walk, const struct target *top,
		       const FTSENT *entry)
{
	struct target file = { .path = entry->fts_path, .info = top->info };
	int status = 0;

	file.info.flags &= ~PAGEFS_INFO_ROOT;
	file.fd = open_to_look(entry->fts_accpath, O_NOFOLLOW);
	if (file.fd < 0)
		return entry_failed(entry, errno);
	if (fstat(file.fd, &file.attr))
		status = entry_failed(entry, errno);
	else if (S_ISREG(file.attr.st_mode) &&
		 file.attr.st_dev == top->attr.st_dev)
		status = visit(walk, &file);
	target_close(&file);
	return status;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void walk_tree(struct walk *walk, const struct target *top)
{
	char *roots[] = { (char *)top->path, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_XDEV,
			     compare_names);

	if (!tree) {
		walk->status = fail_errno(top->path, errno);
		return;
	}
	while (!walk_ended(walk)) {
		const FTSENT *entry = fts_read(tree);

		if (!entry) {
			if (errno)
				walk->status = fail_errno(top->path, errno);
			break;
		}
		if (entry->fts_info == FTS_F)
			walk->status |= visit_entry(walk, top, entry);
		else if (entry->fts_info == FTS_DNR ||
			 entry->fts_info == FTS_NS ||
			 entry->fts_info == FTS_ERR)
			walk->status |= entry_failed(entry, entry->fts_errno);
	}
	fts_close(tree);
}

static void walk_target(struct walk *walk, const struct target *top)
{
	if (walk->owner_only && target_need_owner(top))
		walk->status = EXIT_FAILURE;
	else if (S_ISREG(top->attr.st_mode))
		walk->status |= visit(walk, top);
	else if (walk->mount && target_is_root(top) && target_is_ours(top))
		walk->status |= walk->mount(top, walk->arg);
	else
		walk_tree(walk, top);
}

int walk_paths(struct walk *walk, char *const *paths)
{
	for (; *paths && !walk_ended(walk); paths++) {
		struct target top;

		if (target_open(&top, *paths, TARGET_ANY)) {
			walk->status = EXIT_FAILURE;
			continue;
		}
		walk_target(walk, &top);
		target_close(&top);
	}
	file_set_clear(&walk->seen);
	return walk->status;
}
