// SPDX-License-Identifier: MIT
/*
 * Marker pages.
 *
 * fadvise never reaches a FUSE daemon, but DONTNEED does empty the kernel's own
 * cache of the file, which direct_io leaves unused. So at OPEN we put the
 * file's first and last page there, and at RELEASE we ask for them back. If
 * both are gone, and nothing else that we saw can have removed them, the caller
 * dropped the whole file and so do we. A wrong guess costs clean pages, never
 * data.
 *
 * Storing a page is the dangerous half. It overwrites what the kernel has
 * there, extends the kernel's size, and waits for the page's lock. All three
 * are harmless for an inode's only handle, before its OPEN is answered: nothing
 * is mapped, no READ holds a page, and open_lock keeps the size still.
 *
 * mmap empties the kernel's cache too, so one that touches no page reads as a
 * drop. That is not to be fixed: `vmtouch -e` maps the file before it advises,
 * and then its advice has nothing left to remove.
 */
#include "daemon/markers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/clock.h"
#include "daemon/file.h"
#include "daemon/loop.h"
#include "daemon/mount.h"

/* Below this, markers would cost more than the pages that they could free. */
#define MIN_SPAN ((1UL << 20) / PC_PAGE_SIZE)
/* The longer a handle lives, the likelier that reclaim took its markers. */
#define WATCH_NS NS_PER_SECOND
/* Answers need a free worker, and the waiters might be all that there are. */
#define ANSWER_NS NS_PER_SECOND
#define NR_MARKERS 2

/* The question put to the kernel about one closed handle. */
struct probe {
	struct cds_list_head link;
	struct inode *inode; /* with a reference */
	uint64_t asked_at;
	unsigned int unanswered, gone;
};

static pthread_mutex_t probes_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t probe_ended = PTHREAD_COND_INITIALIZER;
static CDS_LIST_HEAD(probes); /* oldest first */
static atomic_uint nr_probes; /* may be read unlocked */
static _Atomic uint64_t drops;

static bool deserves_markers(const struct handle *handle, int flags)
{
	/* O_NONBLOCK is how tree walkers open, pagefsctl among them. */
	return !fs.options.nomarkers && handle->readable && handle->unchanged &&
	       !(flags & (O_TRUNC | O_NONBLOCK | OPEN_FOR_EXEC)) &&
	       pc_span(handle->mapping) >= MIN_SPAN &&
	       !pc_is_pinned(handle->mapping);
}

/* A marker is the file's real data, since splice may serve it to a reader. */
static int store_marker(const struct handle *handle, uint64_t index,
			uint64_t size)
{
	_Alignas(PC_PAGE_SIZE) char page[PC_PAGE_SIZE];
	uint64_t offset = index * PC_PAGE_SIZE;
	struct fuse_bufvec data =
		FUSE_BUFVEC_INIT(MIN(PC_PAGE_SIZE, size - offset));
	int err = pc_peek(handle->mapping, index, page);

	if (err)
		return err;
	data.buf[0].mem = page;
	return fuse_lowlevel_notify_store(fs.session, inode_id(handle->inode),
					  (off_t)offset, &data,
					  FUSE_BUF_NO_SPLICE);
}

static bool place_markers(const struct handle *handle)
{
	struct markers *markers = &handle->inode->markers;
	uint64_t size = pc_size(handle->mapping);
	uint64_t last_index = (size - 1) / PC_PAGE_SIZE;

	/*
	 * The span lags behind a truncate. And where the kernel's pages are
	 * larger than ours, it would not keep a marker at all.
	 */
	if (size <= PC_PAGE_SIZE || getpagesize() != PC_PAGE_SIZE ||
	    store_marker(handle, 0, size) ||
	    store_marker(handle, last_index, size))
		return false;
	atomic_store_explicit(&markers->last_index, last_index,
			      memory_order_relaxed);
	atomic_store_explicit(&markers->placed_at, clock_now(),
			      memory_order_relaxed);
	/* Pairs with the acquire in markers_close(). */
	atomic_store_explicit(&markers->watching, true, memory_order_release);
	return true;
}

void markers_open(struct handle *handle, struct fuse_file_info *fi)
{
	struct markers *markers = &handle->inode->markers;

	handle->kernel_has_it = true;
	if (atomic_fetch_add_explicit(&markers->nr_open, 1,
				      memory_order_acq_rel))
		markers_spoil(handle->inode);
	else if (deserves_markers(handle, fi->flags) && place_markers(handle))
		fi->keep_cache = 1;
}

void markers_spoil(struct inode *inode)
{
	atomic_bool *watching = &inode->markers.watching;

	/* Readers of one file should not fight over its cache line. */
	if (atomic_load_explicit(watching, memory_order_relaxed))
		atomic_store_explicit(watching, false, memory_order_relaxed);
}

static void drop_file(struct pc_mapping *mapping)
{
	struct pc_mapping_stats stats;

	if (pc_dontneed(mapping, 0, PC_TO_END))
		return;
	/* This waits for the freeing, so the next look at the mount sees it. */
	pc_mapping_stats(mapping, &stats);
	atomic_fetch_add_explicit(&drops, 1, memory_order_relaxed);
}

static void end_probe(struct probe *probe)
{
	if (probe->gone == NR_MARKERS)
		drop_file(inode_mapping(probe->inode));
	pthread_mutex_lock(&probes_lock);
	cds_list_del(&probe->link);
	/* Pairs with the acquire in markers_resolve(). */
	atomic_fetch_sub_explicit(&nr_probes, 1, memory_order_release);
	pthread_cond_broadcast(&probe_ended);
	pthread_mutex_unlock(&probes_lock);
	inode_put(probe->inode);
	free(probe);
}

static void note_answers(struct probe *probe, unsigned int count, bool gone)
{
	bool last;

	pthread_mutex_lock(&probes_lock);
	probe->gone += gone;
	probe->unanswered -= count;
	last = !probe->unanswered;
	pthread_mutex_unlock(&probes_lock);
	if (last)
		end_probe(probe);
}

void markers_retrieved(fuse_req_t req, void *cookie, fuse_ino_t id,
		       off_t offset, struct fuse_bufvec *data)
{
	bool gone = !fuse_buf_size(data);

	(void)id;
	(void)offset;
	fuse_reply_none(req);
	note_answers(cookie, 1, gone);
}

/* The kernel looks at once. Only its answer comes later. */
static void start_probe(struct inode *inode, uint64_t last_index)
{
	const uint64_t indices[NR_MARKERS] = { 0, last_index };
	struct probe *probe = malloc(sizeof(*probe));
	unsigned int unasked = 0;

	if (!probe)
		return;
	inode_get(inode);
	*probe = (struct probe){ .inode = inode,
				 .asked_at = clock_now(),
				 .unanswered = NR_MARKERS };
	pthread_mutex_lock(&probes_lock);
	cds_list_add_tail(&probe->link, &probes);
	atomic_fetch_add_explicit(&nr_probes, 1, memory_order_relaxed);
	pthread_mutex_unlock(&probes_lock);
	for (int i = 0; i < NR_MARKERS; i++)
		if (fuse_lowlevel_notify_retrieve(
			    fs.session, inode_id(inode), 1,
			    (off_t)(indices[i] * PC_PAGE_SIZE), probe))
			unasked++;
	if (unasked)
		note_answers(probe, unasked, false);
}

void markers_close(struct handle *handle)
{
	struct markers *markers = &handle->inode->markers;

	if (!handle->kernel_has_it)
		return;
	handle->kernel_has_it = false;
	if (atomic_exchange_explicit(&markers->watching, false,
				     memory_order_acquire) &&
	    clock_now() - atomic_load_explicit(&markers->placed_at,
					       memory_order_relaxed) <
		    WATCH_NS)
		start_probe(handle->inode,
			    atomic_load_explicit(&markers->last_index,
						 memory_order_relaxed));
	atomic_fetch_sub_explicit(&markers->nr_open, 1, memory_order_acq_rel);
}

void markers_released(uint64_t fh)
{
	markers_close(handle_of(&(struct fuse_file_info){ .fh = fh }));
}

/* The first probe that began before the caller and is still worth waiting for.
 */
static const struct probe *find_probe_locked(const struct inode *inode,
					     uint64_t before)
{
	uint64_t now = clock_now();
	const struct probe *probe;

	cds_list_for_each_entry(probe, &probes, link)
		if ((!inode || probe->inode == inode) &&
		    probe->asked_at <= before &&
		    (!probe->unanswered || now < probe->asked_at + ANSWER_NS))
			return probe;
	return NULL;
}

static void await_probes(const struct inode *inode)
{
	uint64_t start = clock_now();

	pthread_mutex_lock(&probes_lock);
	while (find_probe_locked(inode, start)) {
		struct timespec deadline =
			clock_timespec(clock_now() + ANSWER_NS / 10);

		loop_hand_over();
		pthread_cond_clockwait(&probe_ended, &probes_lock,
				       CLOCK_MONOTONIC, &deadline);
	}
	pthread_mutex_unlock(&probes_lock);
}

void markers_resolve(const struct inode *inode)
{
	/* A lone worker would wait for an answer that only it can read. */
	if (atomic_load_explicit(&nr_probes, memory_order_acquire) &&
	    fs.options.max_threads > 1)
		await_probes(inode);
}

uint64_t markers_drops(void)
{
	return atomic_load_explicit(&drops, memory_order_relaxed);
}
