// SPDX-License-Identifier: MIT
/*
 * Tells a trace's format from its first lines, and turns the rest into events.
 */

#include "reader.h"

#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/escape.h"

/* A title, and a spreadsheet's "sep=" line. */
#define MAX_TITLES 2

/* Of a bad field, a message repeats no more than this. */
#define SHOWN(text) escape((char[64]){ 0 }, 64, (text), ESCAPE_TEXT)

/*
 * Each parser returns 1 with an event, 0 for a line that has none, or an error.
 */
struct line {
	struct reader *reader;
	struct fields fields;
	struct event *event;
	struct why *why;
};

struct file_name {
	const char *text;
	uint32_t number;
};

static const char *const column_names[NR_COLUMNS] = {
	"operation", "file",	"offset", "length",
	"outcome",   "file_id", "handle", "file_size",
};

__attribute__((format(printf, 2, 3))) static int
bad_line(struct line *line, const char *format, ...)
{
	char cause[256];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	return explain(line->why, -EINVAL, "line %ju: %s",
		       (uintmax_t)line->reader->lines.number, cause);
}

/* pandas writes "7.0" throughout a column that has an empty cell. */
static bool is_number(const char *text)
{
	const char *end = text;

	while (isdigit((unsigned char)*end))
		end++;
	return end > text && (!*end || !strcmp(end, ".0"));
}

static int take_number(struct line *line, const char *what, const char *text,
		       uint64_t most, uint64_t *value)
{
	if (!is_number(text))
		return bad_line(line, "the %s '%s' is not a whole number", what,
				SHOWN(text));
	errno = 0;
	*value = strtoull(text, NULL, 10);
	if (errno || *value > most)
		return bad_line(line, "the %s %s is above the limit of %ju",
				what, SHOWN(text), (uintmax_t)most);
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct file_name *)a)->text,
		      ((const struct file_name *)b)->text);
}

static int take_file(struct line *line, const char *text)
{
	struct reader *reader = line->reader;
	struct file_name *name, **slot;
	size_t size = strlen(text) + 1;

	if (!reader->last_file || strcmp(reader->last_file->text, text) != 0) {
		slot = tfind(&(struct file_name){ .text = text },
			     &reader->files, compare_names);
		if (!slot && (name = malloc(sizeof(*name) + size))) {
			*name = (struct file_name){
				memcpy(name + 1, text, size), reader->nr_files++
			};
			slot = tsearch(name, &reader->files, compare_names);
			if (!slot)
				free(name);
		}
		if (!slot)
			return explain(line->why, -ENOMEM, "%s",
				       strerror(ENOMEM));
		reader->last_file = *slot;
	}
	line->event->file = reader->last_file->number;
	return 0;
}

static int take_range(struct line *line, const char *offset, const char *length)
{
	struct event *event = line->event;
	bool moves_data = event->operation == PAGEFS_TRACE_READ ||
			  event->operation == PAGEFS_TRACE_WRITE;

	return take_number(line, "offset", offset, event->size == UNKNOWN_SIZE ? UNKNOWN_SIZE - MAX_REQUEST : INT64_MAX, &event->offset) ?:
		       take_number(line, "length", length,
				   moves_data ? MAX_REQUEST : INT64_MAX,
				   &event->length);
}

static int parse_block(struct line *line)
{
	uint64_t block = 0, count = 1;
	int err = take_number(line, "block", line->fields.at[0],
			      (UNKNOWN_SIZE - MAX_REQUEST) / PAGEFS_PAGE_SIZE,
			      &block);

	if (!err && line->fields.count > 1)
		err = take_number(line, "count", line->fields.at[1],
				  MAX_REQUEST / PAGEFS_PAGE_SIZE, &count);
	line->event->operation = PAGEFS_TRACE_READ;
	line->event->offset = block * PAGEFS_PAGE_SIZE;
	line->event->length = count * PAGEFS_PAGE_SIZE;
	return err ? err : 1;
}

/* A line is [TIME] FILE ACTION [OFFSET LENGTH]. */
static int parse_fio(struct line *line)
{
	static const struct {
		const char *name;
		uint32_t operation; /* or 0 if it does not reach the cache */
	} actions[] = {
		{ "read", PAGEFS_TRACE_READ },
		{ "write", PAGEFS_TRACE_WRITE },
		{ "trim", PAGEFS_TRACE_PUNCH },
		{ "add", 0 },
		{ "open", 0 },
		{ "close", 0 },
		{ "sync", 0 },
		{ "datasync", 0 },
		{ "sync_file_range", 0 },
		{ "wait", 0 },
	};
	int skip = line->reader->format == TRACE_FIO_3,
	    count = line->fields.count - skip;
	char **field = line->fields.at + skip;
	size_t i = 0;
	int err;

	if (count < 2)
		return bad_line(line, "there is no file and action");
	while (strcasecmp(field[1], actions[i].name) != 0)
		if (++i == sizeof(actions) / sizeof(*actions))
			return bad_line(line, "'%s' is no action of fio's",
					SHOWN(field[1]));
	line->event->operation = actions[i].operation;
	if (!actions[i].operation)
		return 0;
	if (count < 4)
		return bad_line(line, "%s needs an offset and a length",
				actions[i].name);

	err = take_file(line, field[0]) ?: take_range(line, field[2], field[3]);
	line->event->handle = line->event->file;
	return err ? err : 1;
}

/* "" for a column that the trace or the line lacks. */
static const char *cell(const struct line *line, enum column column)
{
	int place = line->reader->columns[column];

	return place >= 0 && place < line->fields.count ?
		       line->fields.at[place] :
		       "";
}

static int take_operation(struct line *line)
{
	const char *text = cell(line, COLUMN_OPERATION);

	for (uint32_t i = 0; i < TRACE_OPERATIONS; i++) {
		if (trace_operation_name(i) &&
		    !strcasecmp(text, trace_operation_name(i))) {
			line->event->operation = i;
			return 0;
		}
	}
	return bad_line(line, "'%s' is not an operation", SHOWN(text));
}

static int parse_csv(struct line *line)
{
	const char *file = *cell(line, COLUMN_FILE_ID) ?
				   cell(line, COLUMN_FILE_ID) :
				   cell(line, COLUMN_FILE);
	struct event *event = line->event;
	uint64_t handle = 0;
	int err;

	if (line->fields.nr_cells < line->reader->nr_columns)
		return bad_line(line, "it has %d fields, and the header has %d",
				line->fields.nr_cells,
				line->reader->nr_columns);
	err = take_operation(line) ?: take_file(line, file);
	if (!err && *cell(line, COLUMN_FILE_SIZE))
		err = take_number(line, "file_size",
				  cell(line, COLUMN_FILE_SIZE), INT64_MAX,
				  &event->size);
	if (!err && *cell(line, COLUMN_HANDLE))
		err = take_number(line, "handle", cell(line, COLUMN_HANDLE),
				  UINT32_MAX, &handle);
	if (!err)
		err = take_range(line, cell(line, COLUMN_OFFSET),
				 cell(line, COLUMN_LENGTH));
	if (err)
		return err;

	event->handle = *cell(line, COLUMN_HANDLE) ? handle : event->file;
	if (event->operation == PAGEFS_TRACE_LOST)
		line->reader->lost += event->length;
	/* An outcome such as EIO means that it had no effect. */
	return event->operation != PAGEFS_TRACE_LOST &&
	       toupper((unsigned char)*cell(line, COLUMN_OUTCOME)) != 'E';
}

/* Returns how many of our columns a header with this separator names. */
static int find_columns(struct reader *reader, char separator)
{
	char text[sizeof(reader->lines.text)];
	struct fields header;
	int found = 0;

	memcpy(text, reader->lines.text, sizeof(text));
	if (!fields_split(text, separator, &header))
		return 0;
	reader->nr_columns = 0;
	for (int column = 0; column < NR_COLUMNS; column++) {
		int place = header.count - 1;

		while (place >= 0 &&
		       strcasecmp(header.at[place], column_names[column]) != 0)
			place--;
		reader->columns[column] = place;
		found += place >= 0;
		if (place >= reader->nr_columns)
			reader->nr_columns = place + 1;
	}
	return found;
}

/* Returns 1 if the line is a header. A title may have one word of ours. */
static int take_header(struct line *line)
{
	struct reader *reader = line->reader;
	const char *separator = ",;\t| ";

	while (*separator && find_columns(reader, *separator) < 3)
		separator++;
	if (!*separator)
		return 0;

	for (int column = 0; column < COLUMN_OUTCOME; column++)
		if (reader->columns[column] < 0)
			return bad_line(line, "the header has no column '%s'",
					column_names[column]);
	reader->format = TRACE_CSV;
	reader->separator = *separator;
	return 1;
}

static int parse_first(struct line *line)
{
	struct reader *reader = line->reader;
	struct fields *fields = &line->fields;
	int result = take_header(line);

	if (result)
		return result < 0 ? result : 0;
	if (fields_split(reader->lines.text, 0, fields) && !fields->count)
		return 0;

	if (fields->count == 4 && !strcasecmp(fields->at[0], "fio") &&
	    !strcasecmp(fields->at[3], "iolog")) {
		if (strcmp(fields->at[2], "2") != 0 &&
		    strcmp(fields->at[2], "3") != 0)
			return bad_line(
				line,
				"only versions 2 and 3 of fio's iolog are known");
		reader->format =
			*fields->at[2] == '2' ? TRACE_FIO_2 : TRACE_FIO_3;
		return 0;
	}
	/* A title may start with a year, but does not go on with a number. */
	if (fields->count &&
	    strchr("0123456789+-", *fields->at[fields->count > 1]) &&
	    strchr("0123456789+-", *fields->at[0])) {
		reader->format = TRACE_BLOCKS;
		return parse_block(line);
	}
	if (++reader->titles > MAX_TITLES)
		return bad_line(line,
				"neither a block number nor a header has come");
	return 0;
}

/* A spreadsheet's error, such as #N/A, may start a row of CSV. */
static bool is_comment(const struct reader *reader)
{
	const char *text = reader->lines.text;

	return *text == '#' && (reader->format != TRACE_CSV ||
				!isupper((unsigned char)text[1]));
}

static int parse_line(struct line *line)
{
	struct reader *reader = line->reader;
	char separator = reader->format == TRACE_CSV ? reader->separator : '\0';

	*line->event = (struct event){ .size = UNKNOWN_SIZE };
	if (is_comment(reader))
		return 0;
	if (reader->format == TRACE_UNKNOWN)
		return parse_first(line);

	if (!fields_split(reader->lines.text, separator, &line->fields))
		return bad_line(line, "a quote is not closed");
	if (!line->fields.count)
		return 0;
	if (reader->format == TRACE_BLOCKS)
		return parse_block(line);
	return reader->format == TRACE_CSV ? parse_csv(line) : parse_fio(line);
}

int reader_next(struct reader *reader, struct event *event, struct why *why)
{
	struct line line;
	int result;

	line.reader = reader;
	line.event = event;
	line.why = why;
	while ((result = lines_next(&reader->lines)) > 0)
		if ((result = parse_line(&line)))
			return result;

	if (!result && reader->format == TRACE_UNKNOWN && reader->titles)
		return explain(
			why, -EINVAL,
			"no line has a block number, or is a header that names the columns");
	if (result == -E2BIG)
		return bad_line(&line, "it is longer than %d bytes", MAX_LINE);
	if (result == -EILSEQ)
		return bad_line(
			&line,
			"it is not text; a compressed trace must be unpacked first");
	return result ? explain(why, result, "%s", strerror(-result)) : 0;
}

void reader_destroy(struct reader *reader)
{
	tdestroy(reader->files, free);
}
