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

struct capabilities {
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

/* The daemon's own identity. */
static uid_t own_uid;
static gid_t own_gid;
static struct capabilities own_caps, no_caps;
static gid_t *own_groups;
static int nr_own_groups;

static _Thread_local bool switched;
static _Thread_local enum {
	UMASK_SHARED,
	UMASK_OWN,
	UMASK_REFUSED
} umask_state;
static _Thread_local mode_t thread_umask;

static int cap_call(long call, struct capabilities *caps)
{
	struct __user_cap_header_struct self = { _LINUX_CAPABILITY_VERSION_3,
						 0 };

	return or_errno(syscall(call, &self, caps->words));
}

int creds_init(void)
{
	int err = cap_call(SYS_capget, &own_caps);

	if (err)
		return err;
	own_uid = geteuid();
	own_gid = getegid();
	no_caps = own_caps;
	for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
		no_caps.words[i].effective = 0;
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
	return !own_uid;
}

bool creds_differ(uid_t uid, gid_t gid)
{
	return creds_are_root() && (uid || gid != own_gid);
}

int creds_switch(uid_t uid, gid_t gid, const gid_t *groups, int nr_groups)
{
	int err;

	if (!creds_differ(uid, gid))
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
	else if (uid)
		err = cap_call(SYS_capset, &no_caps);
	if (err)
		creds_restore();
	return err;
}

void creds_restore(void)
{
	if (!switched)
		return;
	setfsuid(own_uid);
	cap_call(SYS_capset, &own_caps);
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
