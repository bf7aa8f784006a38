// SPDX-License-Identifier: MIT
/* Loads a file in steps, and shows the progress. */

#include "load.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "progress.h"
#include "report.h"

int load_check_operands(const struct invocation *call)
{
	struct stat attr;

	for (char **path = call->operands; call->has_range && *path; path++)
		if (!stat(*path, &attr) && S_ISDIR(attr.st_mode))
			return misuse(
				*path,
				"is a directory, and --range is for files");
	return 0;
}

struct pagefs_range load_range(const struct invocation *call, uint64_t size)
{
	struct pagefs_range range = { MIN(call->range.offset, size), 0 };

	range.length = MIN(call->range.length ?: size, size - range.offset);
	return range;
}

int load_file(const struct target *file, const struct invocation *call,
	      unsigned long request)
{
	struct pagefs_range whole = load_range(call, file->attr.st_size);
	struct pagefs_range step = { .offset = whole.offset };
	uint64_t end = whole.offset + whole.length;

	do {
		step.length = MIN(progress_step(), end - step.offset);
		if (ioctl(file->fd, request, &step))
			return progress_interrupted() ? 0 : errno;
		progress_step_done(step.length);
		step.offset += step.length;
	} while (step.offset < end && !progress_interrupted());
	progress_add_file();
	return 0;
}
