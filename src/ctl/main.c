// SPDX-License-Identifier: MIT
/* pagefsctl: finds the command, checks its arguments and runs it. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "report.h"

#define MANY INT_MAX

static const struct command {
	const char *name;
	command_fn *run;
	const char *options; /* the letters of long_options that it takes */
	int min_operands, max_operands;
	const char *synopsis, *summary;
} commands[] = {
	{ "stat", cmd_stat, "jp", 1, 1, "[--json|--prometheus] PATH",
	  "print counters" },
	{ "ls", cmd_ls, "jP", 1, MANY, "[--json] [--pinned] PATH...",
	  "list what is cached of each file" },
	{ "map", cmd_map, "wdn", 1, 1, "[-w] [-d SECS] [-n COUNT] FILE",
	  "draw a file's pages; -w keeps drawing" },
	{ "top", cmd_top, "dn", 1, 1, "[-d SECS] [-n COUNT] MOUNT",
	  "show live rates and the busiest files" },
	{ "trace", cmd_trace, "o", 1, 1, "[-o FILE] MOUNT",
	  "record what reaches the cache, as CSV" },
	{ "advise", cmd_advise, "", 2, 4, "FILE ADVICE [OFFSET [LENGTH]]",
	  "give advice, as posix_fadvise does" },
	{ "run", cmd_run, "", 1, MANY, "-- COMMAND...",
	  "let a program's fadvise reach pagefs" },
	{ "warm", cmd_warm, "r", 1, MANY, "[--range OFFSET:LENGTH] PATH...",
	  "load files and trees" },
	{ "evict", cmd_evict, "", 1, MANY, "PATH...", "drop files and trees" },
	{ "pin", cmd_pin, "r", 1, MANY, "[--range OFFSET:LENGTH] PATH...",
	  "load and keep resident" },
	{ "unpin", cmd_unpin, "", 1, MANY, "PATH...", "allow eviction again" },
	{ "sync", cmd_sync, "", 1, MANY, "PATH...",
	  "write dirty data back, durably" },
	{ "refresh", cmd_refresh, "", 1, MANY, "PATH...",
	  "have the next use ask the source" },
	{ "reclaim", cmd_reclaim, "", 1, 2, "MOUNT [SIZE]",
	  "evict SIZE or all, leaving shadows" },
	{ "settle", cmd_settle, "", 1, 1, "MOUNT",
	  "wait for deferred freeing" },
	{ "get", cmd_get, "", 1, 1, "MOUNT", "print the live options" },
	{ "set", cmd_set, "", 2, MANY, "MOUNT NAME=VALUE...",
	  "change live options" },
	{ "swapon", cmd_swapon, "", 2, 2, "MOUNT DIR",
	  "add a swap file to a scratch mount" },
	{ "swapoff", cmd_swapoff, "", 2, 2, "MOUNT DIR",
	  "empty a swap file and remove it" },
	{ "umount", cmd_umount, "f", 1, 1, "[--force] MOUNT",
	  "write back, unmount and wait" },
	{ 0 },
};

static const struct option long_options[] = {
	{ "count", required_argument, NULL, 'n' },
	{ "delay", required_argument, NULL, 'd' },
	{ "force", no_argument, NULL, 'f' },
	{ "help", no_argument, NULL, 'h' },
	{ "json", no_argument, NULL, 'j' },
	{ "output", required_argument, NULL, 'o' },
	{ "p", no_argument, NULL, 'p' }, /* stays short for --prometheus */
	{ "pinned", no_argument, NULL, 'P' },
	{ "range", required_argument, NULL, 'r' },
	{ "prometheus", no_argument, NULL, 'p' },
	{ "watch", no_argument, NULL, 'w' },
	{ 0 },
};

static int print_help(void)
{
	puts("Usage: pagefsctl COMMAND [ARGUMENT...]\n"
	     "Look into the cache of a pagefs mount, and steer it.\n");
	for (const struct command *c = commands; c->name; c++)
		printf("  %s %-*s %s\n", c->name, 37 - (int)strlen(c->name),
		       c->synopsis, c->summary);
	puts("\nPATH is a file or a directory in a mount; its root means the whole mount.\n"
	     "ADVICE is dontneed, willneed, sequential, random, noreuse or normal.\n"
	     "Exit status: 0 done, 1 failed, 2 wrong usage. See pagefsctl(1).");
	return EXIT_SUCCESS;
}

static bool parse_delay(const char *text, double *delay)
{
	char *end;

	*delay = strtod(text, &end);
	return !*end && *delay >= 0.01 && *delay <= 86400;
}

static bool parse_count(const char *text, long *count)
{
	char *end;

	*count = strtol(text, &end, 10);
	return *text && !*end && *count >= 0;
}

static bool parse_range(const char *text, struct pagefs_range *range)
{
	const char *colon = strchr(text, ':');
	uint64_t offset, length;
	char first[32];

	if (!colon ||
	    snprintf(first, sizeof(first), "%.*s", (int)(colon - text), text) >=
		    (int)sizeof(first) ||
	    size_parse(first, &offset) || size_parse(colon + 1, &length))
		return false;
	*range = (struct pagefs_range){ offset, length };
	return true;
}

static int take_option(struct invocation *call, int letter)
{
	switch (letter) {
	case 'd':
		if (!parse_delay(optarg, &call->delay))
			return misuse(optarg,
				      "not a delay of 0.01 to 86400 seconds");
		break;
	case 'n':
		if (!parse_count(optarg, &call->count))
			return misuse(optarg, "not a count");
		break;
	case 'r':
		call->has_range = true;
		if (!parse_range(optarg, &call->range))
			return misuse(optarg,
				      "not OFFSET:LENGTH, such as 0:64M");
		break;
	case 'o':
		call->output = optarg;
		break;
	case 'P':
		call->pinned = true;
		break;
	case 'f':
		call->force = true;
		break;
	case 'w':
		call->watch = true;
		break;
	default:
		if (call->format != FORMAT_PLAIN)
			return misuse(NULL,
				      "give one of --json and --prometheus");
		call->format = letter == 'j' ? FORMAT_JSON : FORMAT_PROMETHEUS;
	}
	return 0;
}

static int wrong_arguments(const struct command *command, const char *cause)
{
	return misuse(NULL, "%s; usage: pagefsctl %s %s", cause, command->name,
		      command->synopsis);
}

static int invoke(const struct command *command, int argc, char **argv)
{
	/* The options after run's first operand are that program's. */
	const char *letters = command->run == cmd_run ? "+:h" : ":d:fhn:o:w";
	struct invocation call = { .delay = 1, .count = -1 };
	int letter;

	while ((letter = getopt_long(argc, argv, letters, long_options,
				     NULL)) >= 0) {
		if (letter == 'h') {
			printf("Usage: pagefsctl %s %s\n  %s\n", command->name,
			       command->synopsis, command->summary);
			return EXIT_SUCCESS;
		}
		if (letter == ':')
			return wrong_arguments(command,
					       "an option lacks its value");
		if (!strchr(command->options, letter))
			return wrong_arguments(command, "unknown option");
		if (take_option(&call, letter))
			return EXIT_USAGE;
	}
	call.operands = argv + optind;
	call.nr_operands = argc - optind;
	if (call.nr_operands < command->min_operands)
		return wrong_arguments(command, "too few arguments");
	if (call.nr_operands > command->max_operands)
		return wrong_arguments(command, "too many arguments");
	return command->run(&call);
}

static int dispatch(int argc, char **argv)
{
	const char *name = argv[0];

	if (argc < 1)
		return misuse(NULL, "no command given; see pagefsctl --help");
	if (!strcmp(name, "--help") || !strcmp(name, "-h") ||
	    !strcmp(name, "help"))
		return print_help();
	if (!strcmp(name, "--version") || !strcmp(name, "-V")) {
		puts("pagefsctl " PACKAGE_VERSION);
		return EXIT_SUCCESS;
	}
	for (const struct command *c = commands; c->name; c++)
		if (!strcmp(name, c->name))
			return invoke(c, argc, argv);
	return misuse(name, "unknown command; see pagefsctl --help");
}

int main(int argc, char **argv)
{
	int status;

	setlocale(LC_CTYPE, "");
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) || ferror(stdout))
		return fail_errno("standard output", errno);
	return status;
}
