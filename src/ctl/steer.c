// SPDX-License-Identifier: MIT
/*
 * The commands that act on files and trees: warm, unpin, evict, sync and
 * refresh.
 */

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "commands.h"
#include "load.h"
#include "mounts.h"
#include "progress.h"
#include "report.h"

static int warm_file(struct visit *visit, void *call)
{
	return load_file(&visit->file, call, PAGEFS_IOC_WARM);
}

/* Trees have no total: it would take a second walk of a slow source. */
static uint64_t total_size(const struct invocation *call)
{
	struct stat attr;

	if (call->nr_operands > 1 || stat(call->operands[0], &attr) ||
	    !S_ISREG(attr.st_mode))
		return 0;
	return load_range(call, attr.st_size).length;
}

int cmd_warm(const struct invocation *call)
{
	struct walk walk = { .work = warm_file, .arg = (void *)call };
	int status = load_check_operands(call);

	if (status)
		return status;
	progress_start("warming");
	progress_set_total(total_size(call));
	status = walk_paths(&walk, call->operands);
	progress_end();
	return status;
}

static int send_request(struct visit *visit, void *request)
{
	int error = ioctl(visit->file.fd, *(unsigned long *)request, NULL) ?
			    errno :
			    0;

	progress_add_file();
	return error;
}

static int send_to_all(const struct invocation *call, const char *verb,
		       unsigned long request)
{
	bool unpins = request == PAGEFS_IOC_UNPIN;
	struct walk walk = { .work = send_request,
			     .arg = &request,
			     .for_root = request,
			     .for_dir = unpins ? PAGEFS_IOC_UNPIN_DIR : 0,
			     .owner_only = unpins };
	int status;

	progress_start(verb);
	status = walk_paths(&walk, call->operands);
	progress_end();
	return status;
}

int cmd_evict(const struct invocation *call)
{
	return send_to_all(call, "evicting", PAGEFS_IOC_EVICT);
}

int cmd_unpin(const struct invocation *call)
{
	return send_to_all(call, "unpinning", PAGEFS_IOC_UNPIN);
}

int cmd_sync(const struct invocation *call)
{
	return send_to_all(call, "syncing", PAGEFS_IOC_SYNC);
}

/*
 * Whether it must be refreshed through its directory, as it cannot be opened.
 */
static bool needs_parent(const char *path)
{
	struct stat attr;

	if (lstat(path, &attr))
		return errno == ENOENT || errno == ESTALE;
	return !S_ISREG(attr.st_mode) && !S_ISDIR(attr.st_mode) &&
	       pagefs_mounts(0, attr.st_dev) > 0;
}

/* The name may be one that has come or gone in the source. */
static int refresh(char *path)
{
	struct target target;
	int status;

	for (;; path = dirname(path)) {
		bool is_top = !strcmp(path, ".") || !strcmp(path, "/");

		if (!is_top && needs_parent(path))
			continue;
		status = target_try_open(&target, path, TARGET_ANY);
		if (is_top || (status != -ENOENT && status != -ESTALE))
			break;
	}
	if (status)
		return status < 0 ? fail_errno(path, -status) : status;

	status = target_ioctl(&target, PAGEFS_IOC_REFRESH, NULL);
	target_close(&target);
	return status;
}

int cmd_refresh(const struct invocation *call)
{
	int status = 0;

	for (char **path = call->operands; *path; path++)
		status |= **path ? refresh(*path) : fail_errno(*path, ENOENT);
	return status;
}
