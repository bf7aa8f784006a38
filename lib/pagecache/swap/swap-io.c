// SPDX-License-Identifier: MIT
/* Writing pages to swap and reading them back, a run of slots at a time. */
#include <fcntl.h>
#include <unistd.h>

#include "pagecache/core/core.h"
#include "swap.h"

typedef ssize_t transfer_fn(int fd, const struct iovec *iov, int count,
			    off_t offset);

static unsigned long location_of(unsigned long entry)
{
	return entry & ((1UL << SWAP_SUM_SHIFT) - 1);
}

/* The entry for this data in this location. */
static unsigned long make_entry(unsigned long location, const void *data)
{
	unsigned long sum = page_checksum(data) & ((1UL << SWAP_SUM_BITS) - 1);

	return sum << SWAP_SUM_SHIFT | location;
}

/*
 * O_DIRECT refuses a transfer that is not aligned to the disk's blocks, which
 * may be larger than a slot. The kernel then has to cache the file.
 */
static ssize_t transfer_once(transfer_fn *transfer, int fd,
			     const struct iovec *iov, int count, off_t offset)
{
	ssize_t done = transfer(fd, iov, count, offset);

	if (done >= 0 || errno != EINVAL)
		return done;
	fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_DIRECT);
	return transfer(fd, iov, count, offset);
}

/* Moves pages whose slots are in a row. */
static int transfer_run(struct swap *swap, transfer_fn *transfer,
			const struct swap_page *pages, unsigned int count)
{
	int fd = swap->files[swap_file_of(pages->entry)].fd;
	uint64_t offset = bytes_of(swap_slot_of(pages->entry));
	struct iovec vector[PC_MAX_IO_PAGES], *iov = vector;
	int left = 0;

	for (unsigned int i = 0; i < count; i++)
		iov_append(iov, &left, pages[i].data, PC_PAGE_SIZE);
	while (left) {
		ssize_t done =
			transfer_once(transfer, fd, iov, left, (off_t)offset);

		if (done < 0 && errno == EINTR)
			continue;
		if (done <= 0)
			return done ? -errno : -EIO;
		offset += done;
		for (; left && (size_t)done >= iov->iov_len; left--)
			done -= (ssize_t)iov++->iov_len;
		if (left) {
			iov->iov_base = (char *)iov->iov_base + done;
			iov->iov_len -= done;
		}
	}
	return 0;
}

unsigned int swap_write(struct swap *swap, struct swap_page *pages,
			unsigned int count, int *err)
{
	unsigned int written = 0;

	for (*err = 0; written < count;) {
		struct swap_page *run = pages + written;
		unsigned long location;
		unsigned int length =
			swap_alloc(swap, count - written, &location);

		if (!length)
			break;
		for (unsigned int i = 0; i < length; i++)
			run[i].entry = make_entry(location + i, run[i].data);
		*err = transfer_run(swap, pwritev, run, length);
		if (*err) {
			for (unsigned int i = 0; i < length; i++)
				swap_free(swap, &run[i].entry, 1);
			break;
		}
		written += length;
	}
	return written;
}

int swap_read(struct swap *swap, const struct swap_page *pages,
	      unsigned int count)
{
	for (unsigned int i = 0, end; i < count; i = end) {
		int err;

		for (end = i + 1;
		     end < count && swap_slot_of(pages[end].entry) &&
		     location_of(pages[end].entry) ==
			     location_of(pages[end - 1].entry) + 1;)
			end++;
		err = transfer_run(swap, preadv, pages + i, end - i);
		if (err)
			return err;
	}
	for (unsigned int i = 0; i < count; i++) {
		if (pages[i].entry !=
		    make_entry(location_of(pages[i].entry), pages[i].data))
			return -EIO;
	}
	return 0;
}
