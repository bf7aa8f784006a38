// SPDX-License-Identifier: MIT
/* The checker's random numbers, data and ranges. */
#include <string.h>
#include <sys/param.h>

#include "checker.h"

static uint64_t state;

void random_seed(uint64_t seed)
{
	state = seed;
}

/* SplitMix64. */
static uint64_t next(void)
{
	uint64_t z = state += 0x9e3779b97f4a7c15;

	z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
	z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
	return z ^ (z >> 31);
}

uint64_t random_below(uint64_t limit)
{
	return next() % limit;
}

/* No byte is zero, so that a missed or a stray zeroing always shows. */
void random_fill(unsigned char *data, off_t length)
{
	uint64_t resume = next();

	for (off_t done = 0; done < length; done += sizeof(uint64_t)) {
		uint64_t word = next() | 0x0101010101010101;

		if (length - done >= (off_t)sizeof(word))
			memcpy(data + done, &word, sizeof(word));
		else
			memcpy(data + done, &word, length - done);
	}
	/* The length depends on other processes; later draws must not. */
	state = resume;
}

/* Half the time, moves a position to the edge of a page or folio, or by it. */
static off_t snap(off_t position)
{
	static const off_t units[] = { PAGE, PAGE, 16 * PAGE, 64 * PAGE,
				       512 * PAGE };
	static const int nudges[] = { 0, 0, 0, -1, 1 };

	if (random_below(2))
		return position;
	position -= position % units[random_below(ARRAY_SIZE(units))];
	return position + nudges[random_below(ARRAY_SIZE(nudges))];
}

void random_range(off_t size, off_t *offset, off_t *length)
{
	static const off_t scales[] = { 64,	  PAGE,	     4 * PAGE,
					4 * PAGE, 32 * PAGE, 128 * PAGE,
					MAX_IO };
	off_t span = 1 + random_below(scales[random_below(ARRAY_SIZE(scales))]);
	off_t start, end;

	switch (random_below(8)) {
	case 0: /* Processes meet here, and a marker page lies here. */
		start = random_below(2 * PAGE);
		break;
	case 1:
		start = size - random_below(span + PAGE);
		break;
	default:
		start = snap(random_below(MAX_SIZE));
	}
	start = MIN(MAX(start, 0), MAX_SIZE - 1);
	end = snap(start + span);
	if (end <= start)
		end = start + span;
	*offset = start;
	*length = MIN(MIN(end, MAX_SIZE) - start, MAX_IO);
}
