// SPDX-License-Identifier: MIT
/* Reads and writes of a mapping's file, through its owner's pc_backing_ops. */
#include <string.h>

#include "core.h"

void iov_append(struct iovec *iov, int *count, void *base, size_t length)
{
	int last = *count - 1;

	if (last >= 0 && (char *)iov[last].iov_base + iov[last].iov_len == base)
		iov[last].iov_len += length;
	else
		iov[(*count)++] = (struct iovec){ base, length };
}

static size_t iov_length(const struct iovec *iov, int count)
{
	size_t length = 0;

	for (int i = 0; i < count; i++)
		length += iov[i].iov_len;
	return length;
}

/* Zeroes all but the first `keep` bytes, and cuts the vector down to those. */
static int iov_zero_after(struct iovec *iov, int count, size_t keep)
{
	int kept = 0;

	for (int i = 0; i < count; i++) {
		size_t head = min_of(keep, iov[i].iov_len);

		memset((char *)iov[i].iov_base + head, 0,
		       iov[i].iov_len - head);
		iov[i].iov_len = head;
		keep -= head;
		kept += head != 0;
	}
	return kept;
}

ssize_t mapping_read_file(struct pc_mapping *mapping, struct iovec *iov,
			  int count, uint64_t offset)
{
	size_t stored =
		min_of(excess_of(load_relaxed(&mapping->stored_size), offset),
		       iov_length(iov, count));
	ssize_t got;

	if (mapping->cache->pool.simulated)
		return (ssize_t)stored;

	/* The last page that a file can have ends one byte past INT64_MAX. */
	count = iov_zero_after(iov, count,
			       min_of(align_up(stored, PC_PAGE_SIZE),
				      excess_of(INT64_MAX, offset)));
	if (!count)
		return 0;
	got = mapping->ops->read(mapping->owner, iov, count, offset);
	if (got < 0)
		return got;
	/* Storage has shrunk behind our back. Zeros would pass for data. */
	if ((size_t)got < stored)
		return -ESTALE;
	iov_zero_after(iov, count, stored);
	return got;
}

int mapping_write_file(struct pc_mapping *mapping, const struct iovec *iov,
		       int count, uint64_t offset)
{
	size_t length = iov_length(iov, count);
	uint64_t began = monotonic_ns();
	int err = 0;

	PROBE(writeback_start, mapping, offset, length);
	if (!mapping->cache->pool.simulated)
		err = mapping->ops->write(mapping->owner, iov, count, offset);
	PROBE(writeback_done, mapping, offset, length, err);
	count_latency(mapping->cache, PC_SOURCE_WRITE, began);
	if (!err) {
		count_event(mapping->cache, EV_WRITE_BYTES, length);
		raise_size(&mapping->stored_size, offset + length);
	}
	return err;
}
