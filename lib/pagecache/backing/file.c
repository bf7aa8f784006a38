// SPDX-License-Identifier: MIT
/*
 * The backing store of an ordinary cache: each mapping has a file.
 *
 * Eviction leaves a shadow, which holds no data. A folio's private word is the
 * set of its dirty bytes, and write-back sends the file only those.
 */
#include <string.h>

#include "backing.h"

/* A writer that has written this much in order will not be back for it. */
#define WRITE_BEHIND_AFTER (32UL << 20)
#define WRITE_BEHIND_PAGES (4 * MIB_PAGES)

static int file_init(struct pc_cache *cache, const struct pc_config *config)
{
	cache->max_order = log2_floor(page_of(config->max_folio));
	return 0;
}

/* Data that its file refuses has to fit a smaller cache with room to spare. */
static int file_resize(struct pc_cache *cache,
		       const struct pc_tunables *tunables)
{
	unsigned long pages = page_of(tunables->cache_size);

	if (pages < cache_pages(cache) &&
	    read_state(cache->state, NR_DIRTY) > pages / 4) {
		int err = pc_sync_all(cache);

		if (err && read_state(cache->state, NR_DIRTY) > pages / 4)
			return err;
	}
	return budget_resize(cache, pages);
}

static void file_uncount_values(const struct xa_tally *values,
				struct state_delta *delta)
{
	delta->n[NR_SHADOW] -= values->indices;
	delta->n[NR_SHADOW_ENTRIES] -= values->entries;
}

static unsigned long file_replace_values(struct pc_folio *folio,
					 unsigned long first,
					 const struct xa_tally *values,
					 struct state_delta *delta)
{
	(void)folio;
	file_uncount_values(values, delta);
	return first;
}

static unsigned long file_evict_folio(struct pc_folio *folio,
				      unsigned long shadow,
				      struct state_delta *delta)
{
	if (shadow) {
		delta->n[NR_SHADOW] += folio_pages(folio);
		delta->n[NR_SHADOW_ENTRIES]++;
	}
	return shadow;
}

static void file_release_folios(struct pc_cache *cache,
				struct pc_folio **folios, unsigned int count,
				struct state_delta *delta)
{
	(void)cache;
	(void)delta;
	for (unsigned int i = 0; i < count; i++)
		extents_clear(&folios[i]->dirty);
}

static int file_read_folios(struct pc_mapping *mapping,
			    struct folio_batch *batch)
{
	struct iovec iov[PC_MAX_IO_PAGES];
	struct pc_cache *cache = mapping->cache;
	uint64_t began = cache->pool.simulated ? 0 : monotonic_ns();
	int count = 0;
	ssize_t got;

	for (unsigned int i = 0; i < batch->count; i++)
		iov_append(iov, &count,
			   folio_data(&mapping->cache->pool, batch->folios[i]),
			   bytes_of(folio_pages(batch->folios[i])));
	got = mapping_read_file(mapping, iov, count,
				bytes_of(batch->folios[0]->index));
	if (got && began)
		count_latency(cache, PC_SOURCE_READ, began);
	/* With -ESTALE, the owner asks for a refresh. */
	count_event(cache, EV_READ_ERRORS, got < 0 && got != -ESTALE);
	if (got < 0)
		return (int)got;
	count_event(cache, EV_READ_BYTES, got);
	return 0;
}

static int file_read_page(struct pc_mapping *mapping, unsigned long index,
			  void *page)
{
	struct iovec iov = { page, PC_PAGE_SIZE };
	ssize_t got = mapping_read_file(mapping, &iov, 1, bytes_of(index));

	return got < 0 ? (int)got : 0;
}

/* Copies the bytes into those of their folios that are resident. */
static void update_folios(struct pc_mapping *mapping, const char *data,
			  uint64_t start, uint64_t end)
{
	struct pc_cache *cache = mapping->cache;
	unsigned long index = page_of(start);
	struct folio_batch batch;

	while (lookup_batch(mapping, &index, pages_for(end), &batch)) {
		for (unsigned int i = 0; i < batch.count; i++) {
			struct pc_folio *folio = batch.folios[i];
			struct extent part = folio_extent(folio, start, end);

			memcpy(folio_data(&cache->pool, folio) + part.start,
			       data + (bytes_of(folio->index) + part.start -
				       start),
			       part.end - part.start);
		}
		folios_put(cache, batch.folios, batch.count);
	}
}

/*
 * For a writer that may dirty no pages. Like a truncate, this changes the file
 * first and the cache second. It adds no folios, and dirties or cleans none.
 */
static int write_through(struct write *write)
{
	struct iovec iov = { (void *)write->data, write->end - write->start };
	struct pc_mapping *mapping = write->mapping;
	int err;

	io_lock_exclusive(mapping);
	err = write_begin_step(write, true);
	if (err)
		goto out;
	err = mapping_write_file(mapping, &iov, 1, write->start);
	if (!err) {
		if (!mapping->cache->pool.simulated)
			update_folios(mapping, write->data, write->start,
				      write->end);
		raise_size(&mapping->size, write->end);
		write->position = write->end;
	}
	write_end_step(write);
out:
	io_unlock(mapping);
	return err;
}

/* Close waits for write-back, so start it behind a sequential writer. */
static void write_behind(struct write *write)
{
	struct pc_ra_state *ra = write->ra;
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

static int file_write(struct write *write)
{
	struct pc_mapping *mapping = write->mapping;
	/* The folios at either end may reach beyond the write. */
	unsigned long unit = 1UL << mapping->cache->max_order;
	unsigned long pages = align_up(pages_for(write->end), unit) -
			      align_down(page_of(write->start), unit);
	struct fill fill;
	int err;

	if (dirty_claim(mapping, pages)) {
		fill_begin(&fill, mapping, write_pages(write));
		err = write_to_folios(write, &fill);
		fill_end(&fill);
		dirty_unclaim(mapping->cache, pages);
	} else {
		err = write_through(write);
	}
	if (write->position > write->start)
		write_behind(write);
	return err;
}

/* A folio that can take no more extents is written back first. */
static int file_write_begin(struct pc_folio *folio, struct extent bytes)
{
	int err = 0;

	while (!err && extents_add(&folio->dirty, bytes))
		err = writeback_folios(folio->mapping, &folio, 1);
	return err;
}

static void file_write_end(struct pc_mapping *mapping, struct pc_folio **folios,
			   unsigned int count)
{
	struct pc_cache *cache = mapping->cache;
	unsigned long before = read_state(cache->state, NR_DIRTY);
	unsigned long threshold = dirty_limit(cache) / 2;
	bool first;
	unsigned long pages = folios_mark_dirty(mapping, folios, count, &first);

	if (first)
		flusher_watch(mapping);
	if (before <= threshold && before + pages > threshold)
		wake_up_all(&cache->writeback->wake);
}

static int file_pin_folio(struct pc_folio *folio, void *arg)
{
	(void)arg;
	return folio_test(folio, FOLIO_PINNED) ||
			       folios_pin(folio->mapping, &folio, 1) ?
		       0 :
		       -ENOSPC;
}

static int file_pin_range(struct pc_mapping *mapping, unsigned long index,
			  unsigned long end)
{
	return pin_range_with(mapping, index, end, file_pin_folio);
}

static unsigned long file_min_resident(struct pc_cache *cache)
{
	return read_state(cache->state, NR_DIRTY) + cache_pages(cache) / 8;
}

static bool file_clean_pages(struct pc_cache *cache, bool first_call)
{
	if (first_call)
		pc_sync_all(cache);
	return first_call;
}

static int file_clean_mapping(struct pc_mapping *mapping)
{
	return pc_sync(mapping, 0, PC_TO_END);
}

/* Finds the dirty bytes of an edge that will no longer need writing, if any. */
static bool edge_discards(const struct invalidation *inv,
			  const struct edge *edge, struct pc_folio *folio,
			  struct extent *hole)
{
	uint64_t end = min_of(edge->end, inv->dirty_from);

	if (edge->start >= end || !folio_test(folio, FOLIO_DIRTY))
		return false;
	*hole = folio_extent(folio, edge->start, end);
	return true;
}

/* Storage zeroes its own copy of an edge, so those bytes need no writing. */
static int file_prepare_edge(struct invalidation *inv, struct edge *edge)
{
	struct pc_folio *folio = pc_lookup(inv->mapping, page_of(edge->start));
	struct extent hole;
	int err = 0;

	if (!folio)
		return 0;
	folio_lock(folio);
	if (edge_discards(inv, edge, folio, &hole) &&
	    extents_prepare_remove(&folio->dirty, hole))
		err = writeback_folios(inv->mapping, &folio, 1);
	folio_unlock(folio, 0);
	folio_put(inv->mapping->cache, folio);
	return err;
}

static void file_zero_edge(struct invalidation *inv, struct edge *edge)
{
	struct pc_folio *folio = pc_lookup(inv->mapping, page_of(edge->start));
	struct extent hole;

	if (!folio)
		return;
	folio_lock_and_zero(folio, edge);
	if (edge_discards(inv, edge, folio, &hole)) {
		extents_remove(&folio->dirty, hole);
		if (!extents_count(folio->dirty))
			folios_mark_clean(inv->mapping, &folio, 1);
	}
	folio_unlock(folio, FOLIO_UPTODATE);
	folio_put(inv->mapping->cache, folio);
}

static void file_dontneed(struct invalidation *inv, uint64_t start,
			  uint64_t end)
{
	if (pc_is_dirty(inv->mapping))
		writeback_start(inv->mapping, page_of(start), pages_for(end));
}

const struct backing_store file_store = {
	.can_writeback = true,
	.value_kind = PC_PAGE_SHADOW,
	.init = file_init,
	.resize = file_resize,
	.replace_values = file_replace_values,
	.evict_folio = file_evict_folio,
	.release_folios = file_release_folios,
	.uncount_values = file_uncount_values,
	.read_folios = file_read_folios,
	.read_page = file_read_page,
	.write = file_write,
	.write_begin = file_write_begin,
	.write_end = file_write_end,
	.pin_range = file_pin_range,
	.pin_new_folios = folios_pin,
	.min_resident = file_min_resident,
	.reclaim_stalled = flusher_urge,
	.clean_pages = file_clean_pages,
	.clean_mapping = file_clean_mapping,
	.prepare_edge = file_prepare_edge,
	.zero_edge = file_zero_edge,
	.dontneed = file_dontneed,
};
