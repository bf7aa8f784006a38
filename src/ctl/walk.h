/* SPDX-License-Identifier: MIT */
/* Visits the regular files under paths, with the caller's own rights. */
#ifndef PAGEFSCTL_WALK_H
#define PAGEFSCTL_WALK_H

#include "target.h"

/* A set of files, by device and inode. Zero is the empty set. */
struct file_set {
	void *tree;
};

/* Returns false if the file was there already. */
bool file_set_add(struct file_set *set, const struct stat *attr);
bool file_set_has(const struct file_set *set, const struct stat *attr);
void file_set_clear(struct file_set *set);

/* Returns an exit status. */
typedef int visit_fn(const struct target *target, void *arg);

struct walk {
	visit_fn *file;
	/* If set, takes the place of a walk from the root, for its owner. */
	visit_fn *mount;
	void *arg;
	bool owner_only; /* refuse the paths on mounts of other users */
	bool stop_at_failure;
	/* Private. */
	struct file_set seen;
	int status;
};

/*
 * Visits a file once, whatever its links. Follows no symlink inside a tree,
 * stays on its mount, and ends early on Ctrl-C.
 * Returns an exit status.
 */
int walk_paths(struct walk *walk, char *const *paths);

#endif
