// SPDX-License-Identifier: MIT
/* Keeps each inode's names, newest first, and builds paths from them. */
#include "daemon/names.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/mount.h"

/* An inode that runs out of names keeps a descriptor, so a few are enough. */
#define MAX_NAMES 32

/* Shared by those who change names. Taking it alone waits for them all. */
static pthread_rwlock_t change_lock = PTHREAD_RWLOCK_INITIALIZER;
static atomic_ulong renames;

void names_change_begin(void)
{
	pthread_rwlock_rdlock(&change_lock);
}

void names_change_end(void)
{
	pthread_rwlock_unlock(&change_lock);
}

unsigned long names_clock(void)
{
	return atomic_load_explicit(&renames, memory_order_acquire);
}

struct name *name_new(struct inode *parent, const char *text)
{
	size_t size = strlen(text) + 1;
	struct name *name = malloc(sizeof(*name) + size);

	if (name) {
		name->parent = parent;
		memcpy(name->text, text, size);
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

/* The link that points to this name, or the one that ends the list. */
static struct name **find_locked(struct inode *inode, struct inode *parent,
				 const char *text)
{
	struct name **link = &inode->names;

	while (*link &&
	       ((*link)->parent != parent || strcmp((*link)->text, text) != 0))
		link = &(*link)->next;
	return link;
}

static struct name *detach_locked(struct inode *inode, struct name **link)
{
	struct name *name = *link;

	if (name) {
		*link = name->next;
		name->next = NULL;
		inode->names_version++;
	}
	return name;
}

static bool is_under_locked(const struct inode *inode, const struct inode *dir)
{
	while (inode != dir && inode->names)
		inode = inode->names->parent;
	return inode == dir;
}

/*
 * Puts name first, and keeps the list to a length. Returns the names to free.
 * Renames outside the mount can make a directory seem to be below itself; such
 * a name is left out, so that parents never form a cycle.
 */
static struct name *insert_locked(struct inode *inode, struct name *name,
				  int length)
{
	struct name *surplus;

	inode_get_locked(name->parent);
	name->next = NULL;
	if (inode == fs.root ||
	    (S_ISDIR(inode->type) && is_under_locked(name->parent, inode)))
		return name;
	name->next = inode->names;
	inode->names = name;
	inode->names_version++;
	while (--length && name->next)
		name = name->next;
	surplus = name->next;
	name->next = NULL;
	return surplus;
}

int name_add(struct inode *inode, struct inode *parent, const char *text,
	     nlink_t links, unsigned long seen_at)
{
	bool sole = S_ISDIR(inode->type) || links == 1;
	struct name *name, *surplus = NULL;
	int err = 0;

	pthread_mutex_lock(&inode_table_lock);
	if (*find_locked(inode, parent, text))
		goto out;
	if (inode->names && seen_at != names_clock()) {
		err = -EAGAIN;
		goto out;
	}
	name = name_new(parent, text);
	if (name)
		surplus = insert_locked(inode, name, sole ? 1 : MAX_NAMES);
	else
		err = -ENOMEM;
out:
	pthread_mutex_unlock(&inode_table_lock);
	free_names(surplus);
	return err;
}

void name_remove(struct inode *inode, struct inode *parent, const char *text)
{
	struct name *name;

	pthread_mutex_lock(&inode_table_lock);
	name = detach_locked(inode, find_locked(inode, parent, text));
	pthread_mutex_unlock(&inode_table_lock);
	free_names(name);
}

void name_move(struct inode *inode, struct inode *parent, const char *text,
	       struct name *to)
{
	struct name *old, *twin, *surplus;

	pthread_mutex_lock(&inode_table_lock);
	old = detach_locked(inode, find_locked(inode, parent, text));
	twin = detach_locked(inode, find_locked(inode, to->parent, to->text));
	surplus =
		insert_locked(inode, to, S_ISDIR(inode->type) ? 1 : MAX_NAMES);
	atomic_fetch_add_explicit(&renames, 1, memory_order_release);
	pthread_mutex_unlock(&inode_table_lock);
	free_names(old);
	free_names(twin);
	free_names(surplus);
}

bool name_failed(struct inode *inode, unsigned int version)
{
	struct name *wrong = NULL;
	bool another;

	pthread_rwlock_wrlock(&change_lock);
	pthread_rwlock_unlock(&change_lock);

	pthread_mutex_lock(&inode_table_lock);
	/* The last name stays, as the file may come back to it. */
	if (inode->names_version == version && inode->names &&
	    inode->names->next)
		wrong = detach_locked(inode, &inode->names);
	another = inode->names && inode->names_version != version;
	pthread_mutex_unlock(&inode_table_lock);
	free_names(wrong);
	return another;
}

bool inode_is_under(struct inode *inode, struct inode *dir)
{
	bool under = inode == dir || dir == fs.root;

	pthread_mutex_lock(&inode_table_lock);
	for (struct name *n = inode->names; n && !under; n = n->next)
		under = is_under_locked(n->parent, dir);
	pthread_mutex_unlock(&inode_table_lock);
	return under;
}

char *inode_path(struct inode *inode, char *buffer, size_t size)
{
	const size_t dots = strlen("...");
	char *end = buffer + size - 1, *start = end;

	*end = '\0';
	pthread_mutex_lock(&inode_table_lock);
	for (; inode->names; inode = inode->names->parent) {
		size_t length = strlen(inode->names->text);

		if (dots + 1 + length > (size_t)(start - buffer))
			break;
		start -= length;
		memcpy(start, inode->names->text, length);
		*--start = '/';
	}
	pthread_mutex_unlock(&inode_table_lock);
	if (inode != fs.root)
		start = memset(start - dots, '.', dots);
	else if (start == end)
		*--start = '/';
	return memmove(buffer, start, end - start + 1);
}
