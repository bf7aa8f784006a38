// SPDX-License-Identifier: MIT
/*
 * A mapping's error sequence, which reports each error once to each open file.
 *
 * The sequence is one word, so an error and its count change together. An open
 * file remembers the count at its last report, and reports when that differs.
 *
 * A newly opened file starts one behind if the latest error is unreported, so
 * that the error is not lost with the descriptor that caused it. The exception
 * is a write-back error that no longer matters: the cache keeps the folios that
 * failed, and has since written or discarded them all.
 */
#include "core.h"

/* The kinds of error that no open file has been told of. */
enum {
	UNSEEN_WRITEBACK = 1 << 0, /* the cache still has the data */
	UNSEEN_LOSS = 1 << 1, /* from pc_mapping_set_error() */
};

static struct errseq errseq_load(struct pc_mapping *mapping)
{
	return load_relaxed(&mapping->errseq);
}

static bool errseq_update(struct pc_mapping *mapping, struct errseq *old,
			  struct errseq new)
{
	return atomic_compare_exchange_weak_explicit(&mapping->errseq, old, new,
						     memory_order_relaxed,
						     memory_order_relaxed);
}

void pc_mapping_set_error(struct pc_mapping *mapping, int err)
{
	struct errseq old = errseq_load(mapping), new;

	if (!err)
		return;
	do {
		new = old;
		new.count++;
		new.error = (int16_t)err;
		new.unseen |= UNSEEN_LOSS;
	} while (!errseq_update(mapping, &old, new));
}

void errseq_set_writeback_error(struct pc_mapping *mapping, int err)
{
	struct errseq old = errseq_load(mapping), new;

	do {
		new = old;
		new.count++;
		/* A retry may mend this error, so it must not hide a loss. */
		if (!(old.unseen & UNSEEN_LOSS))
			new.error = (int16_t)err;
		new.unseen |= UNSEEN_WRITEBACK;
	} while (!errseq_update(mapping, &old, new));
}

unsigned int errseq_sample(struct pc_mapping *mapping)
{
	struct errseq seq = errseq_load(mapping);

	if (seq.unseen & UNSEEN_LOSS ||
	    (seq.unseen && xa_marked(&mapping->tree, MARK_FAILED)))
		return seq.count - 1;
	return seq.count;
}

int pc_check_error(struct pc_ra_state *ra, struct pc_mapping *mapping)
{
	unsigned int seen = load_relaxed(&ra->errors_seen);
	struct errseq old = errseq_load(mapping), new;

	do {
		if (old.count == seen)
			return 0;
		new = old;
		new.unseen = 0;
	} while (!errseq_update(mapping, &old, new));
	store_relaxed(&ra->errors_seen, old.count);
	return old.error;
}
