/* SPDX-License-Identifier: MIT */
/* Freeing the entries that have left a tree. */
#ifndef PC_DISCARD_H
#define PC_DISCARD_H

#include <stdbool.h>

struct reap_batch;

/*
 * Frees a bounded part of a batch whose grace period is over. Returns whether
 * that was the last of it.
 */
bool discard_some(struct reap_batch *batch);

#endif
