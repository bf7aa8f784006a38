// SPDX-License-Identifier: MIT
/*
 * Switches one thread's credentials. libc would switch every thread's groups,
 * so these are bare system calls.
 */
#include "daemon/caller.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/mount.h"
#include "daemon/sample.h"

#define FEW_GROUPS 64

struct capabilities {
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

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

int caller_setup(void)
{
	int err = cap_call(SYS_capget, &own_caps);

	if (err)
		return err;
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

void caller_teardown(void)
{
	free(own_groups);
}

static bool needs_switch(uid_t uid, gid_t gid)
{
	return !fs.uid && (uid || gid != fs.gid);
}

static int switch_to(uid_t uid, gid_t gid, const gid_t *groups, int nr_groups)
{
	int err = or_errno(syscall(SYS_setgroups, nr_groups, groups));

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
		caller_leave();
	return err;
}

void caller_leave(void)
{
	if (!switched)
		return;
	setfsuid(fs.uid);
	cap_call(SYS_capset, &own_caps);
	setfsgid(fs.gid);
	syscall(SYS_setgroups, nr_own_groups, own_groups);
	switched = false;
}

int caller_become_user(uid_t uid, gid_t gid)
{
	return needs_switch(uid, gid) ? switch_to(uid, gid, NULL, 0) : 0;
}

int caller_become(fuse_req_t req)
{
	const struct fuse_ctx *caller = fuse_req_ctx(req);
	gid_t few[FEW_GROUPS], *many;
	int count, room, err;

	if (!needs_switch(caller->uid, caller->gid))
		return 0;
	/* A caller that /proc does not show us gets no groups. */
	count = fuse_req_getgroups(req, FEW_GROUPS, few);
	if (count <= FEW_GROUPS)
		return switch_to(caller->uid, caller->gid, few, MAX(count, 0));

	room = count;
	many = calloc(room, sizeof(*many));
	if (!many)
		return -ENOMEM;
	count = fuse_req_getgroups(req, room, many);
	err = switch_to(caller->uid, caller->gid, many,
			MAX(MIN(count, room), 0));
	free(many);
	return err;
}

/* Only the source knows whether a default ACL overrides the umask. */
int caller_become_creator(fuse_req_t req, mode_t *mode)
{
	mode_t mask = fuse_req_ctx(req)->umask;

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
	return caller_become(req);
}

int caller_may(fuse_req_t req, int fd, int access)
{
	int err;

	if (fs.uid || !fuse_req_ctx(req)->uid)
		return 0;
	err = caller_become(req);
	if (err)
		return err;
	err = SYSCALL(faccessat(fd, "", access, AT_EMPTY_PATH | AT_EACCESS));
	caller_leave();
	return err;
}
