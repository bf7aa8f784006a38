/* SPDX-License-Identifier: MIT */
/*
 * Changing a file's data takes away its privileges. The source would see to
 * that only at write-back, and not at all for a root daemon. These need a hold.
 */
#ifndef DAEMON_PRIVS_H
#define DAEMON_PRIVS_H

#include "daemon/inode.h"

#define CAPS_XATTR "security.capability"

/* Removes file capabilities and, unless told not to, setuid and setgid. */
int privs_drop(struct inode *inode, bool keep_setid);

/* Call before granting any, which later write-back would take away again. */
int privs_prepare_grant(struct inode *inode);

/*
 * True if a file with a mapping is known to have no capabilities. The kernel
 * asks before every truncate and chown. These two need no hold.
 */
bool privs_lacks_caps(struct inode *inode);
void privs_set_lacks_caps(struct inode *inode, bool lacks);

#endif
