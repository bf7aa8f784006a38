// SPDX-License-Identifier: MIT
/* Lines may end in LF, CR LF or CR. A byte order mark may start the file. */

#include "lines.h"

#include <errno.h>
#include <string.h>

static bool refill(struct lines *lines)
{
	lines->next = 0;
	lines->end =
		fread(lines->buffer, 1, sizeof(lines->buffer), lines->file);
	lines->bytes += lines->end;
	return lines->end;
}

static void skip_byte_order_mark(struct lines *lines)
{
	const unsigned char *start = lines->buffer;

	refill(lines);
	if (!memcmp(start, "\xef\xbb\xbf", 3))
		lines->next = 3;
	else if (!memcmp(start, "\xff\xfe", 2))
		lines->encoding = UTF16_LE;
	else if (!memcmp(start, "\xfe\xff", 2))
		lines->encoding = UTF16_BE;
	if (lines->encoding != BYTES)
		lines->next = 2;
}

static inline int next_byte(struct lines *lines)
{
	return lines->next < lines->end || refill(lines) ?
		       lines->buffer[lines->next++] :
		       EOF;
}

static inline int next_unit(struct lines *lines)
{
	int first = next_byte(lines), second;

	if (lines->encoding == BYTES || first == EOF)
		return first;
	second = next_byte(lines);
	if (second == EOF)
		return EOF;
	return lines->encoding == UTF16_LE ? first | second << 8 :
					     first << 8 | second;
}

int lines_next(struct lines *lines)
{
	size_t length = 0;
	int unit;

	if (!lines->number++)
		skip_byte_order_mark(lines);
	unit = next_unit(lines);
	if (unit == '\n' && lines->after_cr)
		unit = next_unit(lines);

	for (; unit != EOF && unit != '\n' && unit != '\r';
	     unit = next_unit(lines)) {
		if (!unit)
			return -EILSEQ;
		if (length >= MAX_LINE)
			return -E2BIG;
		/*
		 * Only names have more than ASCII, and they need only differ.
		 */
		if (unit > 0xff) {
			lines->text[length++] = (char)(0x80 | unit >> 14);
			lines->text[length++] = (char)(0x80 | unit >> 7);
			unit |= 0x80;
		}
		lines->text[length++] = (char)unit;
	}
	lines->text[length] = '\0';
	lines->after_cr = unit == '\r';
	if (unit == EOF && ferror(lines->file))
		return -errno;
	return unit != EOF || length;
}

static inline bool is_separator(char c, char separator)
{
	return separator ? c == separator :
			   c == ' ' || c == '\t' || c == ',' || c == ';';
}

static inline bool is_padding(char c, char separator)
{
	return separator ? c != separator && (c == ' ' || c == '\t') :
			   is_separator(c, 0);
}

/* Moves the text between the quotes to *to. Returns what follows, or NULL. */
static char *unquote(char *from, char **to)
{
	for (from++; *from; from++) {
		if (*from == '"' && *++from != '"')
			return from;
		*(*to)++ = *from;
	}
	return NULL;
}

bool fields_split(char *line, char separator, struct fields *fields)
{
	bool more = true;

	fields->count = 0;
	for (int n = 0; more && n < MAX_FIELDS; n++) {
		char *end;

		while (is_padding(*line, separator))
			line++;
		fields->at[n] = end = line;
		if (*line == '"' && !(line = unquote(line, &end)))
			return false;
		while (*line && !is_separator(*line, separator))
			*end++ = *line++;
		while (end > fields->at[n] && is_padding(end[-1], separator))
			end--;

		more = *line++;
		*end = '\0';
		fields->nr_cells = n + 1;
		if (end > fields->at[n])
			fields->count = n + 1;
	}
	return true;
}
