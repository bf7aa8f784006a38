// SPDX-License-Identifier: MIT
/*
 * Visits the regular files under paths. The walk is ours and not the daemon's,
 * so that the kernel checks each step against the caller's rights.
 */
#include "walk.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "parallel.h"
#include "progress.h"
#include "report.h"
#include "tree.h"

/* Files are worked on, and then reported, this many at a time. */
#define BATCH_FILES 4096

/* The most directories among the operands that are open at once. */
#define BATCH_TOPS 64

struct file_id {
	uint64_t device, inode;
};

static int compare_ids(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct file_id));
}

bool file_set_has(const struct file_set *set, const struct stat *attr)
{
	struct file_id id = { attr->st_dev, attr->st_ino };

	return tfind(&id, &set->tree, compare_ids);
}

bool file_set_add(struct file_set *set, const struct stat *attr)
{
	struct file_id *id;

	if (file_set_has(set, attr))
		return false;
	id = malloc(sizeof(*id));
	if (id)
		*id = (struct file_id){ attr->st_dev, attr->st_ino };
	if (!id || !tsearch(id, &set->tree, compare_ids))
		exit(fail_errno(NULL, ENOMEM));
	return true;
}

void file_set_clear(struct file_set *set)
{
	tdestroy(set->tree, free);
	set->tree = NULL;
}

struct job {
	struct visit visit; /* owns its path */
	const struct target *top; /* NULL if the file is an operand */
	size_t below; /* where the part of its path that is below top starts */
	bool worked;
	int status; /* of an open that has reported its own failure */
};

struct batch {
	const struct walk *walk;
	struct job *jobs;
	size_t nr_jobs;
	struct target tops[BATCH_TOPS];
	size_t nr_tops;

	struct file_set seen;
	atomic_bool failed;
	int status;
};

int visit_get_stats(struct visit *visit, void *unused)
{
	(void)unused;
	return ioctl(visit->file.fd, PAGEFS_IOC_FILE_STATS, &visit->stats) ?
		       errno :
		       0;
}

static bool has_ended(const struct batch *batch)
{
	return progress_interrupted() ||
	       (batch->failed && batch->walk->stop_at_failure);
}

static bool open_operand(const struct walk *walk, struct job *job)
{
	struct target *file = &job->visit.file;

	job->status = target_open(file, file->path, TARGET_FILE);
	if (!job->status && walk->owner_only &&
	    (job->status = target_need_owner(file)))
		target_close(file);
	return !job->status;
}

/* A file that goes away during the walk is no failure. */
static bool open_below(struct job *job)
{
	const char *path = job->visit.file.path + job->below;
	struct target *file = &job->visit.file;

	if (job->visit.error)
		return false;
	file->info = job->top->info;
	file->info.flags &= ~PAGEFS_INFO_ROOT;
	file->fd = tree_open(job->top->fd, path, LOOK_FLAGS | O_RDONLY);
	if (file->fd < 0 && errno == EACCES &&
	    (file->fd = tree_open(job->top->fd, path, LOOK_FLAGS | O_WRONLY)) <
		    0)
		errno = EACCES;

	if (file->fd < 0 || fstat(file->fd, &file->attr))
		job->visit.error = errno;
	else if (S_ISREG(file->attr.st_mode))
		return true;
	if (file->fd >= 0)
		target_close(file);
	return false;
}

static void run_job(size_t index, void *arg)
{
	struct batch *batch = arg;
	struct job *job = &batch->jobs[index];
	const struct walk *walk = batch->walk;

	if (has_ended(batch))
		return;
	job->worked = job->top ? open_below(job) : open_operand(walk, job);
	if (job->worked) {
		job->visit.error = walk->work(&job->visit, walk->arg);
		target_close(&job->visit.file);
	} else if (tree_entry_is_gone(job->visit.error)) {
		job->visit.error = 0;
	}
	if (job->status || job->visit.error)
		batch->failed = true;
}

static int report_job(struct batch *batch, const struct job *job)
{
	const struct visit *visit = &job->visit;

	if (visit->error == EINTR && progress_interrupted())
		return EXIT_FAILURE;
	if (job->worked && !file_set_add(&batch->seen, &visit->file.attr))
		return 0;
	if (job->worked && batch->walk->report)
		return batch->walk->report(visit, batch->walk->arg);
	return visit->error ? fail_errno(visit->file.path, visit->error) :
			      job->status;
}

static void run_jobs(struct batch *batch)
{
	parallel_for(batch->nr_jobs, run_job, batch);
	for (size_t i = 0; i < batch->nr_jobs; i++) {
		if (!batch->status || !batch->walk->stop_at_failure)
			batch->status |= report_job(batch, &batch->jobs[i]);
		free((char *)batch->jobs[i].visit.file.path);
	}
	batch->failed = batch->status;
	batch->nr_jobs = 0;
}

static void finish_batch(struct batch *batch)
{
	run_jobs(batch);
	while (batch->nr_tops)
		target_close(&batch->tops[--batch->nr_tops]);
}

static void add_job(struct batch *batch, const struct target *top,
		    const char *path, int error)
{
	const char *start = top ? top->path : "";
	const char *slash =
		top && *path && strchr(start, '\0')[-1] != '/' ? "/" : "";
	struct job job = { .visit.error = error,
			   .top = top,
			   .below = strlen(start) + strlen(slash) };
	char *whole;

	if (asprintf(&whole, "%s%s%s", start, slash, path) < 0)
		exit(fail_errno(NULL, ENOMEM));
	job.visit.file.path = whole;
	batch->jobs[batch->nr_jobs++] = job;
	if (batch->nr_jobs == BATCH_FILES)
		run_jobs(batch);
}

static void add_tree(struct batch *batch, const struct target *top)
{
	struct tree tree = tree_list(top->fd);

	for (size_t i = 0; i < tree.count && !has_ended(batch); i++)
		add_job(batch, top, tree.entries[i].path,
			tree.entries[i].error);
	tree_free(&tree);
}

static int add_operand(struct batch *batch, const char *path)
{
	const struct walk *walk = batch->walk;
	struct target *top = &batch->tops[batch->nr_tops];
	unsigned long request;

	if (target_open(top, path, TARGET_ANY))
		return EXIT_FAILURE;
	batch->nr_tops++;
	request = target_is_root(top) ? walk->for_root : walk->for_dir;

	if (walk->owner_only && target_need_owner(top))
		return EXIT_FAILURE;
	if (S_ISREG(top->attr.st_mode))
		add_job(batch, NULL, path, 0);
	else if (request && target_is_ours(top))
		return target_ioctl(top, request, NULL);
	else
		add_tree(batch, top);
	return 0;
}

struct operands {
	char *const *paths;
	bool *is_file;
};

static void classify(size_t index, void *arg)
{
	struct operands *operands = arg;
	struct stat attr;

	operands->is_file[index] = !progress_interrupted() &&
				   !stat(operands->paths[index], &attr) &&
				   S_ISREG(attr.st_mode);
}

int walk_paths(const struct walk *walk, char *const *paths)
{
	struct batch batch = { .walk = walk,
			       .jobs = must_have(calloc(BATCH_FILES,
							sizeof(struct job))) };
	struct operands operands = { .paths = paths };
	size_t count = 0;

	while (paths[count])
		count++;
	operands.is_file = must_have(calloc(count + 1, sizeof(bool)));
	parallel_for(count, classify, &operands);

	for (size_t i = 0; i < count && !has_ended(&batch); i++) {
		if (operands.is_file[i]) {
			add_job(&batch, NULL, paths[i], 0);
		} else if (add_operand(&batch, paths[i])) {
			batch.status = EXIT_FAILURE;
			batch.failed = true;
		}
		if (batch.nr_tops == BATCH_TOPS)
			finish_batch(&batch);
	}
	finish_batch(&batch);

	file_set_clear(&batch.seen);
	free(operands.is_file);
	free(batch.jobs);
	return batch.status;
}
