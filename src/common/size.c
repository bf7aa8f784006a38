// SPDX-License-Identifier: MIT
/* Parses and prints sizes. Parsing is exact, and ignores the locale. */
#include "common/size.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

static const char units[] = "KMGTPE";

/* The length of the number that text starts with, or 0. */
static size_t number_length(const char *text)
{
	size_t whole = strspn(text, DIGITS);
	size_t fraction;

	if (text[whole] != '.')
		return whole;
	fraction = strspn(text + whole + 1, DIGITS);
	return fraction ? whole + 1 + fraction : 0;
}

static int scale_number(const char *text, size_t length, uint64_t scale,
			uint64_t *value)
{
	size_t point = strspn(text, DIGITS);
	unsigned __int128 whole = 0, fraction = 0;

	for (size_t i = 0; i < point; i++) {
		whole = whole * 10 + (unsigned __int128)scale * (text[i] - '0');
		if (whole > INT64_MAX)
			return -ERANGE;
	}
	for (size_t i = length - 1; i > point; i--) {
		fraction += (unsigned __int128)scale * (text[i] - '0');
		fraction /= 10;
	}
	if (whole + fraction > INT64_MAX)
		return -ERANGE;
	*value = whole + fraction;
	return 0;
}

int decimal_parse(const char *text, uint64_t scale, uint64_t *value)
{
	size_t length = number_length(text);

	if (!length || text[length])
		return -EINVAL;
	return scale_number(text, length, scale, value);
}

/* What a suffix multiplies by, or 0 if it is none. */
static uint64_t suffix_scale(const char *suffix)
{
	const char *unit;

	if (!*suffix || !strcasecmp(suffix, "b"))
		return 1;
	unit = strchr(units, toupper((unsigned char)*suffix++));
	if (!unit)
		return 0;
	if (*suffix && strcasecmp(suffix, "b") != 0 &&
	    strcasecmp(suffix, "ib") != 0)
		return 0;
	return 1ULL << (10 * (unit - units + 1));
}

int size_parse(const char *text, uint64_t *bytes)
{
	size_t length = number_length(text);
	const char *suffix = text + length;
	uint64_t scale;

	if (suffix[0] == ' ' && suffix[1])
		suffix++;
	scale = suffix_scale(suffix);
	if (!length || !scale)
		return -EINVAL;
	/* A fraction of a byte is a forgotten suffix. */
	if (scale == 1 && memchr(text, '.', length))
		return -EINVAL;
	return scale_number(text, length, scale, bytes);
}

char *size_format(char text[SIZE_TEXT_MAX], uint64_t bytes)
{
	double value = (double)bytes / 1024;
	unsigned int tenths;
	int unit = 0;

	if (bytes < 1024) {
		snprintf(text, SIZE_TEXT_MAX, "%u", (unsigned int)bytes);
		return text;
	}
	for (; value >= 1023.95; unit++)
		value /= 1024;
	tenths = (unsigned int)(value * 20 + 1) / 2;
	if (tenths % 10)
		snprintf(text, SIZE_TEXT_MAX, "%u.%u%c", tenths / 10,
			 tenths % 10, units[unit]);
	else
		snprintf(text, SIZE_TEXT_MAX, "%u%c", tenths / 10, units[unit]);
	return text;
}
