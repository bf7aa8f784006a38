/* SPDX-License-Identifier: MIT */
/* Turns other processes' fadvise calls into ioctls, by seccomp notification. */
#ifndef PAGEFSCTL_LISTENER_H
#define PAGEFSCTL_LISTENER_H

/*
 * Traps fadvise in this process and all that it starts, for good. Returns the
 * descriptor on which the calls arrive, or a negative errno.
 */
int listener_install(void);
/* Takes one call from a readable listener, and serves it in the background. */
void listener_accept(int listener);

#endif
