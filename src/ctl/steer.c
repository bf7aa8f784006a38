// SPDX-License-Identifier: MIT
/*
 * The commands that act on files and trees: warm, pin, unpin, evict and sync.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "commands.h"
#include "progress.h"
#include "report.h"
#include "walk.h"

/* Warms or pins a whole file. Returns 0, also after Ctrl-C, or an errno. */
static int load(const struct target *file, unsigned long request)
{
	uint64_t size = file->attr.st_size;
	struct pagefs_range range = { 0 };

	do {
		uint64_t left = size - range.offset;

		range.length = progress_step();
		if (range.length > left)
			range.length = left;
		if (ioctl(file->fd, request, &range))
			return progress_interrupted() ? 0 : errno;
		progress_step_done(range.length);
		range.offset += range.length;
	} while (range.offset < size && !progress_interrupted());
	progress_add_file();
	return 0;
}

static int warm_file(const struct target *file, void *arg)
{
	int error = load(file, PAGEFS_IOC_WARM);

	(void)arg;
	return error ? fail_errno(file->path, error) : 0;
}

/* Trees have no total: it would take a second walk of a slow source. */
static uint64_t total_size(char *const *paths)
{
	uint64_t total = 0;
	struct stat attr;

	for (; *paths; paths++) {
		if (stat(*paths, &attr) || !S_ISREG(attr.st_mode))
			return 0;
		add_saturating(&total, attr.st_size);
	}
	return total;
}

int cmd_warm(const struct invocation *call)
{
	struct walk walk = { .file = warm_file };
	int status;

	progress_start("warming");
	progress_set_total(total_size(call->operands));
	status = walk_paths(&walk, call->operands);
	progress_end();
	return status;
}

static int send_request(const struct target *target, void *arg)
{
	int status = target_ioctl(target, *(unsigned long *)arg, NULL);

	progress_add_file();
	return status;
}

static int send_to_all(const struct invocation *call, const char *verb,
		       unsigned long request)
{
	struct walk walk = { .file = send_request,
			     .mount = send_request,
			     .arg = &request,
			     .owner_only = request == PAGEFS_IOC_UNPIN };
	int status;

	progress_start(verb);
	status = walk_paths(&walk, call->operands);
	progress_end();
	return status;
}

int cmd_evict(const struct invocation *call)
{
	return send_to_all(call, "evicting", PAGEFS_IOC_EVICT);
}

int cmd_unpin(const struct invocation *call)
{
	return send_to_all(call, "unpinning", PAGEFS_IOC_UNPIN);
}

int cmd_sync(const struct invocation *call)
{
	return send_to_all(call, "syncing", PAGEFS_IOC_SYNC);
}

/* Pinning is all or nothing: it measures, then pins, and undoes a failure. */

struct pin_mount {
	struct pin_mount *next;
	dev_t device;
	bool pruned;
	uint64_t wanted_pages, pinned_pages, limit_pages;
};

struct pin_plan {
	struct pin_mount *mounts;
	struct file_set unpinned; /* the files that were not pinned before */
	uint64_t bytes;
};

static struct pin_mount *find_mount(struct pin_plan *plan,
				    const struct target *file)
{
	struct pagefs_mount_stats stats;
	struct pin_mount *mount;

	for (mount = plan->mounts; mount; mount = mount->next)
		if (mount->device == file->attr.st_dev)
			return mount;
	if (target_ioctl(file, PAGEFS_IOC_MOUNT_STATS, &stats))
		return NULL;
	mount = malloc(sizeof(*mount));
	if (!mount) {
		fail_errno(NULL, ENOMEM);
		return NULL;
	}
	*mount = (struct pin_mount){ .next = plan->mounts,
				     .device = file->attr.st_dev,
				     .pinned_pages = stats.state.pinned_pages,
				     .limit_pages = stats.pin_limit_pages };
	plan->mounts = mount;
	return mount;
}

static bool has_room(const struct pin_mount *mount)
{
	return mount->wanted_pages <=
	       mount->limit_pages -
		       MIN(mount->pinned_pages, mount->limit_pages);
}

/* Files that have gone from the source may hold pins. Finding them is slow. */
static void make_room(struct pin_mount *mount, const struct target *file)
{
	struct pagefs_mount_stats stats;

	if (has_room(mount) || mount->pruned)
		return;
	mount->pruned = true;
	if (!ioctl(file->fd, PAGEFS_IOC_PRUNE) &&
	    !ioctl(file->fd, PAGEFS_IOC_MOUNT_STATS, &stats))
		mount->pinned_pages = stats.state.pinned_pages;
}

static int measure_file(const struct target *file, void *arg)
{
	struct pin_plan *plan = arg;
	struct pin_mount *mount = find_mount(plan, file);
	struct pagefs_file_stats stats;

	if (!mount || target_ioctl(file, PAGEFS_IOC_FILE_STATS, &stats))
		return EXIT_FAILURE;
	if (pages_of(stats.size) > stats.state.pinned_pages)
		add_saturating(&mount->wanted_pages,
			       pages_of(stats.size) - stats.state.pinned_pages);
	make_room(mount, file);
	if (!(stats.flags & PAGEFS_FILE_PINNED))
		file_set_add(&plan->unpinned, &file->attr);
	add_saturating(&plan->bytes, stats.size);
	return 0;
}

static int check_room(const struct pin_plan *plan)
{
	for (const struct pin_mount *m = plan->mounts; m; m = m->next)
		if (!has_room(m))
			return fail(
				NULL,
				"cannot pin %s: this cache_size allows %s to be pinned, and %s already is",
				PAGES_TEXT(m->wanted_pages),
				PAGES_TEXT(m->limit_pages),
				PAGES_TEXT(m->pinned_pages));
	return 0;
}

static int pin_file(const struct target *file, void *arg)
{
	int error = load(file, PAGEFS_IOC_PIN);

	(void)arg;
	if (error == ENOSPC)
		return fail(file->path,
			    "cannot pin %s: the room for pinned pages ran out",
			    SIZE_TEXT(file->attr.st_size));
	return error ? fail_errno(file->path, error) : 0;
}

static int undo_file(const struct target *file, void *arg)
{
	const struct pin_plan *plan = arg;

	if (!file_set_has(&plan->unpinned, &file->attr))
		return 0;
	return target_ioctl(file, PAGEFS_IOC_UNPIN, NULL);
}

static int pin_pass(visit_fn *visit, struct pin_plan *plan, char *const *paths)
{
	struct walk walk = { .file = visit,
			     .arg = plan,
			     .owner_only = true,
			     .stop_at_failure = visit != undo_file };

	return walk_paths(&walk, paths) || progress_interrupted();
}

static int pin_all(struct pin_plan *plan, char *const *paths)
{
	if (pin_pass(measure_file, plan, paths) || check_room(plan))
		return EXIT_FAILURE;
	progress_set_total(plan->bytes);
	if (!pin_pass(pin_file, plan, paths))
		return 0;
	progress_clean_up();
	pin_pass(undo_file, plan, paths);
	return EXIT_FAILURE;
}

int cmd_pin(const struct invocation *call)
{
	struct pin_plan plan = { 0 };
	int status;

	progress_start("pinning");
	status = pin_all(&plan, call->operands);
	file_set_clear(&plan.unpinned);
	while (plan.mounts) {
		struct pin_mount *next = plan.mounts->next;

		free(plan.mounts);
		plan.mounts = next;
	}
	progress_end();
	return status;
}
