/* SPDX-License-Identifier: MIT */
/*
 * libxarray: a sparse array of pointers and integers, indexed by unsigned long,
 * with lockless readers and one lock per array for writers. See xarray(3).
 *
 * Names tell the locking:
 *
 *   xa_name()         takes whatever it needs itself
 *   xa_name_locked()  the caller holds xa_lock()
 *   xas_name()        works on a cursor; the caller holds xa_lock(), or
 *                     xa_read_lock() if the function changes nothing
 *
 * Errors are negative errno values. A function that returns an entry returns
 * its error as one: see xa_err(). A call that fails has changed nothing.
 */
#ifndef XARRAY_H
#define XARRAY_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/*
 * Entries. The low bits tell the kinds apart:
 *
 *   .00  a pointer, aligned to 4 bytes; NULL is the absence of an entry
 *   ..1  a value: an integer from 0 to LONG_MAX
 *   .10  internal, and refused by stores with -EINVAL. Callers meet two sorts:
 *        errors, and XA_RESERVED_ENTRY, which only a cursor sees or stores.
 */

#define XA_RESERVED_ENTRY ((void *)6)

static inline void *xa_mk_value(unsigned long value)
{
	return (void *)(value << 1 | 1);
}

static inline unsigned long xa_to_value(const void *entry)
{
	return (unsigned long)entry >> 1;
}

static inline bool xa_is_value(const void *entry)
{
	return (unsigned long)entry & 1;
}

static inline bool xa_is_internal(const void *entry)
{
	return !(((unsigned long)entry - 2) & 3);
}

static inline bool xa_is_err(const void *entry)
{
	return ((unsigned long)entry & 7) == 6 &&
	       (unsigned long)entry >= -4096UL * 8;
}

/* The negative errno that @entry stands for, or 0 if it is no error. */
static inline int xa_err(const void *entry)
{
	return xa_is_err(entry) ? (int)((long)entry >> 3) : 0;
}

/*
 * Each entry has three marks. Replacing an entry keeps them, erasing it clears
 * them, and an absent entry cannot be marked.
 */
typedef unsigned int xa_mark_t;

#define XA_MARK_0 0U
#define XA_MARK_1 1U
#define XA_MARK_2 2U
#define XA_MARK_MAX XA_MARK_2
#define XA_PRESENT 3U /* as the filter of a search: any entry */
#define XA_MARK_BIT(mark) (1U << (mark))

/* A count of entries, and of the indices that they cover. */
struct xa_tally {
	unsigned long entries;
	unsigned long indices;
};

/*
 * RCU. Read sections nest, and should be short. A thread is registered with
 * liburcu's memb flavour on first use, and unregistered when it exits.
 */

void xa_read_lock(void);
void xa_read_unlock(void);

/* Waits for the read sections now open. Not from inside one. */
void xa_synchronize(void);

/*
 * Has release(@object) called once the read sections now open have ended. Does
 * nothing if @object is no pointer entry, so it takes whatever a store returns.
 * It may wait while too many objects are pending, and fail with -ENOMEM.
 */
int xa_defer_free(void *object, void (*release)(void *object));

/* Waits until all that was deleted or deferred is free. Not while reading. */
void xa_barrier(void);

/* Pools hold the nodes of any number of arrays, and lock themselves. */

struct xa_node;
struct xa_pool;
struct xarray;

struct xa_pool_stats {
	unsigned long nodes; /* in arrays, cuts and cursors */
	unsigned long value_nodes; /* of those, the tracked ones */
	unsigned long deferred; /* deleted, and waiting for readers to leave */
	size_t bytes; /* held from the system */
	size_t node_size; /* what one node costs, all told */
};

/* Returns NULL when out of memory. */
struct xa_pool *xa_pool_new(void);

/* Its arrays must have been destroyed. Calls xa_barrier(). */
void xa_pool_free(struct xa_pool *pool);

/* In the next three, NULL means the default pool. */

/* Takes no lock, so the fields may be of slightly different moments. */
void xa_pool_stats(const struct xa_pool *pool, struct xa_pool_stats *stats);

/* Returns wholly free chunks to the system. */
void xa_pool_release(struct xa_pool *pool);

/*
 * Deletes up to @nr_nodes of the oldest tracked nodes with their values, and
 * returns how many. It passes over an array that is locked. @dropped, if not
 * NULL, is called for each node with that array's lock held.
 */
unsigned long xa_pool_shrink(struct xa_pool *pool, unsigned long nr_nodes,
			     void (*dropped)(struct xarray *xa,
					     const struct xa_tally *values));

/* Arrays. All zeroes is an empty array of the default pool. */

struct xarray { /* private */
	struct xa_node *root;
	unsigned long epoch; /* advances when a node leaves the tree */
	struct xa_node *recent; /* the leaf last written, or NULL */
	struct xa_pool *pool;
	unsigned int lock;
	unsigned int flags;
	unsigned int stamp; /* advances with each multi-index entry */
};

#define XARRAY_INIT                          \
	{                                    \
		NULL, 0, NULL, NULL, 0, 0, 0 \
	}
#define DEFINE_XARRAY(name) struct xarray name = XARRAY_INIT

/* Nodes that hold only values are listed for xa_pool_shrink(). */
#define XA_FLAGS_TRACK_VALUES 1U

void xa_init(struct xarray *xa);
void xa_init_pool(struct xarray *xa, struct xa_pool *pool, unsigned int flags);

/*
 * Empties the array, which may then be used again or freed. It frees nothing
 * that entries point to, and does not wait for readers.
 */
void xa_destroy(struct xarray *xa);

/* The writers' lock. It sleeps, and is not recursive. */
void xa_lock(struct xarray *xa);
bool xa_trylock(struct xarray *xa);
void xa_unlock(struct xarray *xa);

/* Readers. These never block, and may be called with either lock held. */

bool xa_empty(const struct xarray *xa);
void *xa_load(const struct xarray *xa, unsigned long index);
unsigned int xa_get_order(const struct xarray *xa, unsigned long index);
bool xa_get_mark(const struct xarray *xa, unsigned long index, xa_mark_t mark);
bool xa_marked(const struct xarray *xa, xa_mark_t mark);

/*
 * The first entry from *@index to @max that has the mark @filter; its index is
 * left in *@index. xa_find_after() starts past the entry at *@index.
 */
void *xa_find(const struct xarray *xa, unsigned long *index, unsigned long max,
	      xa_mark_t filter);
void *xa_find_after(const struct xarray *xa, unsigned long *index,
		    unsigned long max, xa_mark_t filter);

/* Copies up to @n such entries to @dst, and returns how many. */
unsigned int xa_extract(const struct xarray *xa, void **dst,
			unsigned long first, unsigned long last, unsigned int n,
			xa_mark_t filter);

/* Moves *@index up to the first index that holds @entry, if there is one. */
bool xa_locate(const struct xarray *xa, const void *entry,
	       unsigned long *index);

/* No lock is held in the body of these loops, and it may change the array. */
#define xa_for_each_filtered(xa, index, entry, first, last, filter)            \
	for ((index) = (first), (entry) = xa_find(xa, &(index), last, filter); \
	     (entry); (entry) = xa_find_after(xa, &(index), last, filter))
#define xa_for_each_range(xa, index, entry, first, last) \
	xa_for_each_filtered(xa, index, entry, first, last, XA_PRESENT)
#define xa_for_each_start(xa, index, entry, first) \
	xa_for_each_filtered(xa, index, entry, first, ULONG_MAX, XA_PRESENT)
#define xa_for_each(xa, index, entry) \
	xa_for_each_filtered(xa, index, entry, 0, ULONG_MAX, XA_PRESENT)
#define xa_for_each_marked(xa, index, entry, mark) \
	xa_for_each_filtered(xa, index, entry, 0, ULONG_MAX, mark)

/* Writers. Those that store may fail with -ENOMEM or -EINVAL. */

/* Returns the old entry. Storing NULL erases, which cannot fail. */
void *xa_store(struct xarray *xa, unsigned long index, void *entry);
void *xa_store_locked(struct xarray *xa, unsigned long index, void *entry);
void *xa_erase(struct xarray *xa, unsigned long index);
void *xa_erase_locked(struct xarray *xa, unsigned long index);

/* Fails with -EBUSY if @index is in use or reserved. NULL reserves it. */
int xa_insert(struct xarray *xa, unsigned long index, void *entry);
int xa_insert_locked(struct xarray *xa, unsigned long index, void *entry);

/* Stores @entry if the index holds @old. Returns what it held. */
void *xa_cmpxchg(struct xarray *xa, unsigned long index, void *old,
		 void *entry);
void *xa_cmpxchg_locked(struct xarray *xa, unsigned long index, void *old,
			void *entry);

/*
 * A reserved index reads as NULL, but is taken, and a store to it cannot run
 * out of memory. Neither call touches an index that holds an entry.
 */
int xa_reserve(struct xarray *xa, unsigned long index);
void xa_release(struct xarray *xa, unsigned long index);

/* Covers exactly @first to @last with as few multi-index entries as can be. */
int xa_store_range(struct xarray *xa, unsigned long first, unsigned long last,
		   void *entry);

void xa_set_mark(struct xarray *xa, unsigned long index, xa_mark_t mark);
void xa_set_mark_locked(struct xarray *xa, unsigned long index, xa_mark_t mark);
void xa_clear_mark(struct xarray *xa, unsigned long index, xa_mark_t mark);
void xa_clear_mark_locked(struct xarray *xa, unsigned long index,
			  xa_mark_t mark);

/*
 * Stores @entry at the lowest free index from @min to @max, which is written to
 * *@id before readers can see the entry. NULL reserves the index. Fails with
 * -EBUSY if none is free. Any array can allocate.
 */
int xa_alloc(struct xarray *xa, unsigned long *id, void *entry,
	     unsigned long min, unsigned long max);
int xa_alloc_locked(struct xarray *xa, unsigned long *id, void *entry,
		    unsigned long min, unsigned long max);

/* The same, starting at *@next and advancing it. Returns 1 if it wrapped. */
int xa_alloc_cyclic(struct xarray *xa, unsigned long *id, void *entry,
		    unsigned long min, unsigned long max, unsigned long *next);
int xa_alloc_cyclic_locked(struct xarray *xa, unsigned long *id, void *entry,
			   unsigned long min, unsigned long max,
			   unsigned long *next);

/*
 * Cursors. A cursor remembers its place in the tree. After dropping the lock,
 * or changing the array by other means, call xas_pause() or xas_set() before
 * using it again.
 *
 * Errors stick: a cursor that has one loads NULL and changes nothing until
 * xas_nomem() or xas_set_err() clears it.
 */

struct xa_state { /* private */
	struct xarray *xa;
	unsigned long index;
	unsigned long leaf_last; /* inline steps go up to this index; or 0 */
	void **slot; /* of index, in node; NULL until walked */
	struct xa_node *node; /* in the tree for as long as epoch is current */
	unsigned long epoch;
	struct xa_node *spare; /* from xas_nomem() */
	unsigned int wanted; /* the nodes that a failed call needed */
	short error;
	unsigned char order; /* of the next store */
	unsigned char shift; /* of node */
	bool visited; /* a search starts past the entry at index */
};

#define XA_STATE_ORDER(name, array, index, order) \
	struct xa_state name = xas_make(array, index, order)
#define XA_STATE(name, array, index) XA_STATE_ORDER(name, array, index, 0)

/* Forgets the place but not the progress: a search goes on where it was. */
static inline void xas_pause(struct xa_state *xas)
{
	xas->slot = NULL;
	xas->leaf_last = 0;
}

static inline int xas_error(const struct xa_state *xas)
{
	return xas->error;
}

static inline void xas_set_err(struct xa_state *xas, int error)
{
	xas->error = (short)error;
	xas_pause(xas);
}

/* Moves to @index, for stores of order 0. A nearby index needs no new walk. */
static inline void xas_set(struct xa_state *xas, unsigned long index)
{
	xas->index = index;
	xas->order = 0;
	xas->visited = false;
	xas_pause(xas);
}

/*
 * Moves to @index rounded down, for stores that cover 2^@order indices. An
 * order above 63 makes the store fail with -EINVAL.
 */
static inline void xas_set_order(struct xa_state *xas, unsigned long index,
				 unsigned int order)
{
	xas_set(xas, order < 64 ? index >> order << order : 0);
	xas->order = (unsigned char)(order < 64 ? order : 64);
}

static inline struct xa_state xas_make(struct xarray *xa, unsigned long index,
				       unsigned int order)
{
	struct xa_state xas = { xa, 0, 0, NULL, NULL, 0, NULL, 0, 0, 0, 0, 0 };

	xas_set_order(&xas, index, order);
	return xas;
}

static inline unsigned long xas_index(const struct xa_state *xas)
{
	return xas->index;
}

/* The entry that covers the cursor's index. */
void *xas_load(struct xa_state *xas);

/* Loads it again, to check that it is still there. */
static inline void *xas_reload(struct xa_state *xas)
{
	if (xas->slot &&
	    xas->epoch == __atomic_load_n(&xas->xa->epoch, __ATOMIC_ACQUIRE)) {
		void *entry = __atomic_load_n(xas->slot, __ATOMIC_ACQUIRE);

		if (!xa_is_internal(entry))
			return entry;
	}
	return xas_load(xas);
}

/*
 * True if @entry, from a load or a search, is not the caller's and should be
 * passed over. Only a reservation is: the library retries lost races itself.
 */
static inline bool xas_retry(const struct xa_state *xas, const void *entry)
{
	(void)xas;
	return xa_is_internal(entry);
}

/*
 * The order of the entry under the cursor, or 0 if there is none. Without
 * xa_lock() it may be that of an entry that has since replaced the one loaded.
 */
unsigned int xas_get_order(struct xa_state *xas);

/*
 * Moves to the next entry up to @max that has @mark, or returns NULL and stays.
 * A cursor fresh from xas_set() starts with the entry that covers its index;
 * after a load, a store or a search it starts past that entry. So a multi-index
 * entry comes once, and its first index is xas_index() rounded down by its
 * order.
 */
void *xas_find_marked(struct xa_state *xas, unsigned long max, xa_mark_t mark);

/* The same for any entry. */
static inline void *xas_find(struct xa_state *xas, unsigned long max)
{
	unsigned long index = xas->index;
	void **slot = xas->slot;

	if (__builtin_expect(index < xas->leaf_last, 1)) {
		void *entry = __atomic_load_n(slot + 1, __ATOMIC_ACQUIRE);

		if (__builtin_expect(index < max, 1) &&
		    __builtin_expect(entry != NULL, 1) &&
		    __builtin_expect(!xa_is_internal(entry), 1)) {
			xas->index = index + 1;
			xas->slot = slot + 1;
			return entry;
		}
	}
	return xas_find_marked(xas, max, XA_PRESENT);
}

/* Moves one index, wrapping at the ends, and loads whatever is there. */
static inline void *xas_next(struct xa_state *xas)
{
	xas_set(xas, xas->index + xas->visited);
	return xas_load(xas);
}

static inline void *xas_prev(struct xa_state *xas)
{
	xas_set(xas, xas->index - xas->visited);
	return xas_load(xas);
}

/* The next entry that a store of the cursor's order would replace. */
static inline void *xas_find_conflict(struct xa_state *xas)
{
	return xas_find(xas, xas->index | ((1UL << (xas->order & 63)) - 1));
}

#define xas_for_each(xas, entry, max) while (((entry) = xas_find(xas, max)))
#define xas_for_each_marked(xas, entry, max, mark) \
	while (((entry) = xas_find_marked(xas, max, mark)))
#define xas_for_each_conflict(xas, entry) \
	while (((entry) = xas_find_conflict(xas)))

bool xas_get_mark(struct xa_state *xas, xa_mark_t mark);

/* The rest need xa_lock(), but for xas_nomem() and xas_destroy(). */

void xas_set_mark(struct xa_state *xas, xa_mark_t mark);
void xas_clear_mark(struct xa_state *xas, xa_mark_t mark);

/*
 * Stores @entry, or erases with NULL, and returns the entry that covered the
 * cursor's index. Smaller entries within the cursor's order are replaced, and
 * their marks pass to the new one. A larger entry is replaced whole, and keeps
 * its order. On failure it returns NULL and sets the cursor's error.
 */
void *xas_store(struct xa_state *xas, void *entry);

/*
 * A store of order 0 over the entry that the cursor has just loaded, found or
 * stored. It neither walks nor allocates. -EINVAL if it is on no entry.
 */
void *xas_replace(struct xa_state *xas, void *entry);

/*
 * Splits the entry under the cursor into entries of @order with the same
 * content and marks. Does nothing if there is none, or it is no larger.
 */
void xas_split(struct xa_state *xas, unsigned int order);

/*
 * After -ENOMEM, tries to set aside the nodes that were lacking; if it can, it
 * clears the error and returns true, and the caller tries again. Otherwise it
 * frees what was set aside, as xas_destroy() does for a loop that ends early.
 */
bool xas_nomem(struct xa_state *xas);
void xas_destroy(struct xa_state *xas);

/*
 * Trim removes a range in time that depends on the tree's height and on what
 * is kept, not on what goes. What it unhooks is a cut, which its owner reaps
 * after a grace period. The array must outlive its cuts.
 */

struct xa_cut { /* private; may be moved by assignment */
	struct xarray *xa;
	struct xa_node *root;
	struct xa_node *spare;
};

struct xa_reap {
	/* Gets the pointers, in batches, in ascending order. May be NULL. */
	void (*entries)(void *ctx, void **entries, unsigned int count);
	void *ctx;
	bool want_values; /* it gets the values too */
	struct xa_tally *values; /* if not NULL, the values are added to it */
};

void xa_cut_init(struct xa_cut *cut, struct xarray *xa);

/* Needs no lock. A trim of this range that keeps no mark then cannot fail. */
int xa_cut_reserve(struct xa_cut *cut, unsigned long first, unsigned long last);

/*
 * Unhooks each entry that lies wholly within @first to @last and has none of
 * @keep_marks, a set of XA_MARK_BIT()s. Fails with -ENOMEM, or with -EBUSY if
 * the cut is not empty: a cut holds one trim at a time.
 */
int xa_trim_locked(struct xa_cut *cut, unsigned long first, unsigned long last,
		   unsigned int keep_marks);

/* An empty cut needs no grace period, but is reaped for its reserve. */
bool xa_cut_empty(const struct xa_cut *cut);

/*
 * Frees up to @max_nodes nodes of the cut, and returns true when nothing is
 * left. Call xa_synchronize() first. Needs no lock. @how may be NULL.
 */
bool xa_cut_reap(struct xa_cut *cut, unsigned long max_nodes,
		 const struct xa_reap *how);

/* Locks, trims, waits for readers and reaps. Not in a read section. */
int xa_trim(struct xarray *xa, unsigned long first, unsigned long last,
	    unsigned int keep_marks, const struct xa_reap *how);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
