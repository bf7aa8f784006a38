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

/* A file that has been worked on, and closed. */
struct visit {
	struct target file;
	int error; /* from work() */
	struct pagefs_file_stats stats; /* if work() has put them here */
};

struct walk {
	/* Runs on many files at once, and prints nothing. Returns an errno. */
	int (*work)(struct visit *visit, void *arg);
	/*
	 * Runs for each of them in order, and returns an exit status. If it is
	 * NULL, work()'s errors are reported.
	 */
	int (*report)(const struct visit *visit, void *arg);
	void *arg;

	/* If not 0, one ioctl that takes the place of a walk, for the owner: */
	unsigned long for_root; /* from the root */
	unsigned long for_dir; /* from any other directory */

	bool owner_only; /* refuse the paths on mounts of other users */
	bool stop_at_failure;
};

/*
 * Reports a file once, whatever its links. Follows no symlink inside a tree,
 * stays on its mount, and ends early on Ctrl-C. Returns an exit status.
 */
int walk_paths(const struct walk *walk, char *const *paths);

/* A work() that gets the file's counters. */
int visit_get_stats(struct visit *visit, void *unused);

#endif
