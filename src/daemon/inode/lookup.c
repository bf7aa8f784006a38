// SPDX-License-Identifier: MIT
/* From a name in the source to its inode. */
#include "daemon/inode/internal.h"
#include "daemon/inode/pins.h"

/* The inode has lost a name outside the mount. Takes over the reference. */
static void check_displaced(struct inode *inode)
{
	if (!inode)
		return;
	trust_end(inode);
	inode_drop_if_gone(inode);
	pins_note_lost_name(inode);
	inode_put(inode);
}

/* The inode that had a name, if its number may be out of date. */
static struct inode *find_adoptable(struct inode *dir, const char *name)
{
	struct source *source = inode_source(dir);

	return source->mount_seq || source->numbers_by_name ||
			       table_trusts(dir->table) ?
		       inode_find_name(dir, name) :
		       NULL;
}

struct inode *inode_find_at(struct inode *dir, const char *name,
			    const struct source_attr *attr)
{
	struct inode *known = find_adoptable(dir, name);

	if (known) {
		inode_try_adopt(known, attr);
		inode_put(known);
	}
	return inode_find(dir->table, attr);
}

void inode_note_name_owner(struct inode *dir, const char *name,
			   struct inode *owner)
{
	check_displaced(name_displace(dir, name, owner));
}

static int stat_name(struct inode *dir, const char *name,
		     struct source_attr *attr)
{
	struct inode *known = find_adoptable(dir, name);
	int err;

	/* Or what the source's own client has cached would be trusted anew. */
	if (known && table_trusts(dir->table))
		err = source_stat_at_afresh(inode_fd(dir), name, attr);
	else
		err = source_stat_at(inode_fd(dir), name, attr);
	if (known && !err)
		inode_try_adopt(known, attr);
	if (known)
		inode_put(known);
	if (!err && source_name_is_transient(inode_source(dir), name))
		attr->asked_at = 0;
	return err;
}

static int try_lookup(struct inode *dir, const char *name,
		      struct source_attr *attr, struct inode **inodep)
{
	unsigned long seen_at = names_clock(dir->table);
	uint64_t asked_at = table_trusts(dir->table) ? clock_now() : 0;
	int err = stat_name(dir, name, attr);
	struct inode *displaced;

	if (err == -ENOENT) {
		inode_note_name_owner(dir, name, NULL);
		item_remember(dir, ITEM_MISSING_NAME, name, asked_at, NULL,
			      err);
	}
	if (err)
		return err;
	/* Our mount is bound inside its source. Serving that would deadlock. */
	if (attr->st.st_dev == inode_source(dir)->mount_dev)
		return -ELOOP;
	*inodep = inode_obtain(dir->table, attr);
	if (!*inodep)
		return -ENOMEM;
	err = name_add(*inodep, dir, name, attr, seen_at, &displaced);
	check_displaced(displaced);
	if (err)
		inode_put(*inodep);
	/* 1 is no error of the source's, so it can stand for "look again". */
	return err == -EAGAIN ? 1 : err;
}

int inode_lookup(struct inode *dir, const char *name, struct source_attr *attr,
		 struct inode **inodep)
{
	int err;

	do
		err = try_lookup(dir, name, attr, inodep);
	while (err > 0);
	/*
	 * A directory may be somebody's working directory when it is renamed.
	 */
	if (!err && S_ISDIR(attr->st.st_mode))
		inode_save_handle_at(*inodep, inode_fd(dir), name);
	return err;
}

int inode_lookup_trusted(struct inode *dir, const char *name,
			 struct source_attr *attr, struct inode **inodep)
{
	struct item *missing;

	if (!table_trusts(dir->table))
		return -EAGAIN;

	*inodep = name_find_trusted(dir, name);
	if (*inodep && trusted_attr(*inodep, attr))
		return 0;
	if (*inodep) {
		inode_put(*inodep);
		return -EAGAIN;
	}

	missing = item_find(dir, ITEM_MISSING_NAME, name);
	if (!missing)
		return -EAGAIN;
	item_put(dir->table, missing);
	return -ENOENT;
}

/* A file that was just made is none that we know, whatever its number. */
static struct inode *new_inode(struct inode_table *table,
			       const struct source_attr *attr)
{
	struct inode *old = inode_find(table, attr);

	if (old) {
		inode_unhash(old);
		inode_put(old);
	}
	return inode_obtain(table, attr);
}

int inode_instantiate(struct inode *dir, const char *name, int fd,
		      struct source_attr *attr, struct inode **inodep)
{
	int err = source_stat(fd, attr);
	struct inode *inode = err ? NULL : new_inode(dir->table, attr);
	struct inode *displaced;

	if (!inode) {
		close(fd);
		return err ? err : -ENOMEM;
	}
	inode_give_fd(inode, fd, O_RDWR);
	*inodep = inode;
	if (!name)
		return 0;
	do
		err = name_add(inode, dir, name, attr, names_clock(dir->table),
			       &displaced);
	while (err == -EAGAIN);
	check_displaced(displaced);
	if (err) {
		inode_put_fd(inode);
		inode_put(inode);
	}
	return err;
}
