/* SPDX-License-Identifier: MIT */
/* Guesses whether a program that lists directories wants attributes too. */
#ifndef DAEMON_LISTERS_H
#define DAEMON_LISTERS_H

#include <stdbool.h>
#include <sys/types.h>

/* The caller has started on a directory. */
void lister_note_listing(pid_t caller);
/* It has asked about a file that exists and is not a directory. */
void lister_note_interest(pid_t caller);
bool lister_wants_attributes(pid_t caller);

#endif
