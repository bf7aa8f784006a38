// SPDX-License-Identifier: MIT
/* The plan of faults, in a file that both sides map. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fault.h"

struct fault_plan *fault_plan_map(void)
{
	const char *path = getenv("FAULTS");
	struct fault_plan *plan;
	int fd;

	if (!path)
		errx(2, "FAULTS names no file");
	fd = open(path, O_RDWR | O_CREAT, 0600);
	if (fd < 0 || ftruncate(fd, sizeof(*plan)))
		err(1, "%s", path);
	plan = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
		    0);
	if (plan == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	return plan;
}

void fault_plan_set(struct fault_plan *plan, unsigned int classes, int action,
		    long first, long last)
{
	plan->classes = 0;
	plan->action = action;
	plan->first = first;
	plan->last = last;
	plan->calls = 0;
	plan->hits = 0;
	plan->classes = classes;
}
