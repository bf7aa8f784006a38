// SPDX-License-Identifier: MIT
/*
 * Keeps the trusted items: listings, missing names, links and extended
 * attributes. When they outgrow their budget, the least recently used go. One
 * that is no longer trusted just waits for that, or to be replaced.
 */

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/inode/internal.h"

/* For a tree node, and malloc's headers. */
#define ITEM_OVERHEAD 64

static size_t item_bytes(const struct item *item)
{
	return sizeof(*item) + item->size + strlen(item->key) + ITEM_OVERHEAD;
}

static int compare_items(const void *a, const void *b)
{
	const struct item *x = a, *y = b;

	return x->kind != y->kind ? (int)x->kind - (int)y->kind :
				    strcmp(x->key, y->key);
}

static void put_locked(struct trust *trust, struct item *item)
{
	if (--item->refs)
		return;
	trust->bytes -= item_bytes(item);
	free(item);
}

static void remove_locked(struct trust *trust, struct item *item)
{
	tdelete(item, &item->inode->trust.items, compare_items);
	cds_list_del(&item->link);
	item->inode = NULL;
	put_locked(trust, item);
}

static void shrink_locked(struct trust *trust)
{
	struct item *item, *next;

	cds_list_for_each_entry_safe(item, next, &trust->items, link) {
		if (trust->bytes <= trust->max_bytes)
			break;
		remove_locked(trust, item);
	}
}

void items_set_budget_locked(struct inode_table *table, size_t bytes)
{
	table->trust.max_bytes = bytes;
	shrink_locked(&table->trust);
}

/* The analyzer does not know that tdelete() changes the root. */
void items_drop_locked(struct inode *inode)
{
	while (inode->trust.items)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc) */
		remove_locked(&inode->table->trust,
			      *(struct item **)inode->trust.items);
}

/* Items that only open directories still use can fill the budget too. */
size_t item_max_size(struct inode_table *table)
{
	size_t size;

	pthread_mutex_lock(&table->lock);
	size = table->trust.bytes > table->trust.max_bytes ?
		       0 :
		       table->trust.max_bytes / 2;
	pthread_mutex_unlock(&table->lock);
	return size;
}

struct item *item_new(struct inode_table *table, enum item_kind kind,
		      const char *key, uint64_t asked_at, size_t size)
{
	size_t key_size = strlen(key) + 1;
	struct item *item = malloc(sizeof(*item) + size + key_size);

	if (!item)
		return NULL;
	*item = (struct item){
		.kind = kind, .asked_at = asked_at, .size = size, .refs = 1
	};
	item->key = memcpy(item->data + size, key, key_size);

	pthread_mutex_lock(&table->lock);
	table->trust.bytes += item_bytes(item);
	shrink_locked(&table->trust);
	pthread_mutex_unlock(&table->lock);
	return item;
}

void item_store(struct inode *inode, struct item *item)
{
	struct trust *trust = &inode->table->trust;
	struct item **old;

	table_lock(inode);
	old = tfind(item, &inode->trust.items, compare_items);
	if (old)
		remove_locked(trust, *old);
	if (tsearch(item, &inode->trust.items, compare_items)) {
		item->inode = inode;
		item->refs++;
		cds_list_add_tail(&item->link, &trust->items);
	}
	table_unlock(inode);
}

void item_remember(struct inode *inode, enum item_kind kind, const char *key,
		   uint64_t asked_at, const void *data, ssize_t result)
{
	struct item *item;

	if (!trusts_answer(inode, asked_at))
		return;
	item = item_new(inode->table, kind, key, asked_at,
			result < 0 ? 0 : result);
	if (!item)
		return;
	if (result < 0)
		item->error = (int)result;
	else if (result)
		memcpy(item->data, data, result);
	item_store(inode, item);
	item_put(inode->table, item);
}

struct item *item_find(struct inode *inode, enum item_kind kind,
		       const char *key)
{
	struct item wanted = { .kind = kind, .key = key }, **slot, *item = NULL;

	if (!table_trusts(inode->table))
		return NULL;
	table_lock(inode);
	slot = tfind(&wanted, &inode->trust.items, compare_items);
	if (slot && trusts_answer(inode, (*slot)->asked_at)) {
		item = *slot;
		item->refs++;
		cds_list_del(&item->link);
		cds_list_add_tail(&item->link, &inode->table->trust.items);
	}
	table_unlock(inode);
	return item;
}

void item_put(struct inode_table *table, struct item *item)
{
	pthread_mutex_lock(&table->lock);
	put_locked(&table->trust, item);
	pthread_mutex_unlock(&table->lock);
}
