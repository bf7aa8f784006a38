// SPDX-License-Identifier: MIT
/* The fault command, which tells pagefs-faulty what to fail. */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fault.h"

struct word {
	const char *name;
	int value;
};

static const struct word classes[] = {
	{ "read", FAULT_READ },		{ "write", FAULT_WRITE },
	{ "transfer", FAULT_TRANSFER }, { "sync", FAULT_SYNC },
	{ "resize", FAULT_RESIZE },	{ "source", FAULT_SOURCE },
	{ "alloc", FAULT_ALLOC },	{ NULL, 0 },
};

static const struct word actions[] = {
	{ "EIO", EIO },
	{ "ENOSPC", ENOSPC },
	{ "EDQUOT", EDQUOT },
	{ "EINTR", EINTR },
	{ "ENOMEM", ENOMEM },
	{ "short", FAULT_SHORT },
	{ "slow", FAULT_SLOW },
	{ "stall", FAULT_STALL },
	{ NULL, 0 },
};

static int lookup(const struct word *word, const char *name)
{
	for (; word->name; word++)
		if (!strcmp(word->name, name))
			return word->value;
	errx(2, "unknown word '%s'", name);
}

int main(int argc, char **argv)
{
	struct fault_plan *plan = fault_plan_map();
	const char *verb = argc > 1 ? argv[1] : "";

	if (!strcmp(verb, "on") && (argc == 4 || argc == 5))
		fault_plan_set(plan, lookup(classes, argv[2]),
			       lookup(actions, argv[3]),
			       argc == 5 ? strtol(argv[4], NULL, 10) : 0,
			       LONG_MAX);
	else if (!strcmp(verb, "off"))
		plan->classes = 0;
	else if (!strcmp(verb, "was-hit"))
		return !plan->hits;
	else if (!strcmp(verb, "sweep") && argc == 6)
		fault_sweep(plan, lookup(classes, argv[2]),
			    lookup(actions, argv[3]), argv[4], argv[5]);
	else
		errx(2,
		     "usage: fault on CLASS ACTION [SPARED] | off | was-hit | sweep CLASS ACTION MOUNT SOURCE");
	return 0;
}
