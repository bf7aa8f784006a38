// SPDX-License-Identifier: MIT
/* The pool: page memory, its descriptors, and a buddy allocator over them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pool.h"
#include "util.h"

#define HUGE_PAGES (1UL << POOL_MAX_ORDER)
#define HUGE_SIZE (HUGE_PAGES << PC_PAGE_SHIFT)
#define WORD_PAGES 64UL /* in one word of the bitmap */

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

	/* Both arrays end with a whole system page. */
	pool->span = align_up(
		pages,
		max_of(HUGE_PAGES, pool->system_page / sizeof(*pool->folios)));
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

/*
 * Where system pages are larger than ours, a huge page may be 32 or 512 MiB.
 * One touch would then take far more memory than the budget has admitted.
 */
static void allow_huge_pages(struct pool *pool, bool allow)
{
	madvise(pool->memory, mapped_size(pool),
		allow && pool->system_page == PC_PAGE_SIZE ? MADV_HUGEPAGE :
							     MADV_NOHUGEPAGE);
}

int pool_init(struct pool *pool, unsigned long pages)
{
	size_t system_page = sysconf(_SC_PAGESIZE);
	unsigned long ram = page_of(sysconf(_SC_PHYS_PAGES) * system_page);

	*pool = (struct pool){ .system_page = system_page,
			       .lock = PTHREAD_MUTEX_INITIALIZER,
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

	allow_huge_pages(pool, true);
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

/* The range is an aligned power of two. */
static bool any_circulates(const struct pool *pool, unsigned long page,
			   unsigned long pages)
{
	uint64_t mask = ~0ULL >> (WORD_PAGES - min_of(pages, WORD_PAGES));

	for (unsigned long end = page + pages; page < end; page += WORD_PAGES) {
		if (pool->circulating[page / WORD_PAGES] >> page % WORD_PAGES &
		    mask)
			return true;
	}
	return false;
}

static void flip_block(struct pool *pool, unsigned long page,
		       unsigned int order)
{
	for (unsigned long end = page + (1UL << order); page < end; page++)
		pool->circulating[page / WORD_PAGES] ^= 1ULL
							<< page % WORD_PAGES;
}

/* The pages of the system pages around a block, if none circulates; else 0. */
static unsigned long unbacked_around(const struct pool *pool,
				     unsigned long page, unsigned int order)
{
	unsigned long pages = max_of(1UL << order, page_of(pool->system_page));

	return any_circulates(pool, align_down(page, pages), pages) ? 0 : pages;
}

static void mark_present(struct pool *pool, unsigned long page,
			 unsigned int order)
{
	pool->backed += unbacked_around(pool, page, order);
	flip_block(pool, page, order);
	pool->present += 1UL << order;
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

	mark_present(pool, page, order);
	pool->first_absent = page + (1UL << order);
	pool->extent = max_of(pool->extent, pool->first_absent);
	if (had_holes && pool->present == pool->extent)
		allow_huge_pages(pool, true);
	if (order == POOL_MAX_ORDER)
		touch_huge_page(pool, page);
	free_block(pool, page, order);
}

/*
 * Releases a retired block's part of an array that has `size` bytes for each
 * page. The kernel zeroes whole system pages, so one that is shared with other
 * blocks goes with the last of them.
 */
static void release_memory(struct pool *pool, void *array, size_t size,
			   unsigned long page, unsigned long pages)
{
	pages = max_of(pages, pool->system_page / size);
	page = align_down(page, pages);
	if (!any_circulates(pool, page, pages))
		madvise((char *)array + page * size, pages * size,
			MADV_DONTNEED);
}

/* Takes a block that is neither listed nor in use out of circulation. */
static void retire(struct pool *pool, struct pc_folio *head, unsigned int order)
{
	unsigned long page = head - pool->folios, pages = 1UL << order;

	/* Or khugepaged would fill the holes in again. */
	if (pool->present == pool->extent)
		allow_huge_pages(pool, false);

	flip_block(pool, page, order);
	pool->present -= pages;
	pool->backed -= unbacked_around(pool, page, order);
	pool->first_absent = min_of(pool->first_absent, page);
	release_memory(pool, pool->memory, PC_PAGE_SIZE, page, pages);
	/* A zeroed descriptor is not a free block, and refuses references. */
	release_memory(pool, pool->folios, sizeof(*head), page, pages);
}

/* Retires a free block of at most `pages`. */
static void retire_block(struct pool *pool, unsigned long pages)
{
	struct pc_folio *head =
		take_block(pool, min_of(log2_floor(pages), POOL_MAX_ORDER));

	retire(pool, head, head->order);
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

/* The budget's bound has room for a 256th more than is present. */
bool pool_scan_begin(struct pool *pool, struct pool_scan *scan)
{
	unsigned long pages = page_of(pool->system_page);
	bool worthwhile;

	pthread_mutex_lock(&pool->lock);
	worthwhile = pool->backed > pool->present + pool->present / 256 + pages;
	scan->page = align_up(pool->extent, pages);
	for (int order = 0; order <= POOL_MAX_ORDER; order++)
		scan->hole[order] =
			align_down(pool->first_absent, 1UL << order);
	pthread_mutex_unlock(&pool->lock);
	return worthwhile;
}

/* Whether a block of this order is absent below the scan's system page. */
static bool find_hole(struct pool *pool, struct pool_scan *scan,
		      unsigned int order)
{
	unsigned long *hole = &scan->hole[order];

	while (*hole < scan->page && any_circulates(pool, *hole, 1UL << order))
		*hole += 1UL << order;
	return *hole < scan->page;
}

static bool partly_retired(const struct pool *pool, unsigned long page,
			   unsigned long pages)
{
	unsigned long present = 0;

	for (unsigned long i = 0; i < pages; i++)
		present += circulates(pool, page + i);
	return present && present < pages;
}

static void retire_free_blocks(struct pool *pool, unsigned long page,
			       unsigned long pages)
{
	for (unsigned long end = page + pages; page < end; page++) {
		struct pc_folio *head = &pool->folios[page];
		unsigned int order = head->free_order - 1;

		if (!head->free_order)
			continue;
		unlist_block(head);
		pool->free -= 1UL << order;
		retire(pool, head, order);
	}
	/* A reservation is owed its pages, and gets the lowest. */
	while (pool->free < pool->reserved)
		admit_block(pool, pool->reserved - pool->free);
}

bool pool_scan_next(struct pool *pool, struct pool_scan *scan)
{
	unsigned long pages = page_of(pool->system_page);
	bool found = false, more = true;

	while (more && !found && scan->page) {
		scan->page -= pages;
		pthread_mutex_lock(&pool->lock);
		more = find_hole(pool, scan, 0);
		found = more && partly_retired(pool, scan->page, pages);
		if (found)
			retire_free_blocks(pool, scan->page, pages);
		pthread_mutex_unlock(&pool->lock);
	}
	return found;
}

/* Leaves out the count, which a reader with a stale address may be loading. */
static void copy_descriptor(struct pc_folio *to, const struct pc_folio *from)
{
	size_t before = offsetof(struct pc_folio, refs);
	size_t after = before + sizeof(to->refs);

	memcpy(to, from, before);
	memcpy((char *)to + after, (const char *)from + after,
	       sizeof(*to) - after);
}

struct pc_folio *pool_migrate(struct pool *pool, struct pool_scan *scan,
			      struct pc_folio *folio)
{
	unsigned int order = folio->order;
	struct pc_folio *copy = NULL;

	pthread_mutex_lock(&pool->lock);
	if (find_hole(pool, scan, order)) {
		copy = &pool->folios[scan->hole[order]];
		memcpy(folio_data(pool, copy), folio_data(pool, folio),
		       bytes_of(folio_pages(folio)));
		copy_descriptor(copy, folio);
		folio_set_place(folio, PLACE_NONE);
		mark_present(pool, scan->hole[order], order);
		retire(pool, folio, order);
	}
	pthread_mutex_unlock(&pool->lock);
	return copy;
}
