// SPDX-License-Identifier: MIT
/*
 * An XArray as a peer. With -DKERNEL_XARRAY and the flags of the kernel's
 * userspace harness, the same loops drive the kernel's: see
 * pagefs-benchmarks(7).
 */
#include "peer.h"

#ifdef KERNEL_XARRAY
#include <shared.h>
#include <linux/radix-tree.h>
#include <linux/xarray.h>

#define xa_store(xa, index, entry) xa_store(xa, index, entry, GFP_KERNEL)
#define xa_read_lock rcu_read_lock
#define xa_read_unlock rcu_read_unlock

extern struct kmem_cache *radix_tree_node_cachep;
void kmem_cache_set_non_kernel(struct kmem_cache *cache, unsigned int count);
#else
#include <xarray.h>
#endif

/* The kernel's folio batch. */
#define BATCH 31

static struct xarray xa;

static void init(unsigned long count)
{
#ifdef KERNEL_XARRAY
	radix_tree_init();
	/* The harness would fail each allocation under the lock, as a test. */
	kmem_cache_set_non_kernel(radix_tree_node_cachep, UINT_MAX);
#endif
	(void)count;
	xa_init(&xa);
}

static unsigned long store(const struct job *job)
{
	const struct job j = *job;
	unsigned long sum = 0;

	for (unsigned long i = j.first; i < j.end; i++)
		if (!xa_store(&xa, i * j.stride, xa_mk_value(i)))
			sum += i;
	return sum;
}

static inline unsigned long value_of(unsigned long key)
{
	return xa_to_value(xa_load(&xa, key));
}

DEFINE_LOADS(value_of)

static unsigned long iterate(const struct job *job)
{
	unsigned long last = job->end * job->stride - 1, sum = 0;
	XA_STATE(xas, &xa, job->first * job->stride);
	void *entry;

	xa_read_lock();
	xas_for_each(&xas, entry, last)
		if (!xas_retry(&xas, entry))
			sum += xa_to_value(entry);
	xa_read_unlock();
	return sum;
}

static unsigned long erase(const struct job *job)
{
	const struct job j = *job;
	unsigned long sum = 0;

	for (unsigned long i = j.first; i < j.end; i++)
		sum += xa_to_value(xa_erase(&xa, i * j.stride));
	return sum;
}

static unsigned long erase_batched(const struct job *job)
{
	unsigned long last = job->end * job->stride - 1, sum = 0;
	XA_STATE(xas, &xa, job->first * job->stride);
	unsigned int left = BATCH;
	void *entry;

	xa_lock(&xa);
	xas_for_each(&xas, entry, last) {
		sum += xa_to_value(entry);
		xas_store(&xas, NULL);
		if (--left)
			continue;
		left = BATCH;
		xas_set(&xas, (xa_to_value(entry) + 1) * job->stride);
		xa_unlock(&xa);
		xa_lock(&xa);
	}
	xa_unlock(&xa);
	return sum;
}

static void destroy(void)
{
	xa_destroy(&xa);
}

#ifndef KERNEL_XARRAY
static unsigned long trim(void)
{
	struct xa_tally values = { 0, 0 };
	struct xa_reap how = { .values = &values };

	xa_trim(&xa, 0, ULONG_MAX, 0, &how);
	return values.entries;
}
#endif

__attribute__((visibility("default"))) const struct peer xarray_peer = {
	.init = init,
#ifdef KERNEL_XARRAY
	.thread_start = rcu_register_thread,
	.thread_end = rcu_unregister_thread,
	.settle = rcu_barrier,
#else
	.settle = xa_barrier,
	.trim = trim,
#endif
	.store = store,
	.load = load,
	.load_random = load_random,
	.iterate = iterate,
	.erase = erase,
	.erase_batched = erase_batched,
	.destroy = destroy,
};
