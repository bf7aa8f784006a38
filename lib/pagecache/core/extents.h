/* SPDX-License-Identifier: MIT */
/*
 * A set of byte extents within one folio, which records its dirty bytes.
 *
 * The set is one word, and zero is the empty set. A single extent is packed
 * into that word. Two or more need an array on the heap, which the set keeps
 * until extents_clear(). The extents are sorted, and no two touch. The caller
 * does the locking.
 */
#ifndef PC_EXTENTS_H
#define PC_EXTENTS_H

#include <stdbool.h>
#include <stdint.h>

/*
 * No extent may be added in a page that has this many, so that an array takes
 * no more than about 3% of its folio's size.
 */
#define EXTENTS_PER_PAGE 8

struct extent {
	uint32_t start, end;
};

union extents {
	uint64_t packed; /* if odd */
	struct extent_array *array;
};

unsigned int extents_count(union extents set);
struct extent extents_at(union extents set, unsigned int nth);
void extents_clear(union extents *set);

/*
 * Fails, changing nothing, with -ENOMEM, or with -E2BIG if the page has too
 * many extents. Adding to an empty set never fails.
 */
int extents_add(union extents *set, struct extent extent);
/* Makes room, should removing this cut an extent in two. Fails likewise. */
int extents_prepare_remove(union extents *set, struct extent hole);
void extents_remove(union extents *set, struct extent hole);
/* Makes a new set of what lies in the nth page, relative to it. Or -ENOMEM. */
int extents_of_page(union extents set, unsigned int nth, union extents *page);

#endif
