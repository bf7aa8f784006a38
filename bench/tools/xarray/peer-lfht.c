// SPDX-License-Identifier: MIT
/*
 * liburcu's hash table as a peer. It gets its final size from the start, and
 * frees its items a batch to a grace period.
 */
#define _LGPL_SOURCE /* the inline read side, as the XArrays have */
#include <err.h>
#include <stdlib.h>
#include <urcu/urcu-memb.h>
#include <urcu/rculfhash.h>

#include "peer.h"

#define BATCH 4096

struct item {
	struct cds_lfht_node node;
	unsigned long key, value;
};

struct removed {
	unsigned int count;
	struct item *items[BATCH];
};

static struct cds_lfht *table;

static void init(unsigned long count)
{
	unsigned long buckets = 1;

	while (buckets < count)
		buckets *= 2;
	table = cds_lfht_new_flavor(buckets, buckets, buckets, 0,
				    &urcu_memb_flavor, NULL);
	if (!table)
		errx(1, "out of memory");
}

static unsigned long hash(unsigned long key)
{
	return __builtin_bswap64(scramble(key));
}

static int matches(struct cds_lfht_node *node, const void *key)
{
	return ((struct item *)node)->key == *(const unsigned long *)key;
}

static struct item *lookup(unsigned long key)
{
	struct cds_lfht_iter iter;

	cds_lfht_lookup(table, hash(key), matches, &key, &iter);
	return (struct item *)cds_lfht_iter_get_node(&iter);
}

static unsigned long store(const struct job *job)
{
	unsigned long sum = 0;

	for (unsigned long i = job->first; i < job->end; i++) {
		struct item *item = malloc(sizeof(*item));

		if (!item)
			errx(1, "out of memory");
		*item = (struct item){ .key = i * job->stride, .value = i };
		urcu_memb_read_lock();
		if (!cds_lfht_add_replace(table, hash(item->key), matches,
					  &item->key, &item->node))
			sum += i;
		urcu_memb_read_unlock();
	}
	return sum;
}

static inline unsigned long value_of(unsigned long key)
{
	struct item *item;
	unsigned long value;

	urcu_memb_read_lock();
	item = lookup(key);
	value = item ? item->value : 0;
	urcu_memb_read_unlock();
	return value;
}

DEFINE_LOADS(value_of)

/* A hash table has no ranges, so one thread walks all of it. */
static unsigned long iterate(const struct job *job)
{
	struct cds_lfht_iter iter;
	unsigned long sum = 0;
	struct item *item;

	if (job->first)
		return 0;
	urcu_memb_read_lock();
	cds_lfht_for_each_entry(table, &iter, item, node)
		sum += item->value;
	urcu_memb_read_unlock();
	return sum;
}

static void free_removed(struct removed *removed)
{
	urcu_memb_synchronize_rcu();
	while (removed->count)
		free(removed->items[--removed->count]);
}

static unsigned long erase(const struct job *job)
{
	struct removed removed = { 0 };
	unsigned long sum = 0;

	for (unsigned long i = job->first; i < job->end; i++) {
		struct item *item;

		urcu_memb_read_lock();
		item = lookup(i * job->stride);
		if (item && !cds_lfht_del(table, &item->node)) {
			sum += item->value;
			removed.items[removed.count++] = item;
		}
		urcu_memb_read_unlock();
		if (removed.count == BATCH)
			free_removed(&removed);
	}
	free_removed(&removed);
	return sum;
}

/* It has no destroy: a table must be erased item by item first. */
const struct peer lfht_peer = {
	.init = init,
	.thread_start = urcu_memb_register_thread,
	.thread_end = urcu_memb_unregister_thread,
	.store = store,
	.load = load,
	.load_random = load_random,
	.iterate = iterate,
	.erase = erase,
};
