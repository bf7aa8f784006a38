// SPDX-License-Identifier: MIT
/*
 * Markers: how the daemon learns of a plain fadvise(DONTNEED).
 *
 * fadvise never reaches a FUSE daemon, but DONTNEED does remove pages from the
 * kernel's own cache of the file, which direct_io leaves unused. So at OPEN we
 * store a few of the file's pages there as markers, and at FLUSH we ask for
 * them. We also store one more page, and hold a reference to it. DONTNEED skips
 * a page that has one, while mmap, truncate and another open remove them all:
 *
 *	the markers	the held page	the caller has		so we
 *	one is there	-		kept some of the file	keep it all
 *	all are gone	there		advised all of it	drop it
 *	all are gone	gone		done something else	keep it
 *
 * `vmtouch -e` maps the file before it advises, so only its command line tells
 * it from a program that just looks.
 *
 * Storing a page overwrites what the kernel has there, raises the kernel's
 * size, and waits for the page's lock. All three are harmless for an inode's
 * only handle, before its OPEN is answered: nothing is mapped, no READ holds a
 * page, and inode_lock_data() keeps the size still.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "daemon/fuse/ops.h"
#include "daemon/inode/trace.h"

/* Below this, markers would cost more than the pages that they could free. */
#define MIN_CACHED (1UL << 20)
/* Reclaim looks like advice, and gets likelier as the handle gets older. */
#define MAX_AGE_NS NS_PER_SECOND
/* The held page follows the markers, in a handle's pages and in a probe. */
#define HELD_PAGE NR_MARKERS

/* A FLUSH that waits while we ask for one page after another. */
struct probe {
	fuse_req_t flush;
	struct handle *handle;
	int page;
};

static uint64_t offset_of_page(const struct markers *markers, int page)
{
	return page == HELD_PAGE ? (uint64_t)getpagesize() :
				   markers->offsets[page];
}

static bool is_worth_marking(fuse_req_t req, struct handle *handle)
{
	/* Tree walkers open with O_NONBLOCK, and so does pagefsctl. */
	return !handle->fs->options.nomarkers &&
	       (handle->flags & O_ACCMODE) != O_WRONLY &&
	       !(handle->flags & (O_TRUNC | O_NONBLOCK | OPEN_FOR_EXEC)) &&
	       pc_span(handle->mapping) >= MIN_CACHED / PC_PAGE_SIZE &&
	       pc_size(handle->mapping) >= MIN_CACHED &&
	       !pc_is_pinned(handle->mapping) &&
	       /* A trusted open must not read the source. */
	       (!handle->inode->data.unchecked ||
		pc_is_resident(handle->mapping)) &&
	       !atomic_load_explicit(&handle->inode->kernel.nr_handles,
				     memory_order_relaxed) &&
	       !caller_is_under_run(req);
}

/*
 * The first, middle and last page, and one in the middle half of each half.
 * Those two differ from file to file, so that no set of ranges always hits all.
 */
static void choose_offsets(struct handle *handle)
{
	uint64_t size = MAX(pc_size(handle->mapping), 1);
	uint32_t hash = handle->inode->generation * 0x9e3779b9U;
	uint64_t page_size = getpagesize(), last = (size - 1) / page_size;
	uint64_t shift = last / 8 + 1 + hash % (last / 4 + 1);
	const uint64_t pages[NR_MARKERS] = { 0, last / 2, last, shift,
					     last - shift };

	for (int i = 0; i < NR_MARKERS; i++)
		handle->markers.offsets[i] = pages[i] * page_size;
}

/* Splice may serve a marker to a reader, so each holds the file's real data. */
static char *copy_pages(struct handle *handle)
{
	size_t page_size = getpagesize();
	char *pages = aligned_alloc(PC_PAGE_SIZE, (HELD_PAGE + 1) * page_size);

	for (size_t at = 0; pages && at < (HELD_PAGE + 1) * page_size;
	     at += PC_PAGE_SIZE) {
		uint64_t offset =
			offset_of_page(&handle->markers, (int)(at / page_size));

		if (pc_peek(handle->mapping,
			    (offset + at % page_size) / PC_PAGE_SIZE,
			    pages + at)) {
			free(pages);
			return NULL;
		}
	}
	return pages;
}

/* The open will keep the kernel's cache, so none of that may be out of date. */
static int store_pages_locked(struct handle *handle, char *pages)
{
	struct markers *markers = &handle->markers;
	struct inode *inode = handle->inode;
	uint64_t size = pc_size(handle->mapping);
	size_t page_size = getpagesize();
	int err = 0;

	if (inode_version(inode) != markers->version)
		return -EAGAIN;
	if (inode->kernel.version != markers->version)
		err = notify_drop_pages(handle->fs, inode);
	for (int i = 0; i <= HELD_PAGE && !err; i++) {
		uint64_t offset = offset_of_page(markers, i);

		err = notify_store(handle->fs, inode, offset,
				   pages + i * page_size,
				   MIN(page_size, size - offset));
	}
	return err ? err :
		     page_ref_take(handle->fs, inode,
				   offset_of_page(markers, HELD_PAGE));
}

void markers_open(fuse_req_t req, struct handle *handle,
		  struct fuse_file_info *fi)
{
	struct markers *markers = &handle->markers;
	struct inode *inode = handle->inode;
	char *pages = NULL;
	bool alone;

	/* Copying may read the source, so it comes before the lock. */
	markers->version = inode_version(inode);
	if (is_worth_marking(req, handle)) {
		choose_offsets(handle);
		pages = copy_pages(handle);
	}

	inode_lock_data(inode);
	alone = !atomic_fetch_add_explicit(&inode->kernel.nr_handles, 1,
					   memory_order_acq_rel);
	if (pages && alone && !store_pages_locked(handle, pages)) {
		atomic_store_explicit(&markers->stored_at, clock_now(),
				      memory_order_relaxed);
		fi->keep_cache = true;
		fi->noflush = false;
	}
	inode_unlock_data(inode);
	free(pages);
}

/* A write or a hole punch may remove markers as advice does. */
static bool can_be_trusted(struct handle *handle)
{
	uint64_t stored_at = atomic_load_explicit(&handle->markers.stored_at,
						  memory_order_relaxed);

	return stored_at && clock_now() - stored_at < MAX_AGE_NS &&
	       inode_version(handle->inode) == handle->markers.version;
}

static void drop_file(struct handle *handle)
{
	struct marker_stats *stats = &handle->fs->markers;

	if (pc_dontneed(handle->mapping, 0, PC_TO_END))
		return;
	trace(handle->inode, PAGEFS_TRACE_ADVICE + PAGEFS_ADVICE_DONTNEED,
	      handle->number, 0, 0, 0);
	kernel_cache_take_back(handle->fs, handle->inode);
	atomic_fetch_add_explicit(&stats->drops, 1, memory_order_relaxed);
	atomic_store_explicit(&stats->undrained, true, memory_order_release);
}

static void end_probe(struct probe *probe)
{
	fuse_req_t flush = probe->flush;

	free(probe);
	reply_status(flush, 0);
}

/* The kernel looks at once, and its answer goes to op_retrieve_reply(). */
static void ask_for_page(struct probe *probe)
{
	struct handle *handle = probe->handle;

	if (fuse_lowlevel_notify_retrieve(
		    handle->fs->session, node_id(handle->inode), 1,
		    (off_t)offset_of_page(&handle->markers, probe->page),
		    probe))
		end_probe(probe);
}

/* dd closes a copy of its descriptor before it advises, so every FLUSH asks. */
void markers_flush(fuse_req_t req, struct handle *handle)
{
	struct probe *probe =
		can_be_trusted(handle) ? malloc(sizeof(*probe)) : NULL;

	/*
	 * From here on the watchdog cannot see the FLUSH, so it must not
	 * answer.
	 */
	if (!probe || !call_claim_reply(current_call->in->unique)) {
		free(probe);
		reply_status(req, 0);
		return;
	}
	*probe = (struct probe){ req, handle, 0 };
	ask_for_page(probe);
}

static void take_answer(struct probe *probe, bool there)
{
	if (probe->page < HELD_PAGE && !there) {
		probe->page++;
		ask_for_page(probe);
		return;
	}
	if (probe->page == HELD_PAGE) {
		if (can_be_trusted(probe->handle) &&
		    (there || caller_is_vmtouch_evict(probe->flush)))
			drop_file(probe->handle);
		markers_cancel(probe->handle);
	}
	end_probe(probe);
}

void op_retrieve_reply(fuse_req_t req, void *cookie, fuse_ino_t id,
		       off_t offset, struct fuse_bufvec *data)
{
	bool there = fuse_buf_size(data);

	(void)id;
	(void)offset;
	fuse_reply_none(req);
	/* page_ref_take() has none. */
	if (cookie)
		take_answer(cookie, there);
}
