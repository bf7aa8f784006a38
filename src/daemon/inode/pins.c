// SPDX-License-Identifier: MIT
/*
 * The rules that say which paths are pinned. A file obeys the rule for its own
 * path, or else for the nearest directory above it that has one.
 */

#include "daemon/inode/pins.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/inode/trace.h"

#define LOADER_THREADS 4

/* For each path. If two callers race for the last, it covers both ranges. */
#define MAX_RANGES 8

enum coverage {
	COVERS_NOTHING,
	COVERS_RANGES,
	COVERS_ALL,
};

struct pinned {
	enum coverage coverage;
	unsigned int nr_ranges;
	struct {
		uint64_t start, end;
	} ranges[MAX_RANGES];
};

struct rule {
	const char *path; /* follows the structure; "" for the root */
	struct cds_list_head link;
	struct pinned pinned;
};

struct load {
	struct work work;
	struct inode *inode;
	struct pinned pinned;
};

static int compare_rules(const void *a, const void *b)
{
	return strcmp(((const struct rule *)a)->path,
		      ((const struct rule *)b)->path);
}

static struct rule *find_locked(struct pins *pins, const char *path)
{
	struct rule **slot = tfind(&(struct rule){ .path = path },
				   &pins->by_path, compare_rules);

	return slot ? *slot : NULL;
}

/* The rule that a path obeys, or NULL. */
static struct rule *nearest_locked(struct pins *pins, const char *path)
{
	char ancestor[PATH_MAX], *slash = stpcpy(ancestor, path);
	struct rule *rule = NULL;

	for (; slash && !rule; slash = strrchr(ancestor, '/')) {
		*slash = '\0';
		rule = find_locked(pins, ancestor);
	}
	return rule;
}

static enum coverage coverage_locked(struct pins *pins, const char *path)
{
	struct rule *rule = nearest_locked(pins, path);

	return rule ? rule->pinned.coverage : COVERS_NOTHING;
}

static struct rule *obtain_locked(struct pins *pins, const char *path)
{
	struct rule *rule = find_locked(pins, path);
	size_t size = strlen(path) + 1;

	if (rule)
		return rule;
	rule = malloc(sizeof(*rule) + size);
	if (!rule)
		return NULL;
	*rule = (struct rule){ .path = memcpy(rule + 1, path, size) };
	if (!tsearch(rule, &pins->by_path, compare_rules)) {
		free(rule);
		return NULL;
	}
	cds_list_add(&rule->link, &pins->all);
	pins->count++;
	return rule;
}

static void delete_locked(struct pins *pins, struct rule *rule)
{
	tdelete(rule, &pins->by_path, compare_rules);
	cds_list_del(&rule->link);
	pins->count--;
	free(rule);
}

static void delete_below_locked(struct pins *pins, const char *dir)
{
	size_t length = strlen(dir);
	struct rule *rule, *next;

	cds_list_for_each_entry_safe(rule, next, &pins->all, link)
		if (!strncmp(rule->path, dir, length) &&
		    rule->path[length] == '/')
			delete_locked(pins, rule);
}

static void add_range(struct pinned *pinned, uint64_t start, uint64_t end)
{
	unsigned int i = 0;

	while (i < pinned->nr_ranges && i < MAX_RANGES - 1 &&
	       (end < pinned->ranges[i].start || start > pinned->ranges[i].end))
		i++;
	if (i < pinned->nr_ranges) {
		start = MIN(start, pinned->ranges[i].start);
		end = MAX(end, pinned->ranges[i].end);
	} else {
		pinned->nr_ranges++;
	}
	pinned->ranges[i].start = start;
	pinned->ranges[i].end = end;
}

/*
 * `wanted` has at most one range. A rule that would change nothing is left out.
 */
static int set_rule_locked(struct pins *pins, const char *path,
			   const struct pinned *wanted)
{
	struct rule *rule = find_locked(pins, path);

	if (wanted->nr_ranges && coverage_locked(pins, path) == COVERS_ALL)
		return 0;
	if (!wanted->nr_ranges) {
		if (rule)
			delete_locked(pins, rule);
		if (coverage_locked(pins, path) == wanted->coverage)
			return 0;
	}

	rule = obtain_locked(pins, path);
	if (!rule)
		return -ENOMEM;
	rule->pinned.coverage = wanted->coverage;
	if (wanted->nr_ranges)
		add_range(&rule->pinned, wanted->ranges[0].start,
			  wanted->ranges[0].end);
	return 0;
}

/* Skips the paths that are too long to know. The root's is "". */
static bool next_path(struct inode *inode, unsigned int *nth,
		      char path[PATH_MAX])
{
	do {
		if (!inode_nth_path(inode, (*nth)++, path, PATH_MAX))
			return false;
	} while (*path != '/');
	if (!path[1])
		*path = '\0';
	return true;
}

static int set_rules(struct inode *inode, const struct pinned *wanted)
{
	struct pins *pins = &inode->table->pins;
	unsigned int nth = 0;
	char path[PATH_MAX];
	int err = 0;

	pthread_mutex_lock(&pins->lock);
	while (!err && next_path(inode, &nth, path)) {
		if (S_ISDIR(inode->type))
			delete_below_locked(pins, path);
		err = set_rule_locked(pins, path, wanted);
	}
	pthread_mutex_unlock(&pins->lock);
	inode->data.pinned_refreshes = inode_refreshes(inode);
	return err;
}

int pins_add(struct inode *inode)
{
	return set_rules(inode, &(struct pinned){ .coverage = COVERS_ALL });
}

int pins_add_range(struct inode *inode, uint64_t offset, uint64_t length)
{
	uint64_t end = offset + MIN(length, UINT64_MAX - offset);

	return set_rules(
		inode,
		&(struct pinned){ COVERS_RANGES, 1, { { offset, end } } });
}

static int unpin_visit(struct inode *inode, void *unused)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	(void)unused;
	if (mapping && pc_is_pinned(mapping)) {
		pc_unpin(mapping);
		trace(inode, PAGEFS_TRACE_UNPIN, 0, 0, 0, 0);
	}
	return 0;
}

int pins_remove(struct inode *inode)
{
	return set_rules(inode, &(struct pinned){ .coverage = COVERS_NOTHING }) ?:
		       for_each_inode_below(inode, unpin_visit, NULL);
}

/* The most that any of the file's names asks for. */
static void look_up(struct inode *inode, struct pinned *pinned)
{
	struct pins *pins = &inode->table->pins;
	unsigned int nth = 0;
	char path[PATH_MAX];

	*pinned = (struct pinned){ .coverage = COVERS_NOTHING };
	pthread_mutex_lock(&pins->lock);
	while (next_path(inode, &nth, path)) {
		struct rule *rule = nearest_locked(pins, path);

		if (rule && rule->pinned.coverage > pinned->coverage)
			*pinned = rule->pinned;
	}
	pthread_mutex_unlock(&pins->lock);
}

bool pins_has_room_for_range(struct inode *inode, uint64_t offset,
			     uint64_t length)
{
	uint64_t end = offset + MIN(length, UINT64_MAX - offset);
	struct pinned pinned;

	look_up(inode, &pinned);
	for (unsigned int i = 0; i < pinned.nr_ranges; i++)
		if (end >= pinned.ranges[i].start &&
		    offset <= pinned.ranges[i].end)
			return true;
	return pinned.nr_ranges < MAX_RANGES;
}

/* What does not fit now is left to be pinned page by page, as it is read. */
static void pin_now(struct inode *inode, const struct pinned *pinned)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	if (pinned->coverage == COVERS_ALL)
		trace(inode, PAGEFS_TRACE_PIN, 0, 0, 0,
		      pc_pin(mapping, 0, PC_TO_END));
	for (unsigned int i = 0; i < pinned->nr_ranges; i++) {
		uint64_t start = pinned->ranges[i].start;
		uint64_t length = pinned->ranges[i].end - start;

		trace(inode, PAGEFS_TRACE_PIN, 0, start, length,
		      pc_pin_range(mapping, start, length));
	}
}

static void unpin_unless_covered(struct inode *inode)
{
	struct pinned pinned;

	look_up(inode, &pinned);
	if (!pinned.coverage)
		unpin_visit(inode, NULL);
}

static void run_load(struct work *work)
{
	struct load *load = caa_container_of(work, struct load, work);

	if (pc_is_pinned(inode_mapping(load->inode))) {
		pin_now(load->inode, &load->pinned);
		/* An unpin or a rename may have come meanwhile. */
		unpin_unless_covered(load->inode);
	}
	inode_put(load->inode);
	free(load);
}

static void pin_in_background(struct inode *inode, const struct pinned *pinned)
{
	struct load *load = malloc(sizeof(*load));

	if (!load)
		return;
	*load = (struct load){ { .run = run_load }, inode, *pinned };
	inode_get(inode);
	if (work_queue_add(&inode->table->pins.loaders, &load->work))
		return;
	inode_put(inode);
	free(load);
}

static void apply(struct inode *inode, bool may_load)
{
	struct pc_mapping *mapping = inode_mapping(inode);
	uint64_t refreshes = inode_refreshes(inode);
	struct pinned pinned;

	if (pc_is_pinned(mapping) && inode->data.pinned_refreshes == refreshes)
		return;
	look_up(inode, &pinned);
	if (!pinned.coverage)
		return;

	inode->data.pinned_refreshes = refreshes;
	/* This marks the mapping, and loads nothing. */
	(pinned.coverage == COVERS_ALL ? pc_pin : pc_pin_range)(mapping, 0, 0);
	if (pc_is_resident(mapping))
		pin_now(inode, &pinned);
	else if (may_load)
		pin_in_background(inode, &pinned);
}

void pins_note_open(struct inode *inode, bool for_writing)
{
	if (inode->table->pins.count)
		apply(inode, !for_writing);
}

static int rename_visit(struct inode *inode, void *unused)
{
	(void)unused;
	if (inode_mapping(inode)) {
		unpin_unless_covered(inode);
		apply(inode, true);
	}
	return 0;
}

void pins_note_rename(struct inode *inode)
{
	if (inode->table->pins.count)
		for_each_inode_below(inode, rename_visit, NULL);
}

void pins_note_lost_name(struct inode *inode)
{
	if (inode->table->pins.count && inode_mapping(inode))
		unpin_unless_covered(inode);
}

void pins_init(struct inode_table *table)
{
	pthread_mutex_init(&table->pins.lock, NULL);
	CDS_INIT_LIST_HEAD(&table->pins.all);
	work_queue_init(&table->pins.loaders, "pin-loader", LOADER_THREADS);
}

void pins_destroy(struct inode_table *table)
{
	work_queue_stop(&table->pins.loaders);
	tdestroy(table->pins.by_path, free);
}
