// SPDX-License-Identifier: MIT
/* Finds how much memory this process may use. */
#include "daemon/config/memory-limit.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/size.h"

static uint64_t read_limit(const char *top, const char *group, const char *name)
{
	char path[2 * PATH_MAX], text[32];
	uint64_t limit = UINT64_MAX;
	FILE *file;

	snprintf(path, sizeof(path), "%s%s/%s", top, group, name);
	file = fopen(path, "re");
	if (!file)
		return limit;
	/* "max" does not parse, and so sets none. */
	if (fscanf(file, "%31s", text) == 1)
		size_parse(text, &limit);
	fclose(file);
	return limit;
}

/* The least limit from group up to the top of its hierarchy. */
static uint64_t group_limit(const char *top, char *group, const char *name)
{
	uint64_t least = UINT64_MAX;

	for (;;) {
		uint64_t limit = read_limit(top, group, name);
		char *slash = strrchr(group, '/');

		least = MIN(least, limit);
		if (!slash)
			return least;
		*slash = '\0';
	}
}

uint64_t memory_limit(void)
{
	uint64_t least = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	FILE *groups = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX];

	if (!groups)
		return least;
	while (fgets(line, sizeof(line), groups)) {
		char *v1 = strstr(line, ":memory:");
		uint64_t limit = UINT64_MAX;

		line[strcspn(line, "\n")] = '\0';
		if (!strncmp(line, "0::", 3))
			limit = group_limit("/sys/fs/cgroup", line + 3,
					    "memory.max");
		else if (v1)
			limit = group_limit("/sys/fs/cgroup/memory",
					    v1 + strlen(":memory:"),
					    "memory.limit_in_bytes");
		least = MIN(least, limit);
	}
	fclose(groups);
	return least;
}
