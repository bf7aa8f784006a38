// SPDX-License-Identifier: MIT
/* Escapes names. It decodes UTF-8 itself, so that no locale can change it. */
#include "common/escape.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define ELLIPSIS "..."
#define PIECE_MAX 32

/* The length of the character at s, or 0 if it is not well-formed. */
static int decode(const unsigned char *s, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	int length = s[0] >= 0xf0 ? 4 : s[0] >= 0xe0 ? 3 : 2;

	*code = s[0];
	if (s[0] < 0x80)
		return 1;
	if (s[0] < 0xc0 || s[0] > 0xf4)
		return 0;
	*code &= 0x7f >> length;
	for (int i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (s[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff ||
	    (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* Controls, line separators, and the overrides that reorder a line. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) ||
	       (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static bool is_plain(enum escape_style style)
{
	return style == ESCAPE_TEXT || style == ESCAPE_CSV;
}

/* The letter that stands for code after a backslash, or 0. */
static char short_form(uint32_t code, enum escape_style style)
{
	switch (code) {
	case '\\':
		return '\\';
	case '\n':
		return 'n';
	case '\t':
		return style == ESCAPE_PROMETHEUS ? 0 : 't';
	case '"':
		return is_plain(style) ? 0 : '"';
	default:
		return 0;
	}
}

/* Escapes one character into piece. Returns the bytes of s that it took. */
static int escape_one(char piece[PIECE_MAX], const unsigned char *s,
		      enum escape_style style)
{
	uint32_t code;
	int length = decode(s, &code);

	if (code == '"' && style == ESCAPE_CSV) {
		snprintf(piece, PIECE_MAX, "\"\"");
	} else if (length && short_form(code, style)) {
		snprintf(piece, PIECE_MAX, "\\%c", short_form(code, style));
	} else if (length && !is_control(code)) {
		snprintf(piece, PIECE_MAX, "%.*s", length, (const char *)s);
	} else if (length && style == ESCAPE_JSON) {
		snprintf(piece, PIECE_MAX, "\\u%04x", code);
	} else {
		snprintf(piece, PIECE_MAX, "%s\\x%02x",
			 is_plain(style) ? "" : "\\", *s);
		return 1;
	}
	return length;
}

char *escape(char *buffer, size_t size, const char *name,
	     enum escape_style style)
{
	const unsigned char *s = (const unsigned char *)name;
	size_t used = 0, cut = 0;

	buffer[0] = '\0';
	while (*s) {
		char piece[PIECE_MAX];
		size_t length;

		s += escape_one(piece, s, style);
		length = strlen(piece);
		if (used + length >= size) {
			memcpy(buffer + cut, ELLIPSIS, sizeof(ELLIPSIS));
			break;
		}
		memcpy(buffer + used, piece, length + 1);
		used += length;
		if (used + sizeof(ELLIPSIS) <= size)
			cut = used;
	}
	return buffer;
}
