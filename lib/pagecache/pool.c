// SPDX-License-Identifier: MIT
/* The pool: page memory, its descriptors, and a buddy allocator over them. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pool.h"
#include "util.h"

#define HUGE_PAGES (1UL << POOL_MAX_ORDER)
#define HUGE_SIZE (HUGE_PAGES << PC_PAGE_SHIFT)
/* One word of the bitmap stands for one page of descriptors. */
#define WORD_PAGES 64UL

/* Defined only when ThreadSanitizer's runtime is linked. */
void AnnotateBenignRaceSized(const char *file, int line,
			     const volatile void *address, size_t size,
			     const char *why) __attribute__((weak));

static size_t memory_size(const struct pool *pool)
{
	return pool->span << PC_PAGE_SHIFT;
}

static size_t mapped_size(const struct pool *pool)
{
	return memory_size(pool) +
	       align_up(pool->span * sizeof(*pool->folios), HUGE_SIZE);
}

/* Maps the pages, and the descriptors after them, on a huge page boundary. */
static bool map_span(struct pool *pool, unsigned long pages)
{
	size_t size, lead;
	char *base;

	pool->span = align_up(pages, HUGE_PAGES);
	size = mapped_size(pool);
	base = mmap(NULL, size + HUGE_SIZE, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (base == MAP_FAILED)
		return false;
	lead = -(uintptr_t)base & (HUGE_SIZE - 1);
	if (lead)
		munmap(base, lead);
	munmap(base + lead + size, HUGE_SIZE - lead);
	pool->memory = base + lead;
	pool->folios = (struct pc_folio *)(pool->memory + memory_size(pool));
	return true;
}

int pool_init(struct pool *pool, unsigned long pages)
{
	unsigned long ram = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >>
			    PC_PAGE_SHIFT;

	*pool = (struct pool){ .lock = PTHREAD_MUTEX_INITIALIZER,
			       .arrived = PTHREAD_COND_INITIALIZER };
	/* Where address space is rationed, do without the room to grow. */
	if (!map_span(pool, max_of(pages, ram)) && !map_span(pool, pages))
		return -ENOMEM;
	pool->circulating = calloc(pool->span / WORD_PAGES, sizeof(uint64_t));
	if (!pool->circulating) {
		munmap(pool->memory, mapped_size(pool));
		return -ENOMEM;
	}
	for (int order = 0; order <= POOL_MAX_ORDER; order++)
		CDS_INIT_LIST_HEAD(&pool->blocks[order]);

	madvise(pool->memory, mapped_size(pool), MADV_HUGEPAGE);
	madvise(pool->memory, mapped_size(pool), MADV_DONTFORK);
	madvise(pool->memory, memory_size(pool), MADV_DONTDUMP);
	/* As on Linux, a read that overlaps a write may see part of it. */
	if (AnnotateBenignRaceSized)
		AnnotateBenignRaceSized(__FILE__, __LINE__, pool->memory,
					memory_size(pool), "file data");
	return 0;
}

void pool_destroy(struct pool *pool)
{
	munmap(pool->memory, mapped_size(pool));
	free(pool->circulating);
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

static bool circulates(const struct pool *pool, unsigned long page)
{
	return pool->circulating[page / WORD_PAGES] >> page % WORD_PAGES & 1;
}

static void flip_block(struct pool *pool, unsigned long page,
		       unsigned int order)
{
	for (unsigned long end = page + (1UL << order); page < end; page++)
		pool->circulating[page / WORD_PAGES] ^= 1ULL
							<< page % WORD_PAGES;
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
	bool had_holes = pool->present < pool->extent;
	unsigned int order;

	while (circulates(pool, page))
		page++;
	pages = 1UL << order_at(page, pages, POOL_MAX_ORDER);
	while (run < pages && !circulates(pool, page + run))
		run++;
	order = log2_floor(run);

	flip_block(pool, page, order);
	pool->present += 1UL << order;
	pool->first_absent = page + (1UL << order);
	pool->extent = max_of(pool->extent, pool->first_absent);
	if (had_holes && pool->present == pool->extent)
		madvise(pool->memory, mapped_size(pool), MADV_HUGEPAGE);
	if (order == POOL_MAX_ORDER)
		touch_huge_page(pool, page);
	free_block(pool, page, order);
}

/* Gives a free block of at most `pages` back to the system. */
static void retire_block(struct pool *pool, unsigned long pages)
{
	struct pc_folio *head =
		take_block(pool, min_of(log2_floor(pages), POOL_MAX_ORDER));
	unsigned long page = head - pool->folios;

	/* Or khugepaged would fill the holes in again. */
	if (pool->present == pool->extent)
		madvise(pool->memory, mapped_size(pool), MADV_NOHUGEPAGE);

	pages = folio_pages(head);
	flip_block(pool, page, head->order);
	pool->present -= pages;
	pool->first_absent = min_of(pool->first_absent, page);
	madvise(folio_data(pool, head), pages << PC_PAGE_SHIFT, MADV_DONTNEED);
	/* A zeroed descriptor is neither a free block nor open to references.
	 */
	if (!pool->circulating[page / WORD_PAGES])
		madvise(&pool->folios[align_down(page, WORD_PAGES)],
			max_of(pages, WORD_PAGES) * sizeof(*head),
			MADV_DONTNEED);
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
	for (unsigned int i = 0; i < count; i++)
		free_block(pool, folios[i] - pool->folios, folios[i]->order);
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
