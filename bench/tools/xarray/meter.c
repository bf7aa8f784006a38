// SPDX-License-Identifier: MIT
/* The clock and the instruction counter. Most virtual machines lack the latter.
 */
#include "meter.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../bench.h"

static const char *row_name;
static int counter = -1;
static uint64_t start_ns, start_count;

static uint64_t instructions(void)
{
	uint64_t count = 0;

	if (counter >= 0)
		must_move(read(counter, &count, sizeof(count)), sizeof(count),
			  "reading the instruction counter");
	return count;
}

void meter_init(const char *row)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.inherit = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	row_name = row;
	counter = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
}

void meter_start(void)
{
	start_count = instructions();
	start_ns = now_ns();
}

void meter_report(const char *metric, double units)
{
	uint64_t took = now_ns() - start_ns;
	uint64_t count = instructions() - start_count;

	printf("%s %.4f %s\n", metric, (double)took / units, row_name);
	if (count)
		printf("%s %.4f %s/insns\n", metric, (double)count / units,
		       row_name);
}

double resident_bytes(void)
{
	int fd = must_open("/proc/self/statm", O_RDONLY);
	char text[128] = "", *resident;

	if (read(fd, text, sizeof(text) - 1) < 0)
		err(1, "cannot read /proc/self/statm");
	close(fd);
	resident = strchr(text, ' ');
	if (!resident)
		errx(1, "cannot parse /proc/self/statm");
	return strtod(resident, NULL) * (double)getpagesize();
}
