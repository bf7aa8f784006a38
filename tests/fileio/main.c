// SPDX-License-Identifier: MIT
/*
 * fileio makes the system calls that mount tests need and no common tool makes.
 *
 * Each argument is a command, and the first to fail ends the program. With no
 * arguments, commands are read from stdin and each is answered with "ok" or the
 * name of an errno. That lets a test keep a file open and dirty: a shell
 * cannot, since each child's exit closes a copy of the descriptor and so
 * flushes it.
 *
 * Commands act on the file in the current slot. "use SLOT" changes the slot, so
 * that one process can hold several descriptors.
 */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fileio.h"

off_t size_of(const char *text)
{
	char *end;
	off_t size = strtoll(text, &end, 10);

	switch (*end) {
	case '\0':
		return size;
	case 'k':
		return size << 10;
	case 'M':
		return size << 20;
	case 'G':
		return size << 30;
	default:
		errx(2, "'%s' is not a size", text);
	}
}

static const struct command *find_command(const char *name)
{
	const struct command *tables[] = { descriptor_commands, data_commands,
					   lock_commands, name_commands };

	for (size_t i = 0; name && i < ARRAY_SIZE(tables); i++)
		for (const struct command *c = tables[i]; c->name; c++)
			if (!strcmp(name, c->name))
				return c;
	errx(2, "there is no command '%s'", name ? name : "");
}

static int count_words(const char *text)
{
	int count = *text != '\0';

	for (; *text; text++)
		count += *text == ' ';
	return count;
}

/* Leaves only the command's name in the line. */
static int run(char *line)
{
	const struct command *command = find_command(strtok(line, " \n"));
	char *arg[4];
	int count = 0;

	while (count < 4 && (arg[count] = strtok(NULL, " \n")))
		count++;
	if (count != count_words(command->arguments))
		errx(2, "usage: %s %s", command->name, command->arguments);
	return command->run(arg);
}

int main(int argc, char **argv)
{
	char line[2 * PATH_MAX];

	for (int i = 1; i < argc; i++)
		if (run(argv[i]) < 0)
			errx(1, "%s: %s", argv[i], strerrorname_np(errno));
	while (argc == 1 && fgets(line, sizeof(line), stdin)) {
		puts(run(line) < 0 ? strerrorname_np(errno) : "ok");
		fflush(stdout);
	}
	return 0;
}
