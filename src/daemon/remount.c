// SPDX-License-Identifier: MIT
/*
 * mount -o remount. mount(8) runs us for that too, and passes on every option
 * that fstab or the mount table has. So those that cannot change are no error.
 */

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include "common/escape.h"
#include "common/pagefs-ioctl.h"
#include "daemon/mount.h"
#include "daemon/source/mount-table.h"
#include "daemon/source/source.h"

static int set_live_options(int root, const struct options *options,
			    struct why *why)
{
	struct pagefs_text message = { 0 };
	FILE *list = fmemopen(message.text, sizeof(message.text) - 1, "w");
	int err;

	if (!list)
		return explain(why, -errno, "%s", strerror(errno));
	options_print_given(options, list);
	fclose(list);
	if (!*message.text)
		return 0;

	*strrchr(message.text, ',') = '\0';
	err = SYSCALL(ioctl(root, PAGEFS_IOC_SET, &message));
	return err ? explain(why, err, "cannot remount: %s",
			     *message.error ? message.error : strerror(-err)) :
		     0;
}

int remount(const char *mountpoint, const struct options *options,
	    struct why *why)
{
	unsigned long flags = options->mount_flags;
	int root =
		SYSCALL(open(mountpoint, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	struct mount_entry entry;
	struct source_attr attr;
	int err = root < 0 ? root : source_stat(root, &attr);

	if (!(flags & (MS_NOATIME | MS_STRICTATIME)))
		flags |= MS_RELATIME;

	if (!err && mount_of_pagefs(attr.st.st_dev, &entry))
		err = explain(why, -EINVAL,
			      "cannot remount %s: it is not a pagefs mount",
			      ESCAPED(mountpoint));
	else if (err || (err = SYSCALL(mount(NULL, mountpoint, NULL,
					     MS_REMOUNT | flags, NULL))))
		explain(why, err, "cannot remount %s: %s", ESCAPED(mountpoint),
			strerror(-err));
	else
		err = set_live_options(root, options, why);
	if (root >= 0)
		close(root);
	return err;
}
