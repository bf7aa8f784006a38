// SPDX-License-Identifier: MIT
/*
 * Races in windows too narrow for a gate. The linker diverts a few of the
 * cache's calls to here, where another thread takes its turn in the window.
 */
#include "fixture.h"

enum window {
	NO_WINDOW,
	BEFORE_LOOKUP,
	AFTER_SLOT_LOAD,
	BEFORE_TREE_LOCK,
	AFTER_SIZE_RISES,
	AFTER_FOLIO_UNLOCK,
};

static _Thread_local enum window awaited;
static struct task racer;
static struct file *other;

/* Has `run` called once, when this thread next comes to the window. */
static void race(enum window window, long (*run)(struct file *),
		 struct file *file)
{
	racer = (struct task){ .run = run, .file = file };
	awaited = window;
}

static void pass(enum window window)
{
	if (window != awaited)
		return;
	awaited = NO_WINDOW;
	task_start(&racer, racer.run, racer.file);
	task_join(&racer);
}

static long racer_result(void)
{
	ck_assert(racer.done);
	return racer.result;
}

/* Each of these needs its --wrap in Makemodule.am. */
#define DIVERT(name)                                           \
	__typeof__(name) real_##name __asm__("__real_" #name); \
	__typeof__(name) wrap_##name __asm__("__wrap_" #name)

DIVERT(lookup_run);
DIVERT(xas_load);
DIVERT(xa_lock);
DIVERT(raise_size);
DIVERT(folio_unlock);

unsigned long wrap_lookup_run(struct pc_mapping *mapping, unsigned long index,
			      unsigned long end, struct pc_folio **folios,
			      int *count)
{
	pass(BEFORE_LOOKUP);
	return real_lookup_run(mapping, index, end, folios, count);
}

void *wrap_xas_load(struct xa_state *xas)
{
	void *entry = real_xas_load(xas);

	pass(AFTER_SLOT_LOAD);
	return entry;
}

void wrap_xa_lock(struct xarray *xa)
{
	pass(BEFORE_TREE_LOCK);
	real_xa_lock(xa);
}

void wrap_raise_size(_Atomic uint64_t *size, uint64_t to)
{
	real_raise_size(size, to);
	pass(AFTER_SIZE_RISES);
}

void wrap_folio_unlock(struct pc_folio *folio, unsigned int set)
{
	real_folio_unlock(folio, set);
	pass(AFTER_FOLIO_UNLOCK);
}

/* A file of at most a page, which is resident. */
static struct file *start(uint64_t size)
{
	struct pc_config config = quiet_config(8 * MIB);
	struct file *file;

	start_cache(&config);
	file = file_new(size, PAGE);
	read_range(file, 0, size);
	return file;
}

/* Returns whether the other file did get the same descriptor. */
static long reuse_the_folio(struct file *file)
{
	void *folio = xa_load(&file->mapping->tree, 0);

	reclaim_pages(cache, 1);
	read_range(other, 0, PAGE);
	return xa_load(&other->mapping->tree, 0) == folio;
}

START_TEST(a_reader_is_not_sent_a_folio_that_was_reused_under_it)
{
	struct file *file = start(PAGE);

	other = hole_new(PAGE);
	race(AFTER_SLOT_LOAD, reuse_the_folio, file);
	assert_pattern(file, 0, PAGE);
	ck_assert(racer_result());
	file_close(other);
	file_close(file);
	stop_cache();
}
END_TEST

static long shorten(struct file *file)
{
	return file_truncate(file, 7);
}

START_TEST(a_reader_with_the_old_size_is_not_sent_a_truncates_zeros)
{
	struct file *file = start(PAGE);

	race(BEFORE_LOOKUP, shorten, file);
	ck_assert_int_eq(file_read(file, 0, NULL, PAGE), 7);
	ck_assert_int_eq(racer_result(), 0);
	file_close(file);
	stop_cache();
}
END_TEST

static long pin(struct file *file)
{
	return pc_pin(file->mapping, 0, PC_TO_END);
}

START_TEST(reclaim_spares_a_folio_pinned_after_it_was_chosen)
{
	struct file *file = start(PAGE);

	race(BEFORE_TREE_LOCK, pin, file);
	ck_assert_uint_eq(reclaim_pages(cache, 1), 0);
	ck_assert_int_eq(racer_result(), 0);
	assert_sound();
	file_close(file);
	stop_cache();
}
END_TEST

static long read_last_byte(struct file *file)
{
	char byte = 0;

	file_read(file, pc_size(file->mapping) - 1, &byte, 1);
	return byte;
}

START_TEST(a_reader_that_sees_an_appends_size_sees_its_data)
{
	struct file *file = start(10);

	race(AFTER_SIZE_RISES, read_last_byte, file);
	fill_range(file, 10, 10, 'a');
	ck_assert_int_eq(racer_result(), 'a');
	file_close(file);
	stop_cache();
}
END_TEST

static long write_back(struct file *file)
{
	writeback_mapping(file->mapping);
	return (long)file->stored_size;
}

START_TEST(write_back_that_can_take_an_append_writes_all_of_it)
{
	struct file *file = start(10);

	race(AFTER_FOLIO_UNLOCK, write_back, file);
	fill_range(file, 10, 10, 'a');
	ck_assert_int_eq(racer_result(), 20);
	file_close(file);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests,
		       a_reader_is_not_sent_a_folio_that_was_reused_under_it);
	tcase_add_test(
		tests,
		a_reader_with_the_old_size_is_not_sent_a_truncates_zeros);
	tcase_add_test(tests,
		       reclaim_spares_a_folio_pinned_after_it_was_chosen);
	tcase_add_test(tests, a_reader_that_sees_an_appends_size_sees_its_data);
	tcase_add_test(tests,
		       write_back_that_can_take_an_append_writes_all_of_it);
}
