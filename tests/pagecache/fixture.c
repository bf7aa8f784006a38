// SPDX-License-Identifier: MIT
/* A cache, and files in memory whose I/O can be failed or held up. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#include "fixture.h"

struct pc_cache *cache;
static uint64_t seed;

struct pc_config quiet_config(uint64_t cache_size)
{
	struct pc_config config;

	pc_config_init(&config, cache_size);
	config.tunables.readahead = 0;
	config.tunables.dirty_age_ms = 3600000;
	return config;
}

void start_cache(const struct pc_config *config)
{
	ck_assert_int_eq(pc_cache_new(config, &cache), 0);
}

void assert_sound(void)
{
	ck_assert_pstr_eq(pc_check(cache), NULL);
}

void stop_cache(void)
{
	assert_sound();
	ck_assert_uint_eq(stats().state.resident_pages, 0);
	ck_assert_uint_eq(stats().tree_nodes, 0);
	ck_assert(cds_list_empty(&cache->mappings));
	pc_cache_free(cache);
	cache = NULL;
}

struct pc_stats stats(void)
{
	struct pc_stats now;

	pc_stats(cache, &now);
	return now;
}

void set_cache_size(uint64_t size, int expected)
{
	struct pc_tunables tunables;

	pc_get_tunables(cache, &tunables);
	tunables.cache_size = size;
	ck_assert_int_eq(pc_set_tunables(cache, &tunables), expected);
}

int add_swap(int *fd)
{
	int swap = memfd_create("swap", 0), id = pc_swapon(cache, swap);

	ck_assert_int_gt(id, 0);
	if (fd)
		*fd = swap;
	return id;
}

static void pass_gate(struct gate *gate)
{
	if (!gate->shut)
		return;
	gate->waiting++;
	wait_until(!gate->shut);
	gate->waiting--;
}

static void resize(struct file *file, uint64_t size)
{
	if (file->stored && size > file->stored_size)
		memset(file->stored + file->stored_size, 0,
		       size - file->stored_size);
	file->stored_size = size;
}

/* The data is taken first, so that a gate makes it stale. */
static ssize_t read_stored(void *owner, const struct iovec *iov, int count,
			   uint64_t offset)
{
	struct file *file = owner;
	uint64_t at = offset;

	pthread_mutex_lock(&file->lock);
	for (int i = 0; i < count; i++) {
		size_t length = min_of(iov[i].iov_len,
				       excess_of(file->stored_size, at));

		if (file->stored)
			memcpy(iov[i].iov_base, file->stored + at, length);
		else
			memset(iov[i].iov_base, 0, length);
		at += length;
	}
	pthread_mutex_unlock(&file->lock);
	pass_gate(&file->reads);
	return file->read_error ? file->read_error : (ssize_t)(at - offset);
}

static int write_stored(void *owner, const struct iovec *iov, int count,
			uint64_t offset)
{
	struct file *file = owner;
	int err;

	pass_gate(&file->writes);
	file->write_calls++;
	err = file->good_from && offset >= file->good_from ? 0 :
							     file->write_error;
	pthread_mutex_lock(&file->lock);
	for (int i = 0; i < count && !err; i++) {
		uint64_t end = offset + iov[i].iov_len;

		if (end > file->room)
			abort();
		resize(file, max_of(end, file->stored_size));
		memcpy(file->stored + offset, iov[i].iov_base, iov[i].iov_len);
		offset = end;
	}
	pthread_mutex_unlock(&file->lock);
	return err;
}

static const struct pc_backing_ops storage = { .read = read_stored,
					       .write = write_stored };

char pattern(uint64_t offset)
{
	return (char)(offset / PAGE * 7 + offset % 251 + 1);
}

struct file *hole_new(uint64_t size)
{
	struct file *file = calloc(1, sizeof(*file));

	ck_assert_ptr_nonnull(file);
	pthread_mutex_init(&file->lock, NULL);
	file->stored_size = size;
	file->mapping = pc_mapping_new(cache, cache->swap ? NULL : &storage,
				       file, size);
	pc_ra_init(&file->ra, file->mapping);
	return file;
}

struct file *file_new(uint64_t size, uint64_t room)
{
	struct file *file = hole_new(size);

	file->room = max_of(size, room);
	file->stored = malloc(file->room + 1);
	for (uint64_t at = 0; at < size; at++)
		file->stored[at] = pattern(at);
	return file;
}

void file_close(struct file *file)
{
	pc_mapping_close(file->mapping);
	free(file->stored);
	free(file);
}

struct pc_state file_state(struct file *file)
{
	struct pc_mapping_stats now;

	pc_mapping_stats(file->mapping, &now);
	return now.state;
}

ssize_t file_read(struct file *file, uint64_t offset, void *data, size_t length)
{
	struct pc_folio_vec vec;
	ssize_t got = pc_read(file->mapping, &file->ra, offset, length, &vec);

	if (got < 0)
		return got;
	for (int i = 0; data && i < vec.count; i++)
		data = mempcpy(data, vec.iov[i].iov_base, vec.iov[i].iov_len);
	pc_folio_vec_release(&vec);
	return got;
}

ssize_t file_write(struct file *file, uint64_t offset, const void *data,
		   size_t length)
{
	return pc_write(file->mapping, &file->ra, offset, data, length);
}

struct change {
	struct file *file;
	uint64_t offset, length; /* with no length, a truncate */
};

static int change_stored(void *arg)
{
	struct change *change = arg;
	struct file *file = change->file;

	if (file->change_error)
		return file->change_error;
	pthread_mutex_lock(&file->lock);
	if (!change->length)
		resize(file, change->offset);
	else if (file->stored && change->offset < file->stored_size)
		memset(file->stored + change->offset, 0,
		       min_of(change->length,
			      file->stored_size - change->offset));
	pthread_mutex_unlock(&file->lock);
	return 0;
}

int file_truncate(struct file *file, uint64_t size)
{
	struct change change = { file, size, 0 };

	return pc_truncate(file->mapping, size, change_stored, &change);
}

int file_punch(struct file *file, uint64_t offset, uint64_t length)
{
	struct change change = { file, offset, length };

	return pc_punch(file->mapping, offset, length, change_stored, &change);
}

void read_range(struct file *file, uint64_t offset, uint64_t length)
{
	for (uint64_t done = 0, part; done < length; done += part) {
		part = min_of(length - done, MIB);
		ck_assert_int_eq(file_read(file, offset + done, NULL, part),
				 part);
	}
}

void fill_range(struct file *file, uint64_t offset, uint64_t length, char byte)
{
	char *data = memset(malloc(MIB), byte, min_of(length, MIB));

	for (uint64_t done = 0, part; done < length; done += part) {
		part = min_of(length - done, MIB);
		ck_assert_int_eq(file_write(file, offset + done, data, part),
				 part);
	}
	free(data);
}

void fill_failing(struct file *file, uint64_t offset, uint64_t length, int err)
{
	file->writes.shut = true;
	fill_range(file, offset, length, 'a');
	file->write_error = err;
	file->writes.shut = false;
}

/* Expects the byte, or with NULL the pattern. */
static void assert_content(struct file *file, uint64_t offset, uint64_t length,
			   const char *byte)
{
	char *data = calloc(1, MIB);

	for (uint64_t end = offset + length, part; offset < end;
	     offset += part) {
		part = min_of(end - offset, MIB);
		ck_assert_int_eq(file_read(file, offset, data, part), part);
		if (byte && *data == *byte && !memcmp(data, data + 1, part - 1))
			continue;
		for (uint64_t i = 0; i < part; i++) {
			if (data[i] != (byte ? *byte : pattern(offset + i)))
				ck_abort_msg("byte %lu is wrong", offset + i);
		}
	}
	free(data);
}

void assert_bytes(struct file *file, uint64_t offset, uint64_t length,
		  char byte)
{
	assert_content(file, offset, length, &byte);
}

void assert_pattern(struct file *file, uint64_t offset, uint64_t length)
{
	assert_content(file, offset, length, NULL);
}

static void *task_main(void *arg)
{
	struct task *task = arg;

	task->tid = gettid();
	task->result = task->run(task->file);
	task->done = true;
	return NULL;
}

void task_start(struct task *task, long (*run)(struct file *),
		struct file *file)
{
	*task = (struct task){ .run = run, .file = file };
	ck_assert_int_eq(pthread_create(&task->thread, NULL, task_main, task),
			 0);
}

long task_join(struct task *task)
{
	pthread_join(task->thread, NULL);
	return task->result;
}

/* The state in proc_pid_stat(5), or 0 if the thread has ended. */
static char thread_state(pid_t tid)
{
	char path[64], state = 0;
	FILE *stat;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	stat = fopen(path, "r");
	if (!stat)
		return 0;
	if (fscanf(stat, "%*d (%*[^)]) %c", &state) != 1)
		state = 0;
	fclose(stat);
	return state;
}

void assert_blocked(struct task *task)
{
	/* Several looks in a row, as it may first pass a contended mutex. */
	for (int looks = 0; looks < 5 && !task->done; usleep(200))
		looks = task->tid && thread_state(task->tid) == 'S' ?
				looks + 1 :
				0;
	ck_assert(!task->done);
}

uint64_t test_seed(void)
{
	return seed;
}

/* Knuth's MMIX generator. Its low bits are poor, so they are dropped. */
uint64_t random_below(uint64_t *state, uint64_t limit)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state >> 24) % limit;
}

int main(void)
{
	Suite *suite = suite_create(program_invocation_short_name);
	TCase *tests = tcase_create("cache");
	const char *given = getenv("SEED");
	SRunner *runner;
	int failed;

	seed = given ? strtoull(given, NULL, 0) : (uint64_t)time(NULL);
	printf("SEED=%lu\n", seed);
	fflush(stdout);
	tcase_set_timeout(tests, 120);
	add_tests(tests);
	suite_add_tcase(suite, tests);
	runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
