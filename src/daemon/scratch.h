/* SPDX-License-Identifier: MIT */
/* What a scratch mount keeps on disk: its names, and its swap files. */
#ifndef DAEMON_SCRATCH_H
#define DAEMON_SCRATCH_H

#include "daemon/log.h"

/*
 * Makes the private directory of names under parent, having removed any that a
 * killed daemon left there. Returns a descriptor for the mount's root.
 */
int scratch_create(const char *parent, struct why *why);
void scratch_remove(void);

/*
 * Add an unnamed swap file in a directory, which must be outside the mount, or
 * empty and remove it. dir is an absolute path, and has at most one.
 */
int swap_add(const char *dir, struct why *why);
int swap_remove(const char *dir, struct why *why);
/* Calls visit for each swap directory, oldest first, with the list locked. */
void swap_for_each(void (*visit)(const char *dir, void *arg), void *arg);
/* Forgets them all, once the cache is gone. */
void swap_forget(void);

#endif
