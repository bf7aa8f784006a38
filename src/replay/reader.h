/* SPDX-License-Identifier: MIT */
/*
 * Reads a trace in any of the formats of pagefs-replay(1), an event at a time.
 */

#ifndef REPLAY_READER_H
#define REPLAY_READER_H

#include "common/log.h"
#include "common/trace-format.h"
#include "lines.h"

/* The size of a file whose trace does not tell it, and so the last offset. */
#define UNKNOWN_SIZE (1ULL << 60)

/* The longest read or write. */
#define MAX_REQUEST (64ULL << 30)

struct event {
	uint32_t operation; /* PAGEFS_TRACE_* */
	uint32_t file; /* they count up from 0, as they first appear */
	uint32_t handle;
	uint64_t offset, length;
	uint64_t size; /* of the file, afterwards */
};

static inline bool event_invalidates(const struct event *event)
{
	switch (event->operation) {
	case PAGEFS_TRACE_TRUNCATE:
	case PAGEFS_TRACE_PUNCH:
	case PAGEFS_TRACE_REFRESH:
	case PAGEFS_TRACE_EVICT:
	case PAGEFS_TRACE_REMOVE:
	case PAGEFS_TRACE_ADVICE + PAGEFS_ADVICE_DONTNEED:
		return true;
	default:
		return false;
	}
}

enum trace_format {
	TRACE_UNKNOWN,
	TRACE_BLOCKS,
	TRACE_CSV,
	TRACE_FIO_2,
	TRACE_FIO_3,
};

enum column {
	COLUMN_OPERATION,
	COLUMN_FILE,
	COLUMN_OFFSET,
	COLUMN_LENGTH,
	COLUMN_OUTCOME, /* from here on they are optional */
	COLUMN_FILE_ID,
	COLUMN_HANDLE,
	COLUMN_FILE_SIZE,
	NR_COLUMNS,
};

/* Zero it, and set lines.file. */
struct reader {
	struct lines lines;
	enum trace_format format; /* known once an event has been read */
	uint64_t lost; /* records that the recorder says it lost */

	int titles;
	char separator;
	int columns[NR_COLUMNS], nr_columns; /* places in a line, or -1 */
	void *files; /* a tsearch(3) tree */
	const struct file_name *last_file;
	uint32_t nr_files;
};

/*
 * Returns 1 with an event, 0 at the end, or an error with the line and cause.
 */
int reader_next(struct reader *reader, struct event *event, struct why *why);
void reader_destroy(struct reader *reader);

#endif
