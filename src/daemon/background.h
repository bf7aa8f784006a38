/* SPDX-License-Identifier: MIT */
/* Going into the background without hiding a failure to start. */
#ifndef DAEMON_BACKGROUND_H
#define DAEMON_BACKGROUND_H

#include "common/log.h"

/*
 * Forks, and returns in the child, which keeps stderr for now. The parent exits
 * with 0 at background_ready(), or with 1 if the child ends first.
 */
int background_start(struct why *why);
/* Lets go of the terminal and the parent. Does nothing in the foreground. */
void background_ready(void);

#endif
