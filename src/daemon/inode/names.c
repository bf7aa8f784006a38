// SPDX-License-Identifier: MIT
/*
 * The names by which inodes are reopened, newest first. They are hints: the
 * source may change behind us, so whoever follows one checks where it led.
 *
 * The table also indexes names by directory and text. A lookup can thus tell
 * which inode had a name before, and that it may have been replaced or removed.
 */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/inode/internal.h"

/* An inode that runs out of names keeps a descriptor, so a few are enough. */
#define MAX_NAMES 32

void names_change_begin(struct inode_table *table)
{
	pthread_rwlock_rdlock(&table->rename_lock);
}

void names_change_end(struct inode_table *table)
{
	pthread_rwlock_unlock(&table->rename_lock);
}

unsigned long names_clock(struct inode_table *table)
{
	return atomic_load_explicit(&table->renames, memory_order_acquire);
}

struct name *name_new(struct inode *parent, const char *text)
{
	size_t size = strlen(text) + 1;
	struct name *name = malloc(sizeof(*name) + size);

	if (name) {
		*name = (struct name){ .parent = parent,
				       .text = memcpy(name + 1, text, size) };
	}
	return name;
}

static void free_names(struct name *list)
{
	while (list) {
		struct name *name = list;

		list = name->next;
		inode_put(name->parent);
		free(name);
	}
}

static int compare_names(const void *a, const void *b)
{
	const struct name *x = a, *y = b;

	if (x->parent != y->parent)
		return (uintptr_t)x->parent < (uintptr_t)y->parent ? -1 : 1;
	return strcmp(x->text, y->text);
}

static void **bucket_of(const struct name *name)
{
	uint64_t key = (uintptr_t)name->parent;

	for (const char *c = name->text; *c; c++)
		key = key * 31 + (unsigned char)*c;
	return &name->parent->table->by_name[hash_bucket(key)];
}

void name_unhash_locked(struct name *name)
{
	if (name->hashed)
		tdelete(name, bucket_of(name), compare_names);
	name->hashed = false;
}

/* Returns the inode that had the name, if any. Without memory, does nothing. */
static struct inode *hash_locked(struct name *name)
{
	struct name **slot = tsearch(name, bucket_of(name), compare_names);
	struct name *old;

	if (!slot)
		return NULL;
	old = *slot;
	old->hashed = false;
	name->hashed = true;
	*slot = name;
	return old == name ? NULL : old->inode;
}

/* The link that points to this name, or the one that ends the list. */
static struct name **find_locked(struct inode *inode, struct inode *parent,
				 const char *text)
{
	struct name **link = &inode->names.first;

	while (*link &&
	       ((*link)->parent != parent || strcmp((*link)->text, text) != 0))
		link = &(*link)->next;
	return link;
}

/* Moves the name at *link, if there is one, to a list for free_names(). */
static void detach_locked(struct name **link, struct name **unused)
{
	struct name *name = *link;

	if (!name)
		return;
	name_unhash_locked(name);
	name->inode->names.version++;
	*link = name->next;
	name->next = *unused;
	*unused = name;
}

static bool is_below_locked(const struct inode *inode, const struct inode *dir)
{
	while (inode != dir && inode->names.first)
		inode = inode->names.first->parent;
	return inode == dir;
}

bool is_named_below_locked(const struct inode *inode, const struct inode *dir)
{
	for (const struct name *name = inode->names.first; name;
	     name = name->next)
		if (is_below_locked(name->parent, dir))
			return true;
	return false;
}

/*
 * Puts name first, and keeps the list to a length. Renames outside the mount
 * can make a directory seem to be below itself. Such a name is left out, so
 * that parents never form a cycle, and the result is false.
 */
static bool insert_locked(struct inode *inode, struct name *name, int length,
			  struct name **unused)
{
	inode_get_locked(name->parent);
	name->inode = inode;
	if (inode == inode->table->root ||
	    (S_ISDIR(inode->type) && is_below_locked(name->parent, inode))) {
		name->next = *unused;
		*unused = name;
		return false;
	}
	atomic_store_explicit(&inode->data.traced_as, 0, memory_order_relaxed);
	name->next = inode->names.first;
	inode->names.first = name;
	inode->names.version++;
	while (--length && name->next)
		name = name->next;
	while (name->next)
		detach_locked(&name->next, unused);
	return true;
}

int name_add(struct inode *inode, struct inode *parent, const char *text,
	     const struct source_attr *attr, unsigned long seen_at,
	     struct inode **displaced)
{
	int length =
		S_ISDIR(inode->type) || attr->st.st_nlink == 1 ? 1 : MAX_NAMES;
	struct name *name, *unused = NULL;
	int err = 0;

	table_lock(inode);
	name = *find_locked(inode, parent, text);
	if (!name) {
		if (inode->names.first && seen_at != names_clock(inode->table))
			err = -EAGAIN;
		else if (!(name = name_new(parent, text)))
			err = -ENOMEM;
		else if (!insert_locked(inode, name, length, &unused))
			name = NULL;
	}
	/* If the directory has changed since, the name may be gone already. */
	if (name && attr->asked_at >= atomic_load(&parent->trust.changed_at))
		name->asked_at = attr->asked_at;
	*displaced = name && !name->hashed ? hash_locked(name) : NULL;
	if (*displaced)
		inode_get_locked(*displaced);
	table_unlock(inode);
	free_names(unused);
	return err;
}

static struct name *find_hashed_locked(struct inode *parent, const char *text)
{
	struct name key = { .parent = parent, .text = text };
	struct name **slot = tfind(&key, bucket_of(&key), compare_names);

	return slot ? *slot : NULL;
}

static struct inode *inode_named_locked(const struct name *name)
{
	if (!name)
		return NULL;
	inode_get_locked(name->inode);
	return name->inode;
}

struct inode *inode_find_name(struct inode *dir, const char *name)
{
	struct inode *inode;

	table_lock(dir);
	inode = inode_named_locked(find_hashed_locked(dir, name));
	table_unlock(dir);
	return inode;
}

struct inode *name_find_trusted(struct inode *parent, const char *text)
{
	struct inode *inode = NULL;
	struct name *name;

	table_lock(parent);
	name = find_hashed_locked(parent, text);
	if (name && trusts_identity(name->inode, name->asked_at) &&
	    !inode_is_replaced(name->inode))
		inode = inode_named_locked(name);
	table_unlock(parent);
	return inode;
}

struct inode *name_displace(struct inode *parent, const char *text,
			    struct inode *owner)
{
	struct inode *inode;
	struct name *name;

	table_lock(parent);
	name = find_hashed_locked(parent, text);
	if (name && name->inode == owner)
		name = NULL;
	inode = inode_named_locked(name);
	if (name)
		name_unhash_locked(name);
	table_unlock(parent);
	return inode;
}

void name_remove(struct inode *inode, struct inode *parent, const char *text)
{
	struct name *unused = NULL;

	table_lock(inode);
	detach_locked(find_locked(inode, parent, text), &unused);
	table_unlock(inode);
	free_names(unused);
}

void name_move(struct inode *inode, struct inode *parent, const char *text,
	       struct name *to)
{
	struct name *unused = NULL;

	table_lock(inode);
	detach_locked(find_locked(inode, parent, text), &unused);
	detach_locked(find_locked(inode, to->parent, to->text), &unused);
	to->asked_at = clock_now();
	if (insert_locked(inode, to, S_ISDIR(inode->type) ? 1 : MAX_NAMES,
			  &unused))
		hash_locked(to);
	atomic_fetch_add_explicit(&inode->table->renames, 1,
				  memory_order_release);
	table_unlock(inode);
	free_names(unused);
}

bool name_failed(struct inode *inode, unsigned int version)
{
	struct inode_names *names = &inode->names;
	struct name *unused = NULL;
	bool another;

	pthread_rwlock_wrlock(&inode->table->rename_lock);
	pthread_rwlock_unlock(&inode->table->rename_lock);

	table_lock(inode);
	/* The last name stays, as the file may come back to it. */
	if (names->version == version && names->first && names->first->next)
		detach_locked(&names->first, &unused);
	another = names->first && names->version != version;
	table_unlock(inode);
	free_names(unused);
	return another;
}

/* The path of an inode by one of its names, which is NULL if it has none. */
static char *path_locked(struct inode *inode, const struct name *name,
			 char *buffer, size_t size)
{
	const size_t dots = strlen("...");
	char *end = buffer + size - 1, *start = end;

	*end = '\0';
	for (; name; inode = name->parent, name = inode->names.first) {
		size_t length = strlen(name->text);

		if (dots + 1 + length > (size_t)(start - buffer))
			break;
		start -= length;
		memcpy(start, name->text, length);
		*--start = '/';
	}

	if (inode != inode->table->root)
		start = memset(start - dots, '.', dots);
	else if (start == end)
		*--start = '/';
	return memmove(buffer, start, end - start + 1);
}

char *inode_path(struct inode *inode, char *buffer, size_t size)
{
	table_lock(inode);
	path_locked(inode, inode->names.first, buffer, size);
	table_unlock(inode);
	return buffer;
}

static struct name *nth_name_locked(struct inode *inode, unsigned int nth)
{
	struct name *name = inode->names.first;

	while (name && (!name->hashed || nth--))
		name = name->next;
	return name;
}

char *inode_nth_path(struct inode *inode, unsigned int nth, char *buffer,
		     size_t size)
{
	struct name *name;
	char *path = NULL;

	table_lock(inode);
	name = nth_name_locked(inode, nth);
	if (name || (!nth && inode == inode->table->root))
		path = path_locked(inode, name, buffer, size);
	table_unlock(inode);
	return path;
}

struct inode *inode_nth_name(struct inode *inode, unsigned int nth, char *text,
			     size_t size)
{
	struct inode *dir = NULL;
	struct name *name;

	table_lock(inode);
	name = nth_name_locked(inode, nth);
	if (name && memccpy(text, name->text, 0, size)) {
		dir = name->parent;
		inode_get_locked(dir);
	}
	table_unlock(inode);
	return dir;
}
