// SPDX-License-Identifier: MIT
/* Reading: a hit with no lock, and a miss that fills. */
#include <string.h>

#include "cache.h"

/* The bytes of a request that lie inside the file. */
static size_t clip(struct pc_mapping *mapping, uint64_t offset, size_t length)
{
	return min_of(min_of(length, PC_MAX_IO),
		      excess_of(pc_size(mapping), offset));
}

static void view_init(struct pc_view *view, struct pc_cache *cache)
{
	view->cache = cache;
	view->count = 0;
	view->nr_folios = 0;
}

void pc_view_release(struct pc_view *view)
{
	folios_put(view->cache, view->folios, view->nr_folios);
	view_init(view, view->cache);
}

static void view_map(struct pc_view *view, uint64_t offset, size_t length)
{
	for (int i = 0; length; i++) {
		struct pc_folio *folio = view->folios[i];
		size_t skip = offset - bytes_of(folio->index);
		size_t part =
			min_of(length, bytes_of(folio_pages(folio)) - skip);

		iov_append(view->iov, &view->count,
			   folio_data(&view->cache->pool, folio) + skip, part);
		offset += part;
		length -= part;
	}
}

/* Counts the uses of the view's folios from the nth on, which were hits. */
static void note_uses(struct pc_view *view, int n, struct pc_stream *stream,
		      uint64_t offset, size_t length)
{
	uint64_t previous = load_relaxed(&stream->read_end);

	if (load_relaxed(&stream->noreuse))
		return;
	for (; n < view->nr_folios; n++)
		folio_note_use(view->cache, view->folios[n], previous, offset,
			       length);
}

static void count_pages(struct pc_mapping *mapping, unsigned long hits,
			unsigned long misses)
{
	count_event(mapping->cache, EV_HITS, hits);
	count_event(mapping->cache, EV_MISSES, misses);
	if (hits)
		add_relaxed(&mapping->hits, hits);
	if (misses)
		add_relaxed(&mapping->misses, misses);
}

ssize_t pc_read_cached(struct pc_mapping *mapping, struct pc_stream *stream,
		       uint64_t offset, size_t length, struct pc_view *view)
{
	size_t bytes = clip(mapping, offset, length);
	unsigned long first = page_of(offset), end = pages_for(offset + bytes);

	view_init(view, mapping->cache);
	if (!bytes)
		return 0;
	/* The size again: a truncate may have zeroed what we have found. */
	if (lookup_run(mapping, first, end, view->folios, &view->nr_folios) <
		    end ||
	    clip(mapping, offset, length) < bytes) {
		pc_view_release(view);
		return -EAGAIN;
	}
	view_map(view, offset, bytes);
	note_uses(view, 0, stream, offset, length);
	count_pages(mapping, end - first, 0);
	readahead_note(mapping, stream, offset, bytes);
	store_relaxed(&stream->read_end, offset + bytes);
	return (ssize_t)bytes;
}

/* Gathers the folios of a range into a view, reading those that are missing. */
static int gather(struct pc_mapping *mapping, struct pc_stream *stream,
		  unsigned long *reserved, uint64_t offset, size_t bytes,
		  struct pc_view *view)
{
	unsigned long index = page_of(offset), end = pages_for(offset + bytes);
	unsigned long misses = 0;
	struct fill fill;

	while (index < end) {
		struct pc_folio *folio = lookup_filled(mapping, index);
		int n = view->nr_folios, err;

		if (folio) {
			view->folios[view->nr_folios++] = folio;
			index = lookup_run(mapping, folio_end(folio), end,
					   view->folios, &view->nr_folios);
			note_uses(view, n, stream, offset, bytes);
			continue;
		}
		err = fill_read(mapping, &fill, reserved, index, end, 0);
		if (err)
			return err;
		memcpy(view->folios + n, fill.batch.folios,
		       fill.batch.count * sizeof(*view->folios));
		view->nr_folios += (int)fill.batch.count;
		misses += fill.end - index;
		index = fill.end;
	}
	count_pages(mapping, end - page_of(offset) - misses, misses);
	return 0;
}

static ssize_t read_missing(struct pc_mapping *mapping,
			    struct pc_stream *stream, uint64_t offset,
			    size_t bytes, struct pc_view *view)
{
	unsigned long reserved = pages_for(offset + bytes) - page_of(offset);
	int err = 0;

	/*
	 * This fails if swap does while other requests hold all the clean
	 * pages. swap_throttle() sees to it that enough of those come back.
	 */
	while (budget_reserve(mapping->cache, reserved))
		;
	readahead_note(mapping, stream, offset, bytes);

	io_lock_shared(mapping);
	bytes = clip(mapping, offset, bytes);
	if (bytes)
		err = gather(mapping, stream, &reserved, offset, bytes, view);
	io_unlock(mapping);
	budget_unreserve(mapping->cache, reserved);

	if (err) {
		pc_view_release(view);
		return err;
	}
	view_map(view, offset, bytes);
	store_relaxed(&stream->read_end, offset + bytes);
	return (ssize_t)bytes;
}

ssize_t pc_read(struct pc_mapping *mapping, struct pc_stream *stream,
		uint64_t offset, size_t length, struct pc_view *view)
{
	ssize_t bytes = pc_read_cached(mapping, stream, offset, length, view);

	if (bytes != -EAGAIN)
		return bytes;
	return read_missing(mapping, stream, offset,
			    clip(mapping, offset, length), view);
}
