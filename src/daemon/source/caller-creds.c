// SPDX-License-Identifier: MIT
/*
 * The credentials of a caller. A request carries its user and group, and /proc
 * has the rest. They cannot change meanwhile, as the caller waits for us.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/source/internal.h"

#define ALL_CAPS UINT64_MAX

/* In another user namespace these count, for files whose owner it maps. */
#define NAMESPACED_CAPS                                       \
	(CAP_BIT(CAP_CHOWN) | CAP_BIT(CAP_DAC_OVERRIDE) |     \
	 CAP_BIT(CAP_DAC_READ_SEARCH) | CAP_BIT(CAP_FOWNER) | \
	 CAP_BIT(CAP_FSETID))

struct groups {
	gid_t *list;
	int count;
};

static FILE *open_proc(pid_t pid, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

static bool is_in_our_namespace(pid_t pid)
{
	struct stat ours, theirs;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/ns/user", pid);
	/* A kernel without user namespaces has no such file. */
	if (stat("/proc/self/ns/user", &ours))
		return true;
	return !stat(path, &theirs) && ours.st_ino == theirs.st_ino;
}

static bool is_mapped(pid_t pid, const char *map, unsigned long id)
{
	FILE *file = open_proc(pid, map);
	unsigned long first, count;
	bool mapped = false;

	if (!file)
		return false;
	while (!mapped && fscanf(file, "%*u %lu %lu", &first, &count) == 2)
		mapped = id - first < count;
	fclose(file);
	return mapped;
}

static bool owner_is_mapped(pid_t pid, int fd)
{
	struct stat st;

	return fd >= 0 && !fstat(fd, &st) &&
	       is_mapped(pid, "uid_map", st.st_uid) &&
	       is_mapped(pid, "gid_map", st.st_gid);
}

/* Of several files, the kernel has checked which needs which capability. */
static uint64_t caps_for_files(pid_t pid, struct files files)
{
	uint64_t caps = pid ? creds_caps_of(pid) : 0;

	if (!caps || is_in_our_namespace(pid))
		return caps;
	for (size_t i = 0; i < files.count; i++)
		if (owner_is_mapped(pid, files.fds[i]))
			return caps & NAMESPACED_CAPS;
	return 0;
}

static int parse_groups(const char *text, struct groups *groups)
{
	char *end;

	groups->list = calloc(strlen(text) / 2 + 1, sizeof(*groups->list));
	if (!groups->list)
		return -ENOMEM;
	for (gid_t gid; gid = strtoul(text, &end, 10), end != text; text = end)
		groups->list[groups->count++] = gid;
	return 0;
}

/*
 * Returns 1 and the groups if the thread acts as itself. 0 if /proc does not
 * show it, or the kernel has lent it another identity, as overlayfs does.
 */
static int read_groups(const struct fuse_in_header *in, struct groups *groups)
{
	FILE *status = open_proc((pid_t)in->pid, "status");
	unsigned int fsuid = in->uid + 1;
	char *line = NULL;
	size_t size = 0;
	int result = 0;

	if (!status)
		return 0;
	while (!result && getline(&line, &size, status) > 0) {
		sscanf(line, "Uid: %*u %*u %*u %u", &fsuid);
		if (fsuid == in->uid &&
		    !strncmp(line, "Groups:", strlen("Groups:")))
			result = parse_groups(strchr(line, ':') + 1, groups) ?:
									       1;
	}
	free(line);
	fclose(status);
	return result;
}

int creds_become_caller(struct files files)
{
	const struct fuse_in_header *in = current_call->in;
	struct groups groups = { 0 };
	uint64_t caps;
	int result;

	if (!creds_vary())
		return 0;
	caps = caps_for_files((pid_t)in->pid, files);
	if (creds_are_own(in->uid, in->gid, caps))
		return 0;

	result = read_groups(in, &groups);
	if (!result)
		caps = in->uid ? 0 : ALL_CAPS;
	if (result >= 0)
		result = creds_switch(in->uid, in->gid, groups.list,
				      groups.count, caps);
	free(groups.list);
	return result;
}

/* As in the kernel, no other namespace's capability counts for this. */
bool caller_keeps_setid(void)
{
	const struct fuse_in_header *in = current_call->in;

	if (!in->pid)
		return !in->uid;
	return (caps_for_files((pid_t)in->pid, FILES(-1)) &
		CAP_BIT(CAP_FSETID));
}
