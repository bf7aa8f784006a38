// SPDX-License-Identifier: MIT
/* Tests eviction order under both policies, and the prediction of more hits. */
#include "../fixture.h"
#include "lru-model.h"

#define CACHE MODEL_CACHE
#define LARGE_ORDER 6

/* A test's index picks its folio size and, past the first two, classic. */
#define TUNED_ONLY 2
#define BOTH_POLICIES 4

static struct model *model;

static void begin(int variant, long size)
{
	free(model);
	model = model_new(variant < TUNED_ONLY ? PC_POLICY_TUNED :
						 PC_POLICY_CLASSIC,
			  variant % 2 * LARGE_ORDER, size);
	srand48(test_seed());
}

static void finish(void)
{
	free(model);
	model = NULL;
}

static void read_at_random(long start, long length, long reads)
{
	while (reads--)
		model_read(model, start + lrand48() % length, 1);
}

/* Reads each new folio once more, `gap` folios later, and then never again. */
static double read_each_twice(long length, long gap)
{
	long start = model_fresh(model, length + gap);
	double hits = 0;

	model_read(model, start, gap);
	for (long i = 0; i < length; i++) {
		model_read(model, start + gap + i, 1);
		hits += model_read(model, start + i, 1);
	}
	return hits / length;
}

/* What may have gone on in the cache before a test's own workload. */
enum past {
	COLD,
	SCANNED,
	ALL_HOT,
	NEARLY_FULL,
	PART_FULL,
	PART_HOT,
	RECENT_REUSE,
	TRUNCATED,
	PASTS
};

static void begin_after(int variant, enum past past)
{
	long old;

	begin(variant, CACHE);
	old = model_fresh(model, CACHE);
	if (past == COLD)
		return;
	if (past == PART_FULL)
		read_at_random(old, CACHE * 3 / 4, 4 * CACHE);
	else if (past == NEARLY_FULL)
		model_passes(model, old, CACHE * 7 / 8, 4);
	else if (past == ALL_HOT || past == PART_HOT)
		model_passes(model, old, CACHE, past == ALL_HOT ? 5 : 1);
	else
		model_scan(model, 2 * CACHE);
	if (past == RECENT_REUSE)
		read_each_twice(4 * CACHE, CACHE / 4);
	if (past == PART_HOT || past == RECENT_REUSE)
		read_at_random(old, CACHE * 2 / 3, 4 * CACHE);
	if (past == TRUNCATED)
		model_truncate(model);
}

START_TEST(hot_third_survives_a_scan)
{
	for (enum past past = 0; past < PASTS; past++) {
		for (int passes = 2; passes <= 3; passes++) {
			long hot;

			begin_after(_i, past);
			hot = model_fresh(model, CACHE / 3);
			model_passes(model, hot, CACHE / 3, passes);
			model_scan(model, 10 * CACHE);
			ck_assert_msg(model_read(model, hot, CACHE / 3) > 95,
				      "lost after past %d and %d passes", past,
				      passes);
		}
	}
}
END_TEST

START_TEST(new_working_set_takes_over_by_refaults)
{
	const long length = CACHE * 4 / 5;

	for (enum past past = 0; past < PASTS; past++) {
		unsigned long before;
		long next;

		begin_after(_i, past);
		model_passes(model, model_fresh(model, length), length, 6);
		before = model->activations;
		next = model_fresh(model, length);
		model_passes(model, next, length, 4);
		ck_assert_msg(model_read(model, next, length) > 95,
			      "no takeover after past %d", past);
		ck_assert_uint_gt(model->activations, before);
	}
}
END_TEST

START_TEST(whole_cache_is_usable)
{
	begin(_i, CACHE);
	model_read(model, 0, CACHE);
	ck_assert_double_eq(model_read(model, 0, CACHE), 100);
}
END_TEST

START_TEST(every_folio_can_be_picked_once)
{
	struct pc_stats seen;

	begin_after(_i, RECENT_REUSE);
	model_stats(model, &seen);
	ck_assert_uint_eq(seen.active_pages + seen.inactive_pages,
			  CACHE << model->order);
	for (long i = 0; i < CACHE; i++)
		ck_assert_int_eq(folio_lru_state(lru_pick(&model->lru)),
				 LRU_ISOLATED);
	ck_assert_ptr_null(lru_pick(&model->lru));
}
END_TEST

START_TEST(putback_is_not_a_use)
{
	struct pc_folio *folio;

	begin_after(_i, SCANNED);
	folio = lru_pick(&model->lru);
	ck_assert(!lru_used_since_pick(folio));
	lru_putback(&model->lru, folio);
	model_scan(model, CACHE);
	ck_assert(!model_has(model, folio - model->folios));
}
END_TEST

START_TEST(use_after_a_pick_is_seen_and_kept)
{
	struct pc_folio *folio;

	begin_after(_i, SCANNED);
	folio = lru_pick(&model->lru);
	lru_touch(&model->lru, folio);
	ck_assert(lru_used_since_pick(folio));
	lru_putback(&model->lru, folio);
	model_scan(model, 2 * CACHE);
	ck_assert_int_eq(folio_lru_state(folio), LRU_ACTIVE);
}
END_TEST

START_TEST(split_keeps_place_uses_and_page_count)
{
	struct pc_folio *head, *tail;
	struct pc_stats seen;

	begin(_i | 1, CACHE);
	model_passes(model, 0, 1, 2);
	head = &model->folios[0];
	tail = &model->folios[1];
	tail->order = --head->order;
	lru_add_tail(&model->lru, head, tail);
	ck_assert_int_eq(folio_lru_state(tail), folio_lru_state(head));
	ck_assert(lru_used_since_pick(tail));
	lru_remove(&model->lru, head);
	model_stats(model, &seen);
	ck_assert_uint_eq(seen.active_pages + seen.inactive_pages,
			  folio_pages(tail));
	ck_assert_ptr_eq(lru_pick(&model->lru), tail);
}
END_TEST

START_TEST(parts_of_a_folio_add_up_to_a_use)
{
	struct pc_folio *folio;

	begin_after(_i | 1, SCANNED);
	folio = lru_pick(&model->lru);
	for (unsigned long i = 0; i < folio_pages(folio); i += 4) {
		ck_assert(!lru_used_since_pick(folio));
		lru_touch_part(&model->lru, folio, 4);
	}
	ck_assert(lru_used_since_pick(folio));
}
END_TEST

static atomic_bool stop_hitting;

static void *hit_everything(void *unused)
{
	for (long i = 0; !atomic_load(&stop_hitting); i++)
		lru_touch(&model->lru, &model->folios[i % 2]);
	return unused;
}

START_TEST(picks_end_while_hits_race_them)
{
	pthread_t thread;

	begin(_i, 2);
	model_read(model, 0, 2);
	atomic_store(&stop_hitting, false);
	ck_assert_int_eq(pthread_create(&thread, NULL, hit_everything, NULL),
			 0);
	for (int i = 0; i < 200000; i++) {
		struct pc_folio *folio = lru_pick(&model->lru);

		lru_add(&model->lru, folio, lru_evict(&model->lru, folio));
	}
	atomic_store(&stop_hitting, true);
	pthread_join(thread, NULL);
	ck_assert(model_has(model, 0) && model_has(model, 1));
}
END_TEST

START_TEST(readahead_waits_for_its_reader)
{
	const long window = CACHE / 4, length = 5 * CACHE;
	long hot, start;

	begin_after(_i, SCANNED);
	hot = model_fresh(model, CACHE / 3);
	model_passes(model, hot, CACHE / 3, 3);
	start = model_fresh(model, length);
	for (long i = 0; i < length; i++) {
		model_read_ahead(model, start + i);
		if (i >= window)
			ck_assert(model_read(model, start + i - window, 1));
	}
	ck_assert_double_gt(model_read(model, hot, CACHE / 3), 95);
}
END_TEST

START_TEST(classic_activates_within_the_active_size)
{
	const long distance = _i ? CACHE / 3 + 5 : CACHE / 3 - 5;
	long victim;

	begin(TUNED_ONLY, CACHE);
	model_passes(model, model_fresh(model, CACHE / 3), CACHE / 3, 2);
	victim = model_fresh(model, 1);
	model_read(model, victim, 1);
	while (model_has(model, victim))
		model_scan(model, 1);
	model_scan(model, distance);
	model_read(model, victim, 1);
	ck_assert_uint_eq(model->activations, !_i);
}
END_TEST

START_TEST(tuned_keeps_a_cacheful_of_a_long_loop)
{
	for (enum past past = 0; past < PASTS; past++) {
		long loop;

		begin_after(_i, past);
		loop = model_fresh(model, 2 * CACHE);
		model_passes(model, loop, 2 * CACHE, 8);
		ck_assert_msg(model_read(model, loop, 2 * CACHE) > 45,
			      "too little kept after past %d", past);
	}
}
END_TEST

START_TEST(tuned_refills_an_emptied_or_grown_cache)
{
	begin_after(_i, TRUNCATED);
	model_read(model, model->fresh, 4 * CACHE);
	ck_assert_double_gt(model_read(model, model->fresh, 4 * CACHE), 24);
	model_resize(model, 2 * CACHE);
	model_read(model, model->fresh, 4 * CACHE);
	ck_assert_double_gt(model_read(model, model->fresh, 4 * CACHE), 48);
}
END_TEST

START_TEST(tuned_lengthens_trials_for_recent_reuse)
{
	begin_after(_i, ALL_HOT);
	read_each_twice(4 * CACHE, CACHE / 4);
	ck_assert_double_gt(read_each_twice(4 * CACHE, CACHE / 4), 95);
}
END_TEST

START_TEST(tuned_does_not_count_unused_readahead_as_a_use)
{
	long position;

	begin_after(_i, SCANNED);
	position = model_fresh(model, 1);
	model_read_ahead(model, position);
	model_scan(model, CACHE);
	ck_assert(!model_read(model, position, 1));
	ck_assert_uint_eq(model->activations, 0);
}
END_TEST

START_TEST(tuned_moves_on_without_shadows)
{
	for (int warned = 0; warned <= 1; warned++) {
		long next;

		begin_after(_i, ALL_HOT);
		model->forgetful = true;
		model->lru.shadowless = warned;
		next = model_fresh(model, CACHE / 2);
		model_passes(model, next, CACHE / 2, warned ? 1 : 80);
		ck_assert_double_gt(model_read(model, next, CACHE / 2), 95);
	}
}
END_TEST

static double sweep(long length, int passes)
{
	long start = model_fresh(model, length);
	double hits = 0;

	for (int pass = 0; pass < passes; pass++)
		for (long i = 0; i < length; i++)
			hits += model_read(
				model, start + (pass % 2 ? length - 1 - i : i),
				1);
	return hits / length / passes;
}

static double sweep_twice_the_cache(void)
{
	return sweep(2 * CACHE, 24);
}

static double sweep_half_as_much_again(void)
{
	return sweep(CACHE * 3 / 2, 12);
}

static double reuse_at_nearly_the_cache(void)
{
	return read_each_twice(40 * CACHE, CACHE * 9 / 20) / 2;
}

START_TEST(tuned_keeps_up_with_lru)
{
	double (*const workloads[])(void) = { sweep_twice_the_cache,
					      sweep_half_as_much_again,
					      reuse_at_nearly_the_cache };

	for (int i = 0; i < 3; i++) {
		double tuned;

		begin(_i, CACHE);
		tuned = workloads[i]();
		free(model);
		model = model_new(PC_POLICY_LRU, _i * LARGE_ORDER, CACHE);
		ck_assert_double_gt(tuned, workloads[i]() - 2);
	}
}
END_TEST

START_TEST(s3fifo_keeps_what_was_used_twice_more_or_came_back)
{
	long hot, once, ghost;

	model = model_new(PC_POLICY_S3FIFO, _i * LARGE_ORDER, CACHE);
	hot = model_fresh(model, 10);
	once = model_fresh(model, 10);
	ghost = model_fresh(model, 10);
	model_passes(model, hot, 10, 3);
	model_passes(model, once, 10, 2);
	model_read(model, ghost, 10);
	model_scan(model, CACHE + CACHE / 2);
	ck_assert_double_eq(model_read(model, ghost, 10), 0);

	model_scan(model, 10 * CACHE);
	ck_assert_double_eq(model_read(model, hot, 10), 100);
	ck_assert_double_eq(model_read(model, ghost, 10), 100);
	ck_assert_double_eq(model_read(model, once, 10), 0);
}
END_TEST

static void loop_workload(void)
{
	model_passes(model, 0, 3 * CACHE, 40);
}

static void uniform_workload(void)
{
	read_at_random(0, 5 * CACHE, 120 * CACHE);
}

static void skewed_workload(void)
{
	for (long i = 0; i < 120 * CACHE; i++)
		read_at_random(0, CACHE / 8 << lrand48() % 8, 1);
}

static double percent_with(const struct pc_stats *seen, uint64_t more_hits)
{
	return 100.0 * (seen->hits + more_hits) / (seen->hits + seen->misses);
}

static struct pc_stats run(int variant, long size, void (*workload)(void))
{
	struct pc_stats seen;

	begin(variant, size);
	workload();
	model_stats(model, &seen);
	return seen;
}

static void check_prediction(int variant, void (*workload)(void))
{
	struct pc_stats seen = run(variant, CACHE, workload);
	const uint64_t more[] = { seen.more_hits_1_5x, seen.more_hits_2x,
				  seen.more_hits_4x };
	const long sizes[] = { CACHE * 3 / 2, CACHE * 2, CACHE * 4 };

	for (int i = 0; i < REFAULT_SIZES; i++) {
		struct pc_stats larger = run(variant, sizes[i], workload);

		ck_assert_double_eq_tol(percent_with(&seen, more[i]),
					percent_with(&larger, 0), 5);
	}
}

START_TEST(prediction_is_within_five_points)
{
	check_prediction(_i, loop_workload);
	check_prediction(_i, uniform_workload);
	check_prediction(_i, skewed_workload);
}
END_TEST

/* Over 100 caches of evictions, so that the ring of epochs goes round. */
START_TEST(distance_counts_pages_still_away)
{
	struct pc_stats seen;

	begin(_i, CACHE);
	model_passes(model, 0, CACHE * 21 / 8, 70);
	model_stats(model, &seen);
	ck_assert_uint_eq(seen.refault_distances[6],
			  seen.misses - (CACHE * 21 / 8 << model->order));
}
END_TEST

START_TEST(scan_promises_nothing)
{
	struct pc_stats seen;

	begin(_i, CACHE);
	model_scan(model, 10 * CACHE);
	model_stats(model, &seen);
	ck_assert_uint_eq(seen.more_hits_4x, 0);
}
END_TEST

START_TEST(resizing_keeps_the_prediction_so_far)
{
	struct pc_stats before = run(_i, CACHE, uniform_workload), after;

	model_resize(model, CACHE / 2);
	model_stats(model, &after);
	ck_assert_uint_gt(before.more_hits_2x, 0);
	ck_assert_uint_eq(after.more_hits_2x, before.more_hits_2x);
}
END_TEST

void add_tests(TCase *tests)
{
	const TTest *const shared[] = {
		hot_third_survives_a_scan,
		new_working_set_takes_over_by_refaults,
		whole_cache_is_usable,
		every_folio_can_be_picked_once,
		putback_is_not_a_use,
		use_after_a_pick_is_seen_and_kept,
		split_keeps_place_uses_and_page_count,
		parts_of_a_folio_add_up_to_a_use,
		picks_end_while_hits_race_them,
		readahead_waits_for_its_reader,
		prediction_is_within_five_points,
		distance_counts_pages_still_away,
		scan_promises_nothing,
		resizing_keeps_the_prediction_so_far,
		NULL,
	};
	const TTest *const tuned[] = {
		tuned_keeps_a_cacheful_of_a_long_loop,
		tuned_refills_an_emptied_or_grown_cache,
		tuned_lengthens_trials_for_recent_reuse,
		tuned_does_not_count_unused_readahead_as_a_use,
		tuned_moves_on_without_shadows,
		tuned_keeps_up_with_lru,
		s3fifo_keeps_what_was_used_twice_more_or_came_back,
		NULL,
	};

	tcase_add_checked_fixture(tests, NULL, finish);
	for (int i = 0; shared[i]; i++)
		tcase_add_loop_test(tests, shared[i], 0, BOTH_POLICIES);
	for (int i = 0; tuned[i]; i++)
		tcase_add_loop_test(tests, tuned[i], 0, TUNED_ONLY);
	tcase_add_loop_test(tests, classic_activates_within_the_active_size, 0,
			    2);
}
