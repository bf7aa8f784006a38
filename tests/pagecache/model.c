// SPDX-License-Identifier: MIT
/*
 * Random operations on a small cache, compared with a plain array.
 *
 * Each worker has a file and its model, so the results are exact while they
 * fight over memory. Meddlers read all the files, and steer the cache.
 *
 * A worker also plays a second party, who changes bytes in storage behind the
 * cache. Write-back must never undo those. The cache may serve either value, so
 * the model holds the old one, and the second party only flips FOREIGN_BIT.
 */
#include <xarray-internal.h>

#include "fixture.h"

#define FILE_ROOM (10 * MIB)
#define WORKERS 4
/* Set in no byte that is written through the cache. */
#define FOREIGN_BIT 0x80
/* ThreadSanitizer looks at every byte that is copied. */
#ifdef __SANITIZE_THREAD__
#define STEPS 200
#else
#define STEPS 800
#endif

struct variant {
	unsigned int strategy;
	unsigned int policy;
	uint64_t max_folio;
	bool scratch;
};

static const struct variant variants[] = {
	{ PC_TRIM, PC_POLICY_TUNED, 256 * KIB, false },
	{ PC_TRIM, PC_POLICY_CLASSIC, PAGE, false },
	{ PC_BATCH, PC_POLICY_S3FIFO, MIB, false },
	{ PC_ENTRY, PC_POLICY_LRU, 16 * KIB, false },
	{ PC_TRIM, PC_POLICY_TUNED, PAGE, true },
	{ PC_BATCH, PC_POLICY_CLASSIC, PAGE, true },
};

struct worker {
	pthread_t thread;
	struct file *file;
	char *model, *buffer;
	char *foreign; /* FOREIGN_BIT where storage must have it */
	char *pending; /* set where the cache may yet write back */
	uint64_t size, random;
	uint64_t offset; /* of the last step */
	int steps;
	bool may_fail; /* for want of memory, and then with nothing changed */
};

static struct worker workers[WORKERS];
static _Atomic bool finished;

/* Often on a boundary of some size, or just off one. */
static uint64_t pick(uint64_t *random, uint64_t limit)
{
	static const uint64_t units[] = { 1, 1, PAGE, PAGE, 64 * KIB, MIB };
	uint64_t n = align_down(random_below(random, limit),
				units[random_below(random, 6)]);

	return n && !random_below(random, 8) ? n - 1 : n;
}

static uint64_t pick_length(uint64_t *random, uint64_t offset, uint64_t limit)
{
	if (random_below(random, 2))
		limit = 3 * PAGE;
	return min_of(max_of(pick(random, limit + 1), 1), FILE_ROOM - offset);
}

static bool succeeded(struct worker *worker, long result)
{
	if (result < 0 && !(worker->may_fail && result == -ENOMEM))
		ck_abort_msg("an operation failed with %ld", result);
	return result >= 0;
}

/* Compares with the model. A foreign byte may be served old or new. */
static bool matches(struct worker *worker, uint64_t offset, size_t length)
{
	const char *model = worker->model + offset;

	for (size_t at = 0; at < length; at += PAGE) {
		size_t end = min_of(at + PAGE, length);

		if (!memcmp(worker->buffer + at, model + at, end - at))
			continue;
		for (size_t i = at; i < end; i++) {
			if ((worker->buffer[i] &
			     ~worker->foreign[offset + i]) != model[i])
				return false;
		}
	}
	return true;
}

static void do_read(struct worker *worker, uint64_t offset, size_t length)
{
	ssize_t got = file_read(worker->file, offset, worker->buffer, length);

	if (succeeded(worker, got) &&
	    ((size_t)got != min_of(length, excess_of(worker->size, offset)) ||
	     !matches(worker, offset, got)))
		ck_abort_msg("wrong data in %zu bytes at %lu", length, offset);
}

static void do_write(struct worker *worker, uint64_t offset, size_t length)
{
	ssize_t done;

	for (size_t at = 0; at < length; at += 1000)
		memset(worker->buffer + at,
		       1 + (int)random_below(&worker->random, FOREIGN_BIT - 1),
		       min_of(length - at, 1000));
	done = file_write(worker->file, offset, worker->buffer, length);
	if (!succeeded(worker, done))
		return;
	if ((size_t)done != length && !worker->may_fail)
		ck_abort_msg("a short write");
	memcpy(worker->model + offset, worker->buffer, done);
	memset(worker->foreign + offset, 0, done);
	memset(worker->pending + offset, 1, done);
	worker->size = max_of(worker->size, offset + done);
}

/* Many short writes close together, which leave gaps within pages. */
static void do_scatter(struct worker *worker, uint64_t offset)
{
	uint64_t span = random_below(&worker->random, 2) ? PAGE : 16 * PAGE;

	offset = min_of(offset, FILE_ROOM - span - 64);
	for (int i = 0; i < 16; i++)
		do_write(worker, offset + random_below(&worker->random, span),
			 1 + random_below(&worker->random, 64));
}

/* The second party leaves alone the bytes that the cache may yet write. */
static void do_foreign_write(struct worker *worker, uint64_t offset,
			     size_t length)
{
	struct file *file = worker->file;

	if (cache->swap)
		return;
	pthread_mutex_lock(&file->lock);
	for (uint64_t at = offset;
	     at < min_of(offset + length, file->stored_size); at++) {
		if (worker->pending[at])
			continue;
		worker->foreign[at] = (char)FOREIGN_BIT;
		file->stored[at] = (char)(file->stored[at] | FOREIGN_BIT);
	}
	pthread_mutex_unlock(&file->lock);
}

static void zero_model(struct worker *worker, uint64_t offset, uint64_t length)
{
	memset(worker->model + offset, 0, length);
	memset(worker->foreign + offset, 0, length);
	memset(worker->pending + offset, 0, length);
}

static void do_truncate(struct worker *worker, uint64_t size)
{
	if (!succeeded(worker, file_truncate(worker->file, size)))
		return;
	zero_model(worker, size, excess_of(worker->size, size));
	worker->size = size;
}

static void do_punch(struct worker *worker, uint64_t offset, uint64_t length)
{
	/* The last byte may stay dirty, to tell storage the size. */
	uint64_t last = excess_of(worker->size, 1);
	char pending = worker->pending[last];

	if (succeeded(worker, file_punch(worker->file, offset, length)))
		zero_model(worker, offset, length);
	worker->pending[last] = pending;
}

static void do_peek(struct worker *worker, uint64_t index)
{
	if (succeeded(worker,
		      pc_peek(worker->file->mapping, index, worker->buffer)) &&
	    !matches(worker, index * PAGE, PAGE))
		ck_abort_msg("wrong data in a peek at page %lu", index);
}

static bool storage_matches(struct worker *worker)
{
	const char *stored = worker->file->stored;

	for (uint64_t at = 0; at < worker->size; at += PAGE) {
		uint64_t end = min_of(at + PAGE, worker->size);

		if (!memchr(worker->foreign + at, FOREIGN_BIT, end - at) &&
		    !memcmp(stored + at, worker->model + at, end - at))
			continue;
		for (uint64_t i = at; i < end; i++) {
			if (stored[i] !=
			    (worker->model[i] | worker->foreign[i]))
				return false;
		}
	}
	return true;
}

static void do_sync(struct worker *worker)
{
	struct file *file = worker->file;

	if (!succeeded(worker, pc_sync(file->mapping, 0, PC_TO_END)) ||
	    cache->swap)
		return;
	pthread_mutex_lock(&file->lock);
	if (pc_is_dirty(file->mapping) || file->stored_size != worker->size ||
	    !storage_matches(worker))
		ck_abort_msg("storage is wrong after a sync");
	pthread_mutex_unlock(&file->lock);
	memset(worker->pending, 0, worker->size);
}

static void steer(struct pc_mapping *mapping, uint64_t *random)
{
	uint64_t offset = pick(random, FILE_ROOM);
	uint64_t length = pick_length(random, offset, 3 * MIB);

	switch (random_below(random, 12)) {
	case 0:
		pc_reclaim(cache, length / PAGE);
		break;
	case 1:
		pc_willneed(mapping, offset, length);
		break;
	case 2:
		pc_warm(mapping, offset, length);
		break;
	case 3:
		pc_pin(mapping, offset, length);
		break;
	case 4:
	case 5:
		pc_unpin(mapping);
		break;
	case 6:
		if (!random_below(random, 4))
			pc_evict(mapping);
		break;
	default:
		pc_dontneed(mapping, offset, length);
	}
}

static void step(struct worker *worker)
{
	uint64_t *random = &worker->random;
	uint64_t offset = pick(random, FILE_ROOM);
	uint64_t dice = random_below(random, 100);
	size_t length;

	/* Often near the last step, so that operations meet within a folio. */
	if (!random_below(random, 3))
		offset = (worker->offset + random_below(random, PAGE)) %
			 FILE_ROOM;
	worker->offset = offset;
	length = pick_length(random, offset, MIB);
	if (dice < 35)
		do_read(worker, offset, length);
	else if (dice < 42)
		for (int i = 0; i < 6 && offset < FILE_ROOM; i++)
			do_read(worker, offset += length, length);
	else if (dice < 69)
		do_write(worker, offset, length);
	else if (dice < 75)
		do_scatter(worker, offset);
	else if (dice < 79)
		do_truncate(worker, offset);
	else if (dice < 85)
		do_punch(worker, offset, length);
	else if (dice < 87)
		do_peek(worker, offset / PAGE);
	else if (dice < 89)
		do_sync(worker);
	else
		steer(worker->file->mapping, random);
	/* Beside what has just been cached, written or zeroed. */
	if (!random_below(random, 4))
		do_foreign_write(worker,
				 excess_of(offset, random_below(random, PAGE)),
				 PAGE);
}

static void *work(void *arg)
{
	struct worker *worker = arg;

	while (worker->steps--)
		step(worker);
	return NULL;
}

/* What these read cannot be foretold, but they must not disturb the others. */
static void *read_all(void *arg)
{
	uint64_t random = test_seed() + 100;

	while (!finished) {
		struct file *file =
			workers[random_below(&random, WORKERS)].file;
		uint64_t offset = pick(&random, FILE_ROOM);

		if (file_read(file, offset, NULL,
			      pick_length(&random, offset, MIB)) < 0)
			ck_abort_msg("a read failed");
		if (!random_below(&random, 16))
			steer(file->mapping, &random);
	}
	return arg;
}

static void *retune(void *arg)
{
	uint64_t random = test_seed() + 200;
	int swap = *(int *)arg;

	while (!finished) {
		struct pc_tunables tunables;
		int err, old = swap;

		usleep(20000);
		pc_get_tunables(cache, &tunables);
		tunables.cache_size = 6 * MIB + pick(&random, 10 * MIB);
		tunables.shadow_limit = pick(&random, 64 * KIB);
		err = pc_set_tunables(cache, &tunables);
		ck_assert(!err || err == -EBUSY);
		if (cache->swap && !random_below(&random, 4)) {
			swap = add_swap(NULL);
			ck_assert_int_eq(pc_swapoff(cache, old), 0);
		}
	}
	return NULL;
}

static int set_up(const struct variant *variant, int count, int steps)
{
	struct pc_config config;

	pc_config_init(&config, 8 * MIB);
	config.tunables.strategy = variant->strategy;
	config.tunables.dirty_age_ms = 20;
	config.policy = variant->policy;
	config.max_folio = variant->max_folio;
	config.scratch = variant->scratch;
	start_cache(&config);
	for (int i = 0; i < count; i++)
		workers[i] = (struct worker){
			.file = file_new(0, FILE_ROOM),
			.model = calloc(1, FILE_ROOM + 2 * MIB),
			.foreign = calloc(1, FILE_ROOM + 2 * MIB),
			.pending = calloc(1, FILE_ROOM),
			.buffer = aligned_alloc(PAGE, MIB),
			.random = test_seed() * WORKERS + i,
			.steps = steps,
		};
	return variant->scratch ? add_swap(NULL) : 0;
}

static void tear_down(int count)
{
	assert_sound();
	for (struct worker *w = workers; w < workers + count; w++) {
		for (uint64_t at = 0; at < FILE_ROOM; at += MIB)
			do_read(w, at, MIB);
		do_sync(w);
		file_close(w->file);
		free(w->model);
		free(w->foreign);
		free(w->pending);
		free(w->buffer);
	}
	stop_cache();
}

START_TEST(one_thread_matches_the_model)
{
	set_up(&variants[_i], 1, 0);
	for (int i = 0; i < STEPS; i++) {
		step(workers);
		if (i % 20 == 0)
			assert_sound();
	}
	tear_down(1);
}
END_TEST

START_TEST(a_failed_node_allocation_changes_nothing)
{
	set_up(&variants[_i], 1, 0);
	workers->may_fail = true;
	for (int i = 0; i < STEPS; i++) {
		xa_pool_fail_after(cache->nodes,
				   (long)random_below(&workers->random, 3));
		step(workers);
		if (i % 20 == 0)
			assert_sound();
	}
	xa_pool_fail_after(cache->nodes, -1);
	workers->may_fail = false;
	tear_down(1);
}
END_TEST

START_TEST(racing_threads_match_their_models)
{
	const char *steps = getenv("STEPS");
	int swap = set_up(&variants[_i], WORKERS,
			  steps ? (int)strtol(steps, NULL, 0) : STEPS);
	pthread_t reader, tuner;

	pthread_create(&reader, NULL, read_all, NULL);
	pthread_create(&tuner, NULL, retune, &swap);
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&workers[i].thread, NULL, work, &workers[i]);
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i].thread, NULL);
	finished = true;
	pthread_join(reader, NULL);
	pthread_join(tuner, NULL);
	finished = false;
	ck_assert_uint_gt(stats().evictions, 0);
	tear_down(WORKERS);
}
END_TEST

void add_tests(TCase *tests)
{
	int count = sizeof(variants) / sizeof(*variants);

	tcase_add_loop_test(tests, one_thread_matches_the_model, 0, count);
	tcase_add_loop_test(tests, a_failed_node_allocation_changes_nothing, 0,
			    count);
	tcase_add_loop_test(tests, racing_threads_match_their_models, 0, count);
}
