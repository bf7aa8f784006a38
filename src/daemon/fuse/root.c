// SPDX-License-Identifier: MIT
/*
 * Remembers the root's attributes and ACL. The kernel checks both before it
 * lets pagefsctl open the mount, and that must work when the source does not.
 */

#include <string.h>
#include <sys/xattr.h>

#include "daemon/fuse/ops.h"

/* While one call has waited this long, others do not join it. */
#define STALLED_NS (100 * NS_PER_MS)

static _Thread_local bool is_first;

static int remember_all(struct pagefs *fs)
{
	char acl[sizeof(fs->root.acl)];
	ssize_t size = SYSCALL(getxattr(FD_LINK(fs->source->root_fd),
					ACCESS_ACL, acl, sizeof(acl)));
	struct stat st;
	int err = SYSCALL(fstat(fs->source->root_fd, &st));

	if (err)
		return err;
	root_remember_stat(fs, &st);
	root_remember_acl(fs, acl, size);
	return 0;
}

int root_init(struct pagefs *fs)
{
	pthread_mutex_init(&fs->root.lock, NULL);
	return remember_all(fs);
}

void root_note_change(struct pagefs *fs, struct inode *inode)
{
	if (inode == fs->inodes.root)
		remember_all(fs);
}

bool root_begin_asking(struct pagefs *fs)
{
	uint64_t earlier = 0, now = clock_now();

	if (!call_make_optional())
		return false;
	is_first = atomic_compare_exchange_strong(&fs->root.asked_at, &earlier,
						  now);
	return is_first || now < earlier + STALLED_NS;
}

void root_end_asking(struct pagefs *fs)
{
	if (is_first)
		atomic_store(&fs->root.asked_at, 0);
}

void root_remember_stat(struct pagefs *fs, const struct stat *st)
{
	pthread_mutex_lock(&fs->root.lock);
	fs->root.st = *st;
	pthread_mutex_unlock(&fs->root.lock);
}

void root_recall_stat(struct pagefs *fs, struct stat *st)
{
	pthread_mutex_lock(&fs->root.lock);
	*st = fs->root.st;
	pthread_mutex_unlock(&fs->root.lock);
}

void root_remember_acl(struct pagefs *fs, const char *acl, ssize_t size)
{
	struct root_memory *root = &fs->root;

	pthread_mutex_lock(&root->lock);
	root->acl_size = size > (ssize_t)sizeof(root->acl) ? -E2BIG : size;
	if (root->acl_size > 0)
		memcpy(root->acl, acl, size);
	pthread_mutex_unlock(&root->lock);
}

ssize_t root_recall_acl(struct pagefs *fs, char *acl, size_t size)
{
	struct root_memory *root = &fs->root;
	ssize_t result;

	pthread_mutex_lock(&root->lock);
	result = size && root->acl_size > (ssize_t)size ? -ERANGE :
							  root->acl_size;
	if (size && result > 0)
		memcpy(acl, root->acl, result);
	pthread_mutex_unlock(&root->lock);
	return result;
}
