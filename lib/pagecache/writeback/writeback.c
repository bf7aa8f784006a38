// SPDX-License-Identifier: MIT
/*
 * Writing dirty folios to storage, a run at a time.
 *
 * Storage is given the dirty bytes and no others. The clean bytes around them
 * may be stale, and writing those would undo another writer's change. Dirty
 * bytes that lie together in the file go in one call, across folios.
 *
 * A pass that skips locked folios can share a range with others like it: each
 * takes the next run that is free, so they write side by side.
 */
#include "writeback.h"

/* Long enough to keep a disk streaming; short enough to wait for. */
#define RUN_PAGES (4 * MIB_PAGES)

enum pass {
	SKIP_LOCKED,
	WAIT_LOCKED
};

static struct pc_folio *next_dirty(struct pc_mapping *mapping,
				   unsigned long index, unsigned long end)
{
	XA_STATE(xas, &mapping->tree, index);
	struct pc_folio *folio;

	xa_lock(&mapping->tree);
	folio = xas_find_marked(&xas, end - 1, MARK_DATA);
	if (folio)
		folio_get(folio);
	xa_unlock(&mapping->tree);
	return folio;
}

/* The first folio of the next run, locked and with a reference, or NULL. */
static struct pc_folio *begin_run(struct pc_mapping *mapping,
				  unsigned long index, unsigned long end,
				  enum pass pass)
{
	struct pc_folio *folio;

	while (index < end && (folio = next_dirty(mapping, index, end))) {
		if (pass == WAIT_LOCKED)
			folio_lock(folio);
		if (pass == WAIT_LOCKED || folio_trylock(folio)) {
			if (folio_test(folio, FOLIO_DIRTY))
				return folio;
			folio_unlock(folio, 0);
		}
		index = folio_end(folio);
		folio_put(mapping->cache, folio);
	}
	return NULL;
}

static bool first_byte_dirty(struct pc_folio *folio)
{
	return !extents_at(folio->dirty, 0).start;
}

static bool last_byte_dirty(struct pc_folio *folio)
{
	return extents_at(folio->dirty, extents_count(folio->dirty) - 1).end ==
	       bytes_of(folio_pages(folio));
}

/* Adds the folios whose dirty bytes follow on with no gap. */
static void extend_run(struct pc_mapping *mapping, struct folio_batch *run,
		       unsigned long end)
{
	struct pc_folio *last = run->folios[0];
	XA_STATE(xas, &mapping->tree, 0);

	end = min_of(end, last->index + RUN_PAGES);
	xa_lock(&mapping->tree);
	while (last_byte_dirty(last) && folio_end(last) < end &&
	       run->count < PC_MAX_IO_PAGES - 1) {
		xas_set(&xas, folio_end(last));
		last = xas_load(&xas);
		if (!is_folio(last) || !folio_test(last, FOLIO_DIRTY) ||
		    !folio_trylock(last))
			break;
		/* It is still dirty: cleaning takes the tree's lock. */
		if (!first_byte_dirty(last)) {
			folio_unlock(last, 0);
			break;
		}
		folio_get(last);
		run->folios[run->count++] = last;
	}
	xa_unlock(&mapping->tree);
}

/* Dirty bytes that lie together in the file, gathered for one call. */
struct request {
	uint64_t start, end;
	int count;
	struct iovec iov[PC_MAX_IO_PAGES];
};

static int submit_request(struct pc_mapping *mapping, struct request *request)
{
	int count = request->count;

	request->count = 0;
	return count ? mapping_write_file(mapping, request->iov, count,
					  request->start) :
		       0;
}

/* Adds a folio's extents to the request, and submits it at each gap. */
static int add_folio(struct pc_mapping *mapping, struct request *request,
		     struct pc_folio *folio)
{
	char *data = folio_data(&mapping->cache->pool, folio);
	uint64_t base = bytes_of(folio->index);

	for (unsigned int i = 0; i < extents_count(folio->dirty); i++) {
		struct extent extent = extents_at(folio->dirty, i);

		if (!request->count || base + extent.start != request->end) {
			int err = submit_request(mapping, request);

			if (err)
				return err;
			request->start = base + extent.start;
		}
		iov_append(request->iov, &request->count, data + extent.start,
			   extent.end - extent.start);
		request->end = base + extent.end;
	}
	return 0;
}

int writeback_folios(struct pc_mapping *mapping, struct pc_folio **folios,
		     unsigned int count)
{
	struct request request;
	int err = 0;

	request.count = 0;
	for (unsigned int i = 0; i < count && !err; i++)
		err = add_folio(mapping, &request, folios[i]);
	if (!err)
		err = submit_request(mapping, &request);
	if (err) {
		for (unsigned int i = 0; i < count; i++)
			xa_set_mark(&mapping->tree, folios[i]->index,
				    MARK_FAILED);
		errseq_set_writeback_error(mapping, err);
	} else {
		folios_mark_clean(mapping, folios, count);
		add_relaxed(&mapping->writebacks, 1);
		store_relaxed(&mapping->cache->writeback->starved_since, 0);
	}
	flusher_update(mapping);
	count_event(mapping->cache, EV_WRITEBACK_ERRORS, err != 0);
	return err;
}

/* Writes the next run, and moves *index past it. */
static int writeback_step_locked(struct pc_mapping *mapping,
				 unsigned long *index, unsigned long end,
				 enum pass pass)
{
	struct folio_batch run;
	int err;

	run.folios[0] = begin_run(mapping, *index, end, pass);
	run.count = 1;
	if (!run.folios[0]) {
		*index = end;
		return 0;
	}
	extend_run(mapping, &run, end);
	*index = folio_end(run.folios[run.count - 1]);
	err = writeback_folios(mapping, run.folios, run.count);
	folios_end_write(mapping->cache, &run);
	return err;
}

static int writeback_step(struct pc_mapping *mapping, unsigned long *index,
			  unsigned long end, enum pass pass)
{
	int err;

	io_lock_shared(mapping);
	err = writeback_step_locked(mapping, index, end, pass);
	io_unlock(mapping);
	return err;
}

int writeback_all_locked(struct pc_mapping *mapping)
{
	unsigned long index = 0, end = pages_for(pc_size(mapping));
	int first_err = 0;

	while (index < end) {
		int err = writeback_step_locked(mapping, &index, end,
						WAIT_LOCKED);

		if (!first_err)
			first_err = err;
	}
	return first_err;
}

/* On an error, leaves *index past the run that failed. */
static int writeback_until(struct pc_mapping *mapping, unsigned long *index,
			   unsigned long end)
{
	int err = 0;

	end = min_of(end, pages_for(pc_size(mapping)));
	while (*index < end && !err)
		err = writeback_step(mapping, index, end, SKIP_LOCKED);
	return err;
}

static void writeback_range(struct pc_mapping *mapping, unsigned long index,
			    unsigned long end)
{
	writeback_until(mapping, &index, end);
}

/* Starts past the last failure, so that a bad spot holds up nothing else. */
void writeback_mapping(struct pc_mapping *mapping)
{
	unsigned long start = load_relaxed(&mapping->resume_at), index = start;
	int err = writeback_until(mapping, &index, ULONG_MAX);

	if (!err) {
		index = 0;
		err = writeback_until(mapping, &index, start);
	}
	store_relaxed(&mapping->resume_at, err ? index : 0);
}

/* Takes the range that awaits a turn, or else gives this writer's turn up. */
static bool take_waiting_range(struct pc_mapping *mapping, unsigned long *index,
			       unsigned long *end)
{
	struct writeback *wb = mapping->cache->writeback;

	pthread_mutex_lock(&wb->lock);
	*index = mapping->waiting_index;
	*end = mapping->waiting_end;
	mapping->waiting_end = 0;
	mapping->range_writers -= !*end;
	pthread_mutex_unlock(&wb->lock);
	return *end;
}

static void writeback_work(struct pc_mapping *mapping, unsigned long index,
			   unsigned long end, void *arg)
{
	(void)arg;
	do
		writeback_range(mapping, index, end);
	while (take_waiting_range(mapping, &index, &end));
}

/* A range that finds no thread is left to the flusher. */
void writeback_start(struct pc_mapping *mapping, unsigned long index,
		     unsigned long end)
{
	struct writeback *wb = mapping->cache->writeback;

	pthread_mutex_lock(&wb->lock);
	if (mapping->range_writers < WRITERS_PER_FILE) {
		mapping->range_writers +=
			mapping_queue_work(&wb->workers, writeback_work,
					   mapping, index, end, NULL);
	} else {
		if (!mapping->waiting_end || index < mapping->waiting_index)
			mapping->waiting_index = index;
		mapping->waiting_end = max_of(mapping->waiting_end, end);
	}
	pthread_mutex_unlock(&wb->lock);
}

unsigned int writeback_width(struct pc_mapping *mapping)
{
	return min_of(1 + read_state(mapping->state, NR_DIRTY) / RUN_PAGES,
		      WRITERS_PER_FILE);
}

int pc_sync(struct pc_mapping *mapping, uint64_t offset, uint64_t length)
{
	unsigned long end =
		pages_for(range_end(offset, length, pc_size(mapping)));
	unsigned long index = page_of(offset);
	int first_err = 0;

	if (!pc_is_dirty(mapping))
		return 0;
	if (excess_of(end, index) > RUN_PAGES &&
	    !load_relaxed(&mapping->failing) && writeback_width(mapping) > 1) {
		for (unsigned int i = writeback_width(mapping); i > 1; i--)
			writeback_start(mapping, index, end);
		writeback_range(mapping, index, end);
	}
	/* One bad spot is no reason to leave the rest unwritten. */
	while (index < end) {
		int err = writeback_step(mapping, &index, end, WAIT_LOCKED);

		if (!first_err)
			first_err = err;
	}
	return first_err;
}

int pc_sync_all(struct pc_cache *cache)
{
	struct pc_mapping *mapping = NULL;
	int first_err = 0;

	while ((mapping = mapping_next(cache, mapping))) {
		int err = pc_sync(mapping, 0, PC_TO_END);

		if (!first_err)
			first_err = err;
	}
	return first_err;
}
