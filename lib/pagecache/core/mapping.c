// SPDX-License-Identifier: MIT
/* A mapping, the cached data of one file: its references, size and counters. */
#include <stdlib.h>

#include "core.h"

struct pc_mapping *pc_mapping_new(struct pc_cache *cache,
				  const struct pc_backing_ops *ops, void *owner,
				  uint64_t size)
{
	struct pc_mapping *mapping = malloc(sizeof(*mapping));

	if (!mapping)
		return NULL;
	*mapping = (struct pc_mapping){
		.cache = cache,
		.ops = ops,
		.owner = owner,
		.io_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.size = size,
		.stored_size = size,
		.refs = 1,
	};
	/* A swap entry is data, and must stay out of the shrinker's sight. */
	xa_init_pool(&mapping->tree, cache->nodes,
		     cache->store->free_values ? 0 : XA_FLAGS_TRACK_VALUES);
	CDS_INIT_LIST_HEAD(&mapping->dirty_link);

	pthread_mutex_lock(&cache->mappings_lock);
	cds_list_add_tail(&mapping->link, &cache->mappings);
	pthread_mutex_unlock(&cache->mappings_lock);
	return mapping;
}

void pc_mapping_set_domain(struct pc_mapping *mapping, uint64_t key)
{
	if (load_relaxed(&mapping->domain) != key)
		store_relaxed(&mapping->domain, key);
}

void pc_mapping_set_referenced(struct pc_mapping *mapping, bool referenced)
{
	store_relaxed(&mapping->referenced, referenced);
}

void mapping_get(struct pc_mapping *mapping)
{
	add_relaxed(&mapping->refs, 1);
}

static bool mapping_try_get(struct pc_mapping *mapping)
{
	unsigned int refs = load_relaxed(&mapping->refs);

	while (refs && !atomic_compare_exchange_weak_explicit(
			       &mapping->refs, &refs, refs + 1,
			       memory_order_relaxed, memory_order_relaxed))
		;
	return refs;
}

void mapping_put(struct pc_mapping *mapping)
{
	struct pc_cache *cache = mapping->cache;

	if (atomic_fetch_sub_explicit(&mapping->refs, 1,
				      memory_order_acq_rel) != 1)
		return;
	pthread_mutex_lock(&cache->mappings_lock);
	cds_list_del(&mapping->link);
	pthread_mutex_unlock(&cache->mappings_lock);
	xa_destroy(&mapping->tree);
	pthread_rwlock_destroy(&mapping->io_lock);
	free(mapping);
}

struct pc_mapping *mapping_next(struct pc_cache *cache,
				struct pc_mapping *previous)
{
	struct cds_list_head *link;
	struct pc_mapping *next = NULL;

	pthread_mutex_lock(&cache->mappings_lock);
	link = previous ? previous->link.next : cache->mappings.next;
	for (; link != &cache->mappings; link = link->next) {
		if (mapping_try_get(
			    cds_list_entry(link, struct pc_mapping, link))) {
			next = cds_list_entry(link, struct pc_mapping, link);
			break;
		}
	}
	pthread_mutex_unlock(&cache->mappings_lock);
	if (previous)
		mapping_put(previous);
	return next;
}

void mapping_mod_state(struct pc_mapping *mapping,
		       const struct state_delta *delta)
{
	for (int i = 0; i < STATE_COUNTERS; i++) {
		if (!delta->n[i])
			continue;
		add_relaxed(&mapping->state[i], delta->n[i]);
		add_relaxed(&mapping->cache->state[i], delta->n[i]);
	}
}

void mapping_uncount_values(struct pc_mapping *mapping,
			    const struct xa_tally *values)
{
	struct state_delta delta = { 0 };

	mapping->cache->store->uncount_values(values, &delta);
	mapping_mod_state(mapping, &delta);
}

struct mapping_work {
	struct work work;
	mapping_work_fn *run;
	struct pc_mapping *mapping;
	unsigned long index, end;
	void *arg;
};

static void run_mapping_work(struct work *work)
{
	struct mapping_work *item =
		caa_container_of(work, struct mapping_work, work);

	item->run(item->mapping, item->index, item->end, item->arg);
	mapping_put(item->mapping);
	free(item);
}

bool mapping_queue_work(struct work_queue *queue, mapping_work_fn *run,
			struct pc_mapping *mapping, unsigned long index,
			unsigned long end, void *arg)
{
	struct mapping_work *item = malloc(sizeof(*item));

	if (!item)
		return false;
	*item = (struct mapping_work){
		{ .run = run_mapping_work }, run, mapping, index, end, arg
	};
	mapping_get(mapping);
	if (work_queue_add(queue, &item->work))
		return true;
	mapping_put(mapping);
	free(item);
	return false;
}

/* Release: whoever sees the new size sees the data. Pairs with pc_size(). */
void raise_size(_Atomic uint64_t *size, uint64_t to)
{
	uint64_t old = load_relaxed(size);

	while (old < to && !atomic_compare_exchange_weak_explicit(
				   size, &old, to, memory_order_release,
				   memory_order_relaxed))
		;
}

uint64_t pc_size(struct pc_mapping *mapping)
{
	return atomic_load_explicit(&mapping->size, memory_order_acquire);
}

bool pc_is_dirty(struct pc_mapping *mapping)
{
	return mapping->cache->store->can_writeback &&
	       xa_marked(&mapping->tree, MARK_DATA);
}

bool pc_is_pinned(struct pc_mapping *mapping)
{
	return load_relaxed(&mapping->pinned) != PIN_NONE;
}

uint64_t pc_span(struct pc_mapping *mapping)
{
	if (xa_empty(&mapping->tree))
		return 0;
	return read_state(mapping->state, NR_RESIDENT) +
	       read_state(mapping->state, NR_SHADOW) +
	       read_state(mapping->state, NR_SWAPPED);
}

bool pc_is_resident(struct pc_mapping *mapping)
{
	uint64_t size = pc_size(mapping);

	return !size ||
	       (!xa_empty(&mapping->tree) &&
		read_state(mapping->state, NR_RESIDENT) >= pages_for(size));
}

uint64_t pc_data_pages(struct pc_mapping *mapping)
{
	if (xa_empty(&mapping->tree))
		return 0;
	return read_state(mapping->state, NR_DATA);
}
