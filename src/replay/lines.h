/* SPDX-License-Identifier: MIT */
/*
 * Reads a text file line by line, however it was saved, and splits the lines.
 */

#ifndef REPLAY_LINES_H
#define REPLAY_LINES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Room for the longest path that a trace can have, once it is escaped. */
#define MAX_LINE (32 << 10)
#define MAX_FIELDS 32

/* Zero it, and set `file`. */
struct lines {
	FILE *file;
	uint64_t number; /* of the line in `text`, from 1 */
	uint64_t bytes; /* read so far */
	char text[MAX_LINE + 4];

	enum {
		BYTES,
		UTF16_LE,
		UTF16_BE
	} encoding;
	bool after_cr;
	size_t next, end;
	unsigned char buffer[64 << 10];
};

/*
 * Returns 1 with the next line, or 0 at the end. -E2BIG if it is too long,
 * -EILSEQ if it is not text, or the error of the read.
 */
int lines_next(struct lines *lines);

struct fields {
	int count;
	int nr_cells; /* with the empty ones at the end */
	char *at[MAX_FIELDS];
};

/*
 * Splits a line in place at the separator, or if that is 0 at any run of
 * blanks, commas and semicolons. Takes the quotes and blanks from around each
 * field, and leaves out empty fields at the end. False if a quote is not
 * closed.
 */
bool fields_split(char *line, char separator, struct fields *fields);

#endif
