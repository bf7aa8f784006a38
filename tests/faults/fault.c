// SPDX-License-Identifier: MIT
/*
 * The fault command, which tells pagefs-faulty what to fail.
 *
 *   on CLASS ACTION [SPARED]   hit every such call but the first SPARED
 *   only-file PATH             from now on, hit only calls on this file
 *   only-owner UID             or only on this user's files, as a quota does
 *   off                        hit nothing, and let stalled calls go on
 *   was-hit [COUNT]            succeed if that many calls were hit, or one
 *   sweep CLASS ACTION MOUNT SOURCE   see sweep.c
 *
 * An ACTION is a word from the table below, or an errno's number.
 */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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
	{ "lose", FAULT_LOSE },
	{ "lose-remote", FAULT_LOSE_REMOTE },
	{ NULL, 0 },
};

static int lookup(const struct word *word, const char *name)
{
	for (; word->name; word++)
		if (!strcmp(word->name, name))
			return word->value;
	errx(2, "unknown word '%s'", name);
}

static int action_of(const char *text)
{
	return isdigit(*text) ? strtol(text, NULL, 10) : lookup(actions, text);
}

static ino_t inode_of(const char *path)
{
	struct stat st;

	if (stat(path, &st))
		err(1, "%s", path);
	return st.st_ino;
}

int main(int argc, char **argv)
{
	struct fault_plan *plan = fault_plan_map();
	const char *verb = argc > 1 ? argv[1] : "";

	if (!strcmp(verb, "on") && (argc == 4 || argc == 5))
		fault_plan_set(
			plan, lookup(classes, argv[2]), action_of(argv[3]),
			argc == 5 ? strtol(argv[4], NULL, 10) : 0, LONG_MAX);
	else if (!strcmp(verb, "only-file") && argc == 3)
		plan->only_inode = inode_of(argv[2]);
	else if (!strcmp(verb, "only-owner") && argc == 3)
		plan->only_owner = strtol(argv[2], NULL, 10);
	else if (!strcmp(verb, "off"))
		plan->classes = 0;
	else if (!strcmp(verb, "was-hit"))
		return plan->hits < (argc == 3 ? strtol(argv[2], NULL, 10) : 1);
	else if (!strcmp(verb, "sweep") && argc == 6)
		fault_sweep(plan, lookup(classes, argv[2]), action_of(argv[3]),
			    argv[4], argv[5]);
	else
		errx(2,
		     "usage: fault on CLASS ACTION [SPARED] | only-file PATH | only-owner UID | off | was-hit [COUNT] | sweep CLASS ACTION MOUNT SOURCE");
	return 0;
}
