/* SPDX-License-Identifier: MIT */
/*
 * Plays events through a real cache, whose pages have no content. Readahead,
 * write-back and deferred freeing happen at once, so the same events always
 * give the same counters.
 */

#ifndef REPLAY_PLAYER_H
#define REPLAY_PLAYER_H

#include "pagecache/pagecache.h"
#include "reader.h"

struct player;

/* page_by_page: as other simulators do, rather than as a mount does. */
int player_new(const struct pc_config *config, bool page_by_page,
	       struct player **playerp);
void player_free(struct player *player);

int player_play(struct player *player, const struct event *event);
void player_stats(struct player *player, struct pc_stats *stats);

/* Makes room in an array of pointers for this index. New ones are NULL. */
int grow_to_hold(void ***array, size_t *room, size_t index);

#endif
