// SPDX-License-Identifier: MIT
/* A mapping's life, its size and its counters. */
#include <stdlib.h>

#include "cache.h"

struct pc_mapping *pc_mapping_new(struct pc_cache *cache,
				  const struct pc_backing_ops *storage,
				  void *owner, uint64_t size)
{
	struct pc_mapping *mapping = malloc(sizeof(*mapping));

	if (!mapping)
		return NULL;
	*mapping = (struct pc_mapping){
		.cache = cache,
		.storage = storage,
		.owner = owner,
		.io_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.size = size,
		.stored_size = size,
		.refs = 1,
	};
	/* A swap entry is data, and must stay out of the shrinker's sight. */
	xa_init_pool(&mapping->tree, cache->nodes,
		     cache->scratch ? 0 : XA_FLAGS_TRACK_VALUES);
	CDS_INIT_LIST_HEAD(&mapping->dirty_link);

	pthread_mutex_lock(&cache->mappings_lock);
	cds_list_add_tail(&mapping->link, &cache->mappings);
	pthread_mutex_unlock(&cache->mappings_lock);
	return mapping;
}

void pc_mapping_close(struct pc_mapping *mapping)
{
	invalidate_all(mapping);
	mapping_put(mapping);
}

void pc_mapping_set_domain(struct pc_mapping *mapping, uint64_t key)
{
	if (load_relaxed(&mapping->domain) != key)
		store_relaxed(&mapping->domain, key);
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

void account(struct pc_mapping *mapping, const struct state_delta *delta)
{
	for (int i = 0; i < STATE_COUNTERS; i++) {
		if (!delta->n[i])
			continue;
		add_relaxed(&mapping->state[i], delta->n[i]);
		add_relaxed(&mapping->cache->state[i], delta->n[i]);
	}
}

void uncount_folio(struct pc_cache *cache, struct state_delta *delta,
		   struct pc_folio *folio)
{
	bool dirty = folio_test(folio, FOLIO_DIRTY);

	delta->n[NR_RESIDENT] -= folio_pages(folio);
	delta->n[NR_FOLIOS]--;
	if (dirty)
		delta->n[NR_DIRTY] -= folio_pages(folio);
	if (folio_test(folio, FOLIO_PINNED))
		delta->n[NR_PINNED] -= folio_pages(folio);
	if (cache->scratch && (dirty || folio->swap))
		delta->n[NR_DATA]--;
	if (!cache->scratch && dirty)
		extents_clear(&folio->dirty);
}

void uncount_values(struct pc_cache *cache, struct state_delta *delta,
		    const struct xa_tally *values)
{
	if (cache->scratch) {
		delta->n[NR_SWAPPED] -= values->indices;
		delta->n[NR_DATA] -= values->indices;
	} else {
		delta->n[NR_SHADOW] -= values->indices;
		delta->n[NR_SHADOW_ENTRIES] -= values->entries;
	}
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
	return !mapping->cache->scratch && xa_marked(&mapping->tree, MARK_DATA);
}

uint64_t pc_span(struct pc_mapping *mapping)
{
	if (xa_empty(&mapping->tree))
		return 0;
	return read_state(mapping->state, NR_RESIDENT) +
	       read_state(mapping->state, NR_SHADOW) +
	       read_state(mapping->state, NR_SWAPPED);
}

uint64_t pc_data_pages(struct pc_mapping *mapping)
{
	if (xa_empty(&mapping->tree))
		return 0;
	return read_state(mapping->state, NR_DATA);
}
