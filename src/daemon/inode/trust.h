/* SPDX-License-Identifier: MIT */
/*
 * Trust: answering from memory for as long as the revalidate option allows.
 *
 * Each answer of the source is stamped with the time at which it was asked for,
 * and each change of ours with the time at which it ended. An answer is trusted
 * while it is younger than the period, and than the last change to its inode.
 * So one that raced with a change is never trusted, and no lock is needed
 * across a call on the source.
 *
 * Nothing here calls the source.
 */

#ifndef DAEMON_INODE_TRUST_H
#define DAEMON_INODE_TRUST_H

#include "common/clock.h"
#include "daemon/inode/inode.h"

static inline bool table_trusts(struct inode_table *table)
{
	return atomic_load_explicit(&table->trust.period_ns,
				    memory_order_relaxed);
}

/* Ends all trust so far. */
void trust_set_period(struct inode_table *table, uint64_t ms);

/* How many more nanoseconds an answer that was asked for then may be used. */
uint64_t trust_left(struct inode_table *table, uint64_t asked_at);

/* We have changed the inode's attributes, or a directory's entries. */
void trust_note_change(struct inode *inode);

/* Ends the trust in all that is known of an inode, and in its names. */
void trust_end(struct inode *inode);

/* Whether an answer about the inode's attributes or items is trusted. */
bool trusts_answer(struct inode *inode, uint64_t asked_at);
/* The same for one about its names or its data. */
bool trusts_identity(struct inode *inode, uint64_t asked_at);

bool trusts_data(struct inode *inode);

/* The source's attributes, if they are trusted. */
bool trusted_attr(struct inode *inode, struct source_attr *attr);

/* Items are the other answers: of any size, and kept within a budget. */

enum item_kind {
	ITEM_MISSING_NAME,
	ITEM_LISTING,
	ITEM_LINK,
	ITEM_XATTR,
	ITEM_XATTR_LIST,
};

/* Fixed once it is stored. */
struct item {
	enum item_kind kind;
	const char *key; /* a name, or "" */
	uint64_t asked_at;
	int error; /* what the source said instead of data, or 0 */
	size_t size;

	/* items.c's, under the table's lock. */
	unsigned int refs;
	struct inode *inode; /* or NULL if nobody can find it */
	struct cds_list_head link;

	_Alignas(uint64_t) char data[];
};

/* The most data that is worth offering for one item. */
size_t item_max_size(struct inode_table *table);

/* Has a reference, and room for the data. NULL if out of memory. */
struct item *item_new(struct inode_table *table, enum item_kind kind,
		      const char *key, uint64_t asked_at, size_t size);
/* Makes it the inode's. The caller keeps its reference. */
void item_store(struct inode *inode, struct item *item);

/*
 * All that in one, if there is trust. result is the data's size, or an error.
 */
void item_remember(struct inode *inode, enum item_kind kind, const char *key,
		   uint64_t asked_at, const void *data, ssize_t result);

/* A trusted item, with a reference, or NULL. */
struct item *item_find(struct inode *inode, enum item_kind kind,
		       const char *key);
void item_put(struct inode_table *table, struct item *item);

/* lookup.c: as inode_lookup(), but -EAGAIN if the source must be asked. */
int inode_lookup_trusted(struct inode *dir, const char *name,
			 struct source_attr *attr, struct inode **inodep);

#endif
