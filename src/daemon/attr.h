/* SPDX-License-Identifier: MIT */
/*
 * A cached file's times, and whether the source has changed behind the cache.
 *
 * The stamp is the source's size and times as of our last look. Whatever we do
 * to a file is bracketed as a change, and stamped at the end, so that a sample
 * which differs from the stamp shows somebody else's work.
 *
 * A write sets mtime when it is made, not when it is written back. Until the
 * file is clean again its times are held: we report our own, and put mtime back
 * in the source after write-back.
 *
 * All but attr_init(), attr_is_suspect() and attr_present() need a hold, or
 * else a dirty file.
 */
#ifndef DAEMON_ATTR_H
#define DAEMON_ATTR_H

#include "daemon/inode.h"

void attr_init(struct inode *inode, const struct sample *sample);

/* True if the sample is a reason to call attr_check(). */
bool attr_is_suspect(struct inode *inode, const struct sample *sample);
/* True if what is cached is out of date. May take the sample again. */
bool attr_check(struct inode *inode, struct sample *sample);
/* Takes a sample as the truth, once nothing is cached. */
int attr_restamp(struct inode *inode, struct sample *sample);
/* Turns a sample into the attributes that the mount shows. */
void attr_present(struct inode *inode, struct sample *sample);

/* Around a change to the source. before is a recent sample, or NULL. */
void attr_change_begin(struct inode *inode, const struct sample *before);
int attr_change_end(struct inode *inode, struct sample *after);

/* Around a change to the cached data. */
void attr_write_begin(struct inode *inode);
void attr_write_end(struct inode *inode);

/* Around writing cached data to the source. */
void attr_writeback_begin(struct inode *inode);
void attr_writeback_end(struct inode *inode);

/* Inside a change: as futimens(2), and after the source's data was altered. */
int attr_set_times(struct inode *inode, const struct timespec times[2]);
void attr_touch(struct inode *inode);

/* Hands the times back to the source, if the file is clean. */
void attr_settle(struct inode *inode);

#endif
