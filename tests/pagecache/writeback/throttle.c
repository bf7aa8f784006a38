// SPDX-License-Identifier: MIT
/* Storage that fails harms only the writers of its own files. */
#include "../fixture.h"

#define LIMIT (4 * MIB)
#define BLOCK (16 * KIB)

static const char block[BLOCK];

static void start(uint64_t dirty_limit)
{
	struct pc_config config = quiet_config(16 * MIB);

	config.max_folio = PAGE;
	config.tunables.dirty_limit = dirty_limit;
	start_cache(&config);
}

static struct file *file_in(uint64_t domain, uint64_t room, int err)
{
	struct file *file = file_new(0, room);

	pc_mapping_set_domain(file->mapping, domain);
	file->write_error = err;
	return file;
}

static uint64_t dirty_bytes(void)
{
	return stats().state.dirty_pages * PAGE;
}

/* Appends until that fails, which must be with the file's own error. */
static void write_until_error(struct file *file)
{
	ssize_t done;

	while ((done = file_write(file, pc_size(file->mapping), block, BLOCK)) >
	       0)
		;
	ck_assert_int_eq(done, file->write_error);
}

/* Writes more than the limit, over cached and new pages alike. */
static void assert_healthy(uint64_t domain)
{
	struct file *file = file_in(domain, 2 * LIMIT, 0);

	fill_range(file, 0, MIB, 'a');
	read_range(file, 0, MIB);
	fill_range(file, 100, 2 * LIMIT - 100, 'b');
	assert_bytes(file, 0, 100, 'a');
	assert_bytes(file, 100, 2 * LIMIT - 100, 'b');
	ck_assert_int_eq(pc_evict(file->mapping), 0);
	assert_bytes(file, 100, 2 * LIMIT - 100, 'b');
	ck_assert_int_eq(pc_check_error(&file->ra, file->mapping), 0);
	file_close(file);
}

/* Whether a write of this domain is cached, and not written through. */
static bool is_cached(uint64_t domain)
{
	struct file *file = file_in(domain, BLOCK, 0);
	bool cached;

	fill_range(file, 0, BLOCK, 'a');
	cached = file_state(file).resident_pages;
	file_close(file);
	return cached;
}

/* The other writer is of another domain, and then of the same. */
START_TEST(others_write_though_the_limit_filled_before_the_first_failure)
{
	struct file *full;

	start(LIMIT);
	full = file_in(1, 2 * LIMIT, 0);
	fill_failing(full, 0, LIMIT, -ENOSPC);
	assert_healthy(_i ? 1 : 2);
	write_until_error(full);
	ck_assert_uint_eq(dirty_bytes(), LIMIT);
	assert_bytes(full, 0, LIMIT, 'a');

	/* The first write after the fault has ended must not hear of it. */
	assert_sound();
	full->write_error = 0;
	fill_range(full, LIMIT, LIMIT, 'b');
	file_close(full);
	stop_cache();
}
END_TEST

START_TEST(new_files_of_a_failing_domain_stop_at_its_share)
{
	struct file *files[100];

	start(LIMIT);
	files[0] = file_in(1, BLOCK, 0);
	fill_failing(files[0], 0, BLOCK, -EDQUOT);
	ck_assert_int_eq(pc_sync_all(cache), -EDQUOT);
	for (uint64_t i = 1; i < 100; i++) {
		files[i] = file_in(1, BLOCK, -EDQUOT);
		ck_assert_int_eq(file_write(files[i], 0, block, BLOCK),
				 i < LIMIT / 4 / BLOCK ? (ssize_t)BLOCK :
							 -EDQUOT);
	}
	ck_assert_uint_eq(dirty_bytes(), LIMIT / 4);
	ck_assert(is_cached(2));
	assert_healthy(2);
	for (int i = 0; i < 100; i++)
		file_close(files[i]);
	stop_cache();
}
END_TEST

/* With no dirty limit of its own, the cache keeps a quarter for reads. */
START_TEST(reads_and_writes_go_on_beside_many_failing_domains)
{
	struct file *files[8], *pinned, *other;

	start(UINT64_MAX);
	pinned = hole_new(6 * MIB);
	ck_assert_int_eq(pc_pin(pinned->mapping, 0, PC_TO_END), 0);
	for (int i = 0; i < 8; i++) {
		files[i] = file_in(10 + i, 16 * MIB, i % 2 ? -EIO : -ENOSPC);
		write_until_error(files[i]);
		ck_assert_uint_le(dirty_bytes(), 6 * MIB);
	}
	assert_healthy(2);
	other = hole_new(32 * MIB);
	read_range(other, 0, 32 * MIB);
	for (int i = 0; i < 8; i++)
		file_close(files[i]);
	file_close(other);
	file_close(pinned);
	stop_cache();
}
END_TEST

/* By a write-back that succeeds, a truncate and a close. */
START_TEST(a_domain_recovers)
{
	struct file *full, *ballast;

	start(LIMIT);
	full = file_in(1, MIB, 0);
	fill_failing(full, 0, MIB, -ENOSPC);
	ck_assert_int_eq(pc_sync_all(cache), -ENOSPC);
	ck_assert(!is_cached(1));

	full->write_error = 0;
	if (_i == 0)
		ck_assert_int_eq(pc_sync_all(cache), 0);
	else if (_i == 1)
		ck_assert_int_eq(file_truncate(full, 0), 0);
	else
		file_close(full);
	ballast = file_in(2, MIB, 0);
	fill_range(ballast, 0, MIB, 'a');
	ck_assert(is_cached(1));
	file_close(ballast);
	if (_i != 2)
		file_close(full);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(
		tests,
		others_write_though_the_limit_filled_before_the_first_failure,
		0, 2);
	tcase_add_test(tests, new_files_of_a_failing_domain_stop_at_its_share);
	tcase_add_test(tests,
		       reads_and_writes_go_on_beside_many_failing_domains);
	tcase_add_loop_test(tests, a_domain_recovers, 0, 3);
}
