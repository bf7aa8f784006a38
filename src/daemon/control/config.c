// SPDX-License-Identifier: MIT
/* The ioctls that read and change the mount's options and its swap files. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/escape.h"
#include "common/size.h"
#include "daemon/control/internal.h"

static void print_swap_dir(const char *dir, void *out)
{
	fprintf(out, "swap_dir=%s\n", ESCAPED(dir));
}

int control_get(struct control *control)
{
	struct pagefs_text *reply = &control->request.text;
	FILE *out = fmemopen(reply->text, sizeof(reply->text) - 1, "w");
	struct pagefs *fs = control->fs;
	struct pc_tunables now;

	if (!out)
		return -errno;
	pc_get_tunables(fs->cache, &now);
	fprintf(out, "cache_size=%" PRIu64 "\n", now.cache_size);
	fprintf(out, "shadow_limit=%" PRIu64 "\n", now.shadow_limit);
	fprintf(out, "truncate=%s\n", pc_strategy_name(now.strategy));
	fprintf(out, "readahead=%" PRIu64 "\n", now.readahead);
	if (fs->options.cache.scratch) {
		fprintf(out, "size=%" PRIu64 "\n", now.scratch_size);
	} else {
		fprintf(out, "dirty_limit=%" PRIu64 "\n", now.dirty_limit);
		fprintf(out, "dirty_age=%.10g\n",
			(double)now.dirty_age_ms / 1000);
	}
	/* These are names, which may lie where others cannot look. */
	if (fs->source->ops->for_each_swap && control->call->by_owner)
		fs->source->ops->for_each_swap(fs->source, print_swap_dir, out);
	fclose(out);
	return 0;
}

static int reply_why(struct control *control, int err, const struct why *why)
{
	struct pagefs_text *reply = &control->request.text;

	if (err)
		snprintf(reply->error, sizeof(reply->error), "%.*s",
			 (int)sizeof(reply->error) - 1, why->text);
	return err;
}

static int parse_settings(struct options *options, char *list, struct why *why)
{
	const char *assignment;

	while ((assignment = strsep(&list, ",")))
		if (options_set_live(options, assignment, why))
			return -EINVAL;
	return options_finish(options, why) ? -EINVAL : 0;
}

static int apply_tunables(struct pagefs *fs, const struct pc_tunables *tunables,
			  struct why *why)
{
	int err = pc_set_tunables(fs->cache, tunables);
	struct pc_stats stats;

	if (err == -ERANGE)
		return explain(
			why, err,
			"cache_size=%s is more than this machine's memory",
			SIZE_TEXT(tunables->cache_size));
	if (err != -EBUSY)
		return err;
	pc_stats(fs->cache, &stats);
	if (fs->options.cache.scratch)
		return explain(
			why, err,
			"the data would not fit: %s is resident (%s of it pinned) and %s is swapped",
			SIZE_TEXT(stats.state.resident_pages * PC_PAGE_SIZE),
			SIZE_TEXT(stats.state.pinned_pages * PC_PAGE_SIZE),
			SIZE_TEXT(stats.state.swapped_pages * PC_PAGE_SIZE));
	return explain(
		why, err,
		"cache_size=%s leaves too little room beside the %s that is pinned",
		SIZE_TEXT(tunables->cache_size),
		SIZE_TEXT(stats.state.pinned_pages * PC_PAGE_SIZE));
}

int control_set(struct control *control)
{
	struct pagefs *fs = control->fs;
	struct options options;
	struct why why = { "" };
	int err;

	pthread_mutex_lock(&fs->options_lock);
	options = fs->options;
	err = parse_settings(&options, control->request.text.text, &why);
	if (!err)
		err = apply_tunables(fs, &options.cache.tunables, &why);
	if (!err) {
		fs->options.cache.tunables = options.cache.tunables;
		fs->options.given = options.given;
	}
	pthread_mutex_unlock(&fs->options_lock);
	if (!err)
		inode_table_resize(&fs->inodes,
				   options.cache.tunables.cache_size);
	return reply_why(control, err, &why);
}

static int change_swap(struct control *control,
		       int (*change)(struct source *source, const char *dir,
				     struct why *why))
{
	struct why why = { "" };
	int err = change ? change(control->fs->source,
				  control->request.text.text, &why) :
			   explain(&why, -EOPNOTSUPP,
				   "only a scratch mount has swap");

	return reply_why(control, err, &why);
}

int control_swapon(struct control *control)
{
	return change_swap(control, control->fs->source->ops->swapon);
}

int control_swapoff(struct control *control)
{
	return change_swap(control, control->fs->source->ops->swapoff);
}
