/* SPDX-License-Identifier: MIT */
/*
 * Acting as the caller. The kernel has checked each request, but against
 * attributes that may be a moment old. So a root daemon also takes on the
 * caller's identity, without capabilities, and lets the source decide.
 *
 * This affects one thread. Between becoming and leaving make system calls only:
 * a thread that the cache started there would keep the identity.
 */
#ifndef DAEMON_CALLER_H
#define DAEMON_CALLER_H

#include <fuse_lowlevel.h>

/* Notes the daemon's own identity. */
int caller_setup(void);
void caller_teardown(void);

/* Costs nothing for the daemon's own user. Leave only if it succeeded. */
int caller_become(fuse_req_t req);
/* The same, and takes the caller's umask, or else applies it to *mode. */
int caller_become_creator(fuse_req_t req, mode_t *mode);
/* The same without supplementary groups, for work that has no request. */
int caller_become_user(uid_t uid, gid_t gid);
void caller_leave(void);

/* Would the source grant the caller this access (R_OK, W_OK, X_OK)? */
int caller_may(fuse_req_t req, int fd, int access);

#endif
