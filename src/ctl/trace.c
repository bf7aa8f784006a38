// SPDX-License-Identifier: MIT
/* pagefsctl trace: drains the daemon's ring of records into CSV. */

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "commands.h"
#include "common/trace-format.h"
#include "mounts.h"
#include "progress.h"
#include "report.h"
#include "target.h"

/* The ring holds ten times this at the highest rate of requests. */
#define IDLE_MS 50

#define LAST_DRAINS 3

struct file_name {
	uint32_t id;
	char field[]; /* escaped and quoted */
};

struct recorder {
	FILE *out;
	void *names; /* a tsearch(3) tree */
	uint64_t lost;
	int last_drains; /* left after Ctrl-C, if the mount stays busy */
};

static int compare_ids(const void *a, const void *b)
{
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

	return (x > y) - (x < y);
}

/*
 * A path starts with a slash or dots, so no spreadsheet takes it for a formula.
 */
static void learn_name(struct recorder *recorder,
		       const struct pagefs_trace_record *record)
{
	char path[PATH_MAX], text[ESCAPE_SIZE(PATH_MAX)];
	struct file_name *name, **slot;

	snprintf(path, sizeof(path), "%.*s", (int)record->length,
		 (const char *)(record + 1));
	escape(text, sizeof(text), path, ESCAPE_CSV);
	name = must_have(malloc(sizeof(*name) + strlen(text) + sizeof("\"\"")));
	name->id = record->file;
	sprintf(name->field, strpbrk(text, ",;\"") ? "\"%s\"" : "%s", text);

	slot = must_have(tsearch(name, &recorder->names, compare_ids));
	if (*slot != name)
		free(*slot);
	*slot = name;
}

static const char *outcome_name(int outcome)
{
	if (outcome < 0)
		return strerrorname_np(-outcome) ?: "EIO";
	if (outcome == PAGEFS_OUTCOME_OK)
		return "ok";
	return outcome == PAGEFS_OUTCOME_HIT ? "hit" : "miss";
}

static void write_record(struct recorder *recorder,
			 const struct pagefs_trace_record *record)
{
	struct file_name **name =
		tfind(&record->file, &recorder->names, compare_ids);

	if (record->operation == PAGEFS_TRACE_LOST)
		recorder->lost += record->length;
	if (trace_operation_name(record->operation))
		fprintf(recorder->out, "%llu,%s,%s,%llu,%llu,%s,%u,%u,%llu\n",
			record->time_ns,
			trace_operation_name(record->operation),
			name ? (*name)->field : "/", record->offset,
			record->length, outcome_name(record->outcome),
			record->file, record->handle, record->size);
}

static void write_records(struct recorder *recorder,
			  const struct pagefs_trace *batch)
{
	for (size_t i = 0; i < batch->nr_records; i++) {
		const struct pagefs_trace_record *record = &batch->records[i];

		if (record->operation != PAGEFS_TRACE_NAME) {
			write_record(recorder, record);
			continue;
		}
		learn_name(recorder, record);
		i += howmany(record->length, sizeof(*record));
	}
}

static int drain(const struct target *mount, struct pagefs_trace *batch)
{
	if (!ioctl(mount->fd, PAGEFS_IOC_TRACE, batch))
		return 0;
	if (errno == EBUSY)
		return fail(mount->path, "another trace is being recorded");
	return fail_errno(mount->path, errno);
}

/* After Ctrl-C, it goes on until it has caught up with the ring. */
static int record(const struct target *mount, struct recorder *recorder,
		  struct pagefs_trace *batch)
{
	bool ending = false;

	fputs(TRACE_HEADER "\n", recorder->out);
	for (;;) {
		bool caught_up = batch->nr_records < PAGEFS_TRACE_RECORDS / 2;

		write_records(recorder, batch);
		if (ferror(recorder->out) ||
		    (caught_up && fflush(recorder->out)))
			return 0;
		/* A count of lost records comes last, when all else is out. */
		if (ending && caught_up &&
		    (!batch->nr_records || !--recorder->last_drains))
			return 0;
		ending = progress_interrupted();
		if (caught_up && !ending)
			poll(NULL, 0, IDLE_MS);
		if (drain(mount, batch))
			return EXIT_FAILURE;
	}
}

static bool is_on(const struct target *mount, int fd, const char *path)
{
	dev_t device;

	return !device_of(fd, path, &device) && device == mount->attr.st_dev;
}

/* So that a file is not made only to be refused. */
static bool would_be_made_on(const struct target *mount, const char *path)
{
	char *copy = strdup(path);
	bool on = copy && access(path, F_OK) &&
		  is_on(mount, AT_FDCWD, dirname(copy));

	free(copy);
	return on;
}

static int open_output(const struct target *mount, const char *path, FILE **out)
{
	bool on_mount = path && would_be_made_on(mount, path);

	if (!on_mount && !(*out = path ? fopen(path, "ae") : stdout))
		return fail_errno(path, errno);
	if (on_mount || is_on(mount, fileno(*out), ""))
		return fail(
			path ?: "standard output",
			"is on the mount, so the trace would record itself");
	if (path && ftruncate(fileno(*out), 0) && errno != EINVAL)
		return fail_errno(path, errno);
	return 0;
}

int cmd_trace(const struct invocation *call)
{
	static struct pagefs_trace batch;
	struct recorder recorder = { .last_drains = LAST_DRAINS };
	struct target mount;
	int status = target_open(&mount, call->operands[0], TARGET_MOUNT);

	if (status)
		return status;
	progress_catch_signals(true);
	status = target_need_owner(&mount)				  ?:
			 drain(&mount, &batch)				  ?:
			 open_output(&mount, call->output, &recorder.out) ?:
			 record(&mount, &recorder, &batch);
	target_close(&mount);
	tdestroy(recorder.names, free);

	if (call->output && recorder.out &&
	    (ferror(recorder.out) | fclose(recorder.out)))
		status = fail_errno(call->output, errno);
	if (recorder.lost)
		fail(mount.path,
		     "%llu records were lost, as they came faster than they were written",
		     (unsigned long long)recorder.lost);
	return status;
}
