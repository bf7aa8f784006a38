// SPDX-License-Identifier: MIT
/*
 * The pool's address space, and which of its pages are in circulation. This
 * file makes all of the pool's calls to the kernel, and rounds them to system
 * pages.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "circulation.h"
#include "pages.h"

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

int circulation_init(struct pool *pool, unsigned long pages)
{
	size_t system_page = sysconf(_SC_PAGESIZE);
	unsigned long ram = page_of(sysconf(_SC_PHYS_PAGES) * system_page);

	pool->system_page = system_page;
	/* Where address space is rationed, do without the room to grow. */
	if (!map_span(pool, max_of(pages, ram)) && !map_span(pool, pages))
		return -ENOMEM;
	pool->circulating = calloc(pool->span / WORD_PAGES, sizeof(uint64_t));
	if (!pool->circulating) {
		munmap(pool->memory, mapped_size(pool));
		return -ENOMEM;
	}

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

bool circulates(const struct pool *pool, unsigned long page)
{
	return pool->circulating[page / WORD_PAGES] >> page % WORD_PAGES & 1;
}

bool any_circulates(const struct pool *pool, unsigned long page,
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

void circulation_add(struct pool *pool, unsigned long page, unsigned int order)
{
	bool had_holes = pool->present < pool->extent;

	pool->backed += unbacked_around(pool, page, order);
	flip_block(pool, page, order);
	pool->present += 1UL << order;
	pool->extent = max_of(pool->extent, page + (1UL << order));
	if (had_holes && pool->present == pool->extent)
		allow_huge_pages(pool, true);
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

void circulation_remove(struct pool *pool, unsigned long page,
			unsigned int order)
{
	unsigned long pages = 1UL << order;

	/* Or khugepaged would fill the holes in again. */
	if (pool->present == pool->extent)
		allow_huge_pages(pool, false);

	flip_block(pool, page, order);
	pool->present -= pages;
	pool->backed -= unbacked_around(pool, page, order);
	pool->first_absent = min_of(pool->first_absent, page);
	release_memory(pool, pool->memory, PC_PAGE_SIZE, page, pages);
	/* A zeroed descriptor is not a free block, and refuses references. */
	release_memory(pool, pool->folios, sizeof(*pool->folios), page, pages);
}
