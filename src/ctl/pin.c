// SPDX-License-Identifier: MIT
/*
 * pagefsctl pin. It is all or nothing: it measures, pins, and undoes a failure.
 */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "load.h"
#include "progress.h"
#include "report.h"

struct pin_mount {
	struct pin_mount *next;
	dev_t device;
	char *path; /* of some file on it */
	uint64_t wanted_pages;
};

struct pin_plan {
	const struct invocation *call;
	struct pin_mount *mounts;
	struct file_set unpinned; /* the files that were not pinned before */
	uint64_t bytes;
};

static struct pin_mount *find_mount(struct pin_plan *plan,
				    const struct target *file)
{
	struct pin_mount *mount;

	for (mount = plan->mounts; mount; mount = mount->next)
		if (mount->device == file->attr.st_dev)
			return mount;

	mount = must_have(malloc(sizeof(*mount)));
	*mount = (struct pin_mount){ plan->mounts, file->attr.st_dev,
				     must_have(strdup(file->path)), 0 };
	plan->mounts = mount;
	return mount;
}

/* For a range, the counters are made to say what is pinned of just that. */
static int get_stats(struct visit *visit, void *arg)
{
	const struct pin_plan *plan = arg;
	struct pagefs_range range;
	struct pagefs_map map = { .nr_cells = 1 };
	int error = visit_get_stats(visit, NULL);

	if (error || !plan->call->has_range)
		return error;
	range = load_range(plan->call, visit->stats.size);
	map.first_page = range.offset / PAGEFS_PAGE_SIZE;
	map.cell_pages = pages_of(range.offset + range.length) - map.first_page;
	if (range.length && ioctl(visit->file.fd, PAGEFS_IOC_MAP, &map))
		return errno;

	visit->stats.size = range.length ? bytes_of(map.cell_pages) : 0;
	visit->stats.state.pinned_pages = map.cells[0][PAGEFS_KIND_PINNED];
	return 0;
}

static int measure_file(const struct visit *visit, void *arg)
{
	const struct pagefs_file_stats *stats = &visit->stats;
	uint64_t pages = pages_of(stats->size);
	struct pin_plan *plan = arg;

	if (visit->error)
		return fail_errno(visit->file.path, visit->error);
	add_saturating(&find_mount(plan, &visit->file)->wanted_pages,
		       pages - MIN(pages, stats->state.pinned_pages));
	if (!(stats->flags & PAGEFS_FILE_PINNED))
		file_set_add(&plan->unpinned, &visit->file.attr);
	add_saturating(&plan->bytes, stats->size);
	return 0;
}

static bool has_room(const struct pin_mount *mount,
		     const struct pagefs_mount_stats *stats)
{
	return mount->wanted_pages <=
	       stats->pin_limit_pages -
		       MIN(stats->state.pinned_pages, stats->pin_limit_pages);
}

static int check_room(const struct pin_mount *mount)
{
	struct pagefs_mount_stats stats;
	struct target file;
	int status = target_open(&file, mount->path, TARGET_ANY);

	if (status)
		return status;
	status = target_ioctl(&file, PAGEFS_IOC_MOUNT_STATS, &stats);
	/*
	 * Files that have gone from the source may hold pins. Finding them is
	 * slow.
	 */
	if (!status && !has_room(mount, &stats) &&
	    !ioctl(file.fd, PAGEFS_IOC_PRUNE))
		status = target_ioctl(&file, PAGEFS_IOC_MOUNT_STATS, &stats);
	target_close(&file);

	if (status || has_room(mount, &stats))
		return status;
	return fail(
		NULL,
		"cannot pin %s: this cache_size allows %s to be pinned, and %s already is",
		PAGES_TEXT(mount->wanted_pages),
		PAGES_TEXT(stats.pin_limit_pages),
		PAGES_TEXT(stats.state.pinned_pages));
}

static int pin_file(struct visit *visit, void *arg)
{
	const struct invocation *call = ((struct pin_plan *)arg)->call;

	return load_file(&visit->file, call,
			 call->has_range ? PAGEFS_IOC_PIN_RANGE :
					   PAGEFS_IOC_PIN);
}

static int report_pin(const struct visit *visit, void *unused)
{
	(void)unused;
	if (visit->error == ENOSPC)
		return fail(visit->file.path,
			    "cannot pin %s: the room for pinned pages ran out",
			    SIZE_TEXT(visit->file.attr.st_size));
	if (visit->error == ENOBUFS)
		return fail(visit->file.path,
			    "has eight pinned ranges, and may have no more");
	return visit->error ? fail_errno(visit->file.path, visit->error) : 0;
}

static int undo_file(struct visit *visit, void *arg)
{
	const struct pin_plan *plan = arg;

	if (!file_set_has(&plan->unpinned, &visit->file.attr))
		return 0;
	return ioctl(visit->file.fd, PAGEFS_IOC_UNPIN, NULL) ? errno : 0;
}

/* From now on, so are the files that appear in them. */
static int pin_directories(char *const *paths)
{
	struct stat attr;

	for (; *paths; paths++)
		if (!stat(*paths, &attr) && S_ISDIR(attr.st_mode) &&
		    path_ioctl(*paths, TARGET_ANY, PAGEFS_IOC_PIN_DIR, NULL))
			return EXIT_FAILURE;
	return 0;
}

static int pin_all(struct pin_plan *plan, char *const *paths)
{
	struct walk walk = { .work = get_stats,
			     .report = measure_file,
			     .arg = plan,
			     .owner_only = true,
			     .stop_at_failure = true };

	if (walk_paths(&walk, paths) || progress_interrupted())
		return EXIT_FAILURE;
	for (const struct pin_mount *mount = plan->mounts; mount;
	     mount = mount->next)
		if (check_room(mount))
			return EXIT_FAILURE;

	progress_set_total(plan->bytes);
	walk.work = pin_file;
	walk.report = report_pin;
	if (!walk_paths(&walk, paths) && !progress_interrupted())
		return pin_directories(paths);

	progress_clean_up();
	walk_paths(&(struct walk){ .work = undo_file, .arg = plan }, paths);
	return EXIT_FAILURE;
}

int cmd_pin(const struct invocation *call)
{
	struct pin_plan plan = { .call = call };
	int status = load_check_operands(call);

	if (status)
		return status;
	progress_start("pinning");
	status = pin_all(&plan, call->operands);
	file_set_clear(&plan.unpinned);
	while (plan.mounts) {
		struct pin_mount *next = plan.mounts->next;

		free(plan.mounts->path);
		free(plan.mounts);
		plan.mounts = next;
	}
	progress_end();
	return status;
}
