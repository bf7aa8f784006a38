// SPDX-License-Identifier: MIT
/* The ioctls that keep files resident. */

#include "daemon/control/internal.h"
#include "daemon/inode/pins.h"

int unpin_if_gone(struct inode *inode, void *unused)
{
	(void)unused;
	if (pc_is_pinned(inode_mapping(inode)))
		inode_drop_if_gone(inode);
	return 0;
}

/* Finds the pinned files that went with no lookup to show it. */
int control_prune(struct control *control)
{
	return for_each_mapped_inode(&control->fs->inodes, unpin_if_gone, NULL);
}

static int load_and_pin(struct control *control,
			int (*pin)(struct pc_mapping *mapping, uint64_t offset,
				   uint64_t length))
{
	const struct pagefs_range *range = &control->request.range;
	struct handle *handle = control->handle;
	int refreshes = 0, err;

	do
		err = pin(handle->mapping, range->offset, length_of(range));
	while (inode_refreshed_after(handle->inode, err, &refreshes));
	if (err == -ENOSPC && !control_prune(control))
		err = pin(handle->mapping, range->offset, length_of(range));

	/* So that a rename outside the mount is not taken for a removal. */
	if (!err && control->fs->source->ops->stable_inodes &&
	    inode_get_fd(handle->inode, NULL) >= 0) {
		inode_save_handle(handle->inode);
		inode_put_fd(handle->inode);
	}
	trace(handle->inode, PAGEFS_TRACE_PIN, handle->number, range->offset,
	      range->length, err);
	return err;
}

/* A caller who has been told of a failure must not find the file pinned. */
static int begin_or_undo(struct control *control, bool was_pinned)
{
	int err = call_begin_change();

	if (err && !was_pinned)
		pc_unpin(control->handle->mapping);
	return err;
}

int control_pin(struct control *control)
{
	bool was_pinned = pc_is_pinned(control->handle->mapping);
	int err = load_and_pin(control, pc_pin);

	return begin_or_undo(control, was_pinned) ?:
		       err			  ?:
						    pins_add(control->inode);
}

int control_pin_range(struct control *control)
{
	const struct pagefs_range *range = &control->request.range;
	bool was_pinned = pc_is_pinned(control->handle->mapping);
	int err;

	if (!pins_has_room_for_range(control->inode, range->offset,
				     length_of(range)))
		return -ENOBUFS;
	err = load_and_pin(control, pc_pin_range);
	return begin_or_undo(control, was_pinned) ?:
		       err			  ?:
		       pins_add_range(control->inode, range->offset,
				      length_of(range));
}

int control_pin_dir(struct control *control)
{
	return call_begin_change() ?: pins_add(control->inode);
}

int control_unpin(struct control *control)
{
	return pins_remove(control->inode);
}
