/* SPDX-License-Identifier: MIT */
/*
 * The names by which inodes are reopened. They are hints: the source may change
 * behind us, so whoever follows one checks where it led.
 */
#ifndef DAEMON_NAMES_H
#define DAEMON_NAMES_H

#include "daemon/inode.h"

/* Counts renames, so that a lookup can tell that one has overtaken it. */
unsigned long names_clock(void);

/*
 * Records a name that was seen to have this many links when the clock read
 * seen_at. -EAGAIN if it may be out of date already: look again.
 */
int name_add(struct inode *inode, struct inode *parent, const char *text,
	     nlink_t links, unsigned long seen_at);
void name_remove(struct inode *inode, struct inode *parent, const char *text);

/*
 * A rename must be recorded once the source has made it, so the memory for the
 * new name is taken first. name_move() takes it over; else free() it.
 */
struct name *name_new(struct inode *parent, const char *text);
void name_move(struct inode *inode, struct inode *parent, const char *text,
	       struct name *to);

/* These bracket a change of names in the source together with its record. */
void names_change_begin(void);
void names_change_end(void);

/*
 * For when the first name, as of this version, led nowhere. Waits for changes
 * under way. Returns true if there is now another name to try.
 */
bool name_failed(struct inode *inode, unsigned int version);

#endif
