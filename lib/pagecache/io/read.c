// SPDX-License-Identifier: MIT
/* Reading: a hit with no lock, and a miss that fills. */
#include <string.h>

#include "io.h"

/* The bytes of a request that lie inside the file. */
static size_t bytes_in_file(struct pc_mapping *mapping, uint64_t offset,
			    size_t length)
{
	return min_of(min_of(length, PC_MAX_IO),
		      excess_of(pc_size(mapping), offset));
}

static void vec_init(struct pc_folio_vec *vec, struct pc_cache *cache)
{
	vec->cache = cache;
	vec->count = 0;
	vec->nr_folios = 0;
}

void pc_folio_vec_release(struct pc_folio_vec *vec)
{
	folios_put(vec->cache, vec->folios, vec->nr_folios);
	vec_init(vec, vec->cache);
}

static void vec_map(struct pc_folio_vec *vec, uint64_t offset, size_t length)
{
	for (int i = 0; length; i++) {
		struct pc_folio *folio = vec->folios[i];
		size_t skip = offset - bytes_of(folio->index);
		size_t part =
			min_of(length, bytes_of(folio_pages(folio)) - skip);

		iov_append(vec->iov, &vec->count,
			   folio_data(&vec->cache->pool, folio) + skip, part);
		offset += part;
		length -= part;
	}
}

/*
 * Counts the uses of the folio vector's folios from the nth on, which were
 * hits.
 */
static void note_uses(struct pc_folio_vec *vec, int n, struct pc_ra_state *ra,
		      uint64_t offset, size_t length)
{
	uint64_t previous = load_relaxed(&ra->read_end);

	if (load_relaxed(&ra->noreuse))
		return;
	for (; n < vec->nr_folios; n++)
		folio_mark_accessed(vec->cache, vec->folios[n], previous,
				    offset, length);
}

static void count_read(struct pc_mapping *mapping, uint64_t offset,
		       size_t bytes, unsigned long misses)
{
	unsigned long hits =
		pages_for(offset + bytes) - page_of(offset) - misses;

	count_event(mapping->cache, EV_SERVED_BYTES, bytes);
	if (hits) {
		PROBE(hit, mapping, page_of(offset), hits);
		count_event(mapping->cache, EV_HITS, hits);
		add_relaxed(&mapping->hits, hits);
	}
	if (misses) {
		PROBE(miss, mapping, page_of(offset), misses);
		count_event(mapping->cache, EV_MISSES, misses);
		add_relaxed(&mapping->misses, misses);
	}
}

ssize_t pc_read_cached(struct pc_mapping *mapping, struct pc_ra_state *ra,
		       uint64_t offset, size_t length, struct pc_folio_vec *vec)
{
	size_t bytes = bytes_in_file(mapping, offset, length);
	unsigned long first = page_of(offset), end = pages_for(offset + bytes);

	vec_init(vec, mapping->cache);
	if (!bytes)
		return 0;
	/* The size again: a truncate may have zeroed what we have found. */
	if (lookup_run(mapping, first, end, vec->folios, &vec->nr_folios) <
		    end ||
	    bytes_in_file(mapping, offset, length) < bytes) {
		pc_folio_vec_release(vec);
		return -EAGAIN;
	}
	vec_map(vec, offset, bytes);
	note_uses(vec, 0, ra, offset, length);
	count_read(mapping, offset, bytes, 0);
	readahead_note(mapping, ra, offset, bytes);
	store_relaxed(&ra->read_end, offset + bytes);
	return (ssize_t)bytes;
}

/* Gets the folios of a range into a vector, reading those that are missing. */
static int get_read_folios(struct fill *fill, struct pc_ra_state *ra,
			   uint64_t offset, size_t bytes,
			   struct pc_folio_vec *vec)
{
	unsigned long index = page_of(offset), end = pages_for(offset + bytes);
	unsigned long misses = 0;

	while (index < end) {
		int n = vec->nr_folios,
		    err = fill_get_folios(fill, index, end, 0);

		if (err)
			return err;
		memcpy(vec->folios + n, fill->batch.folios,
		       fill->batch.count * sizeof(*vec->folios));
		vec->nr_folios += (int)fill->batch.count;
		if (fill->missed) {
			misses += fill->end - index;
			index = fill->end;
		} else {
			index = lookup_run(fill->mapping, fill->end, end,
					   vec->folios, &vec->nr_folios);
			note_uses(vec, n, ra, offset, bytes);
		}
	}
	count_read(fill->mapping, offset, bytes, misses);
	return 0;
}

static ssize_t read_missing(struct pc_mapping *mapping, struct pc_ra_state *ra,
			    uint64_t offset, size_t bytes,
			    struct pc_folio_vec *vec)
{
	unsigned long reserved = pages_for(offset + bytes) - page_of(offset);
	struct fill fill;
	int err = 0;

	/* Reserve first, so that readahead cannot take the last free pages. */
	budget_reserve(mapping->cache, reserved);
	readahead_note(mapping, ra, offset, bytes);

	fill_begin_reserved(&fill, mapping, reserved);
	bytes = bytes_in_file(mapping, offset, bytes);
	if (bytes)
		err = get_read_folios(&fill, ra, offset, bytes, vec);
	fill_end(&fill);

	if (err) {
		pc_folio_vec_release(vec);
		return err;
	}
	vec_map(vec, offset, bytes);
	store_relaxed(&ra->read_end, offset + bytes);
	return (ssize_t)bytes;
}

ssize_t pc_read(struct pc_mapping *mapping, struct pc_ra_state *ra,
		uint64_t offset, size_t length, struct pc_folio_vec *vec)
{
	ssize_t bytes = pc_read_cached(mapping, ra, offset, length, vec);

	if (bytes != -EAGAIN)
		return bytes;
	return read_missing(mapping, ra, offset,
			    bytes_in_file(mapping, offset, length), vec);
}
