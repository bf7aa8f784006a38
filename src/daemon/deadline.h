/* SPDX-License-Identifier: MIT */
/*
 * Ends the daemon in bounded time, though the source may never answer.
 *
 * Once the source has taken no data for a while, the daemon logs what it could
 * not write, and exits. It does so only after a signal, or if nothing is
 * unsaved. After a mere unmount, dirty data waits for as long as the source
 * stalls.
 */

#ifndef DAEMON_DEADLINE_H
#define DAEMON_DEADLINE_H

#include "daemon/fuse/pagefs.h"

/* For when the loop has been told to end. */
void deadline_start(struct pagefs *fs);

/* All is written that will be. It no longer uses fs. */
void deadline_note_result(int exit_status);

void deadline_cancel(void);

#endif
