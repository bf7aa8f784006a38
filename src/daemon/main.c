// SPDX-License-Identifier: MIT
/* pagefs: the command line. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/escape.h"
#include "daemon/background.h"
#include "daemon/mount.h"

#define EXIT_USAGE 2
/* mount(8) may pass -n, -s and -v, which mean nothing to us. */
#define SHORT_OPTIONS ":dfho:rVnsv"

struct command {
	const char *source, *mountpoint;
	bool foreground;
	struct options options;
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static void help(void)
{
	puts("Usage: pagefs [-f] [-o OPTION,...] SOURCE MOUNTPOINT   cache a directory\n"
	     "       pagefs [-f] [-o OPTION,...] none MOUNTPOINT     scratch space, like tmpfs\n"
	     "\n"
	     "  -f             stay in the foreground, and log to stderr\n"
	     "  -d             the same, and print every request\n"
	     "  -h, --help     show this\n"
	     "  -V, --version  show the version\n"
	     "\n"
	     "Options, besides the usual ones such as ro and allow_other:");
	options_help(stdout);
	puts("\nA SIZE is bytes, or as in 512m, 1.5G or 2GiB. See pagefs(1).");
}

static int parse_flags(int argc, char **argv, struct command *command,
		       struct why *why)
{
	int flag;

	while ((flag = getopt_long(argc, argv, SHORT_OPTIONS, long_options,
				   NULL)) != -1) {
		char letter[] = { '-', (char)optopt, '\0' };

		if (flag == 'h')
			help();
		if (flag == 'V')
			printf("pagefs %s\n", PACKAGE_VERSION);
		if (flag == 'h' || flag == 'V')
			exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
		if (flag == ':')
			return explain(why, -EINVAL,
				       "-o needs a list of options");
		if (flag == '?')
			return explain(
				why, -EINVAL,
				"unknown option '%s'; see 'pagefs --help'",
				ESCAPED(optopt ? letter : argv[optind - 1]));
		command->foreground |= flag == 'f' || flag == 'd';
	}
	if (argc - optind != 2)
		return explain(
			why, -EINVAL,
			"usage: pagefs [-f] [-o OPTION,...] SOURCE|none MOUNTPOINT");
	command->source = argv[optind];
	command->mountpoint = argv[optind + 1];
	return 0;
}

/* A second pass, since what an option means depends on the source. */
static int parse_options(int argc, char **argv, struct command *command,
			 struct why *why)
{
	int flag, err = 0;

	options_init(&command->options, !strcmp(command->source, "none"));
	optind = 0;
	while (!err && (flag = getopt_long(argc, argv, SHORT_OPTIONS,
					   long_options, NULL)) != -1) {
		if (flag == 'o')
			err = options_parse(&command->options, optarg, why);
		else if (flag == 'd' || flag == 'r')
			err = options_parse(&command->options,
					    flag == 'd' ? "debug" : "ro", why);
	}
	return err ? err : options_finish(&command->options, why);
}

/* Else a file of the source could become stderr, and be logged to. */
static void fill_standard_fds(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

int main(int argc, char **argv)
{
	struct command command = { .source = "", .mountpoint = "" };
	struct why why;
	int status = EXIT_USAGE;

	/* Else freed copies of large requests would pile up in each arena. */
	mallopt(M_MMAP_THRESHOLD, PC_MAX_IO / 2);
	fill_standard_fds();
	if (parse_flags(argc, argv, &command, &why))
		goto fail;
	if (parse_options(argc, argv, &command, &why))
		goto fail;
	status = EXIT_FAILURE;
	if (command.options.remount) {
		if (remount(command.mountpoint, &command.options, &why))
			goto fail;
		return EXIT_SUCCESS;
	}
	if (!command.foreground && background_start(&why))
		goto fail;
	if (!mount_and_serve(command.source, command.mountpoint,
			     &command.options, &why))
		return EXIT_SUCCESS;
fail:
	log_error("%s", why.text);
	return status;
}
