// SPDX-License-Identifier: MIT
/* The ioctls that read and change the mount's options and its swap files. */
#include <errno.h>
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

	if (!out)
		return -errno;

	pthread_mutex_lock(&fs->options_lock);
	options_print_live(&fs->options, out);
	pthread_mutex_unlock(&fs->options_lock);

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

/*
 * The kernel's share falls before ours rises, and rises after ours has fallen.
 */
static int apply_sizes(struct pagefs *fs, const struct options *old,
		       const struct options *new, struct why *why)
{
	struct pc_config from = options_cache_config(old),
			 to = options_cache_config(new);
	int err = 0;

	if (new->live.kernel_cache < old->live.kernel_cache)
		kernel_cache_set_limit(fs, new->live.kernel_cache);
	/* It would wait for a pin that has stalled. */
	if (memcmp(&from.tunables, &to.tunables, sizeof(to.tunables)) != 0)
		err = apply_tunables(fs, &to.tunables, why);
	if (!err)
		inode_table_resize(&fs->inodes, new->cache.tunables.cache_size);
	if (new->live.kernel_cache != old->live.kernel_cache)
		kernel_cache_set_limit(fs,
				       (err ? old : new)->live.kernel_cache);
	return err;
}

static void publish(struct pagefs *fs, const struct options *options)
{
	pthread_mutex_lock(&fs->options_lock);
	fs->options.cache.tunables = options->cache.tunables;
	fs->options.live = options->live;
	fs->options.given = options->given;
	pthread_mutex_unlock(&fs->options_lock);
	calls.timeout_ns = options->live.source_timeout_ms * NS_PER_MS;
}

int control_set(struct control *control)
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	struct pagefs *fs = control->fs;
	struct options options;
	struct why why = { "" };
	uint64_t trusted_ms;
	int err;

	pthread_mutex_lock(&one_at_a_time);
	options = fs->options;
	trusted_ms = options.live.revalidate_ms;
	err = parse_settings(&options, control->request.text.text, &why) ?:
		      apply_sizes(fs, &fs->options, &options, &why);
	if (!err)
		publish(fs, &options);
	if (!err && options.live.revalidate_ms != trusted_ms)
		trust_set_period(&fs->inodes, options.live.revalidate_ms);
	pthread_mutex_unlock(&one_at_a_time);

	/* The kernel has been promised the longer time. */
	if (!err && options.live.revalidate_ms < trusted_ms)
		refresh_tree(fs, fs->inodes.root);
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
