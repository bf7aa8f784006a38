// SPDX-License-Identifier: MIT
/* pagefsctl advise. */
#include <stdint.h>
#include <strings.h>

#include "commands.h"
#include "report.h"
#include "target.h"

static int parse_advice(const char *word, __u32 *advice)
{
	static const char *const names[] = {
		[PAGEFS_ADVICE_NORMAL] = "normal",
		[PAGEFS_ADVICE_RANDOM] = "random",
		[PAGEFS_ADVICE_SEQUENTIAL] = "sequential",
		[PAGEFS_ADVICE_WILLNEED] = "willneed",
		[PAGEFS_ADVICE_DONTNEED] = "dontneed",
		[PAGEFS_ADVICE_NOREUSE] = "noreuse",
	};

	for (*advice = 0; *advice < sizeof(names) / sizeof(*names); ++*advice)
		if (!strcasecmp(word, names[*advice]))
			return 0;
	return misuse(
		word,
		"unknown advice; give dontneed, willneed, sequential, random, noreuse or normal");
}

int cmd_advise(const struct invocation *call)
{
	struct pagefs_advice advice = { 0 };
	uint64_t offset = 0, length = 0;
	char *const *words = call->operands;

	if (parse_advice(words[1], &advice.advice) ||
	    (call->nr_operands > 2 && read_size(words[2], &offset)) ||
	    (call->nr_operands > 3 && read_size(words[3], &length)))
		return EXIT_USAGE;
	advice.range = (struct pagefs_range){ offset, length };
	return path_ioctl(words[0], TARGET_FILE, PAGEFS_IOC_ADVISE, &advice);
}
