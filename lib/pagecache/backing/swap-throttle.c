// SPDX-License-Identifier: MIT
/*
 * Keeping enough of a scratch cache clean for reads to go on if swap fails.
 *
 * Disk space that fallocate() has promised does not make a write certain: the
 * device may fail, and a copy-on-write filesystem needs new space to overwrite
 * a slot. So whoever dirties pages first claims room for them, and the claims
 * leave one request's worth of pages that reclaim can take with no I/O. When
 * swap-out cannot make room, the writer gets its error, and readers do not.
 */
#include "backing.h"

/* A swap-out that is just ending keeps the next from starting, so poll. */
#define SWAPOUT_POLL_MS 1

bool swap_throttle_try(struct pc_cache *cache, unsigned long pages)
{
	return dirty_try_claim(cache, pages,
			       excess_of(cache_pages(cache), PC_MAX_IO_PAGES));
}

static int wait_for_swapout(struct pc_cache *cache, unsigned long pages)
{
	_Atomic uint64_t *failures = &cache->events[EV_WRITEBACK_ERRORS];
	uint64_t failures_before = load_relaxed(failures);

	for (;;) {
		unsigned int sample = wait_prepare(&cache->progress);

		if (swap_throttle_try(cache, pages))
			return 0;
		if (reaper_help(cache))
			continue;
		/* An old failure does not count: it may be over. */
		if (load_relaxed(failures) != failures_before &&
		    !swap_working(cache->swap))
			return swap_error(cache->swap);
		/* Reclaim picks folios, and starts their swap-out. */
		if (!load_relaxed(&cache->swap->nr_files) ||
		    !reclaim_pages(cache, max_of(pages, 1)))
			wait_sleep(&cache->progress, sample, SWAPOUT_POLL_MS);
	}
}

int swap_throttle(struct pc_cache *cache, unsigned long pages)
{
	struct ticket_lock *throttle = &cache->writeback->throttle;
	int err;

	if (!ticket_is_locked(throttle) && swap_throttle_try(cache, pages))
		return 0;
	ticket_lock(throttle);
	err = wait_for_swapout(cache, pages);
	ticket_unlock(throttle);
	return err;
}
