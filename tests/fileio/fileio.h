/* SPDX-License-Identifier: MIT */
/* What the parts of fileio share. main.c tells how a test uses the program. */
#ifndef FILEIO_H
#define FILEIO_H

#include <stdint.h>
#include <sys/types.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

struct file {
	int fd;
	uint64_t key; /* chooses the pattern */
	char *map;
	size_t map_length;
};

/* The file that commands act on. */
extern struct file *file;

struct command {
	const char *name;
	/* Returns a negative number with errno set if it fails. */
	int (*run)(char **arg);
	const char *arguments;
};

/* Each table ends with a command that has no name. */
extern const struct command descriptor_commands[], data_commands[],
	lock_commands[], name_commands[];

/* A number, which may end in k, M or G. */
off_t size_of(const char *text);
/* Chooses the pattern that the current file is written and verified with. */
void use_pattern(const char *name);

#endif
