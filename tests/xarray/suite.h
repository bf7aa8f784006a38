/* SPDX-License-Identifier: MIT */
/* The fixture that the XArray's unit tests share. */
#ifndef TESTS_XARRAY_SUITE_H
#define TESTS_XARRAY_SUITE_H

#include <check.h>
#include <errno.h>

#include "bits.h"
#include "xarray-internal.h"

/* Check's own assertions write to a pipe when they pass: too slow for loops. */
#define expect(cond)                               \
	do {                                       \
		if (!(cond))                       \
			ck_abort_msg("%s", #cond); \
	} while (0)

/*
 * Sanitizers make the random tests many times slower, so they get fewer runs.
 */
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define REGIONS 12
#else
#define REGIONS 100
#endif

/* Each test gets an empty, tracking array in a pool of its own. */
extern struct xa_pool *pool;
extern struct xarray array;

unsigned long random_word(void);
unsigned long random_below(unsigned long limit);

/* A pointer entry. It leads nowhere. */
static inline void *mk_pointer(unsigned long n)
{
	return (void *)((n + 1) * 4);
}

struct xa_pool_stats pool_stats(void);
void expect_sound(struct xarray *xa);
void fill_values(struct xarray *xa, unsigned long first, unsigned long count);
void store_order(struct xarray *xa, unsigned long index, unsigned int order,
		 void *entry);

void add_api_tests(TCase *tests);
void add_cursor_tests(TCase *tests);
void add_defer_tests(TCase *tests);
void add_model_tests(TCase *tests);
void add_pool_tests(TCase *tests);
void add_race_tests(TCase *tests);
void add_replace_tests(TCase *tests);
void add_trim_tests(TCase *tests);

#endif
