/* SPDX-License-Identifier: MIT */
/* Sizes as people write them. */
#ifndef COMMON_SIZE_H
#define COMMON_SIZE_H

#include <stdint.h>

#define SIZE_TEXT_MAX 16

/*
 * Bytes, or a number with a binary suffix in any letter case: 512m, 1.5G, 2GiB,
 * 2GB. Returns 0, -EINVAL, or -ERANGE above INT64_MAX.
 */
int size_parse(const char *text, uint64_t *bytes);

/* A plain number such as 2 or 0.25, times scale, rounded down. Likewise. */
int decimal_parse(const char *text, uint64_t scale, uint64_t *value);

/* Rounds to "512", "16M" or "1.5G". Returns text. */
char *size_format(char text[SIZE_TEXT_MAX], uint64_t bytes);

/* The same in a buffer that lasts to the end of the caller's block. */
#define SIZE_TEXT(bytes) size_format((char[SIZE_TEXT_MAX]){ 0 }, (bytes))

#endif
