/* SPDX-License-Identifier: MIT */
/*
 * The cache and its mappings: the structures that every other folder builds on.
 *
 * Locks and waits, in the order in which they are taken:
 *
 *	cache->tune_lock	exclusive: resizing, swapoff; shared: pinning
 *	dirty throttling	dirty_claim(), swap_throttle()
 *	memory			budget_reserve(), with no folio referenced
 *	mapping->io_lock	shared: fill, write, write-back; exclusive:
 *				invalidation, write-through. Prefers writers;
 *				never taken twice, nor with a folio referenced.
 *	folio_lock()		in ascending order of index
 *	reaper->work_lock
 *	swap->resize_lock
 *	the tree's lock
 *	lruvec->lock
 *	and last, one at a time: pool->lock, swap->lock, writeback->lock,
 *	reaper->lock, a work queue's lock, cache->mappings_lock
 *
 * check.c lists the invariants.
 */
#ifndef PC_CORE_H
#define PC_CORE_H

#include <errno.h>
#include <limits.h>
#include <xarray.h>

#include "backing-store.h"
#include "counters.h"
#include "pool.h"
#include "util/probe.h"
#include "util/wait.h"
#include "util/workqueue.h"

/* Entries that a read could not bring back: dirty folios, and scratch data. */
#define MARK_DATA XA_MARK_0
#define MARK_PINNED XA_MARK_1
/* Dirty folios whose last write-back failed. */
#define MARK_FAILED XA_MARK_2

/* Reads in flight at once, for readahead. */
#define READER_THREADS 8

struct pc_cache {
	/* Fixed. Each pointer leads to a structure that has its own lock. */
	const struct backing_store *store;
	struct lruvec *lruvec;
	struct reaper *reaper;
	struct writeback *writeback;
	struct swap *swap; /* NULL unless the store is scratch_store */
	struct xa_pool *nodes;
	unsigned int max_order;

	/* Written under both locks. Requests read `live`, and take neither. */
	pthread_rwlock_t tune_lock;
	pthread_mutex_t tunables_lock;
	struct pc_tunables tunables;
	struct {
		_Atomic unsigned long pages, readahead, dirty_limit, pin_limit;
		_Atomic uint64_t shadow_limit, dirty_age_ms;
		_Atomic unsigned int strategy;
	} live;

	struct pool pool;
	struct ticket_lock memory_waiters;
	/* Woken when pages are freed or cleaned, or their write-back fails. */
	struct wait_queue progress;
	struct work_queue readers;

	pthread_mutex_t mappings_lock;
	struct cds_list_head mappings;

	_Atomic long state[STATE_COUNTERS];
	_Atomic uint64_t events[EVENT_COUNTERS];
	struct latency_histogram latency[PC_LATENCY_KINDS];
};

/* What one trim has cut from a tree. It holds a reference to its mapping. */
struct reap_batch {
	struct cds_list_head link;
	struct pc_mapping *mapping;
	struct xa_cut cut;
	uint64_t began_ns; /* when its invalidation did, or 0 if not counted */
};

/* The latest error, and how many there have been. */
struct errseq {
	_Alignas(uint64_t) uint32_t count;
	int16_t error;
	uint16_t unseen;
};

enum pin_mode {
	PIN_NONE,
	PIN_RANGES,
	PIN_ALL, /* new folios too */
};

struct pc_mapping {
	/* Fixed. */
	struct pc_cache *cache;
	const struct pc_backing_ops *ops;
	void *owner;

	struct xarray tree;
	pthread_rwlock_t io_lock;
	/* Both rise under the I/O lock, and fall only under it exclusive. */
	_Atomic uint64_t size;
	_Atomic uint64_t stored_size;

	_Atomic unsigned int refs;
	_Atomic unsigned int unreaped; /* batches */
	_Atomic enum pin_mode pinned;
	_Atomic bool referenced; /* see pc_mapping_set_referenced() */
	_Atomic long state[STATE_COUNTERS];
	_Atomic uint64_t hits, misses, written;
	_Atomic struct errseq errseq;
	_Atomic uint64_t domain;

	/* Under writeback->lock. */
	struct cds_list_head dirty_link;
	uint64_t dirty_since;
	uint64_t first_dirtied; /* no dirty byte is older */
	unsigned int flushes; /* queued or running */
	/* Likewise for writeback_start(), and the range that awaits a turn. */
	unsigned int range_writers;
	unsigned long waiting_index, waiting_end;
	/* NULL, or while it is failing, its counter in nr_failing_in. */
	_Atomic unsigned int *_Atomic failing;
	_Atomic unsigned long resume_at; /* where the next flush starts */
	_Atomic unsigned int writebacks; /* runs that have been written */

	struct cds_list_head link; /* under cache->mappings_lock */
	struct reap_batch last_batch; /* so that closing cannot fail */
};

/* Folios of one mapping, each with a reference. Enough for one request. */
struct folio_batch {
	unsigned int count;
	struct pc_folio *folios[PC_MAX_IO_PAGES];
};

static inline void count_event(struct pc_cache *cache, enum event_counter event,
			       uint64_t n)
{
	if (n)
		add_relaxed(&cache->events[event], n);
}

static inline void count_latency(struct pc_cache *cache,
				 enum pc_latency_kind kind, uint64_t began_ns)
{
	histogram_add(&cache->latency[kind], monotonic_ns() - began_ns);
}

static inline unsigned long cache_pages(struct pc_cache *cache)
{
	return load_relaxed(&cache->live.pages);
}

static inline void io_lock_shared(struct pc_mapping *mapping)
{
	pthread_rwlock_rdlock(&mapping->io_lock);
}

static inline void io_lock_exclusive(struct pc_mapping *mapping)
{
	pthread_rwlock_wrlock(&mapping->io_lock);
}

static inline void io_unlock(struct pc_mapping *mapping)
{
	pthread_rwlock_unlock(&mapping->io_lock);
}

static inline bool is_folio(const void *entry)
{
	return entry && !xa_is_value(entry);
}

/* The most pages that may be dirty or pinned. It leaves a quarter for reads. */
static inline unsigned long unevictable_cap(struct pc_cache *cache)
{
	return cache_pages(cache) - cache_pages(cache) / 4;
}

/* folio.c */
void folio_put(struct pc_cache *cache, struct pc_folio *folio);
/* Overwrites the array. */
void folios_put(struct pc_cache *cache, struct pc_folio **folios,
		unsigned int count);

/* mapping.c */
void mapping_get(struct pc_mapping *mapping);
void mapping_put(struct pc_mapping *mapping);
/* Each mapping in turn, with a reference that the next call drops. */
struct pc_mapping *mapping_next(struct pc_cache *cache,
				struct pc_mapping *previous);
/* Applies a delta to the counters of the mapping and of its cache. */
void mapping_mod_state(struct pc_mapping *mapping,
		       const struct state_delta *delta);
/* Takes value entries that have left the tree out of those counters. */
void mapping_uncount_values(struct pc_mapping *mapping,
			    const struct xa_tally *values);
void raise_size(_Atomic uint64_t *size, uint64_t to);

typedef void mapping_work_fn(struct pc_mapping *mapping, unsigned long index,
			     unsigned long end, void *arg);
/* Holds the mapping until the work has run. False if it will not run. */
bool mapping_queue_work(struct work_queue *queue, mapping_work_fn *run,
			struct pc_mapping *mapping, unsigned long index,
			unsigned long end, void *arg);

/* lookup.c */
/* The folio at this index, with a reference, or NULL. Takes no lock. */
struct pc_folio *pc_lookup(struct pc_mapping *mapping, unsigned long index);
/*
 * Appends the folios that cover [index, end) to an array, and stops at the
 * first page that cannot be read. Returns the index that it reached.
 */
unsigned long lookup_run(struct pc_mapping *mapping, unsigned long index,
			 unsigned long end, struct pc_folio **folios,
			 int *count);
/* With the I/O lock held: pc_lookup(), waiting for a fill that is under way. */
struct pc_folio *lookup_filled(struct pc_mapping *mapping, unsigned long index);
/* Refills a batch with the next folios in [*index, end). False at the end. */
bool lookup_batch(struct pc_mapping *mapping, unsigned long *index,
		  unsigned long end, struct folio_batch *batch);
/* Whether every page of [index, end) has a folio, at a glance. */
bool range_resident(struct pc_mapping *mapping, unsigned long index,
		    unsigned long end);

/* file-io.c */
/* Adds a buffer to a vector, merging it with the last if it can. */
void iov_append(struct iovec *iov, int *count, void *base, size_t length);
/*
 * Fills whole pages, with zeros from where storage ends, and returns the bytes
 * that came from storage. Changes the vector.
 */
ssize_t mapping_read_file(struct pc_mapping *mapping, struct iovec *iov,
			  int count, uint64_t offset);
int mapping_write_file(struct pc_mapping *mapping, const struct iovec *iov,
		       int count, uint64_t offset);

/* errseq.c */
void errseq_set_writeback_error(struct pc_mapping *mapping, int err);
/* The count that a newly opened file starts from. */
unsigned int errseq_sample(struct pc_mapping *mapping);

#endif
