// SPDX-License-Identifier: MIT
/* Sets of byte extents: one packed in a word, or several in a sorted array. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "extents.h"
#include "pages.h"

#define FIRST_CAPACITY 4

struct extent_array {
	unsigned int count, capacity;
	struct extent at[];
};

static bool has_array(union extents set)
{
	return set.packed && !(set.packed & 1);
}

static union extents pack(struct extent extent)
{
	return (union extents){ (uint64_t)extent.end << 32 | extent.start << 1 |
				1 };
}

unsigned int extents_count(union extents set)
{
	return has_array(set) ? set.array->count : set.packed != 0;
}

struct extent extents_at(union extents set, unsigned int nth)
{
	if (has_array(set))
		return set.array->at[nth];
	return (struct extent){ (uint32_t)set.packed >> 1, set.packed >> 32 };
}

void extents_clear(union extents *set)
{
	if (has_array(*set))
		free(set->array);
	set->packed = 0;
}

/* A run of neighbours in a set, by their positions. */
struct slice {
	unsigned int first, end;
};

/* The extents that overlap [start, end). If none does, where one would go. */
static struct slice overlapping(union extents set, long start, long end)
{
	unsigned int count = extents_count(set), low = 0, high = count;

	while (low < high) {
		unsigned int middle = (low + high) / 2;

		if (extents_at(set, middle).end <= start)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < count && extents_at(set, high).start < end)
		high++;
	return (struct slice){ low, high };
}

static struct slice in_page(union extents set, unsigned long nth)
{
	return overlapping(set, (long)bytes_of(nth), (long)bytes_of(nth + 1));
}

/* Makes room for one more extent. */
static int grow(union extents *set)
{
	struct extent_array *old = has_array(*set) ? set->array : NULL, *array;
	unsigned int count = extents_count(*set);
	unsigned int capacity = old ? 2 * count : FIRST_CAPACITY;
	struct extent first;

	if (!count || (old && count < old->capacity))
		return 0;
	first = extents_at(*set, 0);
	array = realloc(old, sizeof(*array) + capacity * sizeof(*array->at));
	if (!array)
		return -ENOMEM;
	array->count = count;
	array->capacity = capacity;
	array->at[0] = first;
	set->array = array;
	return 0;
}

/* Makes room for one more extent that starts at this offset. */
static int grow_at(union extents *set, uint32_t offset)
{
	struct slice page = in_page(*set, page_of(offset));

	return page.end - page.first < EXTENTS_PER_PAGE ? grow(set) : -E2BIG;
}

/* Replaces a slice with other extents, for which there is room. */
static void replace(union extents *set, struct slice old,
		    const struct extent *with, unsigned int count)
{
	struct extent_array *array = set->array;

	if (!has_array(*set)) {
		*set = count ? pack(*with) : (union extents){ 0 };
		return;
	}
	memmove(array->at + old.first + count, array->at + old.end,
		(array->count - old.end) * sizeof(*array->at));
	memcpy(array->at + old.first, with, count * sizeof(*with));
	array->count = array->count + count - (old.end - old.first);
}

int extents_add(union extents *set, struct extent extent)
{
	struct slice touching =
		overlapping(*set, extent.start - 1L, extent.end + 1L);

	if (touching.first == touching.end) {
		int err = grow_at(set, extent.start);

		if (err)
			return err;
	} else {
		extent.start = min_of(extent.start,
				      extents_at(*set, touching.first).start);
		extent.end = max_of(extent.end,
				    extents_at(*set, touching.end - 1).end);
	}
	replace(set, touching, &extent, 1);
	return 0;
}

/* Finds the pieces, up to two, that a hole leaves of the slice it overlaps. */
static unsigned int remainders(union extents set, struct slice slice,
			       struct extent hole, struct extent left[2])
{
	uint32_t start = extents_at(set, slice.first).start;
	uint32_t end = extents_at(set, slice.end - 1).end;
	unsigned int count = 0;

	if (start < hole.start)
		left[count++] = (struct extent){ start, hole.start };
	if (end > hole.end)
		left[count++] = (struct extent){ hole.end, end };
	return count;
}

int extents_prepare_remove(union extents *set, struct extent hole)
{
	struct slice slice = overlapping(*set, hole.start, hole.end);
	struct extent left[2];

	if (slice.end - slice.first == 1 &&
	    remainders(*set, slice, hole, left) == 2)
		return grow_at(set, hole.end);
	return 0;
}

void extents_remove(union extents *set, struct extent hole)
{
	struct slice slice = overlapping(*set, hole.start, hole.end);
	struct extent left[2];

	if (slice.first < slice.end)
		replace(set, slice, left, remainders(*set, slice, hole, left));
}

int extents_of_page(union extents set, unsigned int nth, union extents *page)
{
	struct slice slice = in_page(set, nth);

	page->packed = 0;
	for (unsigned int i = 0; i < slice.end - slice.first; i++) {
		struct extent extent = extents_at(set, slice.first + i);

		if (grow(page)) {
			extents_clear(page);
			return -ENOMEM;
		}
		extent.start = excess_of(extent.start, bytes_of(nth));
		extent.end = min_of(extent.end - bytes_of(nth), PC_PAGE_SIZE);
		replace(page, (struct slice){ i, i }, &extent, 1);
	}
	return 0;
}
