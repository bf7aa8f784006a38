// SPDX-License-Identifier: MIT
/*
 * Follows the source to a filesystem that is mounted later at its path.
 *
 * Only the root moves at once. Every other inode moves when its name is next
 * used, if what has that name now is the same file. It then keeps its cached
 * data, and its dirty data can be written back.
 *
 * A file that a FUSE source has given a new number is followed in the same way.
 */

#include <poll.h>

#include "daemon/inode/internal.h"
#include "daemon/source/mount-table.h"

static bool is_same_file(struct inode *inode, const struct source_attr *attr)
{
	int64_t birth = inode->birth;

	if (inode->type != (attr->st.st_mode & S_IFMT))
		return false;
	if (S_ISDIR(inode->type))
		return true;
	if (birth && attr->birth)
		return birth == attr->birth;
	return S_ISREG(inode->type) && change_is_as_recorded(inode, attr);
}

bool inode_stays_on_old_mount(struct inode *inode)
{
	struct source_attr attr;
	bool stays;

	if (!is_of_old_mount(inode) || !S_ISREG(inode->type) ||
	    !(inode_is_open(inode) || inode_is_dirty(inode)))
		return false;
	inode_use_fds(inode);
	stays = inode_fd(inode) >= 0 &&
		!source_stat_at_afresh(inode_fd(inode), "", &attr);
	inode_put_fd(inode);
	return stays;
}

/* A mount that hides another has other files, however alike they look. */
static bool stays_on_hidden_mount(struct inode *inode)
{
	return S_ISREG(inode->type) && inode_fd(inode) >= 0 &&
	       mount_is_attached(inode->mount_id) &&
	       inode_stays_on_old_mount(inode);
}

/*
 * sshfs numbers a file afresh whenever the kernel has forgotten it, which a
 * descriptor prevents. Where numbers last, a new one is a new file, and its
 * ctime tells.
 */
static bool was_renumbered(struct inode *inode, const struct source_attr *attr)
{
	return inode_source(inode)->numbers_by_name && S_ISREG(inode->type) &&
	       inode_fd(inode) < 0 && inode->dev == attr->st.st_dev &&
	       inode_may_take_number(inode, attr) &&
	       !change_suspected(inode, attr);
}

void inode_try_adopt(struct inode *inode, const struct source_attr *attr)
{
	bool may_have_moved = is_of_old_mount(inode) ?
				      !stays_on_hidden_mount(inode) :
				      was_renumbered(inode, attr);

	if (may_have_moved && is_same_file(inode, attr))
		inode_rehash(inode, attr);
}

/* The root's descriptor is a copy of the source's. */
static void move_root(struct inode *root)
{
	struct source *source = inode_source(root);
	struct source_attr attr;

	dup3(source->root_fd, inode_fd(root), O_CLOEXEC);
	root->fds.mount_seq = ++source->mount_seq;
	if (!source_stat(source->root_fd, &attr))
		inode_rehash(root, &attr);
}

bool inode_table_follow_source(struct inode_table *table)
{
	struct pollfd changed = { table->mount_table_fd, POLLPRI, 0 };
	bool moved;

	pthread_mutex_lock(&table->follow_lock);
	moved = poll(&changed, 1, 0) > 0 && source_follow(table->source);
	if (moved) {
		move_root(table->root);
		trust_set_period(table, table->trust.period_ns / NS_PER_MS);
	}
	pthread_mutex_unlock(&table->follow_lock);
	return moved;
}
