/* SPDX-License-Identifier: MIT */
/*
 * Reads, writes, readahead and pinning.
 *
 * Every request that may bring pages in takes the same steps, with a `fill`:
 *
 *	fill_begin()		reserves memory, then takes the I/O lock shared
 *	fill_get_folios()	looks the next folios up, or reads them in
 *	fill_end()		unlocks, and returns the memory that is left
 *
 * Memory comes first, because waiting for it may mean waiting for write-back,
 * which needs the I/O lock too.
 */
#ifndef PC_IO_H
#define PC_IO_H

#include "pagecache/writeback/writeback.h"

/* fill.c */
struct fill {
	struct pc_mapping *mapping;
	unsigned long reserved; /* pages */

	/* What the last call returned, each folio with a reference. */
	struct folio_batch batch;
	unsigned long end; /* the index after the last folio */
	bool missed; /* they are new, rather than found */

	/* Between fill_insert() and fill_publish(). */
	unsigned long shadows[PC_MAX_IO_PAGES];
	unsigned long refaults;
};

enum fill_flag {
	FILL_UNUSED = 1 << 0, /* bringing a folio in is not a use of it */
	FILL_NOWAIT = 1 << 1, /* a found folio need not be up to date yet */
};

void fill_begin(struct fill *fill, struct pc_mapping *mapping,
		unsigned long pages);
/* The same, for a caller that has reserved the pages itself. */
void fill_begin_reserved(struct fill *fill, struct pc_mapping *mapping,
			 unsigned long pages);
void fill_end(struct fill *fill);

/*
 * Gets the folio at `index`. If there is none, reads in folios from there until
 * `end` or the next that is cached. On an error the batch is empty.
 */
int fill_get_folios(struct fill *fill, unsigned long index, unsigned long end,
		    unsigned int flags);

typedef int folio_fn(struct pc_folio *folio, void *arg);
/* Gets each folio of [index, end), and calls fn() with that folio locked. */
int fill_for_each(struct fill *fill, unsigned long index, unsigned long end,
		  unsigned int flags, folio_fn *fn, void *arg);

/*
 * The two halves of a miss, for a writer that supplies the data. The first
 * inserts locked folios from `index` until `end` or the next cached folio, so
 * the batch may be empty. The second lists and unlocks them.
 */
int fill_insert(struct fill *fill, unsigned long index, unsigned long end);
void fill_publish(struct fill *fill, unsigned int flags);

/* readahead.c */
/* Notes a read in the readahead state, and starts reading what comes next. */
void readahead_note(struct pc_mapping *mapping, struct pc_ra_state *ra,
		    uint64_t offset, size_t length);

/* write.c */
struct write {
	struct pc_mapping *mapping;
	struct pc_ra_state *ra;
	const char *data; /* what belongs at `start` */
	uint64_t start, end;
	uint64_t position; /* how far it has come */
	uint64_t step_start; /* where it was at write_begin_step() */
	uint64_t previous; /* where the open file's last write ended */
};

static inline unsigned long write_pages(const struct write *write)
{
	return pages_for(write->end) - page_of(write->start);
}

/* Around each change that a write makes. See struct pc_backing_ops. */
int write_begin_step(struct write *write, bool to_storage);
void write_end_step(struct write *write);

/* Copies the data into the cache. The fill has write_pages() reserved. */
int write_to_folios(struct write *write, struct fill *fill);

/* pin.c */
/* Gets the range's folios, and calls pin() on each while it is locked. */
int pin_range_with(struct pc_mapping *mapping, unsigned long index,
		   unsigned long end, folio_fn *pin);

#endif
