// SPDX-License-Identifier: MIT
/*
 * The process that made a request: its rights, and what kind of program it is.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "common/run-tag.h"
#include "daemon/fuse/ops.h"

/* vmtouch's options that take an argument. */
#define VMTOUCH_ARGUMENTS "bIimoPp"

int caller_begin_change(fuse_req_t req, struct files files)
{
	return source_begin_change(fs_of(req)->source) ?:
		       creds_become_caller(files);
}

int caller_begin_create(fuse_req_t req, int dir_fd, mode_t *mode)
{
	creds_set_umask(fuse_req_ctx(req)->umask, mode);
	return caller_begin_change(req, FILES(dir_fd));
}

/* Root is asked about too, as the daemon may have opened the file as a user. */
int caller_may(int fd, int access)
{
	int err;

	if (!creds_vary())
		return 0;
	err = creds_become_caller(FILES(fd));
	if (err)
		return err;
	err = SYSCALL(faccessat(fd, "", access, AT_EMPTY_PATH | AT_EACCESS));
	creds_restore();
	return err;
}

bool caller_is_under_run(fuse_req_t req)
{
	pid_t caller = fuse_req_ctx(req)->pid;
	struct rlimit limit;

	return caller && !prlimit(caller, RUN_TAG_RESOURCE, NULL, &limit) &&
	       limit.rlim_cur == RUN_TAG_VALUE;
}

/*
 * Reads options as getopt(3) does. A range, -p, means that it spared the rest.
 */
static bool has_evict_option(FILE *cmdline, char **word, size_t *size)
{
	bool evicts = false, skip = false;

	while (getdelim(word, size, '\0', cmdline) > 0 &&
	       strcmp(*word, "--") != 0) {
		size_t flags = strcspn(*word, VMTOUCH_ARGUMENTS);

		if (skip || **word != '-') {
			skip = false;
			continue;
		}
		if ((*word)[flags] == 'p')
			return false;
		evicts |= memchr(*word, 'e', flags) != NULL;
		skip = (*word)[flags] && !(*word)[flags + 1];
	}
	return evicts;
}

bool caller_is_vmtouch_evict(fuse_req_t req)
{
	char path[32], *word = NULL;
	size_t size = 0;
	FILE *cmdline;
	bool evicts;

	snprintf(path, sizeof(path), "/proc/%d/cmdline",
		 fuse_req_ctx(req)->pid);
	cmdline = fopen(path, "re");
	if (!cmdline)
		return false;
	evicts = getdelim(&word, &size, '\0', cmdline) > 0 &&
		 !strcmp(basename(word), "vmtouch") &&
		 has_evict_option(cmdline, &word, &size);
	free(word);
	fclose(cmdline);
	return evicts;
}
