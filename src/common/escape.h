/* SPDX-License-Identifier: MIT */
/* Makes file names, which are any bytes, safe to print. */
#ifndef COMMON_ESCAPE_H
#define COMMON_ESCAPE_H

#include <stddef.h>

/* Each keeps printable UTF-8 as it is, and adds no quotes around the result. */
enum escape_style {
	/* One line for a terminal or a log: \\, \n, \t, else \xHH a byte. */
	ESCAPE_TEXT,
	/* Inside a JSON string. A byte that is not UTF-8 reads as \xHH. */
	ESCAPE_JSON,
	/* Inside a Prometheus label. So does any control but a newline. */
	ESCAPE_PROMETHEUS,
	/* As ESCAPE_TEXT, inside a quoted field of CSV. */
	ESCAPE_CSV,
};

/* Room for any result from this many bytes. */
#define ESCAPE_SIZE(length) (6 * (length) + 4)

/* Returns buffer. What does not fit ends in "...", so size is at least 4. */
char *escape(char *buffer, size_t size, const char *name,
	     enum escape_style style);

/* For a message: text, in a buffer that lasts to the end of the block. */
#define ESCAPED(name) escape((char[1024]){ 0 }, 1024, (name), ESCAPE_TEXT)

#endif
