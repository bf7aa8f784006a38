// SPDX-License-Identifier: MIT
/*
 * The trim strategy: cut the range out of the tree in one pass, whole subtrees
 * at a time, and leave their freeing to the reaper. Its cost depends on the
 * tree's height and on the entries that are kept, not on how many go.
 */
#include <stdlib.h>

#include "truncate.h"

static int trim_prepare(struct invalidation *inv)
{
	struct reap_batch *batch = inv->closing ? &inv->mapping->last_batch :
						  malloc(sizeof(*batch));

	if (!batch)
		return -ENOMEM;
	inv->batch = batch;
	batch->mapping = inv->mapping;
	xa_cut_init(&batch->cut, &inv->mapping->tree);
	/* Cutting a whole tree takes no nodes. DONTNEED has a fallback. */
	if (inv->closing || inv->keep_marks)
		return 0;
	return xa_cut_reserve(&batch->cut, inv->first, last_index(inv));
}

static void trim_remove(struct invalidation *inv)
{
	int err = -ENOMEM;

	if (inv->batch) {
		xa_lock(&inv->mapping->tree);
		err = xa_trim_locked(&inv->batch->cut, inv->first,
				     last_index(inv), inv->keep_marks);
		xa_unlock(&inv->mapping->tree);
	}
	/* Keeping entries takes nodes. The batched strategy needs none. */
	if (err)
		truncate_batch.remove(inv);
}

const struct truncate_strategy truncate_trim = {
	.name = "trim",
	.prepare = trim_prepare,
	.remove = trim_remove,
};
