// SPDX-License-Identifier: MIT
/* Writing: copying into folios, and dirtying them. */
#include <string.h>

#include "io.h"

int write_begin_step(struct write *write, bool to_storage)
{
	const struct pc_backing_ops *ops = write->mapping->ops;

	write->step_start = write->position;
	if (!ops || !ops->begin_step)
		return 0;
	return ops->begin_step(write->mapping->owner, to_storage);
}

void write_end_step(struct write *write)
{
	const struct pc_backing_ops *ops = write->mapping->ops;

	if (ops && ops->end_step)
		ops->end_step(write->mapping->owner,
			      write->position - write->step_start);
}

/* Copies a locked folio's part, and moves on. */
static int copy_to_folio(struct write *write, struct pc_folio *folio)
{
	struct extent part = folio_extent(folio, write->position, write->end);
	const struct backing_store *store = write->mapping->cache->store;
	const struct pool *pool = &write->mapping->cache->pool;
	int err = store->write_begin ? store->write_begin(folio, part) : 0;

	if (err)
		return err;
	if (!pool->simulated)
		memcpy(folio_data(pool, folio) + part.start,
		       write->data + (write->position - write->start),
		       part.end - part.start);
	write->position += part.end - part.start;
	return 0;
}

/* The size comes first: write-back stops at the end of the file. */
static void commit_write(struct write *write, struct pc_folio **folios,
			 unsigned int count)
{
	raise_size(&write->mapping->size, write->position);
	write->mapping->cache->store->write_end(write->mapping, folios, count);
}

/* Takes over the reference. */
static int write_folio(struct write *write, struct pc_folio *folio)
{
	struct pc_cache *cache = write->mapping->cache;
	int err;

	folio_lock(folio);
	err = write_begin_step(write, false);
	if (!err) {
		err = copy_to_folio(write, folio);
		if (!err)
			commit_write(write, &folio, 1);
		write_end_step(write);
	}
	folio_unlock(folio, 0);
	folio_mark_accessed(cache, folio, write->previous, write->start,
			    write->end - write->start);
	folio_put(cache, folio);
	return err;
}

/* Makes folios for whole pages, which need not be read first. */
static int write_new_folios(struct write *write, struct fill *fill)
{
	struct folio_batch *batch = &fill->batch;
	int err = fill_insert(fill, page_of(write->position),
			      page_of(write->end));

	if (err || !batch->count)
		return err;
	/* write_begin() cannot fail on a clean folio. */
	for (unsigned int i = 0; i < batch->count; i++)
		copy_to_folio(write, batch->folios[i]);
	commit_write(write, batch->folios, batch->count);
	fill_publish(fill, 0);
	folios_put(write->mapping->cache, batch->folios, batch->count);
	return 0;
}

int write_to_folios(struct write *write, struct fill *fill)
{
	int err = 0;

	while (write->position < write->end && !err) {
		unsigned long index = page_of(write->position);
		struct pc_folio *folio;

		if (write->position % PC_PAGE_SIZE ||
		    index == page_of(write->end)) {
			/* The rest of a partial page has to be read. */
			err = fill_get_folios(fill, index, index + 1,
					      FILL_UNUSED);
			if (!err)
				err = write_folio(write, fill->batch.folios[0]);
		} else if ((folio = lookup_filled(write->mapping, index))) {
			err = write_folio(write, folio);
		} else if (!(err = write_begin_step(write, false))) {
			err = write_new_folios(write, fill);
			write_end_step(write);
		}
	}
	return err;
}

ssize_t pc_write(struct pc_mapping *mapping, struct pc_ra_state *ra,
		 uint64_t offset, const void *data, size_t length)
{
	struct write write = {
		.mapping = mapping,
		.ra = ra,
		.data = data,
		.start = offset,
		.end = range_end(offset, min_of(length, PC_MAX_IO), INT64_MAX),
		.position = offset,
		.previous = load_relaxed(&ra->write_end),
	};
	int err;

	if (!length)
		return 0;
	if (write.end <= offset)
		return -EFBIG;
	err = mapping->cache->store->write(&write);
	if (write.position == offset)
		return err;

	add_relaxed(&mapping->written,
		    pages_for(write.position) - page_of(offset));
	store_relaxed(&ra->write_end, write.position);
	return (ssize_t)(write.position - offset);
}
