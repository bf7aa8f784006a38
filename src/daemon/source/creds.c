// SPDX-License-Identifier: MIT
/*
 * Switches one thread's credentials. libc would switch every thread's groups,
 * so these are bare system calls.
 */
#include <linux/capability.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "daemon/source/internal.h"

/* The daemon's own identity. */
static uid_t own_uid;
static gid_t own_gid;
static uint64_t own_caps;
static struct __user_cap_data_struct own_cap_sets[_LINUX_CAPABILITY_U32S_3];
static bool has_other_callers;
static gid_t *own_groups;
static int nr_own_groups;

static _Thread_local bool switched;
static _Thread_local enum {
	UMASK_SHARED,
	UMASK_OWN,
	UMASK_REFUSED
} umask_state;
static _Thread_local mode_t thread_umask;

uint64_t creds_caps_of(pid_t thread)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3,
						   thread };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[0].effective | (uint64_t)sets[1].effective << 32;
}

static int set_effective_caps(uint64_t caps)
{
	struct __user_cap_header_struct self = { _LINUX_CAPABILITY_VERSION_3,
						 0 };
	struct __user_cap_data_struct sets[] = { own_cap_sets[0],
						 own_cap_sets[1] };

	sets[0].effective &= caps;
	sets[1].effective &= caps >> 32;
	return or_errno(syscall(SYS_capset, &self, sets));
}

int creds_init(bool shared)
{
	struct __user_cap_header_struct self = { _LINUX_CAPABILITY_VERSION_3,
						 0 };

	if (syscall(SYS_capget, &self, own_cap_sets))
		return -errno;
	own_uid = geteuid();
	own_gid = getegid();
	own_caps = creds_caps_of(0);
	has_other_callers = shared;

	nr_own_groups = getgroups(0, NULL);
	own_groups = calloc(nr_own_groups + 1, sizeof(*own_groups));
	if (!own_groups)
		return -ENOMEM;
	nr_own_groups = getgroups(nr_own_groups, own_groups);
	umask(0);
	return 0;
}

void creds_free(void)
{
	free(own_groups);
}

bool creds_are_root(void)
{
	const uint64_t needed = CAP_BIT(CAP_SETUID) | CAP_BIT(CAP_SETGID);

	return !own_uid && (own_caps & needed) == needed;
}

bool creds_vary(void)
{
	return has_other_callers && creds_are_root();
}

bool creds_are_switched(void)
{
	return switched;
}

bool creds_are_own(uid_t uid, gid_t gid, uint64_t caps)
{
	return uid == own_uid && gid == own_gid && !(own_caps & ~caps);
}

int creds_switch(uid_t uid, gid_t gid, const gid_t *groups, int nr_groups,
		 uint64_t caps)
{
	int err;

	if (!creds_vary() || creds_are_own(uid, gid, caps))
		return 0;
	err = or_errno(syscall(SYS_setgroups, nr_groups, groups));
	if (err)
		return err;

	switched = true;
	setfsgid(gid);
	setfsuid(uid);
	/* These two report failure only by what they return the next time. */
	if ((gid_t)setfsgid(-1) != gid || (uid_t)setfsuid(-1) != uid)
		err = -EPERM;
	else
		err = set_effective_caps(caps);
	if (err)
		creds_restore();
	return err;
}

void creds_restore(void)
{
	if (!switched)
		return;
	setfsuid(own_uid);
	set_effective_caps(own_caps);
	setfsgid(own_gid);
	syscall(SYS_setgroups, nr_own_groups, own_groups);
	switched = false;
}

/* Only the source knows whether a default ACL overrides the umask. */
void creds_set_umask(mode_t mask, mode_t *mode)
{
	if (umask_state == UMASK_SHARED) {
		umask_state = unshare(CLONE_FS) ? UMASK_REFUSED : UMASK_OWN;
		thread_umask = (mode_t)-1;
	}
	if (umask_state == UMASK_REFUSED) {
		*mode &= ~mask;
	} else if (thread_umask != mask) {
		umask(mask);
		thread_umask = mask;
	}
}
