// SPDX-License-Identifier: MIT
/* An array's life, its lock, and the writers that need no cursor. */
#include <errno.h>

#include "cursor.h"
#include "lock.h"
#include "tree.h"

void xa_init_pool(struct xarray *xa, struct xa_pool *pool, unsigned int flags)
{
	*xa = (struct xarray){ .pool = pool, .flags = flags };
}

void xa_init(struct xarray *xa)
{
	xa_init_pool(xa, NULL, 0);
}

/* Locks even an empty array, as the shrinker may still be in it. */
void xa_destroy(struct xarray *xa)
{
	struct xa_node *root;

	lock_take(&xa->lock);
	root = xa->root;
	if (root) {
		store_release(xa->root, NULL);
		xa_tree_retire(xa, root);
	}
	lock_drop(&xa->lock);
}

void xa_lock(struct xarray *xa)
{
	lock_take(&xa->lock);
}

bool xa_trylock(struct xarray *xa)
{
	return lock_try(&xa->lock);
}

void xa_unlock(struct xarray *xa)
{
	lock_drop(&xa->lock);
}

static noinline void *store_far(struct xarray *xa, unsigned long index,
				void *entry)
{
	XA_STATE(xas, xa, index);
	void *old;

	if (xa_is_internal(entry))
		return mk_error(-EINVAL);
	old = xas_store(&xas, entry);
	if (xas.leaf_last)
		xa->recent = xas.node;
	return xas.error ? mk_error(xas.error) : unreserved(old);
}

/* Most stores land in the same leaf as the one before, and need no walk. */
static always_inline void *store(struct xarray *xa, unsigned long index,
				 void *entry)
{
	unsigned int offset = level_offset(0, index);
	struct xa_node *leaf = xa->recent;

	if (likely(leaf && leaf->index == index - offset)) {
		void *old = leaf->slots[offset];

		if (likely(!xa_is_internal(old) && !xa_is_internal(entry))) {
			slot_store(xa, leaf, offset, old, entry);
			return old;
		}
	}
	return store_far(xa, index, entry);
}

static always_inline void *lock_and_store(struct xarray *xa,
					  unsigned long index, void *entry)
{
	lock_take(&xa->lock);
	entry = store(xa, index, entry);
	lock_drop(&xa->lock);
	return entry;
}

void *xa_store_locked(struct xarray *xa, unsigned long index, void *entry)
{
	return store(xa, index, entry);
}

void *xa_store(struct xarray *xa, unsigned long index, void *entry)
{
	return lock_and_store(xa, index, entry);
}

void *xa_erase_locked(struct xarray *xa, unsigned long index)
{
	return store(xa, index, NULL);
}

void *xa_erase(struct xarray *xa, unsigned long index)
{
	return lock_and_store(xa, index, NULL);
}

int xa_insert_locked(struct xarray *xa, unsigned long index, void *entry)
{
	XA_STATE(xas, xa, index);

	if (xa_is_internal(entry))
		return -EINVAL;
	if (xas_load(&xas))
		return -EBUSY;
	xas_store(&xas, entry ? entry : XA_RESERVED_ENTRY);
	return xas.error;
}

int xa_insert(struct xarray *xa, unsigned long index, void *entry)
{
	int err;

	lock_take(&xa->lock);
	err = xa_insert_locked(xa, index, entry);
	lock_drop(&xa->lock);
	return err;
}

void *xa_cmpxchg_locked(struct xarray *xa, unsigned long index, void *old,
			void *entry)
{
	XA_STATE(xas, xa, index);
	void *found;

	if (xa_is_internal(entry))
		return mk_error(-EINVAL);
	found = unreserved(xas_load(&xas));
	if (found == old)
		xas_store(&xas, entry);
	return xas.error ? mk_error(xas.error) : found;
}

void *xa_cmpxchg(struct xarray *xa, unsigned long index, void *old, void *entry)
{
	lock_take(&xa->lock);
	old = xa_cmpxchg_locked(xa, index, old, entry);
	lock_drop(&xa->lock);
	return old;
}

int xa_reserve(struct xarray *xa, unsigned long index)
{
	int err = xa_insert(xa, index, NULL);

	return err == -EBUSY ? 0 : err;
}

void xa_release(struct xarray *xa, unsigned long index)
{
	xa_cmpxchg(xa, index, NULL, NULL);
}

void xa_set_mark_locked(struct xarray *xa, unsigned long index, xa_mark_t mark)
{
	XA_STATE(xas, xa, index);

	xas_set_mark(&xas, mark);
}

void xa_set_mark(struct xarray *xa, unsigned long index, xa_mark_t mark)
{
	lock_take(&xa->lock);
	xa_set_mark_locked(xa, index, mark);
	lock_drop(&xa->lock);
}

void xa_clear_mark_locked(struct xarray *xa, unsigned long index,
			  xa_mark_t mark)
{
	XA_STATE(xas, xa, index);

	xas_clear_mark(&xas, mark);
}

void xa_clear_mark(struct xarray *xa, unsigned long index, xa_mark_t mark)
{
	lock_take(&xa->lock);
	xa_clear_mark_locked(xa, index, mark);
	lock_drop(&xa->lock);
}
