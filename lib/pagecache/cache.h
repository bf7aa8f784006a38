/* SPDX-License-Identifier: MIT */
/*
 * The cache's insides.
 *
 * Locks and waits, in the order in which they are taken:
 *
 *	cache->tune_lock	resizing, pinning, swapoff
 *	dirty throttling	dirty_claim(), swap_throttle()
 *	memory			budget_reserve(), with no folio referenced
 *	mapping->io_lock	shared: fill, write, write-back; exclusive:
 *				invalidation. Prefers writers; never taken
 *				twice, nor with a folio referenced.
 *	FOLIO_BUSY		in ascending order of index
 *	reaper.work_lock
 *	swap.resize_lock
 *	the tree's lock
 *	cache->lru_lock
 *	and last, one at a time: the pool's, the swap's, flusher.lock,
 *	reaper.lock, a work queue's, cache->mappings_lock
 *
 * Invariants, numbered as pc_check() reports them:
 *
 * 1. A folio in a tree is at its own index and order, and the tree holds one
 *    reference. It is up to date, unless the I/O lock is held.
 * 2. MARK_DATA is on the entries that storage cannot replace: dirty folios and,
 *    in a scratch cache, all but holes. MARK_PINNED is on the pinned folios.
 *    MARK_FAILED is on the dirty folios whose last write-back failed.
 * 3. Each folio in a tree is on one list, or pinned, or in reclaim's hands.
 * 4. Cached bytes past the end of the file are zero. No page lies wholly past
 *    it, but for those that pc_allocate() put there.
 * 5. If storage is shorter than the file, the file's last byte is dirty.
 * 6. Once reaping is done, the counters are the sums of what the trees hold.
 * 7. Every page in circulation is free or in a folio, and those are within the
 *    budget.
 * 8. Every swap slot in use belongs to one swap entry or one clean folio.
 * 9. A folio with storage is dirty if and only if it has dirty extents. They
 *    cover only bytes that pc_write() put there, and end within the file.
 */
#ifndef PC_CACHE_H
#define PC_CACHE_H

#include <errno.h>
#include <limits.h>
#include <xarray.h>

#include "lru.h"
#include "pool.h"
#include "swap.h"
#include "util.h"
#include "wait.h"
#include "work.h"

#define MARK_DATA XA_MARK_0
#define MARK_PINNED XA_MARK_1
#define MARK_FAILED XA_MARK_2

/* Kept for each mapping and for the cache. */
enum state_counter {
	NR_RESIDENT,
	NR_FOLIOS,
	NR_DIRTY,
	NR_PINNED,
	NR_SHADOW,
	NR_SHADOW_ENTRIES,
	NR_SWAPPED,
	NR_DATA, /* scratch: pages that are not holes */
	STATE_COUNTERS,
};

/* Changes to them, gathered over a batch and then applied by account(). */
struct state_delta {
	long n[STATE_COUNTERS];
};

enum event_counter {
	EV_HITS,
	EV_MISSES,
	EV_EVICTIONS,
	EV_REFAULTS,
	EV_REFAULT_ACTIVATIONS,
	EV_READAHEAD,
	EV_SWAPINS,
	EV_SWAPOUTS,
	EV_READ_BYTES,
	EV_WRITE_BYTES,
	EV_WRITEBACK_ERRORS,
	EV_SHADOW_NODES_RECLAIMED,
	EV_INVALIDATIONS,
	EV_MEMORY_STALLS,
	EVENT_COUNTERS,
};

/* What one invalidation unhooked. It holds a reference to its mapping. */
struct reap_batch {
	struct cds_list_head link;
	struct pc_mapping *mapping;
	struct xa_cut cut;
};

/* The kinds of error that no stream has been told of. */
enum {
	UNSEEN_WRITEBACK = 1 << 0, /* the cache still has the data */
	UNSEEN_LOSS = 1 << 1, /* from pc_mapping_set_error() */
};

/* See errseq.c. */
struct errseq {
	_Alignas(uint64_t) uint32_t count;
	int16_t error;
	uint16_t unseen;
};

struct pc_mapping {
	/* Fixed. */
	struct pc_cache *cache;
	const struct pc_backing_ops *storage;
	void *owner;

	struct xarray tree;
	pthread_rwlock_t io_lock;
	/* Both rise under the I/O lock shared, and fall under it exclusive. */
	_Atomic uint64_t size;
	_Atomic uint64_t stored_size;

	_Atomic unsigned int refs;
	_Atomic unsigned int unreaped; /* batches */
	_Atomic bool pinned;
	_Atomic long state[STATE_COUNTERS];
	_Atomic uint64_t hits, misses, written;
	_Atomic struct errseq errseq;
	_Atomic uint64_t domain;

	/* Under flusher.lock. */
	struct cds_list_head dirty_link;
	uint64_t dirty_since;
	unsigned int flushes; /* queued or running */
	/* NULL, or while it is failing, its counter in nr_failing_in. */
	_Atomic unsigned int *_Atomic failing;
	_Atomic unsigned long resume_at; /* where the next flush starts */

	struct cds_list_head link; /* under cache->mappings_lock */
	struct reap_batch last_batch; /* so that closing cannot fail */
};

struct reaper {
	pthread_mutex_t lock;
	struct cds_list_head queued; /* readers may still be inside these */
	bool idle; /* the thread sleeps with no timer */

	pthread_mutex_t work_lock;
	struct cds_list_head ripe; /* a grace period has passed */

	_Atomic unsigned long nr_queued, nr_reaped; /* batches, ever */
	_Atomic unsigned int settlers;
	struct event wake;
	pthread_t thread;
};

/* Domains that hash alike count as one, which costs only some write-through. */
#define DOMAIN_HASH_BITS 10

struct flusher {
	pthread_mutex_t lock;
	struct cds_list_head
		mappings; /* those with dirty folios, oldest first */
	bool idle; /* its timer may be too late for a new mapping */
	bool busy_lately; /* a mapping was listed since it last woke */
	bool urged; /* someone is waiting for clean pages */
	bool throttled; /* likewise, but not for those of failing mappings */
	unsigned long nr_mappings, nr_failing;
	_Atomic unsigned int
		nr_failing_in[1 << DOMAIN_HASH_BITS]; /* by domain */

	struct turnstile throttle;
	_Atomic unsigned long claimed; /* pages that writers may yet dirty */
	struct event wake;
	pthread_t thread;
};

struct pc_cache {
	/* Fixed. */
	bool scratch;
	unsigned int max_order;
	struct xa_pool *nodes;

	/* Written under both locks. Requests read `live`, and take neither. */
	pthread_mutex_t tune_lock, tunables_lock;
	struct pc_tunables tunables;
	struct {
		_Atomic unsigned long pages, readahead, dirty_limit, pin_limit;
		_Atomic uint64_t shadow_limit, dirty_age_ms;
		_Atomic enum pc_strategy strategy;
	} live;
	_Atomic bool stopping;

	struct pool pool;
	struct turnstile memory_queue;
	struct event
		progress; /* pages were freed or cleaned, or failed to be */

	pthread_mutex_t lru_lock;
	struct lru lru;
	/* Folios that the policy has given up, but reclaim has yet to take. */
	struct lru_list laundry, ready, spared;
	unsigned long
		spared_wait; /* pages evicted past the oldest spared one */

	struct reaper reaper;
	struct flusher flusher;
	struct work_queue readers, writers;
	struct swap swap;

	pthread_mutex_t mappings_lock;
	struct cds_list_head mappings;

	_Atomic long state[STATE_COUNTERS];
	_Atomic uint64_t events[EVENT_COUNTERS];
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

/* Changes are applied outside locks, so a sum can dip below zero in passing. */
static inline unsigned long read_state(_Atomic long *state,
				       enum state_counter counter)
{
	long n = load_relaxed(&state[counter]);

	return n < 0 ? 0 : n;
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

/* tune.c */
int tunables_check(const struct pc_tunables *tunables);
/* Publishes all but cache_size, which falls by steps. */
void tunables_publish(struct pc_cache *cache,
		      const struct pc_tunables *tunables);

/* mapping.c */
void mapping_get(struct pc_mapping *mapping);
void mapping_put(struct pc_mapping *mapping);
/* Each mapping in turn, with a reference that the next call drops. */
struct pc_mapping *mapping_next(struct pc_cache *cache,
				struct pc_mapping *previous);
void account(struct pc_mapping *mapping, const struct state_delta *delta);
/* Notes in a delta that a folio has left its tree, and frees its extents. */
void uncount_folio(struct pc_cache *cache, struct state_delta *delta,
		   struct pc_folio *folio);
/* Notes in a delta that value entries have gone. */
void uncount_values(struct pc_cache *cache, struct state_delta *delta,
		    const struct xa_tally *values);
void raise_size(_Atomic uint64_t *size, uint64_t to);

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
void folio_put(struct pc_cache *cache, struct pc_folio *folio);
/* Overwrites the array. */
void folios_put(struct pc_cache *cache, struct pc_folio **folios,
		unsigned int count);
/* Counts a read or write as a use. Its stream's last one ended at `previous`.
 */
void folio_note_use(struct pc_cache *cache, struct pc_folio *folio,
		    uint64_t previous, uint64_t offset, size_t length);

/* budget.c */
/* Waits for memory. Fails only in a scratch cache whose swap fails writes. */
int budget_reserve(struct pc_cache *cache, unsigned long pages);
bool budget_try_reserve(struct pc_cache *cache, unsigned long pages);
void budget_unreserve(struct pc_cache *cache, unsigned long pages);
/* The pages that tree nodes have taken out of the budget. */
unsigned long budget_node_pages(struct pc_cache *cache);
/* What a cache of this many pages keeps evictable, so that requests go on. */
unsigned long budget_spare_pages(unsigned long pages);
/* Brings the memory of shadow-only nodes within its limit. */
void budget_limit_shadows(struct pc_cache *cache);

/* lists.c: the LRU lock is held. */
void lists_add(struct pc_cache *cache, struct pc_folio *folio,
	       enum folio_place place);
/* Takes a folio off whichever list it is on. False if it is on none. */
bool lists_remove(struct pc_cache *cache, struct pc_folio *folio);
/* Finds a place for a folio that is in PLACE_NONE, and staying. */
void lists_putback(struct pc_cache *cache, struct pc_folio *folio);
void lists_add_tail(struct pc_cache *cache, struct pc_folio *head,
		    struct pc_folio *tail);
/* Removes the next clean folio to evict, or returns NULL if none is ready. */
struct pc_folio *lists_next_victim(struct pc_cache *cache);
/* Scratch: moves the policy's next choices to where swap-out will see them. */
void lists_fill_laundry(struct pc_cache *cache);
/* Whether all is in the laundry, or pinned. This one takes the lock itself. */
bool lists_exhausted(struct pc_cache *cache);

/* reclaim.c */
/* Evicts about this many pages, waiting for no I/O. Returns how many it did. */
unsigned long reclaim_pages(struct pc_cache *cache, unsigned long pages);
/* Evicts those of a batch that it can, and drops the batch's references. */
void reclaim_batch(struct pc_mapping *mapping, struct folio_batch *batch);

/* fill.c: the I/O lock is held, and memory is reserved. */
struct fill {
	struct folio_batch batch;
	lru_shadow_t shadows[PC_MAX_IO_PAGES];
	unsigned long refaults;
	unsigned long end; /* the index after the last folio */
};

/*
 * Inserts busy placeholders from `index` until `end` or the next folio. The
 * batch is empty if there is a folio at `index` already.
 */
int fill_begin(struct pc_mapping *mapping, struct fill *fill,
	       unsigned long *reserved, unsigned long index, unsigned long end);
/* Lists the placeholders and lets readers at them. The references stay. */
void fill_finish(struct pc_mapping *mapping, struct fill *fill,
		 unsigned int flags);
/* fill_begin(), a read from storage, and fill_finish(). */
int fill_read(struct pc_mapping *mapping, struct fill *fill,
	      unsigned long *reserved, unsigned long index, unsigned long end,
	      unsigned int flags);
/* The folio at an index, read in if need be, with a reference. */
int fill_page(struct pc_mapping *mapping, unsigned long *reserved,
	      unsigned long index, struct pc_folio **foliop);

/* storage.c */
/* Adds a buffer to a vector, merging it with the last if it can. */
void iov_append(struct iovec *iov, int *count, void *base, size_t length);
/*
 * Fills whole pages, with zeros from where storage ends, and returns the bytes
 * that came from storage. Changes the vector.
 */
ssize_t storage_read(struct pc_mapping *mapping, struct iovec *iov, int count,
		     uint64_t offset);
int storage_write(struct pc_mapping *mapping, const struct iovec *iov,
		  int count, uint64_t offset);

/* readahead.c */
/* Notes a read in its stream, and starts reading what should come next. */
void readahead_note(struct pc_mapping *mapping, struct pc_ra_state *ra,
		    uint64_t offset, size_t length);

/* throttle.c */
/* Waits until this many more pages may be dirtied. False: write through. */
bool dirty_claim(struct pc_mapping *mapping, unsigned long pages);
/* Claims them only if the dirty pages stay within a limit. Never waits. */
bool dirty_try_claim(struct pc_cache *cache, unsigned long pages,
		     unsigned long limit);
void dirty_unclaim(struct pc_cache *cache, unsigned long pages);
/* The most pages that may be dirty or pinned. */
unsigned long unevictable_cap(struct pc_cache *cache);
unsigned long dirty_limit(struct pc_cache *cache);

/* swap-throttle.c: end each claim with dirty_unclaim(). */
/* Waits until this many more pages may be dirtied. Fails if swap-out does. */
int swap_throttle(struct pc_cache *cache, unsigned long pages);
bool swap_throttle_try(struct pc_cache *cache, unsigned long pages);
/* swap_throttle() and budget_reserve(): both, or neither. */
int scratch_reserve(struct pc_cache *cache, unsigned long pages);

/* write-through.c */
int write_through(struct pc_mapping *mapping, const void *data, uint64_t start,
		  uint64_t end);

/* dirty.c */
/* Marks busy folios dirty. If they have storage, add their extents first. */
void folios_dirty(struct pc_mapping *mapping, struct pc_folio **folios,
		  unsigned int count);
/* Marks busy, dirty folios clean. */
void folios_clean(struct pc_mapping *mapping, struct pc_folio **folios,
		  unsigned int count);
/* Marks busy folios whose write-back has just failed. */
void folios_mark_failed(struct pc_mapping *mapping, struct pc_folio **folios,
			unsigned int count);
/* Ends a write-back or swap-out: unlocks the folios and puts them. */
void folios_end_write(struct pc_cache *cache, struct folio_batch *batch);

/* writeback.c */
/* Writes and cleans dirty folios, which are busy and in file order. */
int writeback_folios(struct pc_mapping *mapping, struct pc_folio **folios,
		     unsigned int count);
/* Writes what is dirty and not busy. Stops at an error. */
void writeback_mapping(struct pc_mapping *mapping);
/* With the I/O lock held exclusively: writes all. Returns the first error. */
int writeback_all_locked(struct pc_mapping *mapping);
/* Has the range written in the background. */
void writeback_start(struct pc_mapping *mapping, unsigned long index,
		     unsigned long end);
/* How many threads are worth setting on a mapping's dirty pages. */
unsigned int writeback_width(struct pc_mapping *mapping);

/* errseq.c */
void errseq_set_writeback_error(struct pc_mapping *mapping, int err);
/* The count that a new stream starts from. */
unsigned int errseq_sample(struct pc_mapping *mapping);

/* flusher.c */
int flusher_start(struct pc_cache *cache);
/* The mapping has its first dirty folio. */
void flusher_watch(struct pc_mapping *mapping);
/* The mapping may have lost its last, or have begun or ceased to fail. */
void flusher_update(struct pc_mapping *mapping);
/* Whether this mapping, or another of its domain, is failing. */
bool flusher_domain_failing(struct pc_mapping *mapping);
/* Asks for clean pages now, even from mappings that have been failing. */
void flusher_urge(struct pc_cache *cache);
/* Asks only the others. False if only failing mappings are dirty. */
bool flusher_urge_healthy(struct pc_cache *cache);

/* invalidate.c */
/* Discards everything, for pc_mapping_close(). */
void invalidate_all(struct pc_mapping *mapping);

/* split.c: the I/O lock is held exclusively. */
/* Makes sure that no entry holds both `index` and the page before it. */
int split_at(struct pc_mapping *mapping, unsigned long index);
/* Waits until the caller's is the only reference besides the tree's. */
void folio_exclude_readers(struct pc_folio *folio);

/* sweep.c: the I/O lock is held exclusively. */
void sweep_truncate(struct pc_mapping *mapping, unsigned long first,
		    unsigned long last, enum pc_strategy strategy);
/* Keeps the folios that have any of the `keep` flags. */
void sweep_dontneed(struct pc_mapping *mapping, unsigned long first,
		    unsigned long last, enum pc_strategy strategy,
		    unsigned int keep);

/* reaper.c */
int reaper_start(struct pc_cache *cache);
void reaper_queue(struct reap_batch *batch);
unsigned long reaper_pending(struct pc_cache *cache);
/* Does a bounded piece of the reaper's work. False if there was none. */
bool reaper_help(struct pc_cache *cache);
/* Frees a batch that is not queued, and whose cut is empty. */
void reap_batch_cancel(struct reap_batch *batch);
/* Unlists folios that have left the tree, and drops the tree's references. At
 * most 64. */
void folios_discard(struct pc_mapping *mapping, struct pc_folio **folios,
		    unsigned int count);

/* pin.c */
unsigned long pin_limit(unsigned long pages);
/* Pins the busy folios of a fill while there is room. */
void folios_pin_filled(struct pc_mapping *mapping, struct pc_folio **folios,
		       unsigned int count);
/* A scratch hole is never pinned. Call this once its busy folio is dirty. */
void folio_pin_filled_hole(struct pc_mapping *mapping, struct pc_folio *folio);

/* scratch.c */
/*
 * With the I/O lock held: claims space for the holes in [first, *end), and
 * lowers *end if there is not enough. Returns the pages claimed.
 */
unsigned long scratch_claim(struct pc_mapping *mapping, unsigned long first,
			    unsigned long *end);
/* The pages of data that swap has no room for, or is failing to take. */
unsigned long scratch_unswappable(struct pc_cache *cache);
/* Gives the disk back what the data no longer needs. */
void scratch_release_space(struct pc_cache *cache);
/* Sets the limits on data. -EBUSY, with nothing done, if it would not fit. */
int scratch_resize(struct pc_cache *cache, const struct pc_tunables *tunables);
/* Stops new use of a swap file. -ENOSPC if the data cannot do without it. */
int scratch_retire_file(struct pc_cache *cache, int id);
/* Drops the range's folios that swap has a copy of. */
void scratch_drop_clean(struct pc_mapping *mapping, unsigned long index,
			unsigned long end);

/* swapout.c */
/* Has the laundry written to swap in the background. */
void swapout_start(struct pc_cache *cache);
/* Writes one batch of the laundry. False if there was none, or it failed. */
bool swapout_laundry(struct pc_cache *cache);
bool swapout_under_way(struct pc_cache *cache);
int swapout_mapping(struct pc_mapping *mapping);

#endif
