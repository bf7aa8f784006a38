// SPDX-License-Identifier: MIT
/*
 * Plain LRU. A hit only notes its time, so a folio is moved when it reaches the
 * tail, to where that use would have put it.
 */

#include "policy.h"

static struct pc_folio *lru_age(struct lru *lru)
{
	struct pc_folio *folio = lru_inactive_tail(lru);

	return lru_sort_in(lru, folio) ? NULL : folio;
}

const struct lru_policy policy_lru = {
	.name = "lru",
	.age = lru_age,
	.model = REFAULT_KEEPS_NEAREST,
};
