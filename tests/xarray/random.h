/* SPDX-License-Identifier: MIT */
/* Seeded random numbers for the XArray's tests. */
#ifndef TESTS_XARRAY_RANDOM_H
#define TESTS_XARRAY_RANDOM_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Takes SEED from the environment, or makes one up, and prints it. */
static inline unsigned long choose_seed(void)
{
	const char *text = getenv("SEED");
	unsigned long seed =
		text ? strtoul(text, NULL, 0) : (unsigned long)time(NULL);

	printf("SEED=%lu\n", seed);
	fflush(stdout);
	return seed;
}

/* SplitMix64. */
static inline unsigned long random_next(unsigned long *state)
{
	unsigned long z = *state += 0x9e3779b97f4a7c15UL;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9UL;
	z = (z ^ z >> 27) * 0x94d049bb133111ebUL;
	return z ^ z >> 31;
}

#endif
