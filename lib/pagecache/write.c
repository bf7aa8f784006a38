// SPDX-License-Identifier: MIT
/* Writing: copying into folios, and dirtying them. */
#include <string.h>

#include "cache.h"

/* A stream that has written this much in order will not be back for it. */
#define WRITE_BEHIND_AFTER (32UL << 20)
#define WRITE_BEHIND_PAGES (4 * MIB_PAGES)

struct write {
	struct pc_mapping *mapping;
	const char *data; /* what belongs at `start` */
	uint64_t start, end;
	uint64_t position; /* how far it has come */
	uint64_t previous; /* where the stream's last write ended */
	unsigned long reserved;
};

/*
 * Records which bytes of a busy folio the write is about to dirty. A folio that
 * can take no more extents is written back first. Cannot fail on a clean one.
 */
static int add_extent(struct write *write, struct pc_folio *folio)
{
	struct extent extent = folio_extent(folio, write->position, write->end);
	int err = 0;

	if (write->mapping->cache->scratch)
		return 0;
	while (!err && extents_add(&folio->dirty, extent))
		err = writeback_folios(write->mapping, &folio, 1);
	return err;
}

/* Copies a busy folio's part, and moves on. */
static int copy_in(struct write *write, struct pc_folio *folio)
{
	struct extent part = folio_extent(folio, write->position, write->end);
	int err = add_extent(write, folio);

	if (err)
		return err;
	memcpy(folio_data(&write->mapping->cache->pool, folio) + part.start,
	       write->data + (write->position - write->start),
	       part.end - part.start);
	write->position += part.end - part.start;
	return 0;
}

/* The size comes first: write-back stops at the end of the file. */
static void commit(struct write *write, struct pc_folio **folios,
		   unsigned int count)
{
	raise_size(&write->mapping->size, write->position);
	folios_dirty(write->mapping, folios, count);
}

/* Takes over the reference. */
static int write_folio(struct write *write, struct pc_folio *folio)
{
	struct pc_cache *cache = write->mapping->cache;
	int err;

	folio_lock(folio);
	err = copy_in(write, folio);
	if (!err) {
		commit(write, &folio, 1);
		folio_pin_filled_hole(write->mapping, folio);
	}
	folio_unlock(folio, 0);
	folio_note_use(cache, folio, write->previous, write->start,
		       write->end - write->start);
	folio_put(cache, folio);
	return err;
}

/* Makes folios for whole pages, which need not be read first. */
static int write_new_folios(struct write *write)
{
	struct pc_mapping *mapping = write->mapping;
	struct fill fill;
	int err = fill_begin(mapping, &fill, &write->reserved,
			     page_of(write->position), page_of(write->end));

	if (err || !fill.batch.count)
		return err;
	for (unsigned int i = 0; i < fill.batch.count; i++)
		copy_in(write, fill.batch.folios[i]);
	commit(write, fill.batch.folios, fill.batch.count);
	fill_finish(mapping, &fill, 0);
	folios_put(mapping->cache, fill.batch.folios, fill.batch.count);
	return 0;
}

static int write_step(struct write *write)
{
	unsigned long index = page_of(write->position);
	struct pc_folio *folio = NULL;
	int err = 0;

	if (write->position % PC_PAGE_SIZE || index == page_of(write->end))
		err = fill_page(write->mapping, &write->reserved, index,
				&folio);
	else if (!(folio = lookup_filled(write->mapping, index)))
		err = write_new_folios(write);
	return folio ? write_folio(write, folio) : err;
}

static int write_all(struct write *write)
{
	int err = 0;

	while (write->position < write->end && !err)
		err = write_step(write);
	return err;
}

/* A scratch write takes what space there is, and may come up short. */
static int write_scratch(struct write *write)
{
	struct pc_cache *cache = write->mapping->cache;
	unsigned long end = pages_for(write->end);
	unsigned long claimed =
		scratch_claim(write->mapping, page_of(write->start), &end);
	int err = -ENOSPC;

	if (end > page_of(write->start)) {
		write->end = min_of(write->end, bytes_of(end));
		err = write_all(write);
	}
	swap_unclaim(&cache->swap, claimed);
	return err;
}

static int reserve_and_write(struct write *write)
{
	struct pc_mapping *mapping = write->mapping;
	int err;

	write->reserved = pages_for(write->end) - page_of(write->start);
	err = budget_reserve(mapping->cache, write->reserved);
	if (err)
		return err;
	io_lock_shared(mapping);
	err = mapping->cache->scratch ? write_scratch(write) : write_all(write);
	io_unlock(mapping);
	budget_unreserve(mapping->cache, write->reserved);
	return err;
}

static int throttle_and_write_scratch(struct write *write)
{
	struct pc_cache *cache = write->mapping->cache;
	unsigned long pages = pages_for(write->end) - page_of(write->start);
	int err = swap_throttle(cache, pages);

	if (err)
		return err;
	err = reserve_and_write(write);
	dirty_unclaim(cache, pages);
	return err;
}

static int throttle_and_write(struct write *write)
{
	struct pc_cache *cache = write->mapping->cache;
	/* The folios at either end may reach beyond the write. */
	unsigned long unit = 1UL << cache->max_order;
	unsigned long pages = align_up(pages_for(write->end), unit) -
			      align_down(page_of(write->start), unit);
	int err;

	if (dirty_claim(write->mapping, pages)) {
		err = reserve_and_write(write);
		dirty_unclaim(cache, pages);
		return err;
	}
	err = write_through(write->mapping, write->data, write->start,
			    write->end);
	if (!err)
		write->position = write->end;
	return err;
}

/* Close waits for write-back, so a long stream's should overlap the writer. */
static void write_behind(struct write *write, struct pc_ra_state *ra)
{
	unsigned long end =
		align_down(page_of(write->position), WRITE_BEHIND_PAGES);
	uint64_t run = write->position - write->start;
	unsigned long index;

	if (write->start == write->previous)
		run += load_relaxed(&ra->write_run);
	else
		store_relaxed(&ra->behind_end, page_of(write->start));
	store_relaxed(&ra->write_run, run);

	index = load_relaxed(&ra->behind_end);
	if (run < WRITE_BEHIND_AFTER || index >= end)
		return;
	store_relaxed(&ra->behind_end, end);
	writeback_start(write->mapping, index, end);
}

ssize_t pc_write(struct pc_mapping *mapping, struct pc_ra_state *ra,
		 uint64_t offset, const void *data, size_t length)
{
	struct write write = {
		.mapping = mapping,
		.data = data,
		.start = offset,
		.end = range_end(offset, min_of(length, PC_MAX_IO), INT64_MAX),
		.position = offset,
		.previous = load_relaxed(&ra->write_end),
	};
	bool scratch = mapping->cache->scratch;
	int err;

	if (!length)
		return 0;
	if (write.end <= offset)
		return -EFBIG;
	err = scratch ? throttle_and_write_scratch(&write) :
			throttle_and_write(&write);
	if (write.position == offset)
		return err;

	add_relaxed(&mapping->written,
		    pages_for(write.position) - page_of(offset));
	store_relaxed(&ra->write_end, write.position);
	if (!scratch)
		write_behind(&write, ra);
	return (ssize_t)(write.position - offset);
}
