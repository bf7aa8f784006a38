// SPDX-License-Identifier: MIT
/* Turns each event into the calls that the daemon would make on the cache. */

#include "player.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Handles that share a slot only disturb each other's readahead. */
#define HANDLE_SLOTS 1024

struct open_file {
	struct pc_mapping *mapping;
	uint32_t handle;
	struct pc_ra_state ra;
};

struct player {
	struct pc_cache *cache;
	uint64_t step; /* the longest call */
	uint64_t cache_size;
	void **mappings; /* by the file's number */
	size_t room;
	struct open_file open[HANDLE_SLOTS];
};

int grow_to_hold(void ***array, size_t *room, size_t index)
{
	void **larger;

	if (index < *room)
		return 0;
	larger = reallocarray(*array, 2 * index + 1, sizeof(*larger));
	if (!larger)
		return -ENOMEM;
	memset(larger + *room, 0, (2 * index + 1 - *room) * sizeof(*larger));
	*array = larger;
	*room = 2 * index + 1;
	return 0;
}

int player_new(const struct pc_config *config, bool page_by_page,
	       struct player **playerp)
{
	struct player *player = calloc(1, sizeof(*player));
	struct pc_config simulated = *config;
	int err;

	if (!player)
		return -ENOMEM;
	simulated.simulated = true;
	err = pc_cache_new(&simulated, &player->cache);
	if (err) {
		free(player);
		return err;
	}

	player->cache_size = config->tunables.cache_size;
	player->step = MIN(PC_MAX_IO, player->cache_size / 8 / PC_PAGE_SIZE *
					      PC_PAGE_SIZE);
	if (page_by_page)
		player->step = PC_PAGE_SIZE;
	*playerp = player;
	return 0;
}

void player_free(struct player *player)
{
	for (size_t i = 0; i < player->room; i++)
		if (player->mappings[i])
			pc_mapping_close(player->mappings[i]);
	pc_cache_free(player->cache);
	free(player->mappings);
	free(player);
}

void player_stats(struct player *player, struct pc_stats *stats)
{
	pc_drain(player->cache);
	pc_stats(player->cache, stats);
}

/* If a file's first event is a write at its end, that write has extended it. */
static struct pc_mapping *mapping_of(struct player *player,
				     const struct event *event)
{
	bool extends = event->operation == PAGEFS_TRACE_WRITE &&
		       event->offset + event->length == event->size;

	if (grow_to_hold(&player->mappings, &player->room, event->file))
		return NULL;
	if (!player->mappings[event->file])
		player->mappings[event->file] =
			pc_mapping_new(player->cache, NULL, NULL,
				       extends ? event->offset : event->size);
	return player->mappings[event->file];
}

static struct pc_ra_state *ra_of(struct player *player,
				 struct pc_mapping *mapping, uint32_t handle)
{
	struct open_file *open = &player->open[handle % HANDLE_SLOTS];

	if (open->mapping != mapping || open->handle != handle) {
		open->mapping = mapping;
		open->handle = handle;
		pc_ra_init(&open->ra, mapping);
	}
	return &open->ra;
}

static ssize_t play_step(struct pc_mapping *mapping, struct pc_ra_state *ra,
			 uint32_t operation, uint64_t offset, size_t length)
{
	struct pc_folio_vec vec;
	ssize_t result = 0;

	if (operation == PAGEFS_TRACE_READ) {
		result = pc_read(mapping, ra, offset, length, &vec);
		if (result >= 0)
			pc_folio_vec_release(&vec);
	} else if (operation == PAGEFS_TRACE_WRITE) {
		result = pc_write(mapping, ra, offset, NULL, length);
		pc_sync(mapping, offset, length);
	} else if (operation == PAGEFS_TRACE_WARM) {
		result = pc_warm(mapping, offset, length);
	} else {
		pc_willneed(mapping, offset, length);
	}
	return result;
}

static int play_steps(struct player *player, struct pc_mapping *mapping,
		      const struct event *event, uint64_t length)
{
	struct pc_ra_state *ra = ra_of(player, mapping, event->handle);
	uint64_t offset = event->offset, end = offset + length;
	ssize_t result = 0;

	while (offset < end && result >= 0) {
		uint64_t room = player->step == PC_MAX_IO ?
					PC_MAX_IO :
					player->step - offset % PC_PAGE_SIZE;
		size_t part = MIN(end - offset, room);

		result = play_step(mapping, ra, event->operation, offset, part);
		offset += part;
	}
	return (int)MIN(result, 0);
}

/* The bytes of a range that lie in the file. A length of 0 is all the rest. */
static uint64_t length_in_file(struct pc_mapping *mapping,
			       const struct event *event)
{
	uint64_t size = MIN(pc_size(mapping), event->size);
	uint64_t rest = MIN(size - MIN(event->offset, size), MAX_REQUEST);

	return event->length || event->size == UNKNOWN_SIZE ?
		       MIN(event->length, rest) :
		       rest;
}

static int invalidate(struct player *player, struct pc_mapping *mapping,
		      const struct event *event)
{
	switch (event->operation) {
	case PAGEFS_TRACE_TRUNCATE:
		return pc_truncate(mapping, event->offset, NULL, NULL);
	case PAGEFS_TRACE_PUNCH:
		return pc_punch(mapping, event->offset, event->length, NULL,
				NULL);
	case PAGEFS_TRACE_REFRESH:
		return pc_refresh(mapping, &event->size, NULL, NULL);
	case PAGEFS_TRACE_EVICT:
		return pc_evict(mapping);
	case PAGEFS_TRACE_REMOVE:
		pc_mapping_close(mapping);
		player->mappings[event->file] = NULL;
		return 0;
	default:
		return pc_dontneed(mapping, event->offset,
				   event->length ?: PC_TO_END);
	}
}

static int play_on_file(struct player *player, struct pc_mapping *mapping,
			const struct event *event)
{
	static const enum pc_advice patterns[] = {
		[PAGEFS_ADVICE_NORMAL] = PC_ADVICE_NORMAL,
		[PAGEFS_ADVICE_RANDOM] = PC_ADVICE_RANDOM,
		[PAGEFS_ADVICE_SEQUENTIAL] = PC_ADVICE_SEQUENTIAL,
		[PAGEFS_ADVICE_NOREUSE] = PC_ADVICE_NOREUSE,
	};
	int err;

	switch (event->operation) {
	case PAGEFS_TRACE_READ:
		/*
		 * The file may have grown by a change that is not in the trace.
		 */
		if (event->size > pc_size(mapping))
			pc_truncate(mapping, event->size, NULL, NULL);
		return play_steps(player, mapping, event, event->length);
	case PAGEFS_TRACE_WRITE:
		return play_steps(player, mapping, event, event->length);
	case PAGEFS_TRACE_WARM:
		return play_steps(player, mapping, event,
				  length_in_file(mapping, event));
	case PAGEFS_TRACE_ADVICE + PAGEFS_ADVICE_WILLNEED:
		return play_steps(player, mapping, event,
				  MIN(length_in_file(mapping, event),
				      player->cache_size));
	case PAGEFS_TRACE_PIN:
		/* What was pinned in the recording may not fit this cache. */
		pc_pin_range(mapping, event->offset,
			     length_in_file(mapping, event));
		return 0;
	case PAGEFS_TRACE_UNPIN:
		pc_unpin(mapping);
		return 0;
	}

	if (event_invalidates(event)) {
		err = invalidate(player, mapping, event);
		pc_drain(player->cache);
		return err;
	}
	pc_ra_advise(ra_of(player, mapping, event->handle),
		     patterns[event->operation - PAGEFS_TRACE_ADVICE]);
	return 0;
}

int player_play(struct player *player, const struct event *event)
{
	struct pc_mapping *mapping;

	if (event->operation == PAGEFS_TRACE_RECLAIM)
		pc_reclaim(player->cache, event->length / PC_PAGE_SIZE);
	if (event->operation == PAGEFS_TRACE_RECLAIM ||
	    event->operation == PAGEFS_TRACE_SYNC ||
	    event->operation == PAGEFS_TRACE_CLOSE)
		return 0;

	mapping = mapping_of(player, event);
	return mapping ? play_on_file(player, mapping, event) : -ENOMEM;
}
