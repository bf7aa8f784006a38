// SPDX-License-Identifier: MIT
/* How long the kernel may keep what we tell it of names and attributes. */

#include "daemon/fuse/ops.h"

/* The kernel's copy must expire with ours, or it could be twice as old. */
static double timeout(struct pagefs *fs, bool given, uint64_t ms,
		      uint64_t asked_at)
{
	if (given || !table_trusts(&fs->inodes))
		return (double)ms / 1000;
	return (double)trust_left(&fs->inodes, asked_at) / NS_PER_SECOND;
}

double attr_timeout(struct pagefs *fs, uint64_t asked_at)
{
	return timeout(fs, fs->has_attr_timeout, fs->options.attr_timeout_ms,
		       asked_at);
}

double entry_timeout(struct pagefs *fs, uint64_t asked_at)
{
	return timeout(fs, fs->has_entry_timeout, fs->options.entry_timeout_ms,
		       asked_at);
}

/*
 * A name that another machine creates must show at the next open. And we keep
 * trusted absences to ourselves, as a refresh could not find the kernel's.
 */
double negative_timeout(struct pagefs *fs)
{
	if (fs->has_negative_timeout)
		return (double)fs->options.negative_timeout_ms / 1000;
	if (fs->source->ops->caches_attrs || table_trusts(&fs->inodes))
		return 0;
	return (double)fs->options.entry_timeout_ms / 1000;
}
