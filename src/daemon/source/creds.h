/* SPDX-License-Identifier: MIT */
/*
 * Credentials. A root daemon takes on a user's identity and capabilities, and
 * so lets the source decide what that user may do. This affects one thread.
 * Until creds_restore(), make system calls only: a thread that the cache
 * started meanwhile would keep the identity.
 */

#ifndef DAEMON_SOURCE_CREDS_H
#define DAEMON_SOURCE_CREDS_H

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CAP_BIT(capability) (1ULL << (capability))

/* creds.c */

/* shared: users other than the daemon's own may call. */
int creds_init(bool shared);
void creds_free(void);

/* Whether the daemon can take on other identities. */
bool creds_are_root(void);
/* And whether it has callers for whom it must. */
bool creds_vary(void);
bool creds_are_switched(void);

/* Of `caps`, the thread gets those that the daemon has. */
int creds_switch(uid_t uid, gid_t gid, const gid_t *groups, int nr_groups,
		 uint64_t caps);
void creds_restore(void);

/* Whether this identity would be no different from the daemon's. */
bool creds_are_own(uid_t uid, gid_t gid, uint64_t caps);

/* A thread's effective capabilities, in its own user namespace, or 0. */
uint64_t creds_caps_of(pid_t thread);

/* Gives this thread a umask of its own, or else applies mask to *mode. */
void creds_set_umask(mode_t mask, mode_t *mode);

/* caller-creds.c: these are about the caller of this thread's call. */

/* The descriptors of the files that a call acts on. Any may be -1. */
struct files {
	const int *fds;
	size_t count;
};

#define FILES(...)                                     \
	((struct files){ (const int[]){ __VA_ARGS__ }, \
			 sizeof((int[]){ __VA_ARGS__ }) / sizeof(int) })

/*
 * Takes on the caller's identity, to act on these files. It costs nothing on a
 * mount that only its owner can use.
 */
int creds_become_caller(struct files files);

/* Whether its changes to a file leave setuid and setgid alone. */
bool caller_keeps_setid(void);

#endif
