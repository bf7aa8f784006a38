// SPDX-License-Identifier: MIT
/* A scratch cache whose swap takes the space for a write, and then fails it. */
#include <fcntl.h>
#include <stdio.h>

#include "../fixture.h"

#define FILE_SIZE (20 * MIB)

static _Atomic int swap_errno;
static _Atomic bool large_blocks;

ssize_t __real_pwritev(int fd, const struct iovec *iov, int count,
		       off_t offset);
ssize_t __wrap_pwritev(int fd, const struct iovec *iov, int count,
		       off_t offset);

ssize_t __wrap_pwritev(int fd, const struct iovec *iov, int count, off_t offset)
{
	int err = large_blocks && fcntl(fd, F_GETFL) & O_DIRECT ? EINVAL :
								  swap_errno;

	if (!err)
		return __real_pwritev(fd, iov, count, offset);
	errno = err;
	return -1;
}

static void start(uint64_t cache_size)
{
	struct pc_config config = quiet_config(cache_size);

	config.scratch = true;
	start_cache(&config);
	swap_errno = 0;
}

/* A file that is all in swap, which from now on is full. */
static struct file *start_full(uint64_t cache_size)
{
	struct file *file;

	start(cache_size);
	add_swap(NULL);
	file = hole_new(0);
	fill_range(file, 0, FILE_SIZE, 'a');
	ck_assert_int_eq(pc_evict(file->mapping), 0);
	swap_errno = ENOSPC;
	return file;
}

static void overwrite_until_refused(struct file *file)
{
	ssize_t done;

	for (uint64_t at = 0; (done = file_write(file, at, "a", 1)) > 0;)
		at += PAGE;
	ck_assert_int_eq(done, -ENOSPC);
}

/* Unaligned, so that each read needs as many pages as one can. */
static long read_all(struct file *file)
{
	assert_bytes(file, 1, FILE_SIZE - 1, 'a');
	return 0;
}

static void stop(struct file *file)
{
	assert_sound();
	file_close(file);
	stop_cache();
}

START_TEST(writers_get_the_error_and_readers_get_the_data)
{
	struct file *file = start_full(8 * MIB);
	struct task readers[3];

	overwrite_until_refused(file);
	for (int i = 0; i < 3; i++)
		task_start(&readers[i], read_all, file);
	for (int i = 0; i < 3; i++)
		task_join(&readers[i]);

	assert_sound();
	swap_errno = 0;
	fill_range(file, 0, FILE_SIZE, 'b');
	stop(file);
}
END_TEST

START_TEST(nothing_else_dirties_the_room_for_reads)
{
	struct file *file = start_full(8 * MIB);

	ck_assert_int_eq(pc_pin(file->mapping, 0, PAGE), 0);
	overwrite_until_refused(file);
	ck_assert_int_eq(pc_pin(file->mapping, 10 * MIB, MIB), -ENOSPC);
	ck_assert_int_eq(pc_allocate(file->mapping, FILE_SIZE, PAGE), -ENOSPC);
	ck_assert_int_eq(file_punch(file, 10 * MIB, 1), -ENOSPC);
	read_all(file);

	/* This edge is dirty already, so space can still be freed. */
	ck_assert_int_eq(file_truncate(file, 100), 0);
	fill_range(file, 0, MIB, 'b');
	stop(file);
}
END_TEST

START_TEST(a_shrink_may_not_take_the_room_for_reads)
{
	struct file *file = start_full(16 * MIB);

	fill_range(file, 0, 8 * MIB, 'a');
	set_cache_size(8 * MIB, -ENOSPC);
	read_all(file);
	stop(file);
}
END_TEST

START_TEST(swap_works_on_a_disk_whose_blocks_are_larger_than_a_slot)
{
	int fd = open(".", O_TMPFILE | O_RDWR | O_DIRECT, 0600);
	struct file *file;

	if (fd < 0) {
		perror("SKIP: no O_DIRECT file in this directory");
		return;
	}
	start(8 * MIB);
	ck_assert_int_gt(pc_swapon(cache, fd), 0);
	large_blocks = true;
	file = hole_new(0);
	fill_range(file, 0, 3 * PAGE, 'a');
	ck_assert_int_eq(pc_evict(file->mapping), 0);
	assert_bytes(file, 0, 3 * PAGE, 'a');
	stop(file);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, writers_get_the_error_and_readers_get_the_data);
	tcase_add_test(tests, nothing_else_dirties_the_room_for_reads);
	tcase_add_test(tests, a_shrink_may_not_take_the_room_for_reads);
	tcase_add_test(
		tests,
		swap_works_on_a_disk_whose_blocks_are_larger_than_a_slot);
}
