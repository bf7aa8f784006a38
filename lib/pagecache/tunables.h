/* SPDX-License-Identifier: MIT */
/* What pc_cache_new() shares with pc_set_tunables(). */
#ifndef PC_TUNABLES_H
#define PC_TUNABLES_H

#include "pagecache.h"

int tunables_check(const struct pc_tunables *tunables);
/* Publishes all but cache_size, which budget_resize() changes by steps. */
void tunables_publish(struct pc_cache *cache,
		      const struct pc_tunables *tunables);

#endif
