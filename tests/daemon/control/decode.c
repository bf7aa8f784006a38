// SPDX-License-Identifier: MIT
/* Tests of the ioctl decoder: its rights, its versions, and random calls. */
#include <check.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "daemon/control/decode.h"

#define FUZZ_CALLS 60000
#define STALE 0xa5

/* The released numbers, which programs have compiled in. */
static const struct promise {
	unsigned int cmd, released_as;
	enum control_object object;
	bool for_anyone;
} promises[] = {
	{ PAGEFS_IOC_INFO, _IOC(_IOC_READ, 0xfc, 0, 16), CONTROL_DIR, true },
	{ PAGEFS_IOC_MOUNT_STATS, _IOC(_IOC_READ, 0xfc, 1, 408), CONTROL_DIR,
	  true },
	{ PAGEFS_IOC_SETTLE, _IO(0xfc, 2), CONTROL_DIR, true },
	{ PAGEFS_IOC_GET, _IOC(_IOC_READ, 0xfc, 3, 4608), CONTROL_DIR, true },
	{ PAGEFS_IOC_FILE_STATS, _IOC(_IOC_READ, 0xfc, 4, 88), CONTROL_FILE,
	  true },
	{ PAGEFS_IOC_MAP, _IOWR(0xfc, 5, char[12312]), CONTROL_FILE, true },
	{ PAGEFS_IOC_ADVISE, _IOW(0xfc, 6, char[24]), CONTROL_FILE, true },
	{ PAGEFS_IOC_WARM, _IOW(0xfc, 7, char[16]), CONTROL_FILE, true },
	{ PAGEFS_IOC_PIN, _IOW(0xfc, 8, char[16]), CONTROL_FILE, false },
	{ PAGEFS_IOC_UNPIN, _IO(0xfc, 9), CONTROL_FILE, false },
	{ PAGEFS_IOC_UNPIN, _IO(0xfc, 9), CONTROL_ROOT, false },
	{ PAGEFS_IOC_EVICT, _IO(0xfc, 10), CONTROL_FILE, true },
	{ PAGEFS_IOC_EVICT, _IO(0xfc, 10), CONTROL_ROOT, false },
	{ PAGEFS_IOC_SYNC, _IO(0xfc, 11), CONTROL_ROOT, true },
	{ PAGEFS_IOC_BUSY, _IOR(0xfc, 12, char[10896]), CONTROL_ROOT, false },
	{ PAGEFS_IOC_RECLAIM, _IOWR(0xfc, 13, char[16]), CONTROL_ROOT, false },
	{ PAGEFS_IOC_SET, _IOWR(0xfc, 14, char[4608]), CONTROL_ROOT, false },
	{ PAGEFS_IOC_SWAPON, _IOWR(0xfc, 15, char[4608]), CONTROL_ROOT, false },
	{ PAGEFS_IOC_SWAPOFF, _IOWR(0xfc, 16, char[4608]), CONTROL_ROOT,
	  false },
	{ PAGEFS_IOC_PRUNE, _IO(0xfc, 17), CONTROL_DIR, false },
	{ PAGEFS_IOC_REFRESH, _IO(0xfc, 18), CONTROL_DIR, true },
	{ PAGEFS_IOC_PIN_DIR, _IO(0xfc, 19), CONTROL_DIR, false },
	{ PAGEFS_IOC_UNPIN_DIR, _IO(0xfc, 20), CONTROL_DIR, false },
	{ PAGEFS_IOC_PIN_RANGE, _IOW(0xfc, 21, char[16]), CONTROL_FILE, false },
	{ PAGEFS_IOC_TRACE, _IOR(0xfc, 22, char[16328]), CONTROL_ROOT, false },
};

#define NR_PROMISES (sizeof(promises) / sizeof(*promises))

static struct control_request input, request;
static unsigned int seed;

static unsigned int resized(unsigned int cmd, size_t size)
{
	return _IOC(_IOC_DIR(cmd), _IOC_TYPE(cmd), _IOC_NR(cmd), size);
}

/* As the kernel would pass it. */
static struct control_call call_of(unsigned int cmd, enum control_object object,
				   bool by_owner)
{
	return (struct control_call){
		.cmd = cmd,
		.in_size = _IOC_DIR(cmd) & _IOC_WRITE ? _IOC_SIZE(cmd) : 0,
		.out_size = _IOC_DIR(cmd) & _IOC_READ ? _IOC_SIZE(cmd) : 0,
		.object = object,
		.by_owner = by_owner,
	};
}

/* The input is on the heap at its exact size, for ASan to guard. */
static int decode(struct control_call call)
{
	void *in = call.in_size ? malloc(call.in_size) : NULL;
	int err;

	if (in)
		memcpy(in, input.bytes, call.in_size);
	call.in = in;
	memset(&request, STALE, sizeof(request));
	err = control_decode(&call, &request);
	free(in);
	return err;
}

static void make_valid_input(unsigned int cmd)
{
	memset(&input, 0, sizeof(input));
	if (_IOC_NR(cmd) == _IOC_NR(PAGEFS_IOC_MAP))
		input.map.cell_pages = 1;
	if (_IOC_NR(cmd) >= _IOC_NR(PAGEFS_IOC_SET))
		input.text.text[0] = '/';
}

static bool all_zero(size_t from, size_t to)
{
	while (from < to && !request.bytes[from])
		from++;
	return from >= to;
}

START_TEST(released_requests_work_for_those_allowed)
{
	const struct promise *p = &promises[_i];

	make_valid_input(p->cmd);
	ck_assert_int_eq(decode(call_of(p->released_as, p->object, true)), 0);
	ck_assert_uint_eq(request.number, _IOC_NR(p->cmd));
	ck_assert_int_eq(decode(call_of(p->cmd, p->object, true)), 0);
	ck_assert_int_eq(decode(call_of(p->cmd, p->object, false)),
			 p->for_anyone ? 0 : -EPERM);
}
END_TEST

START_TEST(newer_programs_work_until_they_use_a_new_field)
{
	const struct promise *p = &promises[_i];
	size_t size = _IOC_SIZE(p->cmd);
	struct control_call call =
		call_of(resized(p->cmd, size + 8), p->object, true);

	make_valid_input(p->cmd);
	ck_assert_int_eq(decode(call), size ? 0 : -EINVAL);
	if (!size)
		return;
	ck_assert(all_zero(size, size + 8));
	input.bytes[size + 7] = 1;
	ck_assert_int_eq(decode(call), call.in_size ? -E2BIG : 0);
	call = call_of(resized(p->cmd, _IOC_SIZE(p->released_as) - 1),
		       p->object, true);
	ck_assert_int_eq(decode(call), -EINVAL);
}
END_TEST

static unsigned int pick(unsigned int choices)
{
	return rand_r(&seed) % choices;
}

static uint64_t awkward_number(void)
{
	return pick(2) ? pick(300) :
			 (1ULL << pick(64)) + pick(3) - 1 - (pick(8) ? 0 : 2);
}

static void spoil_input(void)
{
	uint64_t number = awkward_number();

	switch (pick(8)) {
	case 0:
		memset(input.bytes, 1 + (int)pick(255),
		       pick(sizeof(input.bytes)));
		break;
	case 1:
		input.bytes[pick(sizeof(input.bytes))] = pick(256);
		break;
	default:
		memcpy(input.bytes + 8 * pick(3), &number, sizeof(number));
	}
}

static struct control_call random_call(void)
{
	unsigned int cmd = promises[pick(NR_PROMISES)].cmd;
	struct control_call call;

	make_valid_input(cmd);
	for (int i = pick(4); i; i--)
		spoil_input();
	if (!pick(8))
		cmd = resized(cmd, pick(_IOC_SIZEMASK + 1));
	if (!pick(8))
		cmd ^= 1U << pick(32);
	call = call_of(cmd, 1 << pick(3), pick(2));
	if (!pick(16))
		*(pick(2) ? &call.in_size : &call.out_size) =
			pick(_IOC_SIZEMASK + 1);
	return call;
}

/* What the operations take for granted, said again without the decoder. */
static bool is_safe(const struct control_call *call)
{
	bool on_file = call->object == CONTROL_FILE;
	bool owner_on_root = call->object == CONTROL_ROOT && call->by_owner;
	bool in_range =
		(request.range.offset | request.range.length) >> 63 == 0;
	const struct pagefs_map *map = &request.map;

	switch (request.number) {
	case _IOC_NR(PAGEFS_IOC_INFO):
	case _IOC_NR(PAGEFS_IOC_MOUNT_STATS):
	case _IOC_NR(PAGEFS_IOC_SETTLE):
	case _IOC_NR(PAGEFS_IOC_GET):
	case _IOC_NR(PAGEFS_IOC_REFRESH):
		return true;
	case _IOC_NR(PAGEFS_IOC_PRUNE):
		return call->by_owner;
	case _IOC_NR(PAGEFS_IOC_FILE_STATS):
		return on_file;
	case _IOC_NR(PAGEFS_IOC_MAP):
		return on_file && map->nr_cells <= PAGEFS_MAP_CELLS &&
		       map->cell_pages &&
		       map->first_page + (__uint128_t)map->cell_pages *
						 map->nr_cells <=
			       1ULL << 52;
	case _IOC_NR(PAGEFS_IOC_ADVISE):
		return on_file && in_range && request.advice.advice <= 5 &&
		       request.advice.flags <= 1;
	case _IOC_NR(PAGEFS_IOC_WARM):
		return on_file && in_range;
	case _IOC_NR(PAGEFS_IOC_PIN_DIR):
	case _IOC_NR(PAGEFS_IOC_UNPIN_DIR):
		return !on_file && call->by_owner;
	case _IOC_NR(PAGEFS_IOC_TRACE):
		return owner_on_root;
	case _IOC_NR(PAGEFS_IOC_PIN_RANGE):
	case _IOC_NR(PAGEFS_IOC_PIN):
		return on_file && in_range && call->by_owner;
	case _IOC_NR(PAGEFS_IOC_UNPIN):
		return call->by_owner && call->object != CONTROL_DIR;
	case _IOC_NR(PAGEFS_IOC_EVICT):
		return on_file || owner_on_root;
	case _IOC_NR(PAGEFS_IOC_SYNC):
		return call->object != CONTROL_DIR;
	case _IOC_NR(PAGEFS_IOC_BUSY):
	case _IOC_NR(PAGEFS_IOC_RECLAIM):
		return owner_on_root;
	case _IOC_NR(PAGEFS_IOC_SET):
	case _IOC_NR(PAGEFS_IOC_SWAPON):
	case _IOC_NR(PAGEFS_IOC_SWAPOFF):
		return owner_on_root && !request.text.error[0] &&
		       strnlen(request.text.text, sizeof(request.text.text)) <
			       sizeof(request.text.text);
	default:
		return false;
	}
}

START_TEST(random_calls_are_refused_or_safe)
{
	unsigned int accepted[CONTROL_REQUESTS] = { 0 };

	for (int i = 0; i < FUZZ_CALLS; i++) {
		struct control_call call = random_call();

		if (decode(call))
			continue;
		/* A reply must hold nothing that was in the daemon's memory. */
		if (_IOC_TYPE(call.cmd) != PAGEFS_IOC_TYPE || !is_safe(&call) ||
		    request.reply_size != call.out_size ||
		    !all_zero(call.in_size, call.out_size))
			ck_abort_msg("call %d, %#x, was accepted", i, call.cmd);
		accepted[request.number]++;
	}
	for (size_t i = 0; i < CONTROL_REQUESTS; i++)
		ck_assert_uint_gt(accepted[i], 0);
}
END_TEST

int main(void)
{
	const char *given = getenv("SEED");
	Suite *suite = suite_create("ioctl decoder");
	TCase *tests = tcase_create("all");
	SRunner *runner;
	int failed;

	seed = given ? strtoul(given, NULL, 0) : (unsigned long)time(NULL);
	printf("SEED=%u\n", seed);
	tcase_set_timeout(tests, 120);
	tcase_add_loop_test(tests, released_requests_work_for_those_allowed, 0,
			    NR_PROMISES);
	tcase_add_loop_test(tests,
			    newer_programs_work_until_they_use_a_new_field, 0,
			    NR_PROMISES);
	tcase_add_test(tests, random_calls_are_refused_or_safe);
	suite_add_tcase(suite, tests);
	runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed != 0;
}
