/* SPDX-License-Identifier: MIT */
/*
 * Pins belong to paths. The cache pins mappings, so this keeps the paths, and
 * pins whichever file turns up at or below one, while there is room.
 */

#ifndef DAEMON_INODE_PINS_H
#define DAEMON_INODE_PINS_H

#include "daemon/inode/inode.h"

void pins_init(struct inode_table *table);
/* Waits for the files that are being loaded. */
void pins_destroy(struct inode_table *table);

/* These three record what the owner has asked for, under each of the names. */
int pins_add(struct inode *inode);
int pins_add_range(struct inode *inode, uint64_t offset, uint64_t length);
/* A path may have only so many ranges that do not touch. */
bool pins_has_room_for_range(struct inode *inode, uint64_t offset,
			     uint64_t length);
/* Also for all below it, and even if a directory above it is pinned. */
int pins_remove(struct inode *inode);

/* A file is being opened. If its path is pinned, loads it in the background. */
void pins_note_open(struct inode *inode, bool for_writing);

/* The inode, and so all below it, has a new name. */
void pins_note_rename(struct inode *inode);

/* A name of the inode has gone to another file, or has gone. */
void pins_note_lost_name(struct inode *inode);

#endif
