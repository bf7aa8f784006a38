// SPDX-License-Identifier: MIT
/*
 * Dirty throttling: how many pages may be dirty, and who waits for whom.
 *
 * A writer claims room under the dirty limit before it dirties pages. Pages
 * that storage refuses stay dirty and keep their room, so one rule keeps them
 * from harming others:
 *
 *	A writer waits only for mappings that are not failing. If they cannot
 *	make room, it writes through to storage, and dirties nothing.
 *
 * Each writer thus gets its own file's result, and the limit holds however many
 * files fail. A mapping is failing while it has a folio whose last write-back
 * failed, and a domain, such as one user's files on one device, is failing
 * while any of its mappings is. Its writers get a quarter of the limit and
 * never wait, which leaves the rest of the room to cache other domains' writes.
 *
 * Storage may also stall. Once writers have waited for STARVED_MS and no page
 * has been cleaned, the files that are still dirty are the stalled ones. Their
 * writers go on waiting, and all others write through.
 */
#include "writeback.h"

/* How often a throttled writer looks again, should no event tell it to. */
#define THROTTLE_POLL_MS 100
#define STARVED_MS 1000

/* A quarter, as a divisor. */
#define FAILING_SHARE 4

/* A write larger than the whole limit goes alone. */
static bool fits(struct pc_cache *cache, unsigned long claimed,
		 unsigned long pages, unsigned long limit)
{
	unsigned long taken = read_state(cache->state, NR_DIRTY) + claimed;

	return !taken || taken + pages <= limit;
}

/* Acquire: pairs with dirty_unclaim(), to see what that claim became. */
bool dirty_try_claim(struct pc_cache *cache, unsigned long pages,
		     unsigned long limit)
{
	_Atomic unsigned long *total = &cache->writeback->claimed;
	unsigned long claimed =
		atomic_load_explicit(total, memory_order_acquire);

	while (fits(cache, claimed, pages, limit)) {
		if (atomic_compare_exchange_weak_explicit(
			    total, &claimed, claimed + pages,
			    memory_order_acquire, memory_order_acquire))
			return true;
	}
	return false;
}

static bool writers_are_starved(struct writeback *wb)
{
	uint64_t since = load_relaxed(&wb->starved_since);

	if (!since)
		store_relaxed(&wb->starved_since, monotonic_ms());
	return since && monotonic_ms() - since >= STARVED_MS;
}

/* Returns 0 with the claim, -EAGAIN if starved, or -EIO to write through. */
static int wait_for_claim(struct pc_mapping *mapping, unsigned long pages)
{
	struct pc_cache *cache = mapping->cache;

	for (;;) {
		unsigned int sample = wait_prepare(&cache->progress);
		unsigned long limit = dirty_limit(cache);

		if (flusher_domain_failing(mapping))
			return -EIO;
		if (dirty_try_claim(cache, pages, limit)) {
			store_relaxed(&cache->writeback->starved_since, 0);
			return 0;
		}
		if (reaper_help(cache))
			continue;
		if (!fits(cache, 0, pages, limit) &&
		    !flusher_urge_healthy(cache))
			return -EIO;
		if (writers_are_starved(cache->writeback))
			return -EAGAIN;
		wait_sleep(&cache->progress, sample, THROTTLE_POLL_MS);
	}
}

bool dirty_claim(struct pc_mapping *mapping, unsigned long pages)
{
	struct pc_cache *cache = mapping->cache;
	struct ticket_lock *throttle = &cache->writeback->throttle;
	bool failing = flusher_domain_failing(mapping);
	unsigned long limit =
		dirty_limit(cache) / (failing ? FAILING_SHARE : 1);
	int err;

	if (!ticket_is_locked(throttle) && dirty_try_claim(cache, pages, limit))
		return true;
	if (failing)
		return false;
	for (;;) {
		unsigned int sample = wait_prepare(&cache->progress);

		ticket_lock(throttle);
		err = wait_for_claim(mapping, pages);
		ticket_unlock(throttle);
		if (err != -EAGAIN || !pc_is_dirty(mapping))
			return !err;
		wait_sleep(&cache->progress, sample, THROTTLE_POLL_MS);
	}
}

void dirty_unclaim(struct pc_cache *cache, unsigned long pages)
{
	atomic_fetch_sub_explicit(&cache->writeback->claimed, pages,
				  memory_order_release);
	wake_up_all(&cache->progress);
}
