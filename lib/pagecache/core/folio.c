// SPDX-License-Identifier: MIT
/* A folio's lock, and dropping references to folios. */
#include "core.h"

/* Acquire: pairs with the release in folio_unlock(). */
bool folio_trylock(struct pc_folio *folio)
{
	return !(atomic_fetch_or_explicit(&folio->flags, FOLIO_LOCKED,
					  memory_order_acquire) &
		 FOLIO_LOCKED);
}

void folio_lock(struct pc_folio *folio)
{
	while (!folio_trylock(folio)) {
		unsigned int flags = atomic_fetch_or_explicit(
			&folio->flags, FOLIO_WAITERS, memory_order_relaxed);

		if (flags & FOLIO_LOCKED)
			futex_wait(&folio->flags, flags | FOLIO_WAITERS,
				   WAIT_FOREVER);
	}
}

void folio_unlock(struct pc_folio *folio, unsigned int set)
{
	unsigned int flags =
		atomic_load_explicit(&folio->flags, memory_order_relaxed);

	debug_assert(flags & FOLIO_LOCKED);
	while (!atomic_compare_exchange_weak_explicit(
		&folio->flags, &flags,
		(flags | set) & ~(FOLIO_LOCKED | FOLIO_WAITERS),
		memory_order_release, memory_order_relaxed))
		;
	if (flags & FOLIO_WAITERS)
		futex_wake(&folio->flags, INT_MAX);
}

void folios_put(struct pc_cache *cache, struct pc_folio **folios,
		unsigned int count)
{
	unsigned int dead = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (folio_drop(folios[i]))
			folios[dead++] = folios[i];
	}
	if (dead) {
		pool_free(&cache->pool, folios, dead);
		wake_up_all(&cache->progress);
	}
}

void folio_put(struct pc_cache *cache, struct pc_folio *folio)
{
	folios_put(cache, &folio, 1);
}
