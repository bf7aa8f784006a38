// SPDX-License-Identifier: MIT
/* Scratch caches: a swap entry is data (rule 8), and space is claimed early. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "../fixture.h"

static struct file *start(unsigned int strategy, uint64_t size)
{
	struct pc_config config = quiet_config(8 * MIB);

	config.scratch = true;
	config.tunables.strategy = strategy;
	config.tunables.scratch_size = size;
	config.tunables.shadow_limit = 0;
	start_cache(&config);
	return hole_new(0);
}

static uint64_t disk_bytes(int fd)
{
	struct stat st;

	ck_assert_int_eq(fstat(fd, &st), 0);
	return st.st_blocks * 512;
}

/* Writes until there is no space, and returns how much went in. */
static uint64_t fill_up(struct file *file)
{
	char *data = memset(malloc(MIB), 'f', MIB);
	uint64_t size = 0;
	ssize_t done;

	while ((done = file_write(file, size, data, MIB)) > 0)
		size += done;
	ck_assert_int_eq(done, -ENOSPC);
	free(data);
	return size;
}

/* Stands in for a disk that is this big. */
static void limit_files_to(uint64_t size)
{
	struct rlimit limit;

	getrlimit(RLIMIT_FSIZE, &limit);
	limit.rlim_cur = size;
	signal(SIGXFSZ, SIG_IGN);
	ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

START_TEST(nothing_but_a_truncate_drops_data)
{
	struct file *file = start(_i, 0);
	int fd;

	add_swap(&fd);
	fill_range(file, 0, 32 * MIB, 'a');
	ck_assert_int_eq(pc_dontneed(file->mapping, 0, PC_TO_END), 0);
	ck_assert_int_eq(pc_evict(file->mapping), 0);
	ck_assert_uint_eq(file_state(file).swapped_pages, 32 * MIB / PAGE);
	assert_bytes(file, 0, 32 * MIB, 'a');
	/* Pages that were only read go again without being written again. */
	ck_assert_uint_eq(stats().swapouts, 32 * MIB / PAGE);
	ck_assert_int_eq(pc_dontneed(file->mapping, 0, PC_TO_END), 0);
	ck_assert_uint_eq(file_state(file).swapped_pages, 32 * MIB / PAGE);

	ck_assert_int_eq(file_truncate(file, 100), 0);
	pc_drain(cache);
	ck_assert_uint_eq(disk_bytes(fd), 0);
	ck_assert_int_eq(file_truncate(file, MIB), 0);
	assert_bytes(file, 0, 100, 'a');
	assert_bytes(file, 100, MIB - 100, 0);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(a_hole_fills_the_cache_but_takes_no_swap)
{
	struct file *file = start(PC_TRIM, 0);
	int fd;

	add_swap(&fd);
	ck_assert_int_eq(file_truncate(file, 32 * MIB), 0);
	assert_bytes(file, 0, 32 * MIB, 0);
	ck_assert_uint_eq(stats().state.resident_pages, 8 * MIB / PAGE);
	ck_assert_uint_eq(disk_bytes(fd), 0);
	ck_assert_uint_eq(pc_data_pages(file->mapping), 0);

	fill_range(file, 31 * MIB + 1, PAGE, 'a');
	ck_assert_int_eq(pc_seek(file->mapping, 5, SEEK_DATA), 31 * MIB);
	ck_assert_int_eq(pc_seek(file->mapping, 5, SEEK_HOLE), 5);
	ck_assert_int_eq(pc_seek(file->mapping, 31 * MIB, SEEK_HOLE),
			 31 * MIB + 2 * PAGE);
	ck_assert_int_eq(pc_seek(file->mapping, 32 * MIB - 1, SEEK_DATA),
			 -ENXIO);
	file_close(file);
	stop_cache();
}
END_TEST

/* By size=, by having no swap, and by a full disk. */
START_TEST(a_full_cache_refuses_writes_and_still_reads)
{
	struct file *file = start(PC_TRIM, _i == 0 ? 20 * MIB : 0);
	struct file *next = hole_new(0);
	uint64_t ram = 8 * MIB - budget_spare_pages(8 * MIB / PAGE) * PAGE;
	uint64_t room[] = { 20 * MIB, ram, ram + 10 * MIB }, size;

	if (_i != 1)
		add_swap(NULL);
	if (_i == 2)
		limit_files_to(10 * MIB);
	size = fill_up(file);
	ck_assert_uint_eq(size, room[_i]);
	ck_assert_int_eq(pc_allocate(next->mapping, 0, PAGE), -ENOSPC);
	assert_bytes(file, 0, size, 'f');
	fill_range(file, 0, size, 'g');
	ck_assert_int_eq(file_truncate(next, 20 * MIB), 0);
	assert_bytes(next, 0, 20 * MIB, 0);
	assert_bytes(file, 0, size, 'g');
	assert_sound();

	file_close(file);
	ck_assert_uint_eq(fill_up(next), size);
	file_close(next);
	stop_cache();
}
END_TEST

START_TEST(allocated_space_cannot_be_taken_by_others)
{
	struct file *file = start(PC_TRIM, 4 * MIB), *other = hole_new(0);
	struct pc_space space;

	ck_assert_int_eq(pc_allocate(file->mapping, 0, 3 * MIB), 0);
	pc_scratch_space(cache, &space);
	ck_assert_uint_eq(space.total_pages, 4 * MIB / PAGE);
	ck_assert_uint_eq(space.free_pages, MIB / PAGE);
	ck_assert_uint_eq(fill_up(other), MIB);
	ck_assert_uint_eq(fill_up(file), 3 * MIB);
	file_close(file);
	file_close(other);
	stop_cache();
}
END_TEST

START_TEST(a_damaged_page_is_an_error_and_its_neighbours_are_not)
{
	struct file *file = start(PC_TRIM, 0);
	int fd, id = add_swap(&fd);
	unsigned long entry;

	fill_range(file, 0, MIB, 'a');
	ck_assert_int_eq(pc_evict(file->mapping), 0);
	entry = xa_to_value(xa_load(&file->mapping->tree, 10));
	ck_assert_int_eq(
		pwrite(fd, "b", 1, (off_t)(swap_slot_of(entry) * PAGE + 4000)),
		1);
	ck_assert_int_eq(file_read(file, 10 * PAGE, NULL, 1), -EIO);
	ck_assert_int_eq(file_read(file, 0, NULL, MIB), -EIO);
	ck_assert_int_eq(pc_swapoff(cache, id), -EIO);
	assert_bytes(file, 0, 10 * PAGE, 'a');
	fill_range(file, 10 * PAGE, PAGE, 'a');
	assert_bytes(file, 0, MIB, 'a');
	ck_assert_int_eq(pc_swapoff(cache, id), 0);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(swap_that_fails_writes_loses_nothing_and_hangs_nobody)
{
	struct file *file = start(PC_TRIM, 0);
	char *data = memset(malloc(MIB), 'a', MIB);
	int fd, good, bad = open("/dev/null", O_RDONLY);
	uint64_t size = 0;
	ssize_t done;

	add_swap(&fd);
	pthread_mutex_lock(&cache->swap->resize_lock);
	swap_grow(cache->swap, 32 * MIB / PAGE);
	pthread_mutex_unlock(&cache->swap->resize_lock);
	good = dup(fd);
	dup2(bad, fd);
	while ((done = file_write(file, size, data, MIB)) > 0)
		size += done;
	ck_assert_int_eq(done, -EBADF);
	assert_bytes(file, 0, size, 'a');

	assert_sound();
	dup2(good, fd);
	fill_range(file, size, 8 * MIB, 'a');
	assert_bytes(file, 0, size + 8 * MIB, 'a');
	free(data);
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(swapoff_moves_pages_on_or_refuses_and_changes_nothing)
{
	struct file *file = start(PC_TRIM, 0);
	int first = add_swap(NULL), second;
	uint64_t swapins;

	fill_range(file, 0, 24 * MIB, 'a');
	read_range(file, 0, 2 * MIB);
	swapins = stats().swapins;
	ck_assert_int_eq(pc_swapoff(cache, first), -ENOSPC);
	ck_assert_uint_eq(stats().swapins, swapins);
	fill_range(file, 24 * MIB, 8 * MIB, 'a');

	second = add_swap(NULL);
	ck_assert_int_eq(pc_swapoff(cache, first), 0);
	ck_assert_int_eq(pc_swapoff(cache, first), -ENOENT);
	assert_bytes(file, 0, 32 * MIB, 'a');
	ck_assert_int_eq(file_truncate(file, 4 * MIB), 0);
	ck_assert_int_eq(pc_swapoff(cache, second), 0);
	ck_assert_uint_eq(file_state(file).resident_pages, 4 * MIB / PAGE);
	set_cache_size(4 * MIB, -EBUSY);
	assert_bytes(file, 0, 4 * MIB, 'a');
	file_close(file);
	stop_cache();
}
END_TEST

START_TEST(a_pinned_file_keeps_the_holes_that_become_data)
{
	struct file *file = start(PC_TRIM, 0);

	add_swap(NULL);
	ck_assert_int_eq(file_truncate(file, PAGE), 0);
	ck_assert_int_eq(pc_pin(file->mapping, 0, PC_TO_END), 0);
	fill_range(file, 0, PAGE, 'a');
	fill_range(file, PAGE, 10, 'a');
	ck_assert_int_eq(pc_allocate(file->mapping, 2 * PAGE, PAGE), 0);
	ck_assert_int_eq(pc_evict(file->mapping), 0);
	ck_assert_uint_eq(file_state(file).pinned_pages, 3);
	ck_assert_uint_eq(file_state(file).swapped_pages, 0);
	file_close(file);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, nothing_but_a_truncate_drops_data, 0, 3);
	tcase_add_test(tests, a_hole_fills_the_cache_but_takes_no_swap);
	tcase_add_loop_test(tests, a_full_cache_refuses_writes_and_still_reads,
			    0, 3);
	tcase_add_test(tests, allocated_space_cannot_be_taken_by_others);
	tcase_add_test(tests,
		       a_damaged_page_is_an_error_and_its_neighbours_are_not);
	tcase_add_test(tests,
		       swap_that_fails_writes_loses_nothing_and_hangs_nobody);
	tcase_add_test(tests,
		       swapoff_moves_pages_on_or_refuses_and_changes_nothing);
	tcase_add_test(tests, a_pinned_file_keeps_the_holes_that_become_data);
}
