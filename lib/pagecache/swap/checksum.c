// SPDX-License-Identifier: MIT
/*
 * The checksum of a swapped page: CRC-32C of each quarter, and then of those
 * four. One CRC over the page would wait three cycles for every word. A sum
 * never outlives its process, so it need not match anyone else's.
 */
#include <string.h>

#include "swap.h"

#define LANES 4
#define LANE_BYTES (PC_PAGE_SIZE / LANES)
#define CASTAGNOLI 0x82f63b78U

typedef uint32_t crc_fn(uint32_t crc, uint64_t word);

static inline __attribute__((always_inline)) uint32_t sum_with(crc_fn *crc,
							       const char *page)
{
	uint32_t lanes[LANES] = { ~0U, ~0U, ~0U, ~0U }, sum = ~0U;

	for (size_t at = 0; at < LANE_BYTES; at += sizeof(uint64_t)) {
#pragma GCC unroll 4
		for (int lane = 0; lane < LANES; lane++) {
			uint64_t word;

			memcpy(&word, page + lane * LANE_BYTES + at,
			       sizeof(word));
			lanes[lane] = crc(lanes[lane], word);
		}
	}
	for (int lane = 0; lane < LANES; lane++)
		sum = crc(sum, lanes[lane]);
	return sum;
}

static uint32_t table[256];

static void make_table(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t crc = byte;

		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CASTAGNOLI : 0);
		table[byte] = crc;
	}
}

static inline uint32_t crc_by_table(uint32_t crc, uint64_t word)
{
	for (int i = 0; i < 8; i++, word >>= 8)
		crc = crc >> 8 ^ table[(crc ^ word) & 0xff];
	return crc;
}

#ifdef __x86_64__
static inline __attribute__((target("sse4.2"))) uint32_t
crc_by_cpu(uint32_t crc, uint64_t word)
{
	return __builtin_ia32_crc32di(crc, word);
}

static __attribute__((target("sse4.2"))) uint32_t sum_by_cpu(const void *page)
{
	return sum_with(crc_by_cpu, page);
}
#endif

uint32_t page_checksum(const void *page)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

#ifdef __x86_64__
	if (__builtin_cpu_supports("sse4.2"))
		return sum_by_cpu(page);
#endif
	pthread_once(&once, make_table);
	return sum_with(crc_by_table, page);
}
