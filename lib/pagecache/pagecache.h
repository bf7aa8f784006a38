/* SPDX-License-Identifier: MIT */
/*
 * The page cache, as its users see it.
 *
 * A cache is one budget of memory, shared by any number of mappings. A mapping
 * is the cached data of one file, and owns that file's size. Its storage is a
 * table of operations or, in a scratch cache, the cache's own swap.
 *
 * Every function is thread-safe, and may block unless it says otherwise.
 * Errors are negative errno. Offsets and lengths are in bytes; counters are in
 * pages of PC_PAGE_SIZE.
 */
#ifndef PAGECACHE_H
#define PAGECACHE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#define PC_PAGE_SHIFT 12
#define PC_PAGE_SIZE (1UL << PC_PAGE_SHIFT)
#define PC_MAX_FOLIO (2UL << 20)
/* The longest read or write, and the pages it touches when unaligned. */
#define PC_MAX_IO (1UL << 20)
#define PC_MAX_IO_PAGES (PC_MAX_IO / PC_PAGE_SIZE + 1)
/* The smallest cache. In one under PC_MAX_IO, a request must fit with ease. */
#define PC_MIN_PAGES 64

/* As a length: to the end of the file, wherever that is. */
#define PC_TO_END UINT64_MAX

struct pc_cache;
struct pc_folio;
struct pc_mapping;

/* The cache */

/*
 * Truncate strategies and eviction policies are known by their places in a
 * table. These return the names that options use, or NULL past the last. The
 * default is 0.
 */
const char *pc_strategy_name(unsigned int strategy);
const char *pc_policy_name(unsigned int policy);
/* Returns -1 if there is none of that name. */
int pc_policy_find(const char *name);

/* What can change while the cache runs. */
struct pc_tunables {
	uint64_t cache_size;
	uint64_t shadow_limit;
	uint64_t readahead; /* largest window; 0 is off */
	uint64_t dirty_limit;
	uint64_t dirty_age_ms;
	uint64_t scratch_size; /* most data held; 0 is no limit */
	unsigned int strategy;
	unsigned int unused; /* so that memcmp() can compare two of these */
};

struct pc_config {
	struct pc_tunables tunables;
	unsigned int policy;
	uint64_t max_folio; /* a power of two, PC_PAGE_SIZE to PC_MAX_FOLIO */
	bool scratch; /* data lives here, and in swap from pc_swapon() */
	/*
	 * For replaying traces: pages have descriptors but no content, and
	 * there are no threads. Readahead runs in the caller, who must also
	 * call pc_sync() after each write.
	 */
	bool simulated;
};

/* Fills in the defaults for a cache of this size. */
void pc_config_init(struct pc_config *config, uint64_t cache_size);

/* Starts threads, so call it after forking. They block every signal. */
int pc_cache_new(const struct pc_config *config, struct pc_cache **cachep);
/* Every mapping must have been closed. */
void pc_cache_free(struct pc_cache *cache);

void pc_get_tunables(struct pc_cache *cache, struct pc_tunables *tunables);
/*
 * Changes all or nothing. A smaller cache_size has been given back to the
 * system on return. -EBUSY: pinned pages or scratch data would not fit the new
 * sizes. -ERANGE: cache_size is above both its first value and the machine's
 * memory.
 */
int pc_set_tunables(struct pc_cache *cache, const struct pc_tunables *tunables);

/* Evicts up to this many pages, leaving shadows. Returns how many it did. */
uint64_t pc_reclaim(struct pc_cache *cache, uint64_t pages);
/* Waits until everything invalidated so far has been freed. */
void pc_drain(struct pc_cache *cache);
/* Writes back every mapping. Returns the first error. */
int pc_sync_all(struct pc_cache *cache);
/* From now on, starts write-back as if dirty_age_ms were 0. Never waits. */
void pc_hurry_writeback(struct pc_cache *cache);

/* Mappings */

/*
 * How a mapping reaches its file. The calls come from any thread, several at
 * once, and must not call back into the cache, except for pc_size().
 * A read's offset, addresses and lengths are page-aligned, except that no range
 * ends past INT64_MAX. A write carries only bytes that pc_write() was given, at
 * any alignment. There are at most IOV_MAX segments.
 *
 * If a read finds storage shorter than the cache believed, the call that needed
 * it fails with -ESTALE and caches nothing. Call pc_refresh(), and try again.
 */
struct pc_backing_ops {
	/* Returns the bytes read, which fall short only at the file's end. */
	ssize_t (*read)(void *owner, const struct iovec *iov, int count,
			uint64_t offset);
	/* Writes it all and returns 0, or fails. */
	int (*write)(void *owner, const struct iovec *iov, int count,
		     uint64_t offset);

	/*
	 * An optional pair, around each step in which pc_write() changes the
	 * file. pc_write() may wait for long between steps, but seldom inside
	 * one, unless the step goes straight to storage. If begin_step() fails,
	 * the write ends there.
	 */
	int (*begin_step)(void *owner, bool to_storage);
	void (*end_step)(void *owner, size_t bytes);
};

/* A scratch cache calls neither read() nor write(). NULL if out of memory. */
struct pc_mapping *pc_mapping_new(struct pc_cache *cache,
				  const struct pc_backing_ops *ops, void *owner,
				  uint64_t size);
/*
 * Discards all that is cached, dirty or not, in one pass. No other call on the
 * mapping may be under way or follow. On return its storage is out of use.
 */
void pc_mapping_close(struct pc_mapping *mapping);

/*
 * Names the mapping's write-back domain. Mappings that are likely to fail
 * together, such as one user's on one device, should share a key. It starts as
 * 0. Never blocks, and costs one load if the key is unchanged.
 */
void pc_mapping_set_domain(struct pc_mapping *mapping, uint64_t key);
/*
 * Records that written data may have been lost outside the cache, for
 * pc_check_error() to report. Ignores 0. Never blocks.
 */
void pc_mapping_set_error(struct pc_mapping *mapping, int err);

/*
 * Says that the mapping's data is being read from a copy, where the cache
 * cannot see the hits. Reclaim then takes its pages last. Never blocks.
 */
void pc_mapping_set_referenced(struct pc_mapping *mapping, bool referenced);

/* These five take no lock and never block. */
uint64_t pc_size(struct pc_mapping *mapping);
/* True until every write so far has reached storage. Never, for scratch. */
bool pc_is_dirty(struct pc_mapping *mapping);
/* Pages that are resident, shadows or swapped. Lags behind an invalidation. */
uint64_t pc_span(struct pc_mapping *mapping);
/* Whether every page of the file is resident. Lags likewise. */
bool pc_is_resident(struct pc_mapping *mapping);
/* Pages that hold data, for a scratch file's st_blocks. Lags likewise. */
uint64_t pc_data_pages(struct pc_mapping *mapping);

/* Reading and writing */

enum pc_advice {
	PC_ADVICE_NORMAL,
	PC_ADVICE_SEQUENTIAL,
	PC_ADVICE_RANDOM,
	PC_ADVICE_NOREUSE,
};

/*
 * What the cache remembers of one open file: its readahead state, and likewise
 * where its writes ended and which errors it has seen. Private to the cache.
 * Threads may share one: a race costs no more than a wrong guess about
 * readahead.
 */
struct pc_ra_state {
	_Atomic uint64_t read_end;
	_Atomic uint64_t read_run;
	_Atomic uint64_t ahead_end;
	_Atomic uint64_t write_end;
	_Atomic uint64_t write_run;
	_Atomic uint64_t behind_end;
	_Atomic unsigned int errors_seen;
	_Atomic enum pc_advice pattern;
	_Atomic bool noreuse;
};

void pc_ra_init(struct pc_ra_state *ra, struct pc_mapping *mapping);
/* Never blocks. The meanings are Linux's. */
void pc_ra_advise(struct pc_ra_state *ra, enum pc_advice advice);

/*
 * Cached bytes, referenced where they lie. While holding a folio vector, call
 * nothing else in the cache and wait for nothing that might: invalidation waits
 * for folio vectors.
 */
struct pc_folio_vec {
	struct iovec iov[PC_MAX_IO_PAGES];
	int count;
	/* Private. */
	int nr_folios;
	struct pc_cache *cache;
	struct pc_folio *folios[PC_MAX_IO_PAGES];
};

/*
 * Reads up to PC_MAX_IO bytes. Returns how many, which falls short only at the
 * end of the file. Unless it fails, end with pc_folio_vec_release().
 */
ssize_t pc_read(struct pc_mapping *mapping, struct pc_ra_state *ra,
		uint64_t offset, size_t length, struct pc_folio_vec *vec);
/* The same for a hit only, else -EAGAIN. Never waits for memory or storage. */
ssize_t pc_read_cached(struct pc_mapping *mapping, struct pc_ra_state *ra,
		       uint64_t offset, size_t length,
		       struct pc_folio_vec *vec);
void pc_folio_vec_release(struct pc_folio_vec *vec);

/*
 * Copies one page, zero-filled past the end of the file, into a page-aligned
 * buffer, and leaves the cache and its counters as they were. Holds up no read
 * or write.
 */
int pc_peek(struct pc_mapping *mapping, uint64_t index, void *page);

/*
 * Writes up to PC_MAX_IO bytes and extends the file. Returns the bytes written,
 * which fall short only if an error stopped it part way. It may itself call
 * storage's write(), and never returns another mapping's write-back error.
 */
ssize_t pc_write(struct pc_mapping *mapping, struct pc_ra_state *ra,
		 uint64_t offset, const void *data, size_t length);

/*
 * Returns once earlier writes to the range are in storage. Making them durable
 * is the caller's job. What fails stays dirty, and is tried again later.
 */
int pc_sync(struct pc_mapping *mapping, uint64_t offset, uint64_t length);
/*
 * An error from write-back or pc_mapping_set_error() that this open file has
 * not been told of, or 0. That includes one from before pc_ra_init() that no
 * open file had been told of, unless write-back raised it for data that had by
 * then been written or discarded. Never blocks.
 */
int pc_check_error(struct pc_ra_state *ra, struct pc_mapping *mapping);

/* Invalidation */

/*
 * Makes the matching change in storage. It runs with no I/O in flight on the
 * mapping, and if it fails the cache is untouched. May be NULL.
 */
typedef int pc_change_fn(void *arg);

/* Sets the size, up or down. Afterwards storage is taken to have that size. */
int pc_truncate(struct pc_mapping *mapping, uint64_t size, pc_change_fn *change,
		void *arg);
/* Makes a range read as zeros. The size stays. */
int pc_punch(struct pc_mapping *mapping, uint64_t offset, uint64_t length,
	     pc_change_fn *change, void *arg);
/*
 * For a file that changed behind the cache: writes back what is dirty, runs the
 * change, which may store a newer size in *size, drops everything and takes
 * that size. If write-back fails, it drops only the clean folios, pinned or
 * not, and returns the error: the change does not run, and the size stays.
 */
int pc_refresh(struct pc_mapping *mapping, const uint64_t *size,
	       pc_change_fn *change, void *arg);
/*
 * For a change that overwrites a range in storage: writes back what is dirty,
 * runs the change, which stores in *length how much it wrote, and drops the
 * pages of that range. The file may grow.
 */
int pc_overwrite(struct pc_mapping *mapping, uint64_t offset,
		 const uint64_t *length, pc_change_fn *change, void *arg);

/*
 * Drops the clean pages and shadows that lie wholly in the range (a last
 * partial page too, if the range reaches the end of the file), and starts
 * write-back of the dirty ones. Pinned pages and scratch data stay.
 */
int pc_dontneed(struct pc_mapping *mapping, uint64_t offset, uint64_t length);

/* Steering */

/* Starts reading the range, and does not wait. */
void pc_willneed(struct pc_mapping *mapping, uint64_t offset, uint64_t length);
/* Reads the range and waits. */
int pc_warm(struct pc_mapping *mapping, uint64_t offset, uint64_t length);
/* Writes the file back, or out to swap, and drops all but its pinned pages. */
int pc_evict(struct pc_mapping *mapping);
/*
 * Loads the range and keeps it resident. From then on pages that the mapping
 * gains are pinned too, while there is room. -ENOSPC, with nothing done, if the
 * range would take pinned_pages over pin_limit_pages. Dirty pages that are in
 * the way are written first, and that can fail too.
 */
int pc_pin(struct pc_mapping *mapping, uint64_t offset, uint64_t length);
/* The same, but pages that the mapping gains later are not pinned. */
int pc_pin_range(struct pc_mapping *mapping, uint64_t offset, uint64_t length);
void pc_unpin(struct pc_mapping *mapping);
bool pc_is_pinned(struct pc_mapping *mapping);

/* Scratch */

/* As lseek(2) with SEEK_DATA or SEEK_HOLE. Scratch only. */
int64_t pc_seek(struct pc_mapping *mapping, uint64_t offset, int whence);
/* Gives the range's holes zeroed data, as fallocate(2). The size stays. */
int pc_allocate(struct pc_mapping *mapping, uint64_t offset, uint64_t length);

/*
 * Adds an empty file, open for reading and writing, as swap. On success the
 * cache owns the descriptor, and the result names the file to pc_swapoff().
 */
int pc_swapon(struct pc_cache *cache, int fd);
/* Empties and closes it. -ENOSPC, with nothing done, if the data cannot fit. */
int pc_swapoff(struct pc_cache *cache, int id);

struct pc_space {
	uint64_t total_pages;
	uint64_t free_pages;
};

/* What df should say of a scratch cache. */
void pc_scratch_space(struct pc_cache *cache, struct pc_space *space);

/* Looking in */

struct pc_state {
	uint64_t resident_pages, dirty_pages, shadow_pages, swapped_pages;
	uint64_t pinned_pages, resident_entries, shadow_entries;
};

/*
 * Bucket i counts refaults at a distance of i to i + 1 quarters of the cache.
 */
#define PC_REFAULT_BUCKETS 17 /* the last takes all that are further */

/*
 * Bucket i counts what took up to 2^i microseconds, and is in no earlier one.
 */
#define PC_LATENCY_BUCKETS 26 /* the last takes all that are longer */

struct pc_latency {
	uint64_t sum_ns;
	uint64_t buckets[PC_LATENCY_BUCKETS];
};

enum pc_latency_kind {
	PC_SOURCE_READ,
	PC_SOURCE_WRITE,
	PC_INVALIDATE_RETURN,
	PC_INVALIDATE_SETTLE, /* until its pages are free */
	PC_LATENCY_KINDS,
};

struct pc_stats {
	struct pc_state state;
	uint64_t cache_pages, active_pages, inactive_pages, pin_limit_pages;
	uint64_t tree_nodes, shadow_nodes, tree_bytes, pending_free;
	uint64_t hits, misses, evictions, refaults, refault_activations;
	uint64_t readahead_pages, swapins, swapouts;
	uint64_t source_read_bytes, source_write_bytes, writeback_errors;
	uint64_t shadow_nodes_reclaimed, invalidations, memory_stalls;
	uint64_t read_bytes, source_read_errors, oldest_dirty_ms;
	uint64_t refault_distances[PC_REFAULT_BUCKETS];
	uint64_t refault_distance_sum; /* in thousandths of the cache */
	/* What a cache 1.5, 2 and 4 times the size would have gained. */
	uint64_t more_hits_1_5x, more_hits_2x, more_hits_4x;
	uint64_t more_spared_bytes[3];
	struct pc_latency latency[PC_LATENCY_KINDS];
};

struct pc_mapping_stats {
	struct pc_state state;
	uint64_t hits, misses, written_pages;
};

/* The state counters lag behind invalidation until pc_drain(). */
void pc_stats(struct pc_cache *cache, struct pc_stats *stats);
/* Exact: waits for the mapping's own deferred freeing. */
void pc_mapping_stats(struct pc_mapping *mapping,
		      struct pc_mapping_stats *stats);

/* Each page is of one kind, the first here that applies. */
enum pc_page_kind {
	PC_PAGE_DIRTY,
	PC_PAGE_PINNED,
	PC_PAGE_ACTIVE,
	PC_PAGE_INACTIVE,
	PC_PAGE_SHADOW,
	PC_PAGE_SWAPPED,
	PC_PAGE_KINDS,
};

/*
 * Counts the pages of each kind among nr_pages from index. The rest are absent.
 */
void pc_census(struct pc_mapping *mapping, uint64_t index, uint64_t nr_pages,
	       uint64_t counts[PC_PAGE_KINDS]);

/*
 * Checks the invariants, for tests. The caller keeps its own calls away
 * meanwhile. Returns NULL, or a description of one that is broken.
 */
const char *pc_check(struct pc_cache *cache);

#endif
