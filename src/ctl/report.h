/* SPDX-License-Identifier: MIT */
/* Messages and names, as pagefsctl prints them. */
#ifndef PAGEFSCTL_REPORT_H
#define PAGEFSCTL_REPORT_H

#include <stdint.h>
#include <stdio.h>

#include "common/escape.h"
#include "common/pagefs-ioctl.h"
#include "common/size.h"

/*
 * Each prints "pagefsctl: SUBJECT: MESSAGE" on one line and returns the exit
 * status for it. The subject is escaped, and may be NULL.
 */
int fail(const char *subject, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
int misuse(const char *subject, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
int fail_errno(const char *subject, int error);

/* Returns what was just allocated, or exits if that is NULL. */
void *must_have(void *memory);

/* What an errno from the mount at this path means to a user. */
const char *error_text(const char *path, int error);

void print_name(FILE *out, const char *name, enum escape_style style);

/* "99.5%", or "-" when the whole is 0. Returns text. */
char *percent_format(char text[SIZE_TEXT_MAX], uint64_t part, uint64_t whole);

/* As SIZE_TEXT(). */
#define PAGES_TEXT(pages) SIZE_TEXT(bytes_of(pages))
#define PERCENT_TEXT(part, whole) \
	percent_format((char[SIZE_TEXT_MAX]){ 0 }, (part), (whole))

uint64_t pages_of(uint64_t bytes);
/* Three sparse files can pass 2^64 bytes, so these two stop at UINT64_MAX. */
uint64_t bytes_of(uint64_t pages);
void add_saturating(uint64_t *sum, uint64_t more);
/* Parses an operand, or says what is wrong with it. Returns an exit status. */
int read_size(const char *text, uint64_t *size);

#endif
