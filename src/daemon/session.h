/* SPDX-License-Identifier: MIT */
/* The connection to the kernel. */
#ifndef DAEMON_SESSION_H
#define DAEMON_SESSION_H

#include "daemon/log.h"

/* Mounts, and sets fs.session. A worker calls ready once the mount answers. */
int session_mount(void (*ready)(void), struct why *why);
/* Unmounts, unless somebody has already. */
void session_end(void);

#endif
