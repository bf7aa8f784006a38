// SPDX-License-Identifier: MIT
/*
 * Readahead, WILLNEED and warming: reading pages before they are asked for.
 *
 * An open file's window grows with how far it has been read in order, so that a
 * wrong guess wastes no more than the reader has used. The window is kept full
 * in chunks, which background threads read side by side: on a slow source it is
 * the number of reads in flight that sets the rate.
 */
#include "io.h"

#define CHUNK_PAGES MIB_PAGES
/* A run this long is no accident, and its window opens faster. */
#define PROVEN_PAGES 32

void pc_ra_init(struct pc_ra_state *ra, struct pc_mapping *mapping)
{
	*ra = (struct pc_ra_state){
		.errors_seen = errseq_sample(mapping),
	};
}

void pc_ra_advise(struct pc_ra_state *ra, enum pc_advice advice)
{
	if (advice != PC_ADVICE_NOREUSE)
		store_relaxed(&ra->pattern, advice);
	if (advice == PC_ADVICE_NOREUSE || advice == PC_ADVICE_NORMAL)
		store_relaxed(&ra->noreuse, advice == PC_ADVICE_NOREUSE);
}

/*
 * Fills what is absent of a chunk, and releases the caller's reservation for
 * it. Does not wait for pages that someone else is reading.
 */
static int load_chunk(struct pc_mapping *mapping, unsigned long index,
		      unsigned long end)
{
	struct fill fill;
	int err = 0;

	fill_begin_reserved(&fill, mapping, end - index);
	end = min_of(end, pages_for(pc_size(mapping)));
	for (; index < end && !err; index = fill.end) {
		err = fill_get_folios(&fill, index, end,
				      FILL_UNUSED | FILL_NOWAIT);
		if (!err && fill.missed)
			count_event(mapping->cache, EV_READAHEAD,
				    fill.end - index);
		folios_put(mapping->cache, fill.batch.folios, fill.batch.count);
	}
	fill_end(&fill);
	return err;
}

/* Where the chunk that starts at `index` ends. Not beyond the file. */
static unsigned long chunk_end(struct pc_mapping *mapping, unsigned long index,
			       unsigned long end)
{
	return min_of(min_of(align_up(index + 1, CHUNK_PAGES), end),
		      pages_for(pc_size(mapping)));
}

/*
 * Whether the slot has gained a shadow since it held `entry`. If so the reader
 * has been and gone. To load the chunk again would waste the read, and would
 * pass for a refault.
 */
static bool overtaken(struct pc_mapping *mapping, unsigned long index,
		      void *entry)
{
	void *now = xa_load(&mapping->tree, index);

	return now != entry && xa_is_value(now);
}

/*
 * Takes one chunk, and what its first slot held when it was queued. Gives up on
 * an error or a shortage: the reader will meet it, if it comes.
 */
static void readahead_work(struct pc_mapping *mapping, unsigned long index,
			   unsigned long end, void *entry)
{
	if (range_resident(mapping, index, end) ||
	    overtaken(mapping, index, entry) ||
	    !budget_try_reserve(mapping->cache, end - index))
		return;
	/* Again, since making room takes a while. */
	if (overtaken(mapping, index, entry))
		budget_unreserve(mapping->cache, end - index);
	else
		load_chunk(mapping, index, end);
}

static void willneed_work(struct pc_mapping *mapping, unsigned long index,
			  unsigned long end, void *arg)
{
	unsigned long next;

	(void)arg;
	for (; (next = chunk_end(mapping, index, end)) > index; index = next) {
		if (range_resident(mapping, index, next))
			continue;
		if (!budget_try_reserve(mapping->cache, next - index) ||
		    load_chunk(mapping, index, next))
			break;
	}
}

static unsigned long window_pages(struct pc_cache *cache, uint64_t run,
				  enum pc_advice pattern)
{
	unsigned long limit = load_relaxed(&cache->live.readahead);
	unsigned long window = pages_for(run);

	if (pattern == PC_ADVICE_SEQUENTIAL)
		window = 2 * limit;
	else if (window >= PROVEN_PAGES)
		window = min_of(4 * window, limit);
	else
		window = min_of(window, limit);
	/* Several readers' windows must fit without evicting each other. */
	return min_of(window, cache_pages(cache) / 16);
}

void readahead_note(struct pc_mapping *mapping, struct pc_ra_state *ra,
		    uint64_t offset, size_t length)
{
	enum pc_advice pattern = load_relaxed(&ra->pattern);
	unsigned long next = pages_for(offset + length);
	unsigned long eof = pages_for(pc_size(mapping));
	unsigned long window, chunk, index, end;
	uint64_t run = load_relaxed(&ra->read_run) + length;

	if (offset != load_relaxed(&ra->read_end)) {
		store_relaxed(&ra->read_run, length);
		store_relaxed(&ra->ahead_end, 0);
		return;
	}
	store_relaxed(&ra->read_run, run);
	window = window_pages(mapping->cache, run, pattern);
	if (!window || pattern == PC_ADVICE_RANDOM ||
	    read_state(mapping->state, NR_RESIDENT) >= eof)
		return;

	/* Chunks end on multiples of their size, to make for large folios. */
	chunk = min_of(1UL << log2_floor(window / 2), CHUNK_PAGES);
	end = min_of(align_down(next + window, chunk), eof);
	index = max_of(load_relaxed(&ra->ahead_end), next);
	if (index >= end)
		return;
	store_relaxed(&ra->ahead_end, end);
	for (; index < end; index = next) {
		next = min_of(align_up(index + 1, CHUNK_PAGES), end);
		if (!range_resident(mapping, index, next))
			mapping_queue_work(&mapping->cache->readers,
					   readahead_work, mapping, index, next,
					   xa_load(&mapping->tree, index));
	}
}

void pc_willneed(struct pc_mapping *mapping, uint64_t offset, uint64_t length)
{
	/* More than the cache holds would only evict its own beginning. */
	uint64_t most = bytes_of(cache_pages(mapping->cache));
	unsigned long index = page_of(offset);
	unsigned long end = pages_for(
		range_end(offset, min_of(length, most), pc_size(mapping)));
	/* Half of the threads, which leaves the others to readahead. */
	unsigned long share = align_up(
		excess_of(end, index) / (READER_THREADS / 2) + 1, CHUNK_PAGES);

	for (; index < end && offset < pc_size(mapping); index += share)
		mapping_queue_work(&mapping->cache->readers, willneed_work,
				   mapping, index, min_of(index + share, end),
				   NULL);
}

/* Loads a chunk, and waits for the parts that others are reading. */
static int warm_chunk(struct pc_mapping *mapping, unsigned long index,
		      unsigned long end)
{
	struct folio_batch batch;
	int err = 0;

	if (!range_resident(mapping, index, end)) {
		budget_reserve(mapping->cache, end - index);
		err = load_chunk(mapping, index, end);
	}
	io_lock_shared(mapping);
	lookup_batch(mapping, &index, end, &batch);
	for (unsigned int i = 0; i < batch.count; i++) {
		struct pc_folio *folio = batch.folios[i];

		if (!folio_wait_uptodate(folio) && !err)
			err = -EAGAIN;
		/* Being asked for by name is worth more than a scan's read. */
		folio_mark_wanted(mapping->cache, folio);
	}
	folios_put(mapping->cache, batch.folios, batch.count);
	io_unlock(mapping);
	return err;
}

int pc_warm(struct pc_mapping *mapping, uint64_t offset, uint64_t length)
{
	unsigned long end =
		pages_for(range_end(offset, length, pc_size(mapping)));
	unsigned long index = page_of(offset), next;

	for (; (next = chunk_end(mapping, index, end)) > index; index = next) {
		int err = warm_chunk(mapping, index, next);

		/* Someone else's read failed. Have our own try. */
		if (err == -EAGAIN)
			err = warm_chunk(mapping, index, next);
		if (err)
			return err == -EAGAIN ? -EIO : err;
	}
	return 0;
}
