// SPDX-License-Identifier: MIT
/*
 * Holds a reference to a page in the kernel's cache, for markers.c.
 *
 * We ask the kernel to send us a byte of the page. If we take its answer from
 * the device by splice, the pipe gets the page itself and not a copy, and keeps
 * its reference until the byte is read. The answer queues among all other
 * requests, so while one is awaited, every request comes through the pipe. One
 * that did not fit would fail, which is why writes are limited to MAX_WRITE.
 */
#include <linux/fuse.h>

#include "daemon/fuse/ops.h"

/* The most that an unprivileged pipe may hold, by default. */
#define REQUEST_PIPE_SIZE (1 << 20)
/*
 * Older references go, so this many opens may lie between an open and advice.
 */
#define MAX_REFS 64
/* markers.c asks for the first byte of a page, and we for the second. */
#define OUR_BYTE 1

struct notify_reply {
	struct fuse_in_header header;
	struct fuse_notify_retrieve_in retrieve;
};

static bool open_pipe(int fds[2], int size)
{
	return !pipe2(fds, O_CLOEXEC | O_NONBLOCK) &&
	       fcntl(fds[1], F_SETPIPE_SZ, size) >= 0;
}

void page_refs_init(struct page_refs *refs)
{
	*refs = (struct page_refs){ .lock = PTHREAD_MUTEX_INITIALIZER,
				    .request_pipe = { -1, -1 },
				    .page_pipe = { -1, -1 } };
	if (open_pipe(refs->request_pipe, REQUEST_PIPE_SIZE) &&
	    open_pipe(refs->page_pipe, MAX_REFS * (int)PC_PAGE_SIZE))
		return;
	log_error("plain fadvise will have no effect: cannot make a pipe: %m");
	page_refs_destroy(refs);
}

void page_refs_destroy(struct page_refs *refs)
{
	for (int i = 0; i < 2; i++) {
		if (refs->request_pipe[i] >= 0)
			close(refs->request_pipe[i]);
		if (refs->page_pipe[i] >= 0)
			close(refs->page_pipe[i]);
		refs->request_pipe[i] = refs->page_pipe[i] = -1;
	}
}

static void add_awaited(struct page_refs *refs, int count)
{
	pthread_mutex_lock(&refs->lock);
	refs->nr_awaited += count;
	pthread_mutex_unlock(&refs->lock);
}

/* The kernel's answer has a reference until we read it, so there is no gap. */
int page_ref_take(struct pagefs *fs, struct inode *inode, uint64_t offset)
{
	int err;

	if (fs->page_refs.request_pipe[0] < 0)
		return -EPIPE;
	add_awaited(&fs->page_refs, 1);
	err = fuse_lowlevel_notify_retrieve(fs->session, node_id(inode), 1,
					    (off_t)offset + OUR_BYTE, NULL);
	if (err)
		add_awaited(&fs->page_refs, -1);
	return err;
}

static void keep_page(struct page_refs *refs)
{
	char oldest;

	while (tee(refs->request_pipe[0], refs->page_pipe[1], 1,
		   SPLICE_F_NONBLOCK) < 0 &&
	       read(refs->page_pipe[0], &oldest, 1) == 1)
		continue;
}

static ssize_t read_through_pipe(struct page_refs *refs, int fd, void *buffer,
				 size_t size)
{
	const struct notify_reply *reply = buffer;
	ssize_t length = splice(fd, NULL, refs->request_pipe[1], NULL, size, 0);
	ssize_t head, rest = 0;

	if (length < 0)
		return length;
	head = read(refs->request_pipe[0], buffer, sizeof(*reply));
	if (head == sizeof(*reply) &&
	    reply->header.opcode == FUSE_NOTIFY_REPLY &&
	    reply->retrieve.offset % PC_PAGE_SIZE == OUR_BYTE) {
		refs->nr_awaited--;
		if (length > head)
			keep_page(refs);
	}
	if (head > 0 && length > head)
		rest = read(refs->request_pipe[0], (char *)buffer + head,
			    length - head);
	return head < 0 || rest < 0 ? -1 : head + rest;
}

/* The device does not block, so nobody waits long for the lock. */
ssize_t page_refs_read_request(struct page_refs *refs, int fd, void *buffer,
			       size_t size)
{
	ssize_t length;

	pthread_mutex_lock(&refs->lock);
	length = refs->nr_awaited ? read_through_pipe(refs, fd, buffer, size) :
				    read(fd, buffer, size);
	pthread_mutex_unlock(&refs->lock);
	return length;
}
