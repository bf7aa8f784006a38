// SPDX-License-Identifier: MIT
/* The commands that act on a mount: reclaim, settle, get, set and swap. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "commands.h"
#include "progress.h"
#include "report.h"
#include "target.h"

static int reclaim(const struct target *mount, uint64_t pages)
{
	struct pagefs_mount_stats stats;

	if (target_need_owner(mount) ||
	    target_ioctl(mount, PAGEFS_IOC_MOUNT_STATS, &stats))
		return EXIT_FAILURE;
	/* No more than is there now, or a busy mount would keep us for ever. */
	if (pages > stats.state.resident_pages)
		pages = stats.state.resident_pages;
	progress_set_total(pages * PAGEFS_PAGE_SIZE);
	while (pages && !progress_interrupted()) {
		struct pagefs_reclaim step = { .pages = pages_of(
						       progress_step()) };

		if (step.pages > pages)
			step.pages = pages;
		if (target_ioctl(mount, PAGEFS_IOC_RECLAIM, &step))
			return EXIT_FAILURE;
		progress_step_done(step.reclaimed * PAGEFS_PAGE_SIZE);
		if (!step.reclaimed || step.reclaimed >= pages)
			break;
		pages -= step.reclaimed;
	}
	return 0;
}

int cmd_reclaim(const struct invocation *call)
{
	uint64_t size = UINT64_MAX;
	struct target mount;
	int status;

	if (call->nr_operands > 1 && read_size(call->operands[1], &size))
		return EXIT_USAGE;
	if (target_open(&mount, call->operands[0], TARGET_MOUNT))
		return EXIT_FAILURE;
	progress_start("reclaiming");
	status = reclaim(&mount, pages_of(size));
	target_close(&mount);
	progress_end();
	return status;
}

int cmd_settle(const struct invocation *call)
{
	return path_ioctl(call->operands[0], TARGET_ANY, PAGEFS_IOC_SETTLE,
			  NULL);
}

int cmd_get(const struct invocation *call)
{
	struct pagefs_text options;

	if (path_ioctl(call->operands[0], TARGET_ANY, PAGEFS_IOC_GET, &options))
		return EXIT_FAILURE;
	fputs(options.text, stdout);
	return 0;
}

/* The daemon has the options and the swap files, so it words their errors. */
static int send_text(const char *path, unsigned long request,
		     struct pagefs_text *message)
{
	struct target mount;
	int status = target_open(&mount, path, TARGET_MOUNT);

	if (status)
		return status;
	status = target_need_owner(&mount);
	if (!status && ioctl(mount.fd, request, message)) {
		int error = errno;

		status = fail(path, "%s",
			      *message->error ? message->error :
						error_text(path, error));
		if (request == PAGEFS_IOC_SET && error == EINVAL)
			status = EXIT_USAGE;
	}
	target_close(&mount);
	return status;
}

int cmd_set(const struct invocation *call)
{
	struct pagefs_text message = { 0 };
	size_t used = 0;

	for (int i = 1; i < call->nr_operands; i++) {
		const char *setting = call->operands[i];

		if (!strchr(setting, '='))
			return misuse(setting, "not NAME=VALUE");
		used += snprintf(message.text + used,
				 sizeof(message.text) - used, "%s%s",
				 used ? "," : "", setting);
		if (used >= sizeof(message.text))
			return misuse(NULL, "the settings are too long");
	}
	return send_text(call->operands[0], PAGEFS_IOC_SET, &message);
}

static int send_directory(const struct invocation *call, unsigned long request)
{
	const char *directory = call->operands[1];
	struct pagefs_text message = { 0 };

	_Static_assert(sizeof(message.text) >= PATH_MAX, "realpath's buffer");
	if (!realpath(directory, message.text)) {
		/* A swap file has no name, so it outlives its directory. */
		if (request != PAGEFS_IOC_SWAPOFF || *directory != '/')
			return fail_errno(directory, errno);
		snprintf(message.text, sizeof(message.text), "%s", directory);
	}
	return send_text(call->operands[0], request, &message);
}

int cmd_swapon(const struct invocation *call)
{
	return send_directory(call, PAGEFS_IOC_SWAPON);
}

int cmd_swapoff(const struct invocation *call)
{
	return send_directory(call, PAGEFS_IOC_SWAPOFF);
}
