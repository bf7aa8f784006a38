/* SPDX-License-Identifier: MIT */
/* Lists the regular files under a directory. */

#ifndef PAGEFSCTL_TREE_H
#define PAGEFSCTL_TREE_H

#include <stdbool.h>
#include <stddef.h>

/* A file, or a directory that could not be read. */
struct tree_entry {
	char *path; /* from the top, which is "" */
	int error;
};

struct tree {
	struct tree_entry *entries;
	size_t count, room;
};

/*
 * In the order of a depth-first walk by name. Follows no symlink, stays on the
 * mount, and ends early on Ctrl-C. Exits if out of memory.
 */
struct tree tree_list(int top);
void tree_free(struct tree *tree);

/*
 * Opens an entry as open(2) would, if that needs no symlink and no other mount.
 */
int tree_open(int top, const char *path, int flags);

/*
 * Whether an error says only that the entry has gone, or is another thing now.
 */
bool tree_entry_is_gone(int error);

#endif
