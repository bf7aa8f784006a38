// SPDX-License-Identifier: MIT
/*
 * The cache on machines whose pages are 4, 16 and 64 KiB. The linker sends
 * sysconf() and madvise() here, and they answer as such a machine's would.
 */
#include <sys/mman.h>

#include "../fixture.h"

#define BIG_CACHE (16 * MIB)
#define SMALL_CACHE (6 * MIB + PAGE)
#define PAGES (BIG_CACHE / PAGE)

static const size_t page_sizes[] = { 4 * KIB, 16 * KIB, 64 * KIB };
static size_t page_size; /* the emulated one, or 0 */
static _Atomic unsigned int refused;
static _Atomic size_t largest_huge_range;

long __real_sysconf(int name);
long __wrap_sysconf(int name);
int __real_madvise(void *address, size_t length, int advice);
int __wrap_madvise(void *address, size_t length, int advice);

long __wrap_sysconf(int name)
{
	if (page_size && name == _SC_PAGESIZE)
		return page_size;
	if (page_size && name == _SC_PHYS_PAGES)
		return __real_sysconf(name) * getpagesize() / page_size;
	return __real_sysconf(name);
}

/* The kernel refuses an address inside a page, and rounds the length up. */
int __wrap_madvise(void *address, size_t length, int advice)
{
	if ((uintptr_t)address % page_size) {
		refused++;
		errno = EINVAL;
		return -1;
	}
	if (advice == MADV_HUGEPAGE && length > largest_huge_range)
		largest_huge_range = length;
	return __real_madvise(address, align_up(length, page_size), advice);
}

static void start(int variant, bool scratch)
{
	struct pc_config config = quiet_config(BIG_CACHE);

	page_size = max_of(page_sizes[variant], getpagesize());
	config.max_folio = scratch ? PAGE : 4 * PAGE;
	config.scratch = scratch;
	start_cache(&config);
}

static void stop(struct file *file)
{
	ck_assert_uint_eq(refused, 0);
	file_close(file);
	stop_cache();
}

/* The bytes of the emulated pages that have any memory behind them. */
static size_t in_core(void *start, size_t length)
{
	size_t parts = page_size / getpagesize(), bytes = 0;
	unsigned char core[64 * KIB / PAGE];

	for (size_t at = 0; at < length; at += page_size) {
		bool any = false;

		ck_assert_int_eq(mincore((char *)start + at, page_size, core),
				 0);
		for (size_t i = 0; i < parts; i++)
			any |= core[i] & 1;
		bytes += any ? page_size : 0;
	}
	return bytes;
}

static size_t data_in_core(void)
{
	return in_core(cache->pool.memory, BIG_CACHE);
}

static size_t descriptors_in_core(void)
{
	return in_core(cache->pool.folios, PAGES * sizeof(struct pc_folio));
}

/* Leaves hot and cold pages side by side in the pool. */
static void read_at_random(struct file *file)
{
	uint64_t random = test_seed();

	for (uint64_t i = 0; i < 3 * PAGES; i++)
		read_range(file, random_below(&random, PAGES) * PAGE, PAGE);
}

/* Looks at the cached pages first, before a miss can evict a damaged one. */
static void assert_intact(struct file *file)
{
	for (uint64_t at = 0; at < BIG_CACHE; at += PAGE) {
		struct pc_folio_vec vec;

		if (pc_read_cached(file->mapping, &file->ra, at, PAGE, &vec) !=
		    PAGE)
			continue;
		for (size_t i = 0; i < PAGE; i += PAGE - 1)
			ck_assert_int_eq(((char *)vec.iov[0].iov_base)[i],
					 pattern(at + i));
		pc_folio_vec_release(&vec);
	}
	assert_sound();
}

START_TEST(a_shrink_keeps_scattered_pages_intact)
{
	struct file *file;

	start(_i, false);
	file = file_new(BIG_CACHE, 0);
	read_at_random(file);
	set_cache_size(SMALL_CACHE, 0);
	ck_assert_uint_eq(stats().state.resident_pages, SMALL_CACHE / PAGE);
	assert_intact(file);
	ck_assert_uint_le(data_in_core(), SMALL_CACHE + 2 * page_size);

	set_cache_size(BIG_CACHE, 0);
	for (uint64_t at = 0; at < BIG_CACHE; at += PAGE)
		read_range(file, at, PAGE);
	ck_assert_uint_eq(stats().state.resident_pages, PAGES);
	assert_intact(file);
	stop(file);
}
END_TEST

START_TEST(a_shrink_keeps_scratch_data)
{
	struct file *files[2];

	start(_i, true);
	for (int f = 0; f < 2; f++)
		files[f] = hole_new(0);
	for (uint64_t at = 0; at < 3 * MIB; at += PAGE) {
		fill_range(files[0], at, PAGE, 'a');
		fill_range(files[1], 3 * at, 3 * PAGE, 'b');
	}
	file_close(files[1]);
	set_cache_size(SMALL_CACHE, 0);
	assert_bytes(files[0], 0, 3 * MIB, 'a');
	ck_assert_uint_le(data_in_core(), SMALL_CACHE + 2 * page_size);
	stop(files[0]);
}
END_TEST

static _Atomic bool stopping;

static long read_and_write(struct file *file)
{
	uint64_t random = test_seed() + 1, wrong = 0;
	char data[4 * PAGE];

	while (!stopping) {
		uint64_t at = random_below(&random, PAGES - 4) * PAGE;
		ssize_t length = (1 + random_below(&random, 4)) * PAGE;

		wrong += file_read(file, at, data, length) != length;
		for (ssize_t i = 0; i < length; i += PAGE / 2)
			wrong += data[i] != pattern(at + i);
		if (!random_below(&random, 8))
			wrong += file_write(file, at, data, PAGE) != PAGE;
	}
	return wrong;
}

START_TEST(compaction_moves_dirty_and_pinned_folios_under_a_reader)
{
	struct file *file, *pinned;
	struct task task;

	start(_i, false);
	file = file_new(BIG_CACHE, 0);
	pinned = file_new(MIB, 0);
	read_at_random(file);
	for (uint64_t at = 0; at < MIB; at += PAGE) {
		ck_assert_int_eq(pc_pin(pinned->mapping, at, PAGE), 0);
		read_range(file, at * 16, 4 * PAGE);
	}
	task_start(&task, read_and_write, file);
	for (int round = 0; round < 2; round++) {
		set_cache_size(SMALL_CACHE, 0);
		set_cache_size(BIG_CACHE, 0);
		read_at_random(file);
	}
	stopping = true;
	ck_assert_int_eq(task_join(&task), 0);
	assert_intact(file);
	assert_pattern(pinned, 0, MIB);
	file_close(pinned);
	stop(file);
}
END_TEST

/* Step by step, so that each system page is given up a part at a time. */
START_TEST(a_shrink_gives_back_data_and_descriptors)
{
	struct file *file;

	start(_i, false);
	file = file_new(BIG_CACHE, 0);
	read_range(file, 0, BIG_CACHE);
	ck_assert_uint_eq(data_in_core(), BIG_CACHE);
	for (uint64_t size = BIG_CACHE; size > SMALL_CACHE; size -= 97 * PAGE)
		set_cache_size(size, 0);
	set_cache_size(SMALL_CACHE, 0);
	ck_assert_uint_le(data_in_core(), SMALL_CACHE + 2 * page_size);
	ck_assert_uint_le(descriptors_in_core(),
			  PAGES * sizeof(struct pc_folio) * 3 / 4);
	assert_intact(file);
	stop(file);
}
END_TEST

/* With larger pages a huge page is 32 or 512 MiB, and one touch maps it all. */
START_TEST(the_pool_asks_only_for_huge_pages_of_two_megabytes)
{
	struct file *file;

	start(_i, false);
	file = hole_new(BIG_CACHE);
	read_range(file, 0, BIG_CACHE);
	set_cache_size(SMALL_CACHE, 0);
	set_cache_size(BIG_CACHE, 0);
	read_range(file, 0, BIG_CACHE);
	ck_assert_int_eq(largest_huge_range > 2 * MIB, page_size == 4 * KIB);
	stop(file);
}
END_TEST

START_TEST(nodes_are_charged_in_whole_system_pages)
{
	struct file *file;

	start(_i, false);
	file = hole_new(MIB);
	read_range(file, 0, MIB);
	ck_assert_uint_gt(stats().tree_bytes, 0);
	ck_assert_uint_eq(stats().tree_bytes % page_size, 0);
	stop(file);
}
END_TEST

void add_tests(TCase *tests)
{
	const int sizes = sizeof(page_sizes) / sizeof(*page_sizes);

	/* With 4 KiB pages nothing is shared, so these three start at 16. */
	tcase_add_loop_test(tests, a_shrink_keeps_scattered_pages_intact, 1,
			    sizes);
	tcase_add_loop_test(tests, a_shrink_keeps_scratch_data, 1, sizes);
	tcase_add_loop_test(
		tests, compaction_moves_dirty_and_pinned_folios_under_a_reader,
		1, sizes);
	tcase_add_loop_test(tests, a_shrink_gives_back_data_and_descriptors, 0,
			    sizes);
	tcase_add_loop_test(tests,
			    the_pool_asks_only_for_huge_pages_of_two_megabytes,
			    0, sizes);
	tcase_add_loop_test(tests, nodes_are_charged_in_whole_system_pages, 0,
			    sizes);
}
