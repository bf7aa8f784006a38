// SPDX-License-Identifier: MIT
/* The pool: reservations, and a buddy allocator over the circulating pages. */
#include "circulation.h"
#include "pages.h"

int pool_init(struct pool *pool, unsigned long pages, bool simulated)
{
	*pool = (struct pool){ .simulated = simulated,
			       .lock = PTHREAD_MUTEX_INITIALIZER,
			       .arrived = PTHREAD_COND_INITIALIZER };
	for (int order = 0; order <= POOL_MAX_ORDER; order++)
		CDS_INIT_LIST_HEAD(&pool->blocks[order]);
	return circulation_init(pool, pages);
}

static void list_block(struct pool *pool, struct pc_folio *head,
		       unsigned int order)
{
	head->free_order = order + 1;
	cds_list_add(&head->link, &pool->blocks[order]);
}

static void unlist_block(struct pc_folio *head)
{
	head->free_order = 0;
	cds_list_del(&head->link);
}

static void free_block(struct pool *pool, unsigned long page,
		       unsigned int order)
{
	pool->free += 1UL << order;
	for (; order < POOL_MAX_ORDER; order++) {
		struct pc_folio *buddy = &pool->folios[page ^ (1UL << order)];

		if (buddy->free_order != order + 1)
			break;
		unlist_block(buddy);
		page &= ~(1UL << order);
	}
	list_block(pool, &pool->folios[page], order);
}

/* Takes a block of this order, or else the largest there is. There is one. */
static struct pc_folio *take_block(struct pool *pool, unsigned int order)
{
	unsigned int found = order;
	struct pc_folio *head;

	while (found <= POOL_MAX_ORDER && cds_list_empty(&pool->blocks[found]))
		found++;
	if (found > POOL_MAX_ORDER) {
		while (order && cds_list_empty(&pool->blocks[order]))
			order--;
		found = order;
	}
	head = cds_list_first_entry(&pool->blocks[found], struct pc_folio,
				    link);
	unlist_block(head);
	while (found > order) {
		found--;
		list_block(pool, head + (1UL << found), found);
	}
	pool->free -= 1UL << order;
	head->order = order;
	return head;
}

/*
 * Faults a huge page in before anyone else can have part of it. Threads that
 * fault one at the same time each clear their own, and all but one in vain.
 */
static void touch_huge_page(struct pool *pool, unsigned long page)
{
	pool->arriving++;
	pthread_mutex_unlock(&pool->lock);
	*(volatile char *)folio_data(pool, &pool->folios[page]) = 0;
	pthread_mutex_lock(&pool->lock);
	pool->arriving--;
	pthread_cond_broadcast(&pool->arrived);
}

/* Brings the lowest absent block into circulation, of at most `pages`. */
static void admit_block(struct pool *pool, unsigned long pages)
{
	unsigned long page = pool->first_absent, run = 1;
	unsigned int order;

	while (circulates(pool, page))
		page++;
	pages = 1UL << order_at(page, pages, POOL_MAX_ORDER);
	while (run < pages && !circulates(pool, page + run))
		run++;
	order = log2_floor(run);

	circulation_add(pool, page, order);
	pool->first_absent = page + (1UL << order);
	if (order == POOL_MAX_ORDER && !pool->simulated)
		touch_huge_page(pool, page);
	free_block(pool, page, order);
}

/* Retires a free block of at most `pages`. */
static void retire_block(struct pool *pool, unsigned long pages)
{
	struct pc_folio *head =
		take_block(pool, min_of(log2_floor(pages), POOL_MAX_ORDER));

	circulation_remove(pool, head - pool->folios, head->order);
}

unsigned long pool_reserve(struct pool *pool, unsigned long pages,
			   unsigned long target)
{
	unsigned long needed, shortage = 0;

	pthread_mutex_lock(&pool->lock);
	while (pool->present > target && pool->free > pool->reserved)
		retire_block(pool, min_of(pool->present - target,
					  pool->free - pool->reserved));
	while (pool->free < pool->reserved + pages) {
		if (pool->present < target)
			admit_block(pool, target - pool->present);
		else if (pool->arriving)
			pthread_cond_wait(&pool->arrived, &pool->lock);
		else
			break;
	}

	needed = pool->reserved + pages + excess_of(pool->present, target);
	if (needed > pool->free)
		shortage = needed - pool->free;
	else
		pool->reserved += pages;
	pthread_mutex_unlock(&pool->lock);
	return shortage;
}

void pool_unreserve(struct pool *pool, unsigned long pages)
{
	pthread_mutex_lock(&pool->lock);
	pool->reserved -= pages;
	pthread_mutex_unlock(&pool->lock);
}

struct pc_folio *pool_alloc(struct pool *pool, unsigned long *reserved,
			    unsigned int order)
{
	struct pc_folio *folio;

	pthread_mutex_lock(&pool->lock);
	folio = take_block(pool, order);
	pool->reserved -= folio_pages(folio);
	pthread_mutex_unlock(&pool->lock);
	*reserved -= folio_pages(folio);
	return folio;
}

void pool_free(struct pool *pool, struct pc_folio **folios, unsigned int count)
{
	pthread_mutex_lock(&pool->lock);
	for (unsigned int i = 0; i < count; i++) {
		debug_assert(!load_relaxed(&folios[i]->refs));
		free_block(pool, folios[i] - pool->folios, folios[i]->order);
	}
	pthread_mutex_unlock(&pool->lock);
}

/* Frees the largest blocks that the extent's alignment allows. */
static void free_extent(struct pool *pool, struct pool_extent extent)
{
	unsigned long page = extent.first - pool->folios;

	while (extent.pages) {
		unsigned int order =
			order_at(page, extent.pages, POOL_MAX_ORDER);

		free_block(pool, page, order);
		page += 1UL << order;
		extent.pages -= 1UL << order;
	}
}

void pool_free_extents(struct pool *pool, const struct pool_extent *extents,
		       unsigned int count)
{
	pthread_mutex_lock(&pool->lock);
	for (unsigned int i = 0; i < count; i++)
		free_extent(pool, extents[i]);
	pthread_mutex_unlock(&pool->lock);
}

void pool_retire_free_locked(struct pool *pool, unsigned long page,
			     unsigned long pages)
{
	for (unsigned long end = page + pages; page < end; page++) {
		struct pc_folio *head = &pool->folios[page];
		unsigned int order = head->free_order - 1;

		if (!head->free_order)
			continue;
		unlist_block(head);
		pool->free -= 1UL << order;
		circulation_remove(pool, head - pool->folios, order);
	}
	/* A reservation is owed its pages, and gets the lowest. */
	while (pool->free < pool->reserved)
		admit_block(pool, pool->reserved - pool->free);
}
