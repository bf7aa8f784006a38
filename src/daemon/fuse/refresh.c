// SPDX-License-Identifier: MIT
/* Has the next use of a file or a tree ask the source. */

#include "daemon/fuse/ops.h"

static int distrust_visit(struct inode *inode, void *unused)
{
	(void)unused;
	trust_end(inode);
	return 0;
}

static int expire_visit(struct inode *inode, void *fs)
{
	char name[PATH_MAX];
	struct inode *dir;

	notify_expire_attrs(fs, inode);
	for (unsigned int nth = 0;
	     (dir = inode_nth_name(inode, nth, name, sizeof(name))); nth++) {
		trust_note_change(dir);
		notify_expire_name(fs, dir, name);
		inode_put(dir);
	}
	if (inode_mapping(inode))
		kernel_cache_take_back(fs, inode);
	return 0;
}

/* Ours ends first, or the kernel could renew its trust from ours. */
void refresh_tree(struct pagefs *fs, struct inode *top)
{
	for_each_inode_below(top, distrust_visit, NULL);
	for_each_inode_below(top, expire_visit, fs);
}
