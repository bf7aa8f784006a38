// SPDX-License-Identifier: MIT
/* The ring of trace records. A file's name goes in before its first record. */

#include "daemon/inode/trace.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"

/* 3 MiB, or half a second of the fastest reads. A power of two. */
#define RING_RECORDS (1U << 16)

#define RECORD_SIZE sizeof(struct pagefs_trace_record)

/* A name and its records go in and out of the ring together. */
static uint64_t records_after(const struct pagefs_trace_record *record)
{
	return record->operation == PAGEFS_TRACE_NAME ?
		       howmany(record->length, RECORD_SIZE) :
		       0;
}

static struct pagefs_trace_record *slot(struct trace *trace, uint64_t number)
{
	return &trace->ring[number % RING_RECORDS];
}

static void push_lost_locked(struct trace *trace, uint64_t time)
{
	if (trace->lost)
		*slot(trace, trace->head++) =
			(struct pagefs_trace_record){ .time_ns = time,
						      .operation =
							      PAGEFS_TRACE_LOST,
						      .length = trace->lost };
	trace->lost = 0;
}

static void push_name_locked(struct trace *trace, uint32_t file,
			     const char *path)
{
	size_t length = strlen(path);

	*slot(trace, trace->head++) = (struct pagefs_trace_record){
		.operation = PAGEFS_TRACE_NAME, .file = file, .length = length
	};
	for (size_t done = 0; done < length; done += RECORD_SIZE)
		memcpy(slot(trace, trace->head++), path + done,
		       MIN(length - done, RECORD_SIZE));
}

/* Renaming a directory changes the paths below it, so any rename counts. */
static uint64_t name_version(struct inode_table *table)
{
	return atomic_load_explicit(&table->renames, memory_order_relaxed)
		       << 32 |
	       atomic_load_explicit(&table->trace.recording,
				    memory_order_relaxed);
}

void trace_record(struct inode *inode, const struct pagefs_trace_record *event)
{
	struct pc_mapping *mapping = inode_mapping(inode);
	struct trace *trace = &inode->table->trace;
	uint64_t version = name_version(inode->table);
	bool named = atomic_load_explicit(&inode->data.traced_as,
					  memory_order_relaxed) == version;
	char path[PATH_MAX];
	uint64_t needed = 2;

	if (!named)
		needed += 1 +
			  howmany(strlen(inode_path(inode, path, sizeof(path))),
				  RECORD_SIZE);

	pthread_mutex_lock(&trace->lock);
	if (trace->ring && trace->head - trace->tail + needed <= RING_RECORDS) {
		uint64_t time = clock_now() - trace->began;
		struct pagefs_trace_record *record;

		push_lost_locked(trace, time);
		if (!named) {
			push_name_locked(trace, inode->generation, path);
			atomic_store_explicit(&inode->data.traced_as, version,
					      memory_order_relaxed);
		}
		record = slot(trace, trace->head++);
		*record = *event;
		record->time_ns = time;
		record->file = inode->generation;
		record->size = mapping ? pc_size(mapping) : 0;
	} else {
		trace->lost++;
	}
	pthread_mutex_unlock(&trace->lock);
}

static int start_locked(struct trace *trace, const void *recorder)
{
	trace->ring = calloc(RING_RECORDS, RECORD_SIZE);
	if (!trace->ring)
		return -ENOMEM;
	trace->recorder = recorder;
	trace->head = trace->tail = trace->lost = 0;
	trace->began = clock_now();
	atomic_store_explicit(&trace->recording, ++trace->last_recording,
			      memory_order_relaxed);
	return 0;
}

static void drain_locked(struct trace *trace, struct pagefs_trace *out)
{
	if (trace->head == trace->tail)
		push_lost_locked(trace, clock_now() - trace->began);

	while (trace->tail < trace->head) {
		uint64_t count = 1 + records_after(slot(trace, trace->tail));

		if (out->nr_records + count > PAGEFS_TRACE_RECORDS)
			break;
		while (count--)
			out->records[out->nr_records++] =
				*slot(trace, trace->tail++);
	}
}

int trace_drain(struct inode_table *table, const void *recorder,
		struct pagefs_trace *out)
{
	struct trace *trace = &table->trace;
	int err = 0;

	pthread_mutex_lock(&trace->lock);
	if (!trace->recorder)
		err = start_locked(trace, recorder);
	else if (trace->recorder != recorder)
		err = -EBUSY;
	if (!err)
		drain_locked(trace, out);
	pthread_mutex_unlock(&trace->lock);
	return err;
}

void trace_stop(struct inode_table *table, const void *recorder)
{
	struct trace *trace = &table->trace;

	pthread_mutex_lock(&trace->lock);
	if (trace->recorder == recorder) {
		atomic_store_explicit(&trace->recording, 0,
				      memory_order_relaxed);
		free(trace->ring);
		trace->ring = NULL;
		trace->recorder = NULL;
	}
	pthread_mutex_unlock(&trace->lock);
}
